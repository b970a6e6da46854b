"""The cells in which one variable's samples are counted, laid over (0, 1)."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from qtt.kernels.compiler import Array, plain
from qtt.kernels.mixture import count_in_cells, find_cells
from qtt.models.density.support import clusters, interquartile, support
from qtt.models.density.ties import (
    Ties,
    are_rounded,
    cells_around,
    copies_of_each,
    distinct,
    without_atoms,
)
from qtt.models.spline import Splines
from qtt.spaces.tensorization import largest_level
from qtt.spaces.variables import Variable

EVEN_LEVEL, DEEPEST = 16, 40  # The levels of the even counting grid, and of the finest cell.
BULK_CELLS, TAIL_CELLS, EVEN_CELLS = 256, 48, 64  # Spread by rank, by log odds, and evenly.
JOINT_CELLS = 160  # The most for each variable in the joint histogram.
SPIKE = 1e-3  # The greatest width of an atom's spike, over the interquartile range.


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
    supports
        For each cluster of samples, the four places that `support` gives.
    spikes
        For each value seen far more often than those near it: its place, the two ends of its
        spike, and the share of its count that goes into the spike.
    ties
        The variable's discrete part, in its own units.
    """

    variable: Variable
    cells: Array
    rounding: Array = field(default_factory=lambda: np.empty((0, 2)))
    repeats: float = 1.0
    supports: Array = field(default_factory=lambda: np.array([[0.0, 0, 1, 1]]))
    spikes: Array = field(default_factory=lambda: np.empty((0, 4)))
    ties: Ties = field(default_factory=Ties)

    @staticmethod
    def suited(variable: Variable, values: Array, counts: Array, widen: bool) -> Bins:
        """Bins for values seen so many times each. `widen` lets them choose the domain."""
        if count := len(variable.categories):
            return Bins(variable, np.linspace(0, 1, count + 1))
        greatest, (values, seen) = values.max(), distinct(values, counts)
        counts = without_atoms(seen)
        rounded, around = are_rounded(values, counts), cells_around(values)
        groups = clusters(values, np.ptp(variable.domain) * 0.5 ** (depth(variable) - 6))
        tied = seen * (rounded | (counts < seen))
        supports = np.array(
            [support(values[g], counts[g], tied[g], around[g][rounded[g]]) for g in groups]
        )
        middles = [(values[g.start - 1] + values[g.start]) / 2 for g in groups[1:]]
        supports = supports.clip(np.c_[[-np.inf, *middles]], np.c_[[*middles, np.inf]])
        supports[-1, 2:] = supports[-1, 2:].clip(greatest)  # `distinct` keeps the least of equals.
        if widen:
            variable = replace(variable, domain=(float(supports.min()), float(supports.max())))
        elif len(groups) == 1:
            supports = np.repeat([variable.domain], 2, axis=1)
        _check_resolved(variable, values)
        supports, places = to_unit(variable, supports).clip(0, 1), to_unit(variable, values)
        parts = [(places[g], counts[g], own) for g, own in zip(groups, supports, strict=True)]
        cells = _graded([_cells(*part, depth(variable)) for part in parts], depth(variable))

        atoms = np.flatnonzero(counts < seen)
        ends = _spikes(places, atoms, depth(variable))
        spikes = np.column_stack([places[atoms], ends, 1 - counts[atoms] / seen[atoms]])
        intervals = np.sort(np.column_stack([from_unit(variable, ends), values[atoms]]))
        intervals[:, 1] = values[atoms]
        ties = Ties.of(values, counts, around[rounded], intervals)
        repeats = 1.0 if rounded.any() else copies_of_each(counts)
        rounding = to_unit(variable, around[rounded, ::2]).clip(0, 1)
        if len(values) == 1:
            cells = np.union1d([0, 1], rounding)
        return Bins(variable, cells, rounding, repeats, supports, spikes, ties)

    @cached_property
    def coarse(self) -> Array:
        """The edges that a curve is fitted on."""
        return self._around_ties(self.cells)

    @cached_property
    def joint(self) -> Array:
        """Coarser edges, between which the dependence on other variables is taken as constant."""
        step = 1 if self.variable.categories else -(-len(self.coarse) // JOINT_CELLS)
        return np.r_[self.coarse[:-1:step], 1]

    @cached_property
    def edges(self) -> Array:
        """The edges that samples are counted between."""
        if self.variable.categories:
            return self.cells
        even = np.linspace(0, 1, 2 ** min(EVEN_LEVEL, depth(self.variable)) + 1)
        return self._around_ties(np.union1d(halved(self.cells, 2), even))

    def counted(self, values: Array, counts: Array) -> tuple[Array, Array]:
        """Each value's cell between `edges`, and the total count of each such cell."""
        low, high = self.variable.domain
        return count_in_cells(
            self.edges, self._index, low, high - low, plain(values), plain(counts)
        )

    @cached_property
    def joint_cells(self) -> Array:
        """For each cell between `edges`, that between the `joint` edges."""
        return cell_of(self.joint, self.edges[:-1]).astype(np.int16)

    @cached_property
    def _index(self) -> Array:
        return cell_of(self.edges, np.linspace(0, 1, 2**EVEN_LEVEL + 1))

    def unrounded(self, values: Array, rng: np.random.Generator) -> Array:
        """The values' places, with each rounded one drawn from the interval that it stands for."""
        places = to_unit(self.variable, values)
        if not len(self.rounding):
            return places
        left, right = self._interval_at(places)
        return np.where((left <= places) & (places <= right), rng.uniform(left, right), places)

    def _interval_at(self, places: Array) -> Array:
        return self.rounding[np.searchsorted(self.rounding[1:, 0], places, "right")].T

    def _around_ties(self, edges: Array) -> Array:
        """The edges, with any that would cut a rounded value's interval moved to its two ends."""
        if not len(self.rounding):
            return edges
        left, right = self._interval_at(edges)
        cuts = (left < edges) & (edges < right)
        return np.unique(np.r_[edges[~cuts], left[cuts], right[cuts]])


def to_unit(variable: Variable, values: Array) -> Array:
    low, high = variable.domain
    return (values - low) / (high - low)


def from_unit(variable: Variable, places: Array) -> Array:
    low, high = variable.domain
    return np.clip(low + places * (high - low), low, high)


def cell_of(edges: Array, places: Array | float) -> Array:
    return find_cells(plain(edges), plain(np.ravel(places))).reshape(np.shape(places))


def halved(edges: Array, times: int = 1) -> Array:
    steps = np.arange((len(edges) - 1) * 2**times + 1) / 2**times
    return np.interp(steps, np.arange(len(edges)), edges)


def depth(variable: Variable) -> int:
    return min(largest_level(2, variable.domain), DEEPEST)


def _check_resolved(variable: Variable, values: Array) -> None:
    if 0 < (bulk := interquartile(values)) < np.ptp(variable.domain) * 0.5 ** (DEEPEST - 4):
        raise ValueError(
            f"Half the values of {variable.name} lie within {bulk:.3g}, which is too fine "
            f"for {variable.describe()}. Drop the outliers, or take a logarithm."
        )


def _spikes(places: Array, atoms: Array, deepest: int) -> Array:
    """The ends of a dyadic cell around each atom, which is narrow and holds no other sample."""
    gaps = np.diff(places, prepend=-1, append=2)
    room = np.minimum(np.minimum(gaps[atoms], gaps[atoms + 1]) / 2, SPIKE * interquartile(places))
    widths = 2 ** np.floor(np.log2(np.maximum(room, 0.5**deepest)))
    starts = np.minimum(places[atoms] // widths * widths, 1 - widths)
    return np.column_stack([starts, starts + widths])


def _cells(places: Array, counts: Array, ends: Array, deepest: int) -> Array:
    """Dyadic edges for one cluster: narrow cells where its samples crowd, and at its extremes."""
    shares = (np.cumsum(counts) - counts / 2) / counts.sum()
    odds = np.log((shares + 1e-12) / (1 + 1e-12 - shares))
    mass = min(BULK_CELLS, len(places) / 2) * shares + TAIL_CELLS * odds / max(np.ptp(odds), 10)
    # Two samples that happen to be close need no deep cells, but an extreme one needs its own.
    ranks = np.arange(len(places))
    kept = (ranks % 4 == 0) | (np.minimum(ranks, ranks[::-1]) < 4) | (counts > 4)
    points = np.r_[0, ends[0], places[kept], ends[-1], 1]
    even = np.interp(points, ends[[0, -1]], [0, EVEN_CELLS])
    return Splines.sharing(points, np.pad(mass[kept], 2, "edge") + even, 0, deepest - 3).inner_edges


def _graded(partitions: list[Array], deepest: int) -> Array:
    """The common refinement, in which no cell is over twice as wide as the next."""
    edges = np.unique(np.concatenate(partitions))
    while True:  # A wide cell beside narrow ones would hide where the density falls.
        widths = np.diff(edges)
        wide = widths > 2 * np.minimum(np.r_[widths[1:], 1], np.r_[1, widths[:-1]])
        if not wide.any():
            return halved(edges, int(deepest > 2))
        edges = np.union1d(edges, (edges[:-1] + widths / 2)[wide])
