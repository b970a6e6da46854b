"""Least squares whose rows each touch a few consecutive unknowns.

Row i holds `band[i]` from column `starts[i]` on. The starts never decrease, but in a product. A
triangular factor is stored the same way, row i starting at column i. Rotations stand in for normal
equations, which would square a condition number that reaches 1e11 for a penalty of high order.
"""

import numpy as np

from qtt.kernels.compiler import Array, kernel


@kernel
def triangularise(
    starts: Array, band: Array, dense: Array, scales: Array, size: int
) -> tuple[Array, Array, Array]:
    """Rotate the scaled rows of [band, dense] into [[factor, rotated], [0, rest]]."""
    width, extra = band.shape[1], dense.shape[1]
    factor, rotated = np.zeros((size + width, width)), np.zeros((size + width, extra))
    row, rest = np.empty(width), np.empty(dense.shape)
    for i in range(len(starts)):
        for k in range(width):
            row[k] = scales[i] * band[i, k]
        for k in range(extra):
            rest[i, k] = scales[i] * dense[i, k]
        for j in range(width):
            if abs(row[j]) < 1e-140:  # Its square would underflow.
                continue
            at = starts[i] + j
            radius = np.sqrt(factor[at, 0] ** 2 + row[j] ** 2)
            cos, sin = factor[at, 0] / radius, row[j] / radius
            factor[at, 0] = radius
            for k in range(1, width - j):
                upper, lower = factor[at, k], row[j + k]
                factor[at, k], row[j + k] = cos * upper + sin * lower, cos * lower - sin * upper
            for k in range(extra):
                upper, lower = rotated[at, k], rest[i, k]
                rotated[at, k], rest[i, k] = cos * upper + sin * lower, cos * lower - sin * upper
    return factor[:size], rotated[:size], rest


@kernel
def back_substitute(factor: Array, sides: Array) -> Array:
    """Solve factor @ solution = sides."""
    size, width = factor.shape
    solution = np.empty(sides.shape)
    for i in range(size - 1, -1, -1):
        for column in range(sides.shape[1]):
            total = sides[i, column]
            for k in range(1, min(width, size - i)):
                total -= factor[i, k] * solution[i + k, column]
            solution[i, column] = total / factor[i, 0]
    return solution


@kernel
def multiply(starts: Array, band: Array, columns: Array) -> Array:
    """The product of the rows with a dense matrix."""
    product = np.zeros((len(starts), columns.shape[1]))
    for i in range(len(starts)):
        for k in range(min(band.shape[1], len(columns) - starts[i])):
            entry, at = band[i, k], np.uint64(starts[i] + k)
            for column in range(columns.shape[1]):
                product[i, column] += entry * columns[at, column]
    return product


@kernel
def multiply_transposed(starts: Array, band: Array, columns: Array, size: int) -> Array:
    """The product of the transposed rows, which span `size` unknowns, with a dense matrix."""
    product = np.zeros((size, columns.shape[1]))
    for i in range(len(starts)):
        for k in range(band.shape[1]):
            entry, at = band[i, k], np.uint64(starts[i] + k)
            for column in range(columns.shape[1]):
                product[at, column] += entry * columns[i, column]
    return product


@kernel
def forms(starts: Array, band: Array, matrices: Array, vectors: Array) -> Array:
    """For each row and each of the matrices: row @ matrix @ the row's own vector."""
    found = np.zeros((len(starts), len(matrices)))
    for which in range(len(matrices)):
        for i in range(len(starts)):
            for k in range(band.shape[1]):
                total, at = 0.0, np.uint64(starts[i] + k)
                for column in range(vectors.shape[1]):
                    total += matrices[which, at, column] * vectors[i, column]
                found[i, which] += band[i, k] * total
    return found


@kernel
def variances(starts: Array, band: Array, factor: Array) -> Array:
    """The variance of each row's value, for unknowns of precision factorᵀ·factor."""
    size, width = factor.shape
    last, row = width - 1, len(starts) - 1
    root = np.zeros((width, width))  # Upper triangular; root·rootᵀ covers the unknowns from i on.
    found = np.zeros(len(starts))
    for i in range(size - 1, -1, -1):
        # The last unknown leaves the window: fold its column into the others.
        for j in range(last - 1, -1, -1):
            radius = np.sqrt(root[j, j] ** 2 + root[j, last] ** 2)
            if radius > 0.0:
                cos, sin = root[j, j] / radius, root[j, last] / radius
                for k in range(j + 1):
                    kept, folded = root[k, j], root[k, last]
                    root[k, j], root[k, last] = cos * kept + sin * folded, cos * folded - sin * kept
        for j in range(last, 0, -1):
            total = 0.0
            for k in range(j, 0, -1):
                root[k, j] = root[k - 1, j - 1]
                total += factor[i, k] * root[k, j]
            root[0, j] = -total / factor[i, 0]
        root[0, 0] = 1.0 / factor[i, 0]
        while row >= 0 and starts[row] == i:
            for j in range(width):
                total = 0.0
                for k in range(j + 1):
                    total += band[row, k] * root[k, j]
                found[row] += total**2
            row -= 1
    return found


