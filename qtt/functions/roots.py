"""Where a function of one variable is zero or changes sign."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from math import ceil, log2
from typing import TYPE_CHECKING

import numpy as np

from qtt.functions.arguments import warn
from qtt.functions.branching import Enclosure
from qtt.functions.derivatives import derivative
from qtt.functions.integrals import root_mean_square
from qtt.functions.restriction import subcell
from qtt.functions.simplification import rounded, tidy
from qtt.kernels.compiler import Array

if TYPE_CHECKING:
    from qtt.functions.function import Function

MAX_NUMBERS = 2**22  # In the states of all cells that may still hold a root.
FEW_POINTS = 512  # Evaluating this many takes little longer than evaluating one.
LEAST_NOISE, MOST_NOISE = 1e-13, 1e-8
RIPPLE = 1e-4  # A ripple is at most this share of the domain wide, and of the function high.
NOISE_MARGIN = 30  # An error is this much larger at its worst point than on average.
COARSER, AGREEMENT = 100, 1e-4  # Digits that rounding so much more leaves alone are no errors.
SAME_ROOT = 1e-7


def roots(f: Function) -> Array:
    if len(f.variables) > 1 or f.variables[0].categories:
        raise ValueError(
            "Roots need one variable, of numbers or dates: hold the others with f.fix."
        )
    found, lost = _with_faint_roots(f, cache(lambda: rounded(f, min(COARSER * _error(f), 0.1))))
    if lost:
        low, high = (f.variables[0].text(end) for end in (lost[0][0], lost[-1][1]))
        warn(
            f"The function's waves fade below its own error between {low} and {high}, so roots "
            "there may be missing. Interpolate it on that part alone, or divide out its envelope."
        )
    return found


def _with_faint_roots(f: Function, rough: Callable[[], Function]) -> tuple[Array, list[Array]]:
    """The roots, and the stretches in which waves fade out of sight.

    A train of exactly low rank, such as a damped wave's, keeps its digits far below its norm. That
    shows as agreement with a `rough` rounding of it, and each half is searched at its own scale.
    """
    runs = stretches(f)
    found, lost, grid = _located(f, *runs), _faded(f, *runs), f.space.axes[0].grid
    if not lost or not grid.level:
        return found, lost
    parts, unseen, size = [], [], root_mean_square(f)
    for digit in range(grid.base):
        if (part := subcell(f, digit)) is None:
            continue
        (low, high), share = part.variables[0].domain, root_mean_square(part) / size
        own = found[(low <= found) & (found <= high)]
        missed = [ends.clip(low, high) for ends in lost if low < ends[1] and ends[0] < high]
        other = subcell(rough(), digit) if missed and share > LEAST_NOISE else None
        if other is not None and root_mean_square(part - other) <= AGREEMENT * share * size:
            part = replace(part, precision=min(f.precision / share, MOST_NOISE))
            own, missed = _with_faint_roots(part, partial(tidy, other))
        parts.append(own)
        unseen += missed
    found = np.concatenate(parts)  # A root on an edge is found from both sides.
    return found[np.diff(found, prepend=-np.inf) > SAME_ROOT * np.ptp(grid.domain)], unseen


def _faded(f: Function, lefts: Array, rights: Array, signs: Array) -> list[Array]:
    """The ends of each stretch of zeros that is as wide as a faint wave beside it."""
    widths, rows = rights - lefts, np.flatnonzero(signs == 0)
    found, faint = [], RIPPLE * root_mean_square(f)
    for row in rows[widths[rows] > RIPPLE * widths.sum()]:
        for beside in {max(row - 1, 0), min(row + 1, len(signs) - 1)} - {row}:
            x = np.linspace(lefts[beside], rights[beside], 17)[:, None]
            if (
                widths[row] > widths[beside] > RIPPLE * widths.sum()
                and abs(f.values(x)).max() < faint
            ):
                found.append(np.array([lefts[row], rights[row]]))
    return found


def _error(f: Function) -> float:
    return max(NOISE_MARGIN * f.precision, LEAST_NOISE)


def _located(f: Function, lefts: Array, rights: Array, signs: Array) -> Array:
    if not signs.any():
        raise ValueError("The function is zero everywhere, so every point is a root.")
    jumps = rights[:-1][signs[:-1] * signs[1:] < 0]
    zero = np.flatnonzero(signs == 0)
    left, right = lefts[zero], rights[zero]
    before, after = np.concatenate([[0], signs, [0]])[[zero, zero + 2]]
    found = np.where(before == 0, left, right)
    crossing, touching = before * after < 0, before * after > 0
    found[crossing] = sign_change(f, left[crossing], right[crossing], before[crossing])
    found[touching] = turning_point(f, left[touching], right[touching], -before[touching])
    return np.sort(np.concatenate([jumps, found]))


def sign_change(f: Function, left: Array, right: Array, sign: Array) -> Array:
    """In each interval, the point where the function loses the `sign` that it has on the left."""
    rows = np.arange(len(left))
    shares = np.linspace(0, 1, max(FEW_POINTS // max(len(left), 1), 1) + 2)
    # Near 0, floats go on far below any error in the function.
    for _ in range(ceil(64 / log2(len(shares) - 1))):
        if not (np.nextafter(left, right) < right).any():
            break
        x = np.minimum(left[:, None] + (right - left)[:, None] * shares, right[:, None])
        x[:, -1], lost = right, np.ones(x.shape, bool)
        values = f.values(x[:, 1:-1].reshape(-1, 1)).reshape(len(x), -1)
        lost[:, 1:-1] = sign[:, None] * values <= 0
        first = lost[:, 1:].argmax(axis=1)
        left, right = x[rows, first], x[rows, first + 1]
    return right


def turning_point(f: Function, left: Array, right: Array, sign: Array) -> Array:
    """In each interval, where the slope loses its `sign`; the middle if there is no slope."""
    if not len(left) or f.degree == 0:
        return left + (right - left) / 2
    return sign_change(derivative(f, 0, 1), left, right, sign)


def stretches(f: Function) -> tuple[Array, Array, Array]:
    """The domain cut where the sign changes, with 0 for values lost in the function's errors."""
    error, size = _error(f), root_mean_square(f)
    enclosure = Enclosure(f)
    starts, means = _signed_cells(enclosure, min(error, MOST_NOISE) * size)
    runs = _runs(signs := np.sign(means))
    heights = np.maximum.reduceat(np.abs(means), runs) / (size or 1)
    starts, signs = starts[runs], signs[runs]
    shares = np.diff(starts, append=enclosure.ends[1] + 1) / np.ptp(enclosure.ends).clip(1)
    shares = shares.clip(0, 1)
    signs[_within_flats(heights * shares**0.5 <= min(error, MOST_NOISE), shares, signs == 0)] = 0
    low = heights <= min(4 * error, RIPPLE)
    signs[1:-1][_ripples(low[1:-1], (shares * (signs != 0))[1:-1])] = 0
    runs = _runs(signs)
    inner = enclosure.points(starts[runs[1:]], np.zeros(1))
    return np.append(enclosure.domain[0], inner), np.append(inner, enclosure.domain[1]), signs[runs]


