"""Factorisations of one tensor along one axis: the middle of three, or a matrix's first."""

from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
import scipy.linalg
from scipy.linalg import lapack

from qtt.kernels.compiler import Array
from qtt.network.waiting import LARGE, stoppable


def routine(name: str, matrix: Array) -> Any:
    """LAPACK's routine for a real or a complex matrix."""
    return getattr(lapack, ("z" if matrix.dtype.kind == "c" else "d") + name)


def exceeds(symmetric: Array, least: float) -> bool:
    """Whether all eigenvalues are above `least`, by Cholesky's test."""
    shifted = symmetric.copy()
    shifted.flat[:: len(shifted) + 1] -= least
    return not routine("potrf", shifted)(shifted)[1]


@stoppable
def singular_basis(tensor: Array) -> tuple[Array, Array]:
    """The singular values along the middle of three axes, and their vectors as rows."""
    matrix = unfolded(tensor)
    if len(matrix) > (width := matrix.shape[1]) > 16:  # This spares the left singular vectors.
        matrix = np.triu(routine("geqrf", matrix)(matrix)[0][:width])
    _, values, vectors = svd(matrix)
    return values, np.ascontiguousarray(vectors)


@stoppable
def gram_basis(tensor: Array) -> tuple[Array, Array]:
    """As `singular_basis`, in a third of the time, but only down to 1e-7 of the largest value."""
    matrix = unfolded(tensor)
    squares, vectors = np.linalg.eigh(matrix.conj().T @ matrix)
    return np.sqrt(squares[::-1].clip(0)), vectors.conj().T[::-1].copy()


@stoppable
def qr(matrix: Array) -> tuple[Array, Array]:
    """The thin QR factorisation, at a fraction of the cost of SciPy's call on a small matrix."""
    rank, work = min(matrix.shape), 32 * matrix.shape[1]
    packed, factors = routine("geqrf", matrix)(matrix, work)[:2]
    triangle = packed[:rank] * _upper(rank, matrix.shape[1])
    expand = lapack.zungqr if matrix.dtype.kind == "c" else lapack.dorgqr
    return expand(packed[:, :rank], factors, work, True)[0], triangle


@lru_cache(maxsize=256)
def _upper(rows: int, columns: int) -> Array:
    return ~np.tri(rows, columns, -1, bool)


@stoppable
def svd(matrix: Array) -> tuple[Array, Array, Array]:
    """The thin singular value decomposition."""
    if matrix.size >= LARGE:  # Only NumPy's call lets the waiting thread run.
        with suppress(np.linalg.LinAlgError):
            return np.linalg.svd(matrix, full_matrices=False)
    else:
        left, values, right, failed = routine("gesdd", matrix)(matrix, full_matrices=False)
        if not failed:
            return left, values, right
    # The fast driver, rarely, fails to converge.
    return scipy.linalg.svd(matrix, full_matrices=False, lapack_driver="gesvd")


def least_squares(matrix: Array, sides: Array, cutoff: float = 1e-14) -> Array:
    """The solution of least norm, by pivoted QR, which has no iteration that could fail."""
    return scipy.linalg.lstsq(matrix, sides, cutoff, lapack_driver="gelsy")[0]


def pseudoinverse(matrix: Array) -> Array:
    return least_squares(matrix, np.eye(len(matrix)), 1e-15)


def needed(norms: Array, error: float) -> int:
    """How many leading orthogonal terms, at least one, leave out no more than `error`."""
    return max(1, int(np.count_nonzero(np.hypot.accumulate(norms[::-1]) > error)))


def unfolded(tensor: Array) -> Array:
    """The middle of three axes as the columns of a matrix."""
    return tensor.transpose(0, 2, 1).reshape(-1, tensor.shape[1])
