"""Where a function of one variable is zero or changes sign."""

from __future__ import annotations

from math import ceil, log2
from typing import TYPE_CHECKING

import numpy as np

from qtt.functions.branching import Enclosure
from qtt.functions.derivatives import derivative
from qtt.functions.integrals import root_mean_square
from qtt.kernels.compiler import Array

if TYPE_CHECKING:
    from qtt.functions.function import Function

MAX_NUMBERS = 2**22  # In the states of all cells that may still hold a root.
FEW_POINTS = 512  # Evaluating this many takes little longer than evaluating one.
LEAST_NOISE, MOST_NOISE = 1e-13, 1e-8
RIPPLE = 1e-4  # A ripple is at most this share of the domain wide, and of the function high.
NOISE_MARGIN = 30  # An error is this much larger at its worst point than on average.


def roots(f: Function) -> Array:
    if len(f.variables) > 1 or f.variables[0].categories:
        raise ValueError(
            "Roots need one variable, of numbers or dates: hold the others with f.fix."
        )
    lefts, rights, signs = _stretches(f)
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


def _stretches(f: Function) -> tuple[Array, Array, Array]:
    """The domain cut where the sign changes, with 0 for values lost in the function's errors."""
    error, size = max(NOISE_MARGIN * f.precision, LEAST_NOISE), root_mean_square(f)
    enclosure = Enclosure(f)
    starts, means = _signed_cells(enclosure, min(error, MOST_NOISE) * size)
    runs = _runs(signs := np.sign(means))
    low = np.maximum.reduceat(np.abs(means), runs) <= min(4 * error, RIPPLE) * size
    starts, signs = starts[runs], signs[runs]
    shares = np.diff(starts[1:]) / np.ptp(enclosure.ends).clip(1)
    signs[1:-1][_ripples(low[1:-1], shares * (signs[1:-1] != 0))] = 0
    runs = _runs(signs)
    inner = enclosure.points(starts[runs[1:]], np.zeros(1))
    return np.append(enclosure.domain[0], inner), np.append(inner, enclosure.domain[1]), signs[runs]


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
