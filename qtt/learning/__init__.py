"""From samples to fitted candidates."""
