"""What equal samples mean: an atom, rounding, or else copies."""

import numpy as np

from qtt.kernels.compiler import Array

FEW_VALUES = 20
NEIGHBOURS, DWARFING = 8, 8  # On each side, and how many times an atom outnumbers their ties.


def without_atoms(counts: Array) -> Array:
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


def are_rounded(values: Array, counts: Array) -> Array:
    """Which values stand for an interval. Rounding spaces values evenly, and copying does not."""
    if len(values) < FEW_VALUES:
        return (counts > 1) & (len(values) > 1)
    gaps = np.diff(values)
    even = np.abs(np.diff(gaps)) < 0.1 * gaps[1:]
    is_lattice = np.average(even, weights=np.minimum(counts[:-2], counts[2:])) > 0.3
    return is_lattice & ((counts > 1) | np.pad(even, 1, "edge"))


def cells_around(values: Array) -> Array:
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
