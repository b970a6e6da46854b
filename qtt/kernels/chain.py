"""Least squares on a tensor train in one variable, from the moments of its occupied cells.

Samples that share their first k digits form a group of depth k. A group has one `left` vector,
the product of the first k cores, and `moments` of the vectors that its samples get from the other
cores. So a sweep costs what the groups cost, however many samples they hold.

The groups of a depth are ordered by their last digit: `starts` says where each digit's begin, and
`parents` which group of the depth above each lies in. Symmetric matrices are packed.
"""

import numpy as np

from qtt.kernels.compiler import Array, kernel
from qtt.kernels.lapack import A_BT, AB, AT_B, product
from qtt.kernels.packed import FIRST, outer, places


@kernel
def branch(groups: Array, digits: Array, count: int, base: int) -> tuple[Array, Array]:
    """Split `count` groups by one more digit. Renumbers each sample's group in place."""
    numbers = np.zeros((base, count), np.int32)
    for i in range(len(groups)):
        numbers[digits[i], groups[i]] = 1
    parents = np.empty(min(len(groups), base * count), np.int64)
    starts = np.zeros(base + 1, np.int64)
    found = 0
    for digit in range(base):
        for group in range(count):
            if numbers[digit, group]:
                numbers[digit, group], parents[found] = found, group
                found += 1
        starts[digit + 1] = found
    for i in range(len(groups)):
        groups[i] = numbers[digits[i], groups[i]]
    return parents[:found], starts


@kernel
def cell_moments(
    groups: Array, count: int, features: Array, weights: Array, targets: Array
) -> tuple[Array, Array]:
    """Each group's sums of w φ φᵀ, packed, and of w y φ."""
    size = len(features)
    squares, crosses = np.zeros((count, size * (size + 1) // 2)), np.zeros((count, size))
    for i in range(len(groups)):
        at = 0
        for a in range(size):
            weighted = weights[i] * features[a, i]
            crosses[groups[i], a] += weighted * targets[i]
            for b in range(a + 1):
                squares[groups[i], at] += weighted * features[b, i]
                at += 1
    return squares, crosses


@kernel
def descend(left: Array, core: Array, parents: Array, starts: Array) -> Array:
    """The left vectors one depth down."""
    result = np.empty((len(parents), core.shape[2]))
    for digit in range(core.shape[1]):
        start, stop = starts[digit], starts[digit + 1]
        if start < stop:
            rows = product(_columns(left, parents[start:stop]), _slice(core, digit), AT_B)
            for i in range(len(rows)):
                for k in range(core.shape[2]):
                    result[start + i, k] = rows[i, k]
    return result


@kernel
def ascend(
    squares: Array, crosses: Array, core: Array, parents: Array, starts: Array, count: int
) -> tuple[Array, Array]:
    """The moments one depth up, where there are `count` groups."""
    rank = len(core)
    new_squares, new_crosses = np.zeros((count, rank * (rank + 1) // 2)), np.zeros((count, rank))
    for digit in range(core.shape[1]):
        start, stop = starts[digit], starts[digit + 1]
        if start < stop:
            matrix = _slice(core, digit)
            _add_rows(
                new_squares,
                parents[start:stop],
                product(squares[start:stop], _square(matrix), A_BT),
            )
            _add_rows(new_crosses, parents[start:stop], product(crosses[start:stop], matrix, A_BT))
    return new_squares, new_crosses


@kernel
def normal_equations(
    left: Array, squares: Array, crosses: Array, parents: Array, starts: Array
) -> tuple[Array, Array]:
    """The Gram matrix and right-hand side of each digit's slice of a core."""
    base, rank, right = len(starts) - 1, left.shape[1], crosses.shape[1]
    grams, sides = np.zeros((base, rank * right, rank * right)), np.zeros((base, rank * right))
    on_left, on_right = places(rank), places(right)
    for digit in range(base):
        start, stop = starts[digit], starts[digit + 1]
        if start < stop:
            vectors = _columns(left, parents[start:stop])
            side = product(vectors, crosses[start:stop], AB)
            packed = product(outer(vectors, FIRST, stop - start), squares[start:stop], AB)
            for a in range(rank):
                for b in range(right):
                    sides[digit, a * right + b] = np.sqrt(base) * side[a, b]
                    for c in range(rank):
                        for d in range(right):
                            entry = base * packed[on_left[a, c], on_right[b, d]]
                            grams[digit, a * right + b, c * right + d] = entry
    return grams, sides


@kernel
def _square(matrix: Array) -> Array:
    """The map from packed M to packed `matrix @ M @ matrix.T`."""
    rows, columns = matrix.shape
    place = places(columns)
    result = np.zeros((rows * (rows + 1) // 2, columns * (columns + 1) // 2))
    for a in range(rows):
        for b in range(a + 1):
            for c in range(columns):
                for d in range(columns):
                    result[a * (a + 1) // 2 + b, place[c, d]] += matrix[a, c] * matrix[b, d]
    return result


@kernel
def _slice(core: Array, digit: int) -> Array:
    """A core's matrix at one digit, with the factor that makes digits orthonormal."""
    matrix = np.empty((core.shape[0], core.shape[2]))
    for a in range(core.shape[0]):
        for b in range(core.shape[2]):
            matrix[a, b] = np.sqrt(core.shape[1]) * core[a, digit, b]
    return matrix


@kernel
def _columns(matrix: Array, chosen: Array) -> Array:
    """The chosen rows, as columns."""
    result = np.empty((matrix.shape[1], len(chosen)))
    for k in range(matrix.shape[1]):
        for i in range(len(chosen)):
            result[k, i] = matrix[chosen[i], k]
    return result


@kernel
def _add_rows(totals: Array, chosen: Array, rows: Array) -> None:
    for i in range(len(chosen)):
        total, row = totals[chosen[i]], rows[i]
        for k in range(len(row)):
            total[k] += row[k]
