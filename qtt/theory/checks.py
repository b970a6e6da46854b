"""The ranges in which the formulas hold."""

from typing import Any

import numpy as np

from qtt.kernels.compiler import Array
from qtt.spaces.columns import real_numbers


def between(values: Any, name: str, low: float = 0.0, high: float = np.inf) -> Array:
    """Numbers strictly between two ends."""
    values = real_numbers(values, name)
    if ((values <= low) | (values >= high)).any():
        raise ValueError(f"{name} must lie strictly between {low:g} and {high:g}, not {values}.")
    return values


def at_least(values: Any, name: str, least: float = 1.0) -> Array:
    values = real_numbers(values, name)
    if (values < least).any():
        raise ValueError(f"{name} must be at least {least:g}, not {values}.")
    return values
