"""Densities on (0, 1) that are a straight line on each cell."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qtt.kernels.compiler import Array
from qtt.learning.density.bins import cell_of

INSIDE = np.array([0.25, 0.75])  # Where a cell is read: its ends may be jumps.


@dataclass(frozen=True, eq=False)
class Pieces:
    """Some densities on one partition. None is negative, and each has mass 1.

    Attributes
    ----------
    left, right
        The values at the two ends of each cell, with shape (cells, densities).
    """

    edges: Array
    left: Array
    right: Array

    @staticmethod
    def corrected(curve: Callable[[Array], Array], edges: Array) -> Pieces:
        """Any curves as densities: straight on each cell, cut off at zero, and scaled to mass 1."""
        widths = np.diff(edges)
        first, second = (curve(edges[:-1] + at * widths).reshape(len(widths), -1) for at in INSIDE)
        means = np.maximum(first + second, 0) / 2
        means[:, ~means.any(axis=0)] = 1
        rises = np.clip(second - first, -means, means)
        masses = widths @ means
        return Pieces(edges, (means - rises) / masses, (means + rises) / masses)

    def with_spike(self, place: float, width: float, mass: float) -> Pieces:
        """Some of the mass moved to the cell of a regular grid that holds a place."""
        start = min(place // width * width, 1 - width)
        edges = np.union1d(self.edges, [start, start + width])

        def curve(at: Array) -> Array:
            is_inside = (start < at) & (at < start + width)
            return (1 - mass) * self(at) + mass / width * is_inside[:, None]

        return Pieces.corrected(curve, edges)

    def __call__(self, places: Array) -> Array:
        """The values, with shape (places, densities)."""
        cells, local = self._locate(places)
        return (1 - local) * self.left[cells] + local * self.right[cells]

    def cdf(self, places: Array) -> Array:
        cells, local = self._locate(places)
        means = (1 - local / 2) * self.left[cells] + local / 2 * self.right[cells]
        return self._passed[cells] + local * self._widths[cells] * means

    def quantiles(self, shares: Array, column: int) -> Array:
        """The inverse of one density's `cdf`."""
        passed = self._passed[:, column]
        shares = shares * passed[-1]
        cells = cell_of(passed, shares)
        left, right = self.left[cells, column], self.right[cells, column]
        rest = (shares - passed[cells]) / self._widths[cells, 0]
        reached = np.sqrt(np.maximum(left**2 + 2 * (right - left) * rest, 0))
        local = np.minimum(2 * rest / np.maximum(left + reached, 1e-300), 1)
        return self.edges[cells] + local * self._widths[cells, 0]

    def gram(self) -> Array:
        """The integrals of the densities' products."""
        means, rises = (self.right + self.left) / 2, (self.right - self.left) / 2
        return means.T @ (self._widths * means) + rises.T @ (self._widths * rises) / 3

    def _locate(self, places: Array) -> tuple[Array, Array]:
        cells = cell_of(self.edges, places)
        return cells, ((places - self.edges[cells])[:, None] / self._widths[cells]).clip(0, 1)

    @cached_property
    def _widths(self) -> Array:
        return np.diff(self.edges)[:, None]

    @cached_property
    def _passed(self) -> Array:
        masses = self._widths * (self.left + self.right) / 2
        return np.pad(masses.cumsum(axis=0), ((1, 0), (0, 0)))
