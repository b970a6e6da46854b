"""What equal samples mean: an atom, rounding, or else copies."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from qtt.kernels.compiler import Array

FEW_VALUES = 20
# An atom is seen DWARFING times as often as any of its NEIGHBOURS on each side is repeated.
NEIGHBOURS, DWARFING = 8, 8
REST = 0.4  # The quantile of the neighbours' counts that is no heap. More would miss close heaps.
REPEATED = 4  # A few values seen so often on average are all that the variable takes.
CONSTANT_WIDTH = 1e-4  # Relative. Samples that are all equal show no scale of their own.
UNEVEN = 2.0  # Over the median count. More would smooth over real ties, and less follow copies.
SIDE = 5  # The step of rounding is the least of so many gaps on one side.
ROUNDOFF, TWINS = 1e-12, 0.15  # The second is a share of the gaps on both sides.
NO_CHANCE = 10  # So many whole numbers do not share a divisor by chance.


@dataclass(frozen=True, eq=False)
class Ties:
    """The discrete part of a variable, as a map from a continuous one that has a density.

    Attributes
    ----------
    origin, step
        The lattice origin + k·step of a variable of whole numbers. Any other has a step of 0.
    atoms
        Rows (low, value, high), in order: the mass between low and high lies at the value.
    """

    origin: float = 0.0
    step: float = 0.0
    atoms: Array = field(default_factory=lambda: np.empty((0, 3)))

    @staticmethod
    def of(values: Array, counts: Array, rounding: Array, spikes: Array) -> Ties:
        """Those of sorted values, given rows like `atoms` for the rounded ones and the spikes."""
        is_whole = np.abs(values).max() <= 2**52 and not (values % 1).any()
        is_discrete = (is_whole or len(values) < FEW_VALUES) and counts.mean() >= REPEATED
        atoms = np.vstack([spikes, rounding]) if is_discrete or len(values) == 1 else spikes
        atoms = atoms[atoms[:, 1].argsort()]
        if len(values) == 1 or not is_whole:
            return Ties(atoms=atoms)
        is_shown = is_discrete or len(values) >= NO_CHANCE
        step = np.gcd.reduce(np.diff(values).astype(np.int64)) if is_shown else 1
        return Ties(float(values[0]), float(step), atoms)

    def __bool__(self) -> bool:
        return bool(self.step or len(self.atoms))

    def observed(self, x: Array) -> Array:
        """The values that continuous ones stand for."""
        low, value, high = self._atom_at(x)
        x = np.where((low <= x) & (x <= high), value, x)
        return self._floor(x + self.step / 2)

    def bound(self, x: Array) -> Array:
        """The continuous value below which lies all that is observed at or below x."""
        x = self._floor(x) + self.step / 2
        low, value, high = self._atom_at(x)
        return np.where((low <= x) & (x <= high), np.where(x < value, low, high), x)

    def _floor(self, x: Array) -> Array:
        return self.origin + self.step * np.floor((x - self.origin) / self.step) if self.step else x

    def _atom_at(self, x: Array) -> Array:
        """The last atom that begins at or below each x, or NaN."""
        rows = np.searchsorted(self.atoms[:, 0], x, "right")
        return np.vstack([np.full(3, np.nan), self.atoms])[rows].T


def distinct(values: Array, counts: Array) -> tuple[Array, Array]:
    """The sorted values and their total counts. Those like 0.3 and 0.1 + 0.2 count as one."""
    values, rows = np.unique(values, return_inverse=True)
    gaps = np.diff(values)
    is_new = gaps > ROUNDOFF * np.minimum(np.abs(values[1:]), np.ptp(values))
    if FEW_VALUES <= len(values) <= counts.sum() / 2 and (values % 1).any():
        # Among rounded values, so do two spellings of one, such as 0.64 and 0.65.
        beside = np.pad(gaps, 1, "reflect")
        is_new &= gaps > TWINS * np.minimum(beside[:-2], beside[2:])
    starts = np.flatnonzero(np.r_[True, is_new])
    return values[starts], np.add.reduceat(np.bincount(rows, counts), starts)


def without_atoms(counts: Array) -> Array:
    """The counts of sorted values, with each atom's lowered to the mean of its neighbours'."""
    windows = sliding_window_view(np.pad(counts, NEIGHBOURS), 2 * NEIGHBOURS + 1)
    suspects = np.flatnonzero(counts > 3)
    if len(counts) < 2 or not len(suspects):
        return counts
    around = np.delete(windows[suspects], NEIGHBOURS, axis=1)
    usual, known = (
        np.maximum(around.max(axis=1), 1),
        np.maximum(np.count_nonzero(around, axis=1), 1),
    )
    # Among a few values that are all tied, as in counted things, none is special.
    is_continuous = (known >= 2) & ((usual < 2) | (len(counts) >= FEW_VALUES))
    is_atom = is_continuous & (counts[suspects] > 3 + DWARFING * (usual - 1))
    # Atoms may be many, as when most answers are round numbers. They still dwarf the rest.
    rest = np.nanquantile(np.where(around > 0, around, np.nan), REST, axis=1, method="lower")
    is_heap = (known >= NEIGHBOURS) & (counts[suspects] > 3 + DWARFING * np.maximum(rest, 1) ** 2)
    counts = counts.copy()
    lowered = np.where(is_heap, rest, around.sum(axis=1) / known)
    counts[suspects[is_atom | is_heap]] = lowered[is_atom | is_heap]
    return counts


def copies_of_each(counts: Array) -> float:
    """Kish's design effect. Copying is nearly even, so far larger counts are mass of their own."""
    return float(np.clip(counts @ counts / counts.sum(), 1, max(UNEVEN * np.median(counts), 1)))


def are_rounded(values: Array, counts: Array) -> Array:
    """Which values stand for an interval. Rounding spaces values evenly, and copying does not."""
    if len(values) < FEW_VALUES:
        return (counts > 1) | (counts.mean() >= 2) | (len(values) == 1)
    if counts.mean() >= REPEATED and not (values % 1).any() and np.ptp(values) < counts.sum():
        return np.ones(len(values), bool)  # Copies of a measurement would spread further.
    gaps = np.diff(values)
    even = np.abs(np.diff(gaps)) < 0.1 * gaps[1:]
    is_lattice = np.average(even, weights=np.minimum(counts[:-2], counts[2:])) > 0.3
    return is_lattice & ((counts > 1) | np.pad(even, 1, "edge"))


def cells_around(values: Array) -> Array:
    """Rows (low, value, high): halfway to each neighbour, unless values are missing between."""
    if len(values) == 1:
        return values + CONSTANT_WIDTH * np.maximum(np.abs(values), 1) * np.array([[-1, 0, 1]])
    gaps = np.diff(values)
    # The step of rounding may change, as with significant digits, so each side has its own.
    steps = sliding_window_view(np.pad(gaps, SIDE, "reflect"), len(gaps) + SIDE + 1).min(axis=0)
    usual = np.maximum(steps[: len(gaps)], steps[SIDE + 1 :])
    whole, middles = gaps < 1.9 * usual, values[:-1] + gaps / 2
    left = np.where(whole, middles, values[1:] - usual / 2)
    right = np.where(whole, middles, values[:-1] + usual / 2)
    return np.column_stack(
        [np.r_[2 * values[0] - right[0], left], values, np.r_[right, 2 * values[-1] - left[-1]]]
    )
