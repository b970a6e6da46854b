"""Each input's features, and how far apart two of its values are."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qtt.kernels.compiler import Array
from qtt.spaces.bases import Categories
from qtt.spaces.knots import KnotSplines
from qtt.spaces.space import Axis
from qtt.spaces.tensorization import Tensorization
from qtt.spaces.variables import Variable

EVEN_SHARE = 0.25  # Of the knots, the share spread over the domain and not over the samples.
DIGITS = 11  # Values that agree to so many digits of the domain's width share their knots.


@dataclass(frozen=True, eq=False)
class Input:
    """An axis with a node for each feature, so that values at the nodes name a function.

    Attributes
    ----------
    nodes
        The nodes' local coordinates.
    ranks
        Their places on a scale that spreads the samples evenly.
    masses
        The share of the samples that is nearest to each.
    bulk
        Two local coordinates with most of the samples' distinct values between them.
    """

    axis: Axis
    nodes: Array
    ranks: Array
    masses: Array
    bulk: Array

    @staticmethod
    def suited(variable: Variable, values: Array, most_features: int) -> Input:
        """Indicators for categories, and for numbers cubic splines with knots near quantiles."""
        grid = Tensorization(0, domain=variable.domain)
        local = grid.locate(values)[1]
        if count := len(variable.categories):
            nodes = (np.arange(count) + 0.5) / count
            axis = Axis(variable, grid, Categories(count))
            return Input(axis, nodes, nodes, _masses(nodes, local), nodes[[0, -1]])
        distinct, counts = np.unique(local.round(DIGITS), return_counts=True)
        # A value that many samples share, such as an exact zero, must not draw all the knots.
        masses = np.sqrt(counts) / np.sqrt(counts).sum()
        places = np.unique(np.r_[0.0, distinct, 1.0])
        shares = np.interp(places, distinct, np.cumsum(masses) - masses / 2)
        ranks = (1 - EVEN_SHARE) * shares + EVEN_SHARE * places
        cells = min(most_features - 3, 2 * len(distinct) - 1)
        knots = np.interp(np.linspace(ranks[0], ranks[-1], cells + 1), ranks, places)
        basis = KnotSplines(tuple(knots[1:-1]))
        bulk = np.quantile(distinct if len(distinct) > 1 else places, [0.1, 0.9])
        axis, nodes = Axis(variable, grid, basis), basis.nodes
        return Input(axis, nodes, np.interp(nodes, places, ranks), _masses(nodes, local), bulk)

    @cached_property
    def interpolation(self) -> Array:
        """The matrix that takes a function's values at the nodes to its coefficients."""
        return np.linalg.inv(self.axis.basis(self.nodes).T)

    def cardinal(self, values: Array) -> Array:
        """At some values, the functions that are 1 at one node and 0 at the rest: (n, nodes)."""
        return self.axis.features(values, 0).T @ self.interpolation

    def positions(self, warp: complex) -> Array:
        """The nodes on a scale from the variable's own (`warp` 0) to its ranks (1).

        The bulk of the samples has length 1 on it. In between lie scales like the logarithm of a
        skewed input.
        """
        steps = np.diff(self.nodes) ** (1 - warp) * np.diff(self.ranks) ** warp
        positions = np.r_[0, np.cumsum(steps)]
        return positions / np.diff(np.interp(self.bulk, self.nodes, positions))

    def distances(self, warp: complex) -> Array:
        """Between all pairs of nodes."""
        order = np.arange(len(self.nodes))
        signs = np.sign(order[:, None] - order)
        if self.axis.variable.categories:
            return np.abs(signs)
        positions = self.positions(warp)
        return signs * (positions[:, None] - positions)


def _masses(nodes: Array, local: Array) -> Array:
    nearest = np.searchsorted((nodes[1:] + nodes[:-1]) / 2, local)
    return np.bincount(nearest, minlength=len(nodes)) / len(local)
