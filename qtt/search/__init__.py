"""Which models are tried on which data, and when to stop."""
