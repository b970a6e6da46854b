"""The errors that a linear smoother would make at samples left out of its fit."""

import numpy as np

from qtt.kernels.compiler import Array

LEAST_FREEDOM = 1e-12


def freedoms(leverages: Array, counts: Array | float = 1.0) -> Array:
    """The share of an observation's error that stays in its residual: 1 − h.

    A row that stands for several observations shares its leverage among them.
    """
    return np.maximum(1 - leverages / counts, LEAST_FREEDOM)


def left_out_squares(squares: Array, leverages: Array, counts: Array | float = 1.0) -> Array:
    """Each row's squared residuals, had each observation been left out: Allen's r²/(1 − h)²."""
    return squares / freedoms(leverages, counts) ** 2
