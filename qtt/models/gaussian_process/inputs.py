"""Each input's features, and how far apart two of its values are."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import exprel

from qtt.data.samples import Samples
from qtt.inference.gaussian import WeightSpace
from qtt.kernels.compiler import Array
from qtt.models.gaussian_process.band import Band
from qtt.spaces.bases import Basis, Categories, Legendre
from qtt.spaces.knots import KnotSplines
from qtt.spaces.space import Axis
from qtt.spaces.tensorization import Tensorization

SPREAD = (0.6, 0.2, 0.2)  # Of the knots: by rank, evenly, and evenly in the logarithm.
MOST_SHIFT = 1.0  # Of the domain. With more, a warp could hardly bend the scale of an even input.
DIGITS = 11  # Values that agree to so many digits of the domain's width share their knots.


@dataclass(frozen=True, eq=False)
class Input:
    """An axis with a node for each feature, so that values at the nodes name a function.

    Attributes
    ----------
    nodes
        The nodes' local coordinates.
    masses
        The share of the samples that is nearest to each.
    ranks
        Their places on a scale that spreads the samples evenly.
    line, bent
        Their standard scores, and those of their unskewed logarithms; 0 if the input has no order.
    logs
        The logarithms that a warp raises to a power.
    steps
        How many jumps lie before each.
    bulk
        Weights on the steps between nodes that add up to the span of most of the samples.
    trend
        This input's part in a crude additive fit, which tells where the outputs are large.
    """

    column: int
    axis: Axis
    nodes: Array
    masses: Array
    ranks: Array
    line: Array
    bent: Array
    logs: Array
    steps: Array
    bulk: Array
    trend: Array

    @staticmethod
    def suited(
        samples: Samples, column: int, jumps: Sequence[tuple[float, float]], most_features: int
    ) -> Input:
        """Indicators for categories, and for numbers cubic splines with knots near quantiles.

        Each of the `jumps`, a low and a high value, adds triple knots, so that it can be a ramp.
        """
        variable = samples.variables[column]
        grid = Tensorization(0, domain=variable.domain)
        local = grid.locate(samples.x[:, column])[1]
        distinct, counts = np.unique(local.round(DIGITS), return_counts=True)
        if variable.categories or len(distinct) == 1:
            count = len(variable.categories)
            basis: Basis = Categories(count) if count else Legendre(0)
            nodes, zeros = (np.arange(basis.size) + 0.5) / basis.size, np.zeros(basis.size)
            axis = Axis(variable, grid, basis)
            return Input(column, axis, nodes, _masses(nodes, local), *[zeros] * 7)

        # A value that many samples share, such as an exact zero, must not draw all the knots.
        masses = np.sqrt(counts) / np.sqrt(counts).sum()
        places = np.unique(np.r_[0.0, distinct, 1.0])
        shares = np.interp(places, distinct, np.cumsum(masses) - masses / 2)
        shift = _unskewing_shift(distinct)
        ranks = np.dot(SPREAD, [shares, places, np.log1p(places / shift) / np.log1p(1 / shift)])
        cells = min(most_features - 3, 2 * len(distinct) - 1)
        knots = np.interp(np.linspace(ranks[0], ranks[-1], cells + 1), ranks, places)
        ramps = grid.locate(np.ravel(jumps))[1].round(DIGITS)
        for low, high in ramps.reshape(-1, 2):
            knots = knots[(knots < low - 1e-6) | (knots > high + 1e-6)]
        knots = np.sort(np.r_[knots, np.repeat(np.unique(ramps), 3)])
        splines = KnotSplines(tuple(knots[(knots > 0) & (knots < 1)]))
        nodes = splines.nodes
        steps = sum((np.interp(nodes, ends, [0, 1]) for ends in ramps.reshape(-1, 2)), 0 * nodes)
        bulk = np.diff(nodes.clip(*np.quantile(distinct, [0.1, 0.9]))) / np.diff(nodes)
        line, ranks = _scores(nodes, local), np.interp(nodes, places, ranks)
        logs = np.log1p(nodes / min(shift, MOST_SHIFT))
        bent = _scores(np.log1p(nodes / shift), np.log1p(local / shift))
        axis, masses = Axis(variable, grid, splines), _masses(nodes, local)
        return Input(column, axis, nodes, masses, ranks, line, bent, logs, steps, bulk, 0 * nodes)

    @cached_property
    def interpolation(self) -> Array:
        """The matrix that takes a function's values at the nodes to its coefficients."""
        return np.linalg.inv(self.axis.basis(self.nodes).T)

    @cached_property
    def to_splines(self) -> Array:
        """The matrix that takes a function's values at the nodes to those of its B-splines."""
        return np.linalg.inv(self._splines_at(self.nodes) @ np.eye(len(self.nodes)))

    @cached_property
    def sides(self) -> tuple[Array, Array, Array]:
        """The nodes, and again those within a jump; the jumps before each; and what blends them.

        A jump's place is uncertain, so within it the function is a blend of its two sides.
        """
        before, shares = np.divmod(self.steps, 1)
        count, within = len(before), np.flatnonzero(shares)
        blend = np.c_[np.diag(1 - shares), np.diag(shares)[:, within]]
        return np.r_[np.arange(count), within], np.r_[before, before[within] + 1], blend

    def splines(self, points: Array) -> Band:
        """The B-splines at some points. Indicators are those of degree 0."""
        return self._splines_at(self.axis.grid.locate(points[:, self.column])[1])

    def _splines_at(self, local: Array) -> Band:
        basis, size = self.axis.basis, len(self.nodes)
        if not isinstance(basis, KnotSplines):
            basis = KnotSplines(tuple(np.arange(1, size) / size), 0)
        return Band(*basis.band(local), size)

    def read_off(self, at_nodes: Array, points: Array) -> Array:
        """At some points, the broken line through the nodes."""
        return np.interp(self.axis.grid.locate(points[:, self.column])[1], self.nodes, at_nodes)

    def lags(self, warps: Array, lengths: Array, jumps: Array) -> Array:
        """Between all pairs of `sides`, for each warp, length and lag across a jump.

        A warp w gives Box and Cox's scale of power 1 − w. On it, the bulk of the samples spans 1.
        """
        if not self.line.any():
            return (1 - np.eye(len(self.nodes))) / lengths[:, None, None]
        positions = self.logs * exprel((1 - warps[:, None]) * self.logs)
        positions /= (np.diff(positions) @ self.bulk * lengths)[:, None]
        nodes, sides, _ = self.sides
        positions = positions[:, nodes] + np.outer(jumps, sides)
        return np.abs(positions[:, :, None] - positions[:, None])


