"""Contraction at a node of any tree. Samples run along the last axis, so loops vectorise."""

import numpy as np

from qtt.kernels.compiler import Array, kernel
from qtt.kernels.packed import FIRST, outer, places
from qtt.kernels.shift import unfold

BLOCK_SAMPLES = 480  # Its rows stay in the cache, where at a power of two they would collide.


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
def contract(tensor: Array, first: Array, second: Array) -> Array:
    """At each sample, a tensor's outer two axes, taken as one, fed `products(first, second)`."""
    entries, count, size = unfold(tensor), first.shape[1], len(second)
    result = np.zeros((len(entries), count))
    for start in range(0, count, BLOCK_SAMPLES):
        for k in range(len(entries)):
            row = result[k, start : start + BLOCK_SAMPLES]
            for a in range(len(first)):
                factor, line = first[a, start:], entries[k, a * size :]
                for b in range(0, size, 3):
                    p, q, r = _three_rows(second, b, start)
                    x = line[b]
                    y = line[b + 1] if b + 1 < size else 0.0
                    z = line[b + 2] if b + 2 < size else 0.0
                    for i in range(len(row)):
                        row[i] += factor[i] * (x * p[i] + y * q[i] + z * r[i])
    return result


@kernel
def normal_equations(
    first: Array, second: Array, third: Array, targets: Array
) -> tuple[Array, Array]:
    """The Gram matrix of the products of three messages, and their sums against the targets."""
    one, two, three = places(len(first)), places(len(second)), places(len(third))
    packed = np.zeros((_pairs(first), _pairs(second), _pairs(third)))
    side = np.zeros((len(one), len(two), len(three)))
    for start in range(0, targets.shape[1], BLOCK_SAMPLES):
        stop = min(start + BLOCK_SAMPLES, targets.shape[1])
        squares = outer(first, start, stop), outer(second, start, stop), outer(third, start, stop)
        _add_triples(packed, squares[0], squares[1], squares[2], FIRST)
        _add_triples(side, products(first, targets, start, stop), second, third, start)
    gram = np.empty((1, side.size, side.size))
    for row in range(side.size):
        a, b, c = row // len(three) // len(two), row // len(three) % len(two), row % len(three)
        for d in range(len(one)):
            for e in range(len(two)):
                found = packed[one[a, d], two[b, e]]
                for f in range(len(three)):
                    gram[0, row, (d * len(two) + e) * len(three) + f] = found[three[c, f]]
    return gram, side.reshape(1, side.size)


@kernel
def _pairs(rows: Array) -> int:
    return len(rows) * (len(rows) + 1) // 2


@kernel
def _add_triples(total: Array, first: Array, second: Array, third: Array, start: int) -> None:
    """Add the sums over samples of all products of three rows. `first` begins at sample `start`.

    Nine sums at a time stay in registers, which beats storing products for BLAS several times.
    """
    _, rows, columns = total.shape
    for a in range(len(first)):
        for b in range(0, rows, 3):
            p, q, r = _three_rows(second, b, start)
            for c in range(0, columns, 3):
                u, v, w = _three_rows(third, c, start)
                pu = pv = pw = qu = qv = qw = ru = rv = rw = 0.0
                for i in range(first.shape[1]):
                    x, y, z = first[a, i] * p[i], first[a, i] * q[i], first[a, i] * r[i]
                    pu, pv, pw = pu + x * u[i], pv + x * v[i], pw + x * w[i]
                    qu, qv, qw = qu + y * u[i], qv + y * v[i], qw + y * w[i]
                    ru, rv, rw = ru + z * u[i], rv + z * v[i], rw + z * w[i]
                sums = (pu, pv, pw, qu, qv, qw, ru, rv, rw)
                for j in range(min(3, rows - b)):
                    for k in range(min(3, columns - c)):
                        total[a, b + j, c + k] += sums[3 * j + k]


@kernel
def _three_rows(matrix: Array, row: int, start: int) -> tuple[Array, Array, Array]:
    """Past the last row, that one is repeated."""
    last = len(matrix) - 1
    return (
        matrix[row, start:],
        matrix[min(row + 1, last), start:],
        matrix[min(row + 2, last), start:],
    )
