"""Splines on a pruned dyadic partition of (0, 1)."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qtt.kernels.banded import spline_values
from qtt.kernels.compiler import Array

MARGIN_CELLS = 3  # Past each end, for each degree.
MARGIN_GROWTH = 1.1


@dataclass(frozen=True, eq=False)
class Splines:
    """The B-splines of some `degree` on the cells between `edges`.

    The cells go on past both ends. A prior that stopped at an end would leave the spline far freer
    there than anywhere else, and high degrees would swing.
    """

    edges: Array
    degree: int

    @staticmethod
    def sharing(points: Array, mass: Array, degree: int, depth: int) -> Splines:
        """Halve cells until none holds more than 1 of the cumulative `mass` given at `points`."""
        edges = np.array([0.0, 1.0])
        for _ in range(depth):
            heavy = np.diff(np.interp(edges, points, mass)) > 1
            if not heavy.any():
                break
            edges = np.sort(np.concatenate([edges, (edges[:-1] + edges[1:])[heavy] / 2]))
        margin = np.cumsum(MARGIN_GROWTH ** np.arange(MARGIN_CELLS * degree))
        before, after = -edges[1] * margin[::-1], 1 + (1 - edges[-2]) * margin
        return Splines(np.concatenate([before, edges, after]), degree)

    @property
    def cells(self) -> int:
        return len(self.edges) - 1

    @property
    def size(self) -> int:
        """The number of B-splines."""
        return self.cells + self.degree

    @property
    def centres(self) -> Array:
        return (self.edges[:-1] + self.edges[1:]) / 2

    @property
    def inner_edges(self) -> Array:
        """The edges from 0 to 1."""
        return self.edges[(self.edges >= 0) & (self.edges <= 1)]

    def rows(self, x: Array) -> tuple[Array, Array]:
        """At each point, the first B-spline that is not zero and the values from there on."""
        cells = np.searchsorted(self.edges, x, "right") - 1
        return cells, spline_values(self._knots, self.degree, cells, x)

    def roughness_rows(self) -> Array:
        """A band for each cell: the squares of their values sum to ∫ (highest derivative)²."""
        band, degree = np.ones((self.size, 1)), self.degree
        for order in range(1, degree + 1):
            spans = (
                self._knots[degree + 1 : len(self._knots) - order] - self._knots[order : self.size]
            )
            differences = np.zeros((len(band) - 1, order + 1))
            differences[:, 1:] = band[1:]
            differences[:, :-1] -= band[:-1]
            band = differences * ((degree + 1 - order) / spans)[:, None]
        return band * np.sqrt(np.diff(self.edges))[:, None]

    @cached_property
    def _knots(self) -> Array:
        return np.concatenate(
            [self.edges[[0] * self.degree], self.edges, self.edges[[-1] * self.degree]]
        )
