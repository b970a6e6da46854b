"""Symmetric matrices, packed as their lower triangles row by row.

The Gram matrix of products a⊗b follows from the packed outer products of a and of b.
"""

from typing import Any

import numpy as np

from qtt.kernels.compiler import Array, kernel

FIRST: Any = np.int64(0)  # For a literal 0, numba would compile the kernel it is passed to again.


@kernel
def places(rank: int) -> Array:
    """Where each entry of a symmetric matrix lies once packed."""
    result = np.empty((rank, rank), np.uint64)
    for a in range(rank):
        for b in range(a + 1):
            result[a, b] = result[b, a] = a * (a + 1) // 2 + b
    return result


@kernel
def outer(vectors: Array, start: int, stop: int) -> Array:
    """For a range of columns, each one's outer product with itself, packed."""
    rank = len(vectors)
    result = np.empty((rank * (rank + 1) // 2, stop - start))
    for a in range(rank):
        for b in range(a + 1):
            row = result[a * (a + 1) // 2 + b]
            left, right = vectors[a, start:stop], vectors[b, start:stop]
            for i in range(len(row)):
                row[i] = left[i] * right[i]
    return result
