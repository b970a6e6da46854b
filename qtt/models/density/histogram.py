"""Samples reduced to counts in cells: all that a density is fitted from."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qtt.kernels.compiler import Array
from qtt.models.density.bins import Bins


@dataclass(frozen=True, eq=False)
class Histogram:
    """Counts that add up: the histograms of blocks on the same bins sum to that of the whole.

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

        Without `joint`, or of one variable, only the margins are counted.
        """
        cells, margins = zip(
            *(b.counted(x, counts) for b, x in zip(bins, points.T, strict=True)), strict=True
        )
        if not joint or len(bins) == 1:
            return Histogram(bins, margins, np.empty((0, len(bins)), np.int16), np.empty(0))
        rows = np.column_stack([b.joint_cells[own] for b, own in zip(bins, cells, strict=True)])
        return Histogram(bins, margins, *_merged(rows, counts))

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
