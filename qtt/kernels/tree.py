"""Contraction at a node of any tree. Samples run along the last axis, so loops vectorise."""

import numpy as np

from qtt.kernels.compiler import Array, kernel
from qtt.kernels.lapack import AT_B, product

BLOCK_NUMBERS = 2**15  # A block of products stays in the processor's cache.


@kernel
def products(first: Array, second: Array, start: int, stop: int) -> Array:
    """Every row of `first` times every row of `second`, over a range of samples."""
    result = np.empty((len(first) * len(second), stop - start))
    for a in range(len(first)):
        for b in range(len(second)):
            row = result[a * len(second) + b]
            left, right = first[a, start:stop], second[b, start:stop]
            for i in range(len(row)):
                row[i] = left[i] * right[i]
    return result


@kernel
def contract(matrix: Array, first: Array, second: Array) -> Array:
    """`matrix.T @ products(first, second)`, a block of samples at a time."""
    count = first.shape[1]
    result = np.empty((matrix.shape[1], count))
    step = max(64, BLOCK_NUMBERS // len(matrix))
    for start in range(0, count, step):
        stop = min(start + step, count)
        block = product(matrix, products(first, second, start, stop), AT_B)
        for k in range(len(result)):
            row, source = result[k, start:stop], block[k]
            for i in range(len(row)):
                row[i] = source[i]
    return result
