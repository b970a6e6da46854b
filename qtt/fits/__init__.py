"""What users get from learning: a chosen function, and all it was chosen among."""
