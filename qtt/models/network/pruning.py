"""Sparse networks of one variable: the best pruned tree of cells, with a degree for each leaf.

Only the leaves' coefficients are free, so their number is the sparse complexity of Michel and
Nouy. For a penalty that adds up over leaves, one pass up the tree finds the best of all such
models, as in Donoho's *CART and best-ortho-basis* (1997).
"""

from collections.abc import Iterator
from math import log
from typing import NamedTuple

import numpy as np

from qtt.data.samples import Samples
from qtt.inference.estimates import Estimate
from qtt.kernels.compiler import Array
from qtt.models.network.cells import CellFits, estimate
from qtt.selection import criterion, weights
from qtt.spaces.space import Axis
from qtt.spaces.tensorization import largest_level

MOST_DEGREE, MOST_LEVEL = 7, 40
MOST_LEAVES = 500  # The ranks grow with the number of leaves at one level.
SMALLEST_SHARE = 1 / 4000  # Of the rows, in a cell that is halved: it bounds the work.
SPARE_ROWS = 1  # In a cell, beyond its coefficients. More would blur the place of a jump.
STEP, KEPT = 3.0, 3  # The ratio between the noise variances that are tried; the models offered.


class Layer(NamedTuple):
    """The cells of one level, which of them have halves in the next, and their fits' costs."""

    starts: Array
    halved: Array
    squares: Array
    prices: Array


def estimates(
    samples: Samples, level: int | None, degree: int | None, model_weight: float
) -> Iterator[Estimate]:
    """The best few models of at most this level and degree."""
    (variable,) = samples.variables
    deepest = min(largest_level(2, variable.domain), MOST_LEVEL if level is None else level)
    layers = list(
        _layers(samples, deepest, min(MOST_DEGREE, MOST_DEGREE if degree is None else degree) + 1)
    )
    found: dict[bytes, Estimate] = {}
    for noise in STEP ** np.arange(1, log(criterion.ROUNDING_RISK, STEP), -1):
        starts, levels, degrees = _best_leaves(layers, noise)
        if found and (len(starts) > MOST_LEAVES or (degrees + 1).sum() > 0.9 * len(samples.x)):
            break
        if (key := starts.tobytes() + degrees.tobytes()) not in found:
            own = (
                levels.max() if level is None else level,
                degrees.max() if degree is None else degree,
            )
            axis, edges = Axis.polynomial(variable, *own), np.append(starts, 1.0)
            weight = model_weight + _leaf_weights(degrees.max() + 1)[degrees].sum() - log(2)
            found[key] = estimate(axis, edges, degrees, weight, samples)
    yield from sorted(found.values(), key=lambda each: each.score(samples.n))[:KEPT]


def _leaf_weights(size: int) -> Array:
    """The code of a leaf by its degree. A bit for each node, two a leaf, names the tree."""
    return 2 * log(2) + np.array([weights.of_count(degree) for degree in range(size)])


def _layers(samples: Samples, deepest: int, size: int) -> Iterator[Layer]:
    starts = np.zeros(1)
    for level in range(deepest + 1):
        fits = CellFits(samples, starts, np.full(len(starts), 0.5**level), size)
        halved = (fits.rows > max(SMALLEST_SHARE * len(samples.x), 1)) & (level < deepest)
        prices = np.arange(1, size + 1) + fits.guards + 2 * _leaf_weights(size)
        if level:  # A cell that all but interpolates would hide a gross error from the residuals.
            rows = fits.rows[:, None]
            prices[(rows > 0) & (rows < np.arange(1, size + 1) + SPARE_ROWS)] = np.inf
        yield Layer(starts, halved, fits.squares, prices)
        if not halved.any():
            return
        starts = (starts[halved, None] + [0, 0.5 ** (level + 1)]).ravel()


def _best_leaves(layers: list[Layer], noise: float) -> tuple[Array, Array, Array]:
    """The start, level and degree of each leaf of the least squares + noise · price, in order."""
    choices, least = [], np.empty(0)
    for layer in reversed(layers):
        costs = layer.squares + noise * layer.prices
        whole, halves = costs.min(axis=1), np.full(len(costs), np.inf)
        halves[layer.halved] = least[::2] + least[1::2]
        least = np.minimum(whole, halves)
        choices.append((costs.argmin(axis=1), halves < whole))
    leaves, reached = [], np.ones(1, bool)
    for level, (layer, (degrees, splits)) in enumerate(zip(layers, choices[::-1], strict=True)):
        ends = reached & ~splits
        leaves.append((layer.starts[ends], np.full(ends.sum(), level), degrees[ends]))
        reached = (reached & splits)[layer.halved].repeat(2)
    starts, levels, degrees = map(np.concatenate, zip(*leaves, strict=True))
    order = np.argsort(starts)
    return starts[order], levels[order], degrees[order]
