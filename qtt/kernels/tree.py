"""Contraction at a node of any tree. Samples run along the last axis, so loops vectorise."""

import numpy as np

from qtt.kernels.compiler import Array, kernel
from qtt.kernels.lapack import A_BT, AT_B, product
from qtt.kernels.packed import FIRST, outer, places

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


@kernel
def normal_equations(
    first: Array, second: Array, third: Array, targets: Array
) -> tuple[Array, Array]:
    """The Gram matrix of the products of three messages, and their sums against the targets."""
    one, two, three = places(len(first)), places(len(second)), places(len(third))
    middle = len(two) * (len(two) + 1) // 2
    packed = np.zeros((len(one) * (len(one) + 1) // 2 * middle, len(three) * (len(three) + 1) // 2))
    side = np.zeros((len(one) * len(two), len(three)))
    step = max(64, min(BLOCK_NUMBERS // len(packed), 512))
    for start in range(0, targets.shape[1], step):
        stop = min(start + step, targets.shape[1])
        pairs = products(outer(first, start, stop), outer(second, start, stop), FIRST, stop - start)
        _add(packed, product(pairs, outer(third, start, stop), A_BT))
        pairs = products(first, second, start, stop)
        _add(side, product(pairs, products(third, targets, start, stop), A_BT))
    gram = np.empty((1, side.size, side.size))
    for row in range(side.size):
        a, b, c = row // len(three) // len(two), row // len(three) % len(two), row % len(three)
        for d in range(len(one)):
            for e in range(len(two)):
                found = packed[np.int64(one[a, d]) * middle + np.int64(two[b, e])]
                for f in range(len(three)):
                    gram[0, row, (d * len(two) + e) * len(three) + f] = found[three[c, f]]
    return gram, side.reshape(1, side.size)


@kernel
def _add(total: Array, term: Array) -> None:
    for row in range(len(total)):
        for column in range(total.shape[1]):
            total[row, column] += term[row, column]
