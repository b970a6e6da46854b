"""Filters for values on a full, evenly spaced grid."""

from qtt.models.grid.candidates import estimates

__all__ = ["estimates"]
