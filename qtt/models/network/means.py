"""Steps on cells that the samples nearly fill, and a network from the means in those cells.

Some functions of low rank have a flat Walsh spectrum, such as the Rudin–Shapiro sequence and the
entries of a Hadamard matrix. The samples that share a cell still give their level away.
"""

from collections.abc import Sequence
from math import prod

import numpy as np

from qtt.data.samples import Samples
from qtt.kernels.compiler import Array
from qtt.models.network.walsh import Probe
from qtt.network import rounding
from qtt.network.decomposition import decompose
from qtt.network.network import Network
from qtt.spaces.space import Space
from qtt.spaces.tree import Tree

COLLAPSE = 3  # A level cuts the variance within cells by base² on a smooth function, and no more.
FEWEST_PAIRS = 30
FIRST_RANK, TRUNCATION = 4, 0.1
ALIGNED = 0.05  # The chance that jumps meet edges by luck. More would search plain steps in vain.


def step_levels(samples: Samples, probe: Probe) -> list[int] | None:
    """The levels at which the variance within cells collapses, if any."""
    deepest, before, found = [grid.level for grid in probe.grids.values()], 0.0, None
    for level in range(max(deepest) + 1):
        levels = [min(level, most) for most in deepest]
        if probe.base ** sum(levels) > 2 * len(samples.x):
            break
        cells = probe.numbers(dict(zip(probe.grids, levels, strict=True)))
        means, pairs = _means(samples, cells, 0), len(cells) - len(np.unique(cells))
        if pairs < FEWEST_PAIRS:
            break
        within = samples.weights @ (samples.y[:, 0] - means[cells]) ** 2 / pairs
        found = levels if before > COLLAPSE * probe.base**2 * within else found
        before = within
    return found


def network_of_means(samples: Samples, probe: Probe, space: Space, tree: Tree) -> Network:
    """A train of low rank near the cells' means, on the tree's leaves in order, of degree 0."""
    counts = [axis.grid.count for axis in space.axes]
    cells = probe.numbers({column: axis.grid.level for column, axis in enumerate(space.axes)})
    means = _means(samples, cells, prod(counts)).reshape(counts) / np.sqrt(prod(counts))
    splits = [(space.places[k][0], probe.base if space.is_digit(k) else 1) for k in tree.leaves]
    cores = decompose(means, splits, TRUNCATION * float(np.linalg.norm(means)))
    return rounding.truncate(Network.from_cores(cores, tree.leaves), max_rank=FIRST_RANK)


def _means(samples: Samples, cells: Array, count: int) -> Array:
    """An empty cell gets 0, the mean of y."""
    totals = np.bincount(cells, samples.weights, count)
    return np.bincount(cells, samples.weights * samples.y[:, 0], count) / np.maximum(totals, 1e-300)


def jump_level(samples: Samples, probe: Probe, jumps: Sequence[float]) -> int:
    """The least level with an edge in each gap that holds a jump; 0 if that could be chance."""
    if not jumps:
        return 0
    x, grid = samples.x[:, 0], probe.grids[0]
    after = np.searchsorted(x, jumps).clip(1, len(x) - 1)
    left, right = ((x[own] - grid.domain[0]) / np.ptp(grid.domain) for own in (after - 1, after))
    for level in range(1, grid.level + 1):
        cells = float(grid.base) ** level
        if (np.floor(cells * left) < np.floor(cells * right)).all():
            return level if np.prod(np.minimum(cells * (right - left), 1)) < ALIGNED else 0
    return 0
