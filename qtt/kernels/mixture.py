"""The passes over points that fit and evaluate a density."""

import numpy as np

from qtt.kernels.compiler import Array, kernel


@kernel
def share_out(cells: Array, counts: Array, table: Array, weights: Array) -> tuple[Array, Array]:
    """Each row's value, and each cell's count shared among the terms as they explain its rows.

    At a row, term k is ``weights[k] * table[cells[row], k].prod()``.
    """
    values, shared = np.empty(len(cells)), np.zeros(table.shape)
    terms = np.empty(len(weights))
    for row in range(len(cells)):
        for k in range(len(terms)):
            terms[k] = weights[k]
        for column in range(cells.shape[1]):
            cell = np.uint64(cells[row, column])
            for k in range(len(terms)):
                terms[k] *= table[cell, k]
        total = 1e-290
        for k in range(len(terms)):
            total += terms[k]
        values[row], scale = total, counts[row] / total
        for column in range(cells.shape[1]):
            cell = np.uint64(cells[row, column])
            for k in range(len(terms)):
                shared[cell, k] += scale * terms[k]
    return values, shared


@kernel
def find_cells(edges: Array, places: Array) -> Array:
    """The cell of each place, by a bisection of all at once that has no branch to mispredict."""
    cells, left = np.zeros(len(places), np.int64), len(edges) - 1
    while left > 1:
        half = left // 2
        for row in range(len(places)):
            cells[row] += half * (edges[np.uint64(cells[row] + half)] <= places[row])
        left -= half
    return cells


@kernel
def count_in_cells(
    edges: Array, index: Array, low: float, width: float, values: Array, counts: Array
) -> tuple[Array, Array]:
    """The cell of each place (value − low)/width in [0, 1], and each cell's total count.

    `index` holds the cells of evenly spaced places from 0 to 1, so that little is left to bisect.
    """
    cells, totals = np.empty(len(values), np.int32), np.zeros(len(edges) - 1)
    for row in range(len(values)):
        place = (values[row] - low) / width
        slot = np.uint64(min(max(place * (len(index) - 1), 0), len(index) - 2))
        cell, last = index[slot], index[slot + np.uint64(1)]
        while cell < last:
            middle = (cell + last + 1) // 2
            cell, last = (middle, last) if edges[np.uint64(middle)] <= place else (cell, middle - 1)
        cells[row] = cell
        totals[np.uint64(cell)] += counts[row]
    return cells, totals


@kernel
def blend(left: Array, right: Array, cells: Array, local: Array) -> Array:
    """For each cell given, the values at a `local` coordinate between its `left` and `right`."""
    values = np.empty((len(cells), left.shape[1]))
    for row in range(len(cells)):
        cell, share = np.uint64(cells[row]), local[row]
        for k in range(left.shape[1]):
            values[row, k] = (1 - share) * left[cell, k] + share * right[cell, k]
    return values
