"""Cells of an interval, polynomials on them, and functions tabulated by cell."""

import numpy as np

from qtt.kernels.compiler import Array, kernel, strict_kernel
from qtt.kernels.lapack import PLAIN, dgemm

BELOW_ONE = 1 - 2.0**-53

# Where a step finds a point's matrix: by its digits, the same for all, or from the step before.
LOOKED_UP, SHARED, COMPUTED = 0, 1, 2
LARGE_ENTRY = 2**11  # From this size on, points that look up one matrix go to BLAS together.


@strict_kernel
def edge(cell: int, low: float, high: float, count: int) -> float:
    """The left edge of a cell. This one formula decides where every cell begins."""
    return high if cell == count else low + cell * ((high - low) / count)


@strict_kernel
def edges(cells: Array, low: float, high: float, count: int) -> Array:
    result = np.empty(len(cells))
    for i in range(len(cells)):
        result[i] = edge(cells[i], low, high, count)
    return result


@strict_kernel
def locate(x: Array, low: float, high: float, count: int) -> tuple[Array, Array]:
    """Each point's cell, and its place there from 0 to 1. A lone cell extends past its edges."""
    cells = np.zeros(len(x), np.int64)
    local = np.empty(len(x))
    for i in range(len(x)):
        place = (x[i] - low) / (high - low) * count
        if count > 1:
            cell = min(max(int(place), 0), count - 1)
            while cell > 0 and x[i] < edge(cell, low, high, count):
                cell -= 1
            while cell < count - 1 and x[i] >= edge(cell + 1, low, high, count):
                cell += 1
            on_edge = x[i] == edge(cell, low, high, count)
            place = 0.0 if on_edge else min(max(place - cell, 0.0), BELOW_ONE)
            cells[i] = cell
        local[i] = 1.0 if x[i] == high else place
    return cells, local


@kernel
def legendre(local: Array, size: int) -> Array:
    """The first orthonormal Legendre polynomials of (0, 1), with shape (size, points)."""
    values = np.ones((size, len(local)))
    previous = 0.0
    for k in range(1, size):
        step = k / np.sqrt(4.0 * k * k - 1)
        rise, fall = 1 / step, previous / step
        new, last, older = values[k], values[k - 1], values[max(k - 2, 0)]
        for i in range(len(local)):
            new[i] = rise * (2 * local[i] - 1) * last[i] - fall * older[i]
        previous = step
    return values


@kernel
def evaluate(
    tables: Array,
    edges: Array,
    variables: Array,
    steps: Array,
    digits: Array,
    room: int,
    block: int,
    x: Array,
    given: Array,
) -> Array:
    """Run the steps of `functions.evaluation` on points (variables, n), a block at a time.

    Each point has `room` numbers of memory. A vector at some place in it is stored for all the
    points of a block together. A step multiplies a vector by a matrix; the last gives values.
    """
    total, outputs = x.shape[1], steps[-1, 5]
    values, block = np.empty((total, outputs)), max(min(block, total), 1)
    memory, cells = np.empty(room * block), np.empty((len(x), block))
    starts, flat = np.empty(block), values.reshape(-1)
    for i in range(block):
        memory[i] = 1.0
    for first in range(0, total, block):
        count = min(block, total - first)
        _features(x, given, first, count, edges, variables, cells, memory)
        for step in steps:
            kind, at, length, width = step[0], step[1], step[4], step[5]
            vectors = memory[step[2] * block : step[2] * block + count * length]
            result = memory[step[3] * block : step[3] * block + count * width]
            if kind == SHARED and count > 4:
                sizes = (PLAIN, PLAIN, width, count, length)
                dgemm((*sizes, 1.0, tables[at:], width, vectors, length, 0.0, result, width))
                continue
            for i in range(count):
                starts[i] = at * block + i * length * width if kind == COMPUTED else at
            for run in range(step[6], step[7] if kind == LOOKED_UP else 0):
                numbers, divisor, base = cells[digits[run, 0]], digits[run, 1], digits[run, 2]
                stride = digits[run, 3]
                for i in range(count):
                    # Cell numbers are below 2^51, so these floats are exact, and they vectorise.
                    high = np.floor(numbers[i] / divisor)
                    starts[i] += (high - np.floor(high / base) * base) * stride
            if kind == LOOKED_UP and length * width >= LARGE_ENTRY and count > 256:
                _multiply_in_groups(vectors, tables, starts, count, result)
            else:
                _multiply(vectors, memory if kind == COMPUTED else tables, starts, count, result)
        last, found = memory[steps[-1, 3] * block :], flat[first * outputs :]
        for k in range(count * outputs):
            found[k] = last[k]
    return values


