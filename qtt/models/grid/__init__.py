"""Filters for values on a full, evenly spaced grid."""
