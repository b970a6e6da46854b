"""Samples reduced to counts in cells: all that a density is fitted from."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qtt.kernels.compiler import Array
from qtt.models.density.bins import Bins, cell_of, to_unit


@dataclass(frozen=True, eq=False)
class Histogram:
    """Counts that add up: the tallies of chunks on the same bins sum to that of the whole.

    Attributes
    ----------
    margins
        For each variable, the counts between its `edges`.
    cells, counts
        The joint cells that hold a sample, as a number between each variable's `joint` edges, and
        the count of each.
    """

    bins: tuple[Bins, ...]
    margins: tuple[Array, ...]
    cells: Array
    counts: Array

    @staticmethod
    def of(bins: tuple[Bins, ...], points: Array, counts: Array, joint: bool = True) -> Histogram:
        """Count points (n, variables) of the domain, seen so many times each.

        Without `joint`, only the margins are counted.
        """
        margins, cells = [], np.empty(points.shape, np.int16)
        for column, own in enumerate(bins):
            fine = cell_of(own.edges, to_unit(own.variable, points[:, column]))
            margins.append(np.bincount(fine, counts, len(own.edges) - 1))
            cells[:, column] = cell_of(own.joint, own.edges[:-1])[fine]
        rows = slice(None if joint else 0)
        return Histogram(bins, tuple(margins), *_merged(cells[rows], counts[rows]))

    def __add__(self, other: Histogram) -> Histogram:
        margins = tuple(map(np.add, self.margins, other.margins))
        cells, counts = np.vstack([self.cells, other.cells]), np.r_[self.counts, other.counts]
        return Histogram(self.bins, margins, *_merged(cells, counts))

    @property
    def n(self) -> float:
        return float(self.margins[0].sum())

    def between(self, column: int, edges: Array) -> Array:
        """A variable's counts between other edges, with each cell's samples spread evenly."""
        return np.diff(np.interp(edges, self.bins[column].edges, self._passed[column]))

    @cached_property
    def _passed(self) -> list[Array]:
        return [np.r_[0, np.cumsum(counts)] for counts in self.margins]


def _merged(cells: Array, counts: Array) -> tuple[Array, Array]:
    if not len(cells):
        return cells, counts
    order = np.lexsort(cells.T)
    cells = cells[order]
    starts = np.flatnonzero(np.r_[True, (cells[1:] != cells[:-1]).any(axis=1)])
    return cells[starts], np.add.reduceat(counts[order], starts)