def _within_flats(is_error: Array, shares: Array, is_zero: Array) -> Array:
    """Which runs are errors in L², among neighbours that are mostly a wide stretch of zeros."""
    groups = np.cumsum(~is_error)
    flat, whole = (np.bincount(groups, shares * which)[groups] for which in (is_zero, is_error))
    return is_error & (flat > np.maximum(whole / 2, RIPPLE))


def _ripples(low: Array, shares: Array) -> Array:
    """Which runs are errors that cross zero beside a root, given their shares of the domain.

    They are low, and narrow even taken together, unlike the waves of a damped oscillation.
    """
    narrow = shares <= RIPPLE
    groups = np.cumsum(~narrow)
    return low & narrow & (np.bincount(groups, shares * narrow)[groups] <= RIPPLE)


def _signed_cells(enclosure: Enclosure, noise: float) -> tuple[Array, Array]:
    """Cells of one sign that tile the domain: each one's first finest cell, and its mean or 0."""
    cells, found = enclosure.first, []
    while True:
        mean, reach = enclosure.bounds(cells)
        size = np.abs(mean)
        zero = size + reach <= 2 * noise
        done = zero | (size - reach > noise) | (cells.level == enclosure.finest.level)
        found.append((cells.numbers[done] * enclosure.span(cells), (mean * ~zero)[done]))
        cells = cells.take(np.flatnonzero(~done))
        if not len(cells.numbers):
            break
        if cells.states.size > MAX_NUMBERS:
            raise ValueError("The function has too many roots to list: pass a narrower domain.")
        cells = enclosure.split(cells)
    starts, means = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort(starts, kind="stable")
    return starts[order], means[order]


def _runs(signs: Array) -> Array:
    """Where each run of equal signs begins."""
    return np.append(0, np.flatnonzero(signs[1:] != signs[:-1]) + 1)
