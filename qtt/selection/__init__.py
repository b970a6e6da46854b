"""Model selection: numbers in, an index out."""