@kernel
def spline_values(knots: Array, degree: int, cells: Array, points: Array) -> Array:
    """The band of B-splines that are not zero at each point, by Cox and de Boor's recurrence."""
    values, slopes = np.empty((len(points), degree + 1)), np.empty((degree + 1, degree + 1))
    for row in range(len(points)):
        point, after = points[row], cells[row] + degree + 1
        if not row or cells[row] != cells[row - 1]:  # Sorted points share their divisions.
            for reached in range(1, degree + 1):
                for k in range(reached):
                    slopes[reached, k] = 1 / (knots[after + k] - knots[after + k - reached])
        values[row, 0] = 1.0
        for reached in range(1, degree + 1):
            carried = 0.0
            for k in range(reached):
                left, right = knots[after + k - reached], knots[after + k]
                share = values[row, k] * slopes[reached, k]
                values[row, k] = carried + share * (right - point)
                carried = share * (point - left)
            values[row, reached] = carried
    return values


@kernel
def roughness_band(knots: Array, degree: int) -> Array:
    """For each cell, the B-splines' highest derivatives times the root of its width."""
    band = np.zeros((len(knots) - 2 * degree - 1, degree + 1))
    for cell in range(len(band)):
        after = cell + degree + 1
        band[cell, 0] = np.sqrt(knots[after] - knots[after - 1])
        for reached in range(1, degree + 1):
            carried = 0.0
            for k in range(reached):
                share = reached * band[cell, k] / (knots[after + k] - knots[after + k - reached])
                band[cell, k], carried = carried - share, share
            band[cell, reached] = carried
    return band


@kernel
def dyadic_partition(points: Array, mass: Array, depth: int) -> Array:
    """The edges of the widest dyadic cells of (0, 1) that each hold at most 1 of a measure.

    Its cumulative `mass` is linear between increasing `points`. No cell is below level `depth`.
    """
    edges = np.zeros(2 + int(mass[-1] - mass[0] + 1) * (depth + 1))
    count, width, passed, at = 1, 0.0, 0.0, 0
    while edges[count - 1] < 1:
        end, ahead = edges[count - 1] + width, at
        while ahead < len(points) - 2 and points[ahead + 1] < end:
            ahead += 1
        share = (end - points[ahead]) / (points[ahead + 1] - points[ahead] + 1e-300)
        reached = mass[ahead] + min(max(share, 0.0), 1.0) * (mass[ahead + 1] - mass[ahead])
        if width == 0:
            width, passed = 1.0, reached
        elif reached - passed > 1 and width > 0.5**depth:
            width /= 2
        else:
            edges[count], passed, at = end, reached, ahead
            count += 1
            while end < 1 and end % (2 * width) == 0:
                width *= 2
    return edges[:count].copy()


@kernel
def penalise(band: Array, sides: Array, weights: Array) -> tuple[Array, Array, Array, Array]:
    """Eliminate the unknowns of a penalised problem, in which each starts three rows.

    `band` (unknowns, 3, width) holds two rows of the penalty, which have `weights`, and then one
    of the samples, which has `sides`. Returns the penalty's factor, the whole factor, the solution
    for each side, and the rest.
    """
    size, _, width = band.shape
    starts, scales = np.empty(2 * size, np.int64), np.empty(2 * size)
    rows, padded = np.empty((2 * size, width)), np.zeros((2 * size, sides.shape[1]))
    for i in range(2 * size):
        starts[i], scales[i] = i // 2, np.sqrt(weights[i % 2, i // 2])
        for k in range(width):
            rows[i, k] = band[i // 2, i % 2, k]
    prior = triangularise(starts, rows, np.empty((2 * size, 0)), scales, size)[0]
    for i in range(size):
        scales[2 * i], scales[2 * i + 1] = 1.0, 1.0
        for k in range(width):
            rows[2 * i, k], rows[2 * i + 1, k] = prior[i, k], band[i, 2, k]
        for k in range(sides.shape[1]):
            padded[2 * i + 1, k] = sides[i, k]
    factor, rotated, rest = triangularise(starts, rows, padded, scales, size)
    return prior, factor, back_substitute(factor, rotated), rest


@kernel
def penalty_usage(
    band: Array,
    weights: Array,
    prior: Array,
    factor: Array,
    columns: Array,
    noise: float,
    least: float,
) -> tuple[Array, Array]:
    """For each penalty row of `penalise`, its weighted square over `noise` and lost variance.

    The last of the `columns` is the solution, and the others add to a root of its covariance.
    """
    size, _, width = band.shape
    starts, rows = np.empty(2 * size, np.int64), np.empty((2 * size, width))
    for i in range(2 * size):
        starts[i] = i // 2
        for k in range(width):
            rows[i, k] = band[i // 2, i % 2, k]
    before, after = variances(starts, rows, prior), variances(starts, rows, factor)
    values, energy, dof = multiply(starts, rows, columns), np.empty((2, size)), np.empty((2, size))
    for i in range(2 * size):
        weight, lost = weights[i % 2, i // 2], before[i] - after[i]
        for k in range(columns.shape[1] - 1):
            lost -= values[i, k] ** 2
        energy[i % 2, i // 2] = weight * values[i, -1] ** 2 / noise + least
        dof[i % 2, i // 2] = max(weight * lost, least)
    return energy, dof
