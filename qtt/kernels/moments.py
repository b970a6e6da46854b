"""Sums over the samples in each cell, which add up across blocks."""

from qtt.kernels.compiler import Array, kernel

NODES = 4
# The columns of a cell's sums. Each output then has NODES moments and a sum of squares.
LOWEST, HIGHEST, COUNT, SEEN, POWERS, OUTPUTS = 0, 1, 2, 3, 4, 4 + 2 * NODES


@kernel
def add_moments(
    sums: Array,
    edges: Array,
    guide: Array,
    lines: Array,
    places: Array,
    y: Array,
    weights: Array,
    counts: Array,
) -> None:
    """Add samples at `places` in [0, 1] to the sums of their cells.

    Powers are those of a coordinate from -1 to 1 across the cell, and y is taken from the straight
    line between its `lines` at the edges. `guide` holds the cell of each of some even steps.
    """
    steps = len(guide) - 2
    for row in range(len(places)):
        place = places[row]
        step = int(place * steps)
        cell, last = guide[step], guide[step + 1]
        while cell < last:
            middle = (cell + last + 1) // 2
            if edges[middle] <= place:
                cell = middle
            else:
                last = middle - 1
        across = (place - edges[cell]) / (edges[cell + 1] - edges[cell])
        t, power = 2 * across - 1, weights[row]
        sums[cell, LOWEST] = min(sums[cell, LOWEST], place)
        sums[cell, HIGHEST] = max(sums[cell, HIGHEST], place)
        sums[cell, COUNT] += 1
        sums[cell, SEEN] += counts[row]
        for degree in range(2 * NODES):
            sums[cell, POWERS + degree] += power
            power *= t
        for output in range(y.shape[1]):
            left, first = lines[cell, output], OUTPUTS + (NODES + 1) * output
            residual = y[row, output] - left - across * (lines[cell + 1, output] - left)
            power = weights[row] * residual
            sums[cell, first + NODES] += power * residual
            for degree in range(NODES):
                sums[cell, first + degree] += power
                power *= t


@kernel
def descend(found: Array, axes: Array, cuts: Array, points: Array) -> None:
    """Find each point's leaf in a full binary tree, stored as a heap from node 1."""
    for row in range(len(points)):
        node = 1
        while node < len(cuts):
            node = 2 * node + (points[row, axes[node]] > cuts[node])
        found[row] = node - len(cuts)
