"""Changes of basis along one edge of a network.

A tensor is passed with three axes: all those before the edge, the edge, and all those after.
"""

import numpy as np

from qtt.kernels.compiler import Array, kernel


@kernel
def orthogonalise(source: Array, target: Array) -> tuple[Array, Array]:
    """Make `source` orthonormal along the edge, and move what it loses into `target`."""
    basis, triangle = np.linalg.qr(_unfold(source))
    moved = triangle @ _unfold(target).T
    return _fold(basis.T, len(source)), _fold(moved, len(target))


@kernel
def singular_basis(tensor: Array) -> tuple[Array, Array]:
    """The singular values along the edge, and their vectors as rows."""
    _, values, vectors = np.linalg.svd(_unfold(tensor), False)
    return values, vectors


@kernel
def _unfold(tensor: Array) -> Array:
    before, rank, after = tensor.shape
    matrix = np.empty((before * after, rank))
    for a in range(before):
        for b in range(after):
            for k in range(rank):
                matrix[a * after + b, k] = tensor[a, k, b]
    return matrix


@kernel
def _fold(rows: Array, before: int) -> Array:
    rank, after = len(rows), rows.shape[1] // before
    tensor = np.empty((before, rank, after))
    for a in range(before):
        for k in range(rank):
            for b in range(after):
                tensor[a, k, b] = rows[k, a * after + b]
    return tensor
