"""Factorisations of one tensor along one axis: the middle of three, or a matrix's first."""

import numpy as np
import scipy.linalg
from scipy.linalg import lapack

from qtt.kernels.compiler import Array
from qtt.kernels.gauge import gram_schmidt

LARGE = 2**15  # From this many entries on, LAPACK's blocks beat the kernel.


def row_basis(rows: Array, noise: float) -> tuple[Array, Array]:
    """As `gram_schmidt`, at any size."""
    if rows.size < LARGE:
        return gram_schmidt(rows, noise)
    columns, mixing = scipy.linalg.qr(rows.T, True, mode="economic", check_finite=False)
    return columns.T, mixing


def exceeds(symmetric: Array, least: float) -> bool:
    """Whether all eigenvalues are above `least`, by Cholesky's test."""
    shifted = symmetric.copy()
    shifted.flat[:: len(shifted) + 1] -= least
    return not lapack.dpotrf(shifted)[1]


def singular_basis(tensor: Array) -> tuple[Array, Array]:
    """The singular values along the middle of three axes, and their vectors as rows."""
    matrix = unfolded(tensor)
    if len(matrix) > (width := matrix.shape[1]) > 16:  # This spares the left singular vectors.
        matrix = np.triu(lapack.dgeqrf(matrix)[0][:width])
    _, values, vectors = svd(matrix)
    return values, np.ascontiguousarray(vectors)


def svd(matrix: Array) -> tuple[Array, Array, Array]:
    """The thin singular value decomposition."""
    left, values, right, failed = lapack.dgesdd(matrix, full_matrices=False)
    if failed:  # The fast driver, rarely, fails to converge.
        return scipy.linalg.svd(matrix, full_matrices=False, lapack_driver="gesvd")
    return left, values, right


def least_squares(matrix: Array, sides: Array, cutoff: float = 1e-14) -> Array:
    """The solution of least norm, by pivoted QR, which has no iteration that could fail."""
    return scipy.linalg.lstsq(matrix, sides, cutoff, lapack_driver="gelsy")[0]


def pseudoinverse(matrix: Array) -> Array:
    return least_squares(matrix, np.eye(len(matrix)), 1e-15)


def graded_basis(tensor: Array, negligible: float) -> tuple[Array, Array, Array]:
    """Stewart's QLP: nearly the singular basis if the values fall steeply, at a fifth of the cost.

    Returns the norms of the tensor's parts, a matrix with their inner products, and the vectors.
    """
    packed, order = lapack.dgeqp3(unfolded(tensor))[:2]
    rows = np.triu(packed[: packed.shape[1]])
    scale = abs(rows[0, 0]) or 1.0
    rank = needed(scale * np.linalg.norm(rows / scale, axis=1), negligible)
    rows = rows[:rank].take(np.argsort(order), axis=1)
    vectors = lapack.dorgqr(*lapack.dgeqrf(rows.T)[:2])[0]
    parts = rows @ vectors
    norms = scale * np.linalg.norm(parts / scale, axis=0)
    order = np.argsort(-norms)
    return norms[order], parts[:, order], vectors.T[order]


def needed(norms: Array, error: float) -> int:
    """How many leading orthogonal terms, at least one, leave out no more than `error`."""
    return max(1, int(np.count_nonzero(np.hypot.accumulate(norms[::-1]) > error)))


def unfolded(tensor: Array) -> Array:
    """The middle of three axes as the columns of a matrix."""
    return tensor.transpose(0, 2, 1).reshape(-1, tensor.shape[1])