def with_trends(inputs: Sequence[Input], samples: Samples) -> tuple[Input, ...]:
    """The inputs with their trends, found by ridge regression on bounded, smooth scores."""
    scores = [0.9 * np.tanh(feature.bent / 3) for feature in inputs]
    scores = [own - feature.masses @ own for own, feature in zip(scores, inputs, strict=True)]
    design = np.array(
        [one.read_off(score, samples.x) for one, score in zip(inputs, scores, strict=True)]
    )
    ridge = (0.05 * len(samples.x) + len(inputs)) / 16
    slopes = WeightSpace(design @ design.T, design @ samples.y[:, 0], ridge).solution
    slopes /= 1 + (50 + 5 * len(inputs)) / len(samples.x)  # In few rows, a trend is mostly noise.
    return tuple(
        replace(feature, trend=slope * score)
        for feature, slope, score in zip(inputs, slopes, scores, strict=True)
    )


def _unskewing_shift(distinct: Array) -> float:
    """What to add to local coordinates so that their logarithms are about symmetric."""
    low, middle, high = np.quantile(distinct, [0.05, 0.5, 0.95])
    shift = (middle**2 - low * high) / max(low + high - 2 * middle, 1e-9)
    return float(np.clip(shift, distinct[distinct > 0][0] / 4, 10))


def _scores(nodes: Array, values: Array) -> Array:
    """Standard scores. A few values may lie close by chance, so the nodes' span counts too."""
    return (nodes - values.mean()) / np.hypot(values.std(), np.ptp(nodes) / len(values))


def _masses(nodes: Array, local: Array) -> Array:
    nearest = np.searchsorted((nodes[1:] + nodes[:-1]) / 2, local)
    return np.bincount(nearest, minlength=len(nodes)) / len(local)
