"""The cells in which one variable's samples are counted, laid over (0, 1)."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from qtt.kernels.compiler import Array, plain
from qtt.kernels.mixture import find_cells
from qtt.models.density.ends import guess_domain
from qtt.models.density.ties import are_rounded, cells_around, without_atoms
from qtt.models.spline import Splines
from qtt.spaces.tensorization import largest_level
from qtt.spaces.variables import Variable

EVEN_LEVEL, DEEPEST = 16, 40
BULK_CELLS, TAIL_CELLS, EVEN_CELLS = 256, 48, 64
JOINT_CELLS = 160
SPIKE = 1e-3  # Of the interquartile range.


@dataclass(frozen=True, eq=False)
class Bins:
    """Partitions that suit some samples of a variable, and then serve for all of them.

    Attributes
    ----------
    cells
        The edges of a pruned dyadic partition, fine where the samples are.
    rounding
        For each value that rounding made a tie, the ends of the interval that it stands for.
    repeats
        How many copies of one observation the samples hold, on average.
    fading
        The places past which the domain only leaves room for a tail.
    atoms
        For each value seen far more often than those near it: its place, the width of its spike,
        and the share of its count that goes into the spike.
    """

    variable: Variable
    cells: Array
    rounding: Array
    repeats: float
    fading: tuple[float, float] = (0.0, 1.0)
    atoms: tuple[tuple[float, float, float], ...] = ()

    @staticmethod
    def suited(variable: Variable, values: Array, counts: Array, widen: bool) -> Bins:
        """Bins for values seen so many times each. `widen` lets them choose the domain."""
        if count := len(variable.categories):
            return Bins(variable, np.linspace(0, 1, count + 1), np.empty((0, 2)), 1.0)
        values, rows = np.unique(values, return_inverse=True)
        seen = np.bincount(rows, counts)
        counts = without_atoms(seen)
        rounded = are_rounded(values, counts)
        rounding = cells_around(values)[rounded] if rounded.any() else np.empty((0, 2))
        bulk = np.array(variable.domain)
        if widen:
            domain, bulk = guess_domain(values, counts, rounding)
            variable = replace(variable, domain=domain)
        _check_resolved(variable, values)
        repeats = 1.0 if rounded.any() else max(float(counts @ counts / counts.sum()), 1.0)
        places = to_unit(variable, values)
        cells = _cells(places, counts, depth(variable))
        width = _spike_width(places, depth(variable))
        atoms = tuple(
            (places[k], width, 1 - counts[k] / seen[k]) for k in np.flatnonzero(counts < seen)
        )
        rounding = to_unit(variable, rounding).clip(0, 1)
        return Bins(variable, cells, rounding, repeats, tuple(to_unit(variable, bulk)), atoms)

    @cached_property
    def coarse(self) -> Array:
        """The edges that a curve is fitted on."""
        return self._around_ties(self.cells)

    @cached_property
    def joint(self) -> Array:
        """The edges within which the variable's tie to others is taken as fixed."""
        step = 1 if self.variable.categories else -(-len(self.coarse) // JOINT_CELLS)
        return np.r_[self.coarse[:-1:step], 1]

    @cached_property
    def edges(self) -> Array:
        """The edges that samples are counted between."""
        if self.variable.categories:
            return self.cells
        even = np.linspace(0, 1, 2 ** min(EVEN_LEVEL, depth(self.variable)) + 1)
        return self._around_ties(np.union1d(halved(self.cells, 2), even))

    def _around_ties(self, edges: Array) -> Array:
        """The edges, with any that would cut a rounded value's interval moved to its two ends."""
        if not len(self.rounding):
            return edges
        left, right = self.rounding[np.searchsorted(self.rounding[1:, 0], edges, "right")].T
        cuts = (left < edges) & (edges < right)
        return np.unique(np.r_[edges[~cuts], left[cuts], right[cuts]])


def to_unit(variable: Variable, values: Array) -> Array:
    low, high = variable.domain
    return (values - low) / (high - low)


def cell_of(edges: Array, places: Array | float) -> Array:
    return find_cells(plain(edges), plain(np.ravel(places))).reshape(np.shape(places))


def halved(edges: Array, times: int = 1) -> Array:
    steps = np.arange((len(edges) - 1) * 2**times + 1) / 2**times
    return np.interp(steps, np.arange(len(edges)), edges)


def depth(variable: Variable) -> int:
    return min(largest_level(2, variable.domain), DEEPEST)


def _check_resolved(variable: Variable, values: Array) -> None:
    first, last = values[[len(values) // 4, -1 - len(values) // 4]]
    if 0 < last - first < np.ptp(variable.domain) * 0.5 ** (DEEPEST - 4):
        raise ValueError(
            f"Half the values of {variable.name} lie within {last - first:.3g}, which is too fine "
            f"for {variable.describe()}. Drop the outliers, or take a logarithm."
        )


def _spike_width(places: Array, deepest: int) -> float:
    """That of a dyadic cell which is narrow beside the bulk of some sorted places."""
    bulk = places[-1 - len(places) // 4] - places[len(places) // 4]
    return float(2 ** np.floor(np.log2(max(SPIKE * bulk, 0.5**deepest))))


def _cells(places: Array, counts: Array, deepest: int) -> Array:
    """Cells that share out the samples, their extremes and the domain."""
    shares = (np.cumsum(counts) - counts / 2) / counts.sum()
    odds = np.log((shares + 1e-12) / (1 + 1e-12 - shares))
    mass = min(BULK_CELLS, len(places) / 2) * shares + TAIL_CELLS * odds / max(np.ptp(odds), 10)
    # Two samples that happen to be close need no deep cells, but an extreme one needs its own.
    ranks = np.arange(len(places))
    kept = (ranks % 4 == 0) | (np.minimum(ranks, ranks[::-1]) < 4) | (counts > 4)
    points = np.r_[0, places[kept], 1]
    mass = np.r_[mass[0], mass[kept], mass[-1]] + EVEN_CELLS * points
    edges = Splines.sharing(points, mass, 0, deepest - 3).inner_edges
    while True:  # A wide cell beside narrow ones would hide where the density falls.
        widths = np.diff(edges)
        wide = widths > 2 * np.minimum(np.r_[widths[1:], 1], np.r_[1, widths[:-1]])
        if not wide.any():
            return halved(edges, int(deepest > 2))
        edges = np.union1d(edges, (edges[:-1] + widths / 2)[wide])
