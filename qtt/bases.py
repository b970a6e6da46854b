"""Feature spaces to pass as `bases`, one for each variable."""

from qtt.spaces.bases import (
    Basis,
    Categories,
    Custom,
    Hermite,
    Legendre,
    Splines,
    Trigonometric,
    Wavelets,
)

__all__ = [
    "Basis",
    "Categories",
    "Custom",
    "Hermite",
    "Legendre",
    "Splines",
    "Trigonometric",
    "Wavelets",
]
