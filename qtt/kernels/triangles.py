"""Triangular factors and solves. SciPy's own wrappers of these hold the interpreter's lock."""

import numpy as np

from qtt.kernels.compiler import Array, kernel, plain
from qtt.kernels.lapack import PLAIN, UPPER, dpotrf, dtrmm, dtrsm, dtrtri

LEFT, LOWER, RIGHT = b"LLR"


def inverse_root(covariance: Array) -> Array:
    """The inverse of the lower Cholesky factor. It reads the upper triangle, and overwrites it."""
    if not invert_root(covariance := plain(covariance)):
        raise np.linalg.LinAlgError("The covariance is not positive definite.")
    return covariance.T


@kernel
def invert_root(matrix: Array) -> bool:
    """Turn a symmetric matrix's upper triangle into the inverse of its upper Cholesky factor.

    The rest becomes 0. Returns whether the matrix was positive definite.
    """
    size, failed = len(matrix), np.zeros(1, np.int32)
    dpotrf((LOWER, size, matrix, size, failed))
    if failed[0]:
        return False
    dtrtri((LOWER, PLAIN, size, matrix, size, failed))
    for row in range(size):
        for column in range(row):
            matrix[row, column] = 0.0
    return True


@kernel
def divide(rows: Array, upper: Array) -> None:
    """Multiply rows by the inverse of an upper triangular matrix, in place."""
    size = len(upper)
    dtrsm((LEFT, LOWER, PLAIN, PLAIN, size, len(rows), 1.0, upper, size, rows, size))


@kernel
def multiply(lower: Array, columns: Array) -> None:
    """Multiply columns by a lower triangular matrix, in place."""
    size, count = columns.shape
    dtrmm((RIGHT, UPPER, PLAIN, PLAIN, count, size, 1.0, lower, size, columns, count))
