"""Orthonormal bases for the rows of a matrix that reveal its rank, sooner than an SVD would."""

import numpy as np
import scipy.linalg

from qtt.kernels.compiler import Array
from qtt.kernels.gauge import gram_schmidt
from qtt.network.factors import needed, qr
from qtt.network.waiting import stoppable

LARGE = 2**15  # From this many entries on, LAPACK's blocks beat the kernel.


@stoppable
def row_basis(rows: Array, noise: float) -> tuple[Array, Array]:
    """As `gram_schmidt` with each row judged by its own length, at any size and of any type."""
    if rows.size < LARGE and rows.dtype.kind != "c":
        return gram_schmidt(rows, noise, True)
    columns, mixing = qr(rows.T)
    return columns.T, mixing


@stoppable
def graded_basis(rows: Array, negligible: float) -> tuple[Array, Array, Array]:
    """Stewart's QLP: nearly the left singular vectors, if the values fall steeply from about 1.

    Returns the norms of the matrix's parts, a root of their Gram matrix, and the vectors as rows.
    """
    if rows.size < LARGE:
        triangle = gram_schmidt(rows, negligible / len(rows) ** 0.5, False)[1]
        vectors, parts = gram_schmidt(triangle, 0.0, False)
    else:
        triangle, order = scipy.linalg.qr(rows.T, True, mode="r", pivoting=True)
        rank = needed(np.linalg.norm(triangle, axis=1), negligible)
        columns, parts = np.linalg.qr(triangle[:rank].take(np.argsort(order), axis=1).T)
        vectors = columns.T
    norms = np.sqrt(np.einsum("ij,ij->i", parts, parts))
    order = np.argsort(-norms)
    return norms.take(order), parts.take(order, 0).T, vectors.take(order, 0)
