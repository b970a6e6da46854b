"""Cells of an interval, polynomials on them, and functions tabulated by cell."""

import numpy as np

from qtt.kernels.compiler import Array, kernel, strict_kernel

BELOW_ONE = 1 - 2.0**-53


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
def look_up(low: float, high: float, count: int, tables: Array, layout: Array, x: Array) -> Array:
    """Evaluate a train of merged cores, whose last rank runs over Legendre polynomials.

    Each row of `layout` describes one table within `tables`: where it starts, its number of
    entries, its left and right ranks, and how many cells share an entry. An entry is a matrix
    (right, left).
    """
    values = np.empty(len(x))
    width = 1
    for table in range(len(layout)):
        width = max(width, layout[table, 3])
    state, following = np.empty(width), np.empty(width)
    for start in range(0, len(x), 512):
        cells, local = locate(x[start : start + 512], low, high, count)
        polynomials = legendre(local, layout[-1, 3])
        entries = np.empty((len(layout), len(cells)), np.int64)
        for table in range(len(layout)):
            _split_off(cells, layout[table, 4], entries[table])
        for i in range(len(cells)):
            state[0] = 1.0
            for table in range(len(layout)):
                left, right = layout[table, 2], layout[table, 3]
                # Unsigned indices spare numba's test for negative ones, so these loops vectorise.
                at = np.uint64(layout[table, 0] + entries[table, i] * left * right)
                for b in range(np.uint64(right)):
                    total = 0.0
                    for a in range(np.uint64(left)):
                        total += state[a] * tables[at + a]
                    following[b] = total
                    at += np.uint64(left)
                for b in range(np.uint64(right)):
                    state[b] = following[b]
            total = 0.0
            for k in range(len(polynomials)):
                total += state[k] * polynomials[k, i]
            values[start + i] = total
    return values


@kernel
def _split_off(cells: Array, divisor: int, quotients: Array) -> None:
    for i in range(len(cells)):
        # Cell numbers are below 2^51, so this division is exact, and it vectorises.
        quotients[i] = int(cells[i] / divisor)
        cells[i] -= quotients[i] * divisor
