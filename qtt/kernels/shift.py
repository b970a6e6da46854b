"""Moving a network's centre along one edge, in one call: a sweep does it at every step.

A tensor is passed with three axes: all those before the edge, the edge, and all those after.
"""

import numpy as np

from qtt.kernels.compiler import Array, kernel
from qtt.kernels.lapack import AB, dgeqrf, dorgqr, product


@kernel
def orthogonalise_pair(source: Array, target: Array) -> tuple[Array, Array]:
    """Make `source` orthonormal along the edge, and move what it loses into `target`."""
    rows = unfold(source)
    old, length = rows.shape
    rank, factors, work = min(old, length), np.empty(old), np.empty(32 * old)
    dgeqrf((length, old, rows, length, factors, work, len(work), 0))
    triangle = np.empty((rank, old))
    for k in range(rank):
        for j in range(old):
            triangle[k, j] = rows[j, k] if j >= k else 0.0
    dorgqr((length, rank, rank, rows, length, factors, work, len(work), 0))
    moved = product(triangle, unfold(target), AB)
    return _fold(rows, rank, len(source)), _fold(moved, rank, len(target))


@kernel
def unfold(tensor: Array) -> Array:
    """A row for each direction of the edge."""
    before, rank, after = tensor.shape
    rows = np.empty((rank, before * after))
    for a in range(before):
        for k in range(rank):
            for b in range(after):
                rows[k, a * after + b] = tensor[a, k, b]
    return rows


@kernel
def _fold(rows: Array, rank: int, before: int) -> Array:
    after = rows.shape[1] // before
    tensor = np.empty((before, rank, after))
    for a in range(before):
        for k in range(rank):
            for b in range(after):
                tensor[a, k, b] = rows[k, a * after + b]
    return tensor
