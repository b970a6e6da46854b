"""Filters for values on an evenly spaced grid."""

from qtt.models.grid.candidates import estimates
from qtt.models.grid.image import lattice_of

__all__ = ["estimates", "lattice_of"]
