"""The cells in which one variable's samples are counted, laid over (0, 1)."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from qtt.kernels.compiler import Array, plain
from qtt.kernels.mixture import find_cells
from qtt.learning.curves.splines import Splines
from qtt.spaces.domains import natural_domain, roundest
from qtt.spaces.tensorization import largest_level
from qtt.spaces.variables import Variable

EVEN_LEVEL, DEEPEST = 16, 40
BULK_CELLS, TAIL_CELLS, EVEN_CELLS = 256, 48, 64
JOINT_CELLS = 160
FEW_VALUES = 20
LAST = 10  # So many samples tell how an end of the range looks.
NEIGHBOURS, DWARFING, SPIKE = 8, 8, 1e-3
INSIDE, THINNING = 3, 2.2  # A tail is so much thinner there than among 3 times as many within.
NEAR = 5  # In gaps between those samples.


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
        counts = _without_atoms(seen)
        rounded = _rounded(values, counts)
        rounding = _cells_around(values)[rounded] if rounded.any() else np.empty((0, 2))
        bulk = np.array(variable.domain)
        if widen:
            domain, bulk = _domain(values, counts, rounding)
            variable = replace(variable, domain=domain)
        _check_resolved(variable, values)
        repeats = 1.0 if rounded.any() else max(float(counts @ counts / counts.sum()), 1.0)
        places = to_unit(variable, values)
        cells = _cells(places, counts, depth(variable))
        # A spike is a dyadic cell, narrow beside the bulk of the samples.
        bulk_width = np.ptp(np.quantile(places, [0.25, 0.75]))
        width = 2 ** np.floor(np.log2(max(SPIKE * bulk_width, 0.5 ** depth(variable))))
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


def _without_atoms(counts: Array) -> Array:
    """The counts of sorted values, with any that dwarfs its neighbours' cut to their mean."""
    windows = np.lib.stride_tricks.sliding_window_view(
        np.pad(counts, NEIGHBOURS), 2 * NEIGHBOURS + 1
    )
    suspects = np.flatnonzero(counts > 3)
    around = np.delete(windows[suspects], NEIGHBOURS, axis=1)
    usual, known = np.maximum(around.max(axis=1), 1), np.count_nonzero(around, axis=1)
    # Among a few values that are all tied, as in counted things, none is special.
    is_continuous = (known >= 2) & ((usual < 2) | (len(counts) >= FEW_VALUES))
    is_atom = is_continuous & (counts[suspects] > 3 + DWARFING * (usual - 1))
    counts = counts.copy()
    counts[suspects[is_atom]] = around[is_atom].sum(axis=1) / known[is_atom]
    return counts


def _rounded(values: Array, counts: Array) -> Array:
    """Which values stand for an interval. Rounding spaces values evenly, and copying does not."""
    if len(values) < FEW_VALUES:
        return (counts > 1) & (len(values) > 1)
    gaps = np.diff(values)
    even = np.abs(np.diff(gaps)) < 0.1 * gaps[1:]
    is_lattice = np.average(even, weights=np.minimum(counts[:-2], counts[2:])) > 0.3
    return is_lattice & ((counts > 1) | np.pad(even, 1, "edge"))


def _cells_around(values: Array) -> Array:
    """Halfway to each neighbour, unless values are missing between the two."""
    gaps = np.diff(values)
    beside = np.pad(gaps, 1, "reflect")
    usual = np.maximum(beside[:-2], beside[2:])
    whole, middles = gaps < 1.9 * usual, values[:-1] + gaps / 2
    left = np.where(whole, middles, values[1:] - usual / 2)
    right = np.where(whole, middles, values[:-1] + usual / 2)
    return np.column_stack(
        [np.r_[2 * values[0] - right[0], left], np.r_[right, 2 * values[-1] - left[-1]]]
    )


def _domain(values: Array, counts: Array, rounding: Array) -> tuple[tuple[float, float], Array]:
    """The domain, and its part that is not mere room for a tail."""
    low, high = first, last = natural_domain(values)
    if len(values) > 1:
        low, first = (0.0 - end for end in _end(-values[::-1], counts[::-1], -low))
        high, last = _end(values, counts, high)
    domain = float(rounding.min(initial=low)), float(rounding.max(initial=high))
    return domain, np.array([rounding.min(initial=first), rounding.max(initial=last)])


def _end(values: Array, counts: Array, natural: float) -> tuple[float, float]:
    """The upper end: close to the samples at a hard edge, and far enough for a tail.

    Also returns where a tail would begin, which at a hard edge is the end itself.
    """
    passed, n = np.cumsum(counts) - counts / 2, counts.sum()
    last = min(LAST, (passed[-1] - passed[0]) / 2)
    starts = np.linspace(passed[0], passed[-1] - last, 101)
    spans = np.interp(starts + last, passed, values) - np.interp(starts, passed, values)
    gap = spans[-1] / last
    # So round a number is likely the true edge, unless the samples stop well short of it.
    is_round = not natural % (10 ** np.floor(np.log10(1.2 * np.ptp(values))) / 2)
    # Few samples cannot show an edge.
    inside = np.ptp(np.interp([starts[-1] - INSIDE * last, starts[-1]], passed, values)) / INSIDE
    is_tail = spans[-1] > min(min(3, n / 50) * np.median(spans), THINNING * inside)
    room = spans[-1] * min(2, 0.5 + n / 100) if is_tail else gap
    end = roundest(values[-1] + room, room) if room and (is_tail or not is_round) else natural
    if values[-1] <= 0 <= end:  # Samples of one sign may well be unable to have the other.
        end, is_tail = 0.0, False
    return end, values[-1] if is_tail or end - values[-1] > NEAR * gap else end
