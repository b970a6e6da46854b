"""Splines on a pruned dyadic partition of (0, 1)."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from qtt.kernels.banded import dyadic_partition, roughness_band, spline_values
from qtt.kernels.compiler import Array, plain
from qtt.models.spline.warp import IDENTITY, Warp

MARGIN_CELLS = 3  # Past each end, for each degree.
MARGIN_GROWTH = 1.1
WARPED_DEPTH = 45  # A warp would round the ends of a narrower cell to one number.


@dataclass(frozen=True, eq=False)
class Splines:
    """The B-splines of some `degree` in a `warp` of x, on the cells between `inner_edges`.

    The cells go on past both ends. A prior that stopped at an end would leave the spline far freer
    there than anywhere else, and high degrees would swing.
    """

    inner_edges: Array
    degree: int
    warp: Warp = IDENTITY

    @staticmethod
    def sharing(
        points: Array, mass: Array, degree: int, depth: int, warp: Warp = IDENTITY
    ) -> Splines:
        """Halve cells until none holds more than 1 of the cumulative `mass` given at `points`."""
        depth = min(depth, WARPED_DEPTH) if warp else depth
        return Splines(dyadic_partition(plain(points), plain(mass), depth), degree, warp)

    def cut_at(self, edges: Array, depth: int) -> Splines:
        """With the edges of another dyadic partition added, down to level `depth`."""
        finest = 0.5 ** min(depth, WARPED_DEPTH)
        return replace(self, inner_edges=np.union1d(self.inner_edges, edges // finest * finest))

    @property
    def margin(self) -> int:
        """The number of cells past each end."""
        return MARGIN_CELLS * self.degree

    @cached_property
    def edges(self) -> Array:
        """All the edges, on the warp's scale."""
        inner, reach = (
            self.warp(self.inner_edges),
            np.cumsum(MARGIN_GROWTH ** np.arange(self.margin)),
        )
        return np.concatenate([-inner[1] * reach[::-1], inner, 1 + (1 - inner[-2]) * reach])

    @property
    def cells(self) -> int:
        return len(self.edges) - 1

    @property
    def size(self) -> int:
        """The number of B-splines."""
        return self.cells + self.degree

    @property
    def inside(self) -> slice:
        """The B-splines that are not zero on (0, 1)."""
        return slice(self.margin, self.size - self.margin)

    @property
    def centres(self) -> Array:
        return (self.edges[:-1] + self.edges[1:]) / 2

    def rows(self, x: Array) -> tuple[Array, Array]:
        """At each point, the first B-spline that is not zero and the values from there on."""
        cells = np.searchsorted(self.inner_edges[:-1], x, "right") + (self.margin - 1)
        return cells, spline_values(self._knots, self.degree, cells, self.warp(x))

    def roughness_rows(self) -> Array:
        """A band for each cell: the squares of their values sum to ∫ (highest derivative)²."""
        return roughness_band(self._knots, self.degree)

    @cached_property
    def _knots(self) -> Array:
        return np.concatenate(
            [self.edges[[0] * self.degree], self.edges, self.edges[[-1] * self.degree]]
        )
