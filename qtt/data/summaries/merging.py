"""Telling the cells that hold detail from those that may be merged."""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from qtt.data.summaries.gauss import Cells, Partition
from qtt.kernels.compiler import Array

FLOOR = 1e-12  # An error this small, relative to the spread of y, is rounding.
NEIGHBOURS = 15
SIGNIFICANT = 36.0  # Noise gives so many squares on four degrees of freedom once in 3 million.
AMONG_FEW, FEW = 16.0, 32  # A cubic through a few samples can hide most of a jump.
DEVIATIONS = 6.0
FEWEST_CELLS = 1024


def is_odd(cells: Cells) -> Array:
    """Which cells a cubic does not fit: their scatter or their misfit stands out from the noise."""
    noise, freedom = _noise(cells), cells.freedom[:, None]
    odd = (cells.scatter > noise * (freedom + DEVIATIONS * np.sqrt(2 * freedom) + SIGNIFICANT)).any(
        1
    )
    for width in np.unique(cells.widths):
        own = np.flatnonzero(cells.widths == width)
        _, excess, starts = _paired(cells[own], 2 * width)
        misfits = (excess > SIGNIFICANT * np.maximum.reduceat(noise[own], starts)).any(axis=1)
        odd[own] |= np.repeat(misfits, np.diff(starts, append=len(own)))
    return odd


def coarsened(cells: Cells, level: int) -> Cells:
    """Merge cells, at most up to this level, while that loses nothing but noise."""
    places, noises = cells.lowest, _noise(cells)
    done, most = cells[np.zeros(0, int)], cells.counts.sum() / FEWEST_CELLS
    width = cells.widths.min()
    while (width := 2 * width) <= 0.5**level:
        is_small = cells.widths < width
        is_free = is_small & ~np.isin(_index(cells, width), _index(done, width))
        done, small, cells = done + cells[is_small & ~is_free], cells[is_free], cells[~is_small]
        if not len(small):
            continue
        pairs, excess, starts = _paired(small, width)
        noise = noises[np.searchsorted(places, pairs.lowest)]
        allowed = np.where(pairs.counts < FEW, AMONG_FEW, SIGNIFICANT)[:, None]
        fits = (excess < allowed * noise).all(axis=1) & (pairs.counts < 2 * most)
        lost = np.add.reduceat(small.sizes, starts) - pairs.sizes
        fits &= not _is_faint_signal(pairs[fits], excess[fits], lost[fits])
        done += small[np.repeat(~fits, np.diff(starts, append=len(small)))]
        cells += pairs[fits]
    return done + cells


def _index(cells: Cells, width: float) -> Array:
    return np.minimum(np.floor(cells.lowest / width), 1 / width - 1)


def _paired(cells: Cells, width: float) -> tuple[Cells, Array, Array]:
    """The cells of this width that hold them, the squares that each loses, and its first part."""
    indices, starts = np.unique(_index(cells, width), return_index=True)
    places, values, weights = cells.rows()
    partition = Partition(
        np.unique(np.r_[0, indices, indices + 1, 1 / width]) * width, places, values
    )
    pairs = partition.cells(partition.sums(places, values, weights, np.ones(len(places))))
    whole = replace(
        pairs,
        lowest=cells.lowest[starts],
        highest=np.maximum.reduceat(cells.highest, starts),
        counts=np.add.reduceat(cells.counts, starts),
        seen=np.add.reduceat(cells.seen, starts),
        scatter=pairs.scatter + np.add.reduceat(cells.scatter, starts),
    )
    return whole, pairs.scatter, starts


def _floor(cells: Cells) -> Array:
    return FLOOR**2 * cells.weights.sum(axis=1, keepdims=True)


def _noise(cells: Cells) -> Array:
    """The variance at unit weight that is usual near each cell: (cells, outputs)."""
    telling = np.flatnonzero(cells.freedom >= 8)
    if not len(telling):
        return _floor(cells) + 0 * cells.scatter
    variances = cells.scatter[telling] / cells.freedom[telling, None]
    padded = np.pad(variances, [(NEIGHBOURS // 2,), (0,)], "reflect")
    usual = np.median(sliding_window_view(padded, NEIGHBOURS, axis=0), axis=-1)
    nearest = np.searchsorted(telling, np.arange(len(cells))).clip(max=len(telling) - 1)
    return usual[nearest] + _floor(cells)


def _is_faint_signal(pairs: Cells, excess: Array, lost: Array) -> bool:
    """Whether merges that each look harmless together lose more than noise, as to a weak wave."""
    shares = excess / (pairs.scatter + _floor(pairs) * pairs.counts[:, None])
    surplus = np.maximum(pairs.freedom, 1) @ shares - lost.sum()
    return bool((surplus > DEVIATIONS * np.sqrt(2 * lost.sum() + 1)).any())
