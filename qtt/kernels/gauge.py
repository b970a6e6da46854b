"""An orthonormal basis for the rows of a matrix too small to suit LAPACK."""

import numpy as np

from qtt.kernels.compiler import Array, kernel

CANCELLED = 0.25  # A row that shrank this much is no longer orthogonal to working precision.
MOST_TRIALS = 8


@kernel
def gram_schmidt(rows: Array, noise: float, relative: bool) -> tuple[Array, Array]:
    """Orthonormal `basis` and `mixing` with ``rows = mixing.T @ basis``. Overwrites `rows`.

    The row least spanned so far is taken next. Once no row has a length `noise` outside the span,
    the basis is complete. Lengths are shares of each row's own if `relative`.
    """
    rank, length = rows.shape
    basis, mixing = np.empty((min(rank, length), length)), np.zeros((min(rank, length), rank))
    scales, squares = np.empty(rank), np.empty(rank)
    for k in range(rank):
        scales[k] = _normalise(rows, k)
        squares[k] = 1.0 if scales[k] else 0.0
    for count in range(len(basis)):
        pivot, most = 0, -1.0
        for k in range(rank):
            square = squares[k] if relative or squares[k] < 0 else squares[k] * scales[k] ** 2
            if square > most:
                pivot, most = k, square
        if count and most < noise * noise:
            return basis[:count], mixing[:count]
        for i in range(length):
            basis[count, i] = rows[pivot, i]
        size, trial = _normalise(basis, count), 0
        while size < CANCELLED and trial < MOST_TRIALS:
            if size < 1e-8 and (trial or not size):  # Nothing is left: any new direction will do.
                for i in range(length):
                    basis[count, i] = np.sin((i + 1.0) * (i + 1) * (count + trial + 1))
                _normalise(basis, count)
            for j in range(count):
                _remove(basis, j, basis, count)
            size, trial = _normalise(basis, count), trial + 1
        for k in range(rank):
            if squares[k] >= 0:
                share, squares[k] = _remove(basis, count, rows, k)
                mixing[count, k] = share * scales[k]
        squares[pivot] = -1.0
    return basis, mixing


@kernel
def _remove(basis: Array, j: int, rows: Array, k: int) -> tuple[float, float]:
    """Take a row's part along a unit vector out of it. Returns that part, and the square left."""
    share, square = 0.0, 0.0
    for i in range(rows.shape[1]):
        share += basis[j, i] * rows[k, i]
    for i in range(rows.shape[1]):
        rows[k, i] -= share * basis[j, i]
        square += rows[k, i] * rows[k, i]
    return share, square


@kernel
def _normalise(rows: Array, k: int) -> float:
    """Scale a row to length 1, unless it is zero. Returns its length, which may be huge or tiny."""
    total, square = 0.0, 0.0
    for i in range(rows.shape[1]):
        total += abs(rows[k, i])
    if not total:
        return 0.0
    for i in range(rows.shape[1]):
        rows[k, i] /= total
        square += rows[k, i] * rows[k, i]
    root = np.sqrt(square)
    for i in range(rows.shape[1]):
        rows[k, i] /= root
    return total * root
