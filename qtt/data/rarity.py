"""Rows that a uniform draw would lose: those of a rare category, level or flag."""

import numpy as np

from qtt.kernels.compiler import Array
from qtt.spaces.variables import Variable

ENOUGH = 20  # Rows of each value, which give its effect to a quarter of the noise.
RARE_SHARE = 0.25  # Of a draw, the most that goes to rare rows. The rest must show all else.
LOOKED_AT, MOST_LEVELS = 256, 32  # An input with no more levels in so many rows is discrete.


def discrete_columns(variables: tuple[Variable, ...], x: Array) -> list[int]:
    """The inputs that are categories, or that mostly keep to a few values."""
    some = np.sort(x[np.random.default_rng(0).integers(len(x), size=LOOKED_AT)], axis=0)
    levels = 1 + np.count_nonzero(np.diff(some, axis=0), axis=0)
    return [k for k, own in enumerate(variables) if own.categories or levels[k] <= MOST_LEVELS]


def chances(x: Array, rows: int) -> Array:
    """The chance that each row needs in a draw of so many, so that no value in `x` is lost."""
    found = np.zeros(len(x))
    for column in x.T:
        _, inverse, counts = np.unique(column, return_inverse=True, return_counts=True)
        is_rare = counts * rows < ENOUGH * len(x)
        found = np.maximum(found, (is_rare * np.minimum(ENOUGH / counts, 1))[inverse])
    return found * min(RARE_SHARE * rows / max(found.sum(), 1), 1)