@kernel
def _features(
    x: Array,
    given: Array,
    first: int,
    count: int,
    edges: Array,
    variables: Array,
    cells: Array,
    memory: Array,
) -> None:
    """Store the cells and local features of a block of points.

    `edges` holds the ends of each variable's box, and then the edges of any bases' own cells.
    """
    row = 0
    for v in range(len(x)):
        size, own = variables[v, 1], edges[2 * len(x) + variables[v, 4] :][: variables[v, 5]]
        points, numbers = x[v, first : first + count], cells[v]
        found, local = locate(points, edges[2 * v], edges[2 * v + 1], variables[v, 0])
        for i in range(count if len(own) else 0):
            cell, span = 0, len(own) - 1
            while span > 1:
                cell += span // 2 * (local[i] >= own[cell + span // 2])
                span -= span // 2
            found[i], local[i] = cell, (local[i] - own[cell]) / (own[cell + 1] - own[cell])
        for i in range(count):
            numbers[i] = found[i]
        features, top, left = given, row, first
        if variables[v, 3]:
            row += size
        else:
            features, top, left = legendre(local, size), 0, 0
        target = memory[variables[v, 2] * len(numbers) :]
        for k in range(size):
            feature = features[top + k, left:]
            for i in range(count):
                target[np.uint64(i * size + k)] = feature[i]


@kernel
def _multiply(vectors: Array, matrices: Array, starts: Array, count: int, result: Array) -> None:
    """Each of `count` vectors times the matrix that begins at its place in `starts`."""
    # Unsigned indices spare numba's test for negative ones, so the inner loops vectorise.
    length, width = np.uint64(len(vectors) // count), np.uint64(len(result) // count)
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)
    for i in range(np.uint64(count)):
        at, v, out = np.uint64(starts[i]), np.uint64(i) * length, np.uint64(i) * width
        if width == one:
            total = 0.0
            for a in range(length):
                total += vectors[v + a] * matrices[at + a]
            result[out] = total
            continue
        end, weight = v + length, vectors[v]
        for b in range(width):
            result[out + b] = weight * matrices[at + b]
        v, at = v + one, at + width
        while v + four <= end:
            p, q, r, s = vectors[v], vectors[v + one], vectors[v + two], vectors[v + three]
            for b in range(width):
                upper = p * matrices[at + b] + q * matrices[at + width + b]
                lower = r * matrices[at + two * width + b] + s * matrices[at + three * width + b]
                result[out + b] += upper + lower
            v, at = v + four, at + four * width
        while v < end:
            weight = vectors[v]
            for b in range(width):
                result[out + b] += weight * matrices[at + b]
            v, at = v + one, at + width


@kernel
def _multiply_in_groups(
    vectors: Array, matrices: Array, starts: Array, count: int, result: Array
) -> None:
    """As `_multiply`, reading each matrix once. Overwrites `starts`."""
    length, width = len(vectors) // count, len(result) // count
    gathered, products, members = np.empty(len(vectors)), np.empty(len(result)), np.empty(count)
    for leader in range(count):
        start, size = starts[leader], 0
        if start < 0:
            continue
        for i in range(leader, count):
            if starts[i] == start:
                for a in range(length):
                    gathered[size * length + a] = vectors[i * length + a]
                members[size], starts[i], size = i, -1.0, size + 1
        sizes = (PLAIN, PLAIN, width, size, length)
        dgemm((*sizes, 1.0, matrices[int(start) :], width, gathered, length, 0.0, products, width))
        for k in range(size):
            row, source = result[int(members[k]) * width :], products[k * width :]
            for b in range(width):
                row[b] = source[b]
