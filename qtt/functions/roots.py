"""Where a function of one variable is zero or changes sign."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from qtt.functions.branching import Enclosure
from qtt.functions.derivatives import derivative
from qtt.functions.integrals import root_mean_square
from qtt.kernels.compiler import Array

if TYPE_CHECKING:
    from qtt.functions.function import Function

MAX_NUMBERS = 2**23  # In the states of all cells that may still hold a root.
LEAST_NOISE, MOST_NOISE = 1e-13, 1e-8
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
    before, after = np.pad(signs, 1)[[zero, zero + 2]]
    found = np.where(before == 0, left, right)
    crossing, touching = before * after < 0, before * after > 0
    found[crossing] = sign_change(f, left[crossing], right[crossing], before[crossing])
    found[touching] = turning_point(f, left[touching], right[touching], -before[touching])
    return np.sort(np.concatenate([jumps, found]))


def sign_change(f: Function, left: Array, right: Array, sign: Array) -> Array:
    """In each interval, the point where the function loses the `sign` that it has on the left."""
    for _ in range(64):
        middle = left + (right - left) / 2
        if not ((left < middle) & (middle < right)).any():
            break
        same = sign * f.values(middle[:, None]) > 0
        left, right = np.where(same, middle, left), np.where(same, right, middle)
    return right


def turning_point(f: Function, left: Array, right: Array, sign: Array) -> Array:
    """In each interval, where the slope loses its `sign`; the middle if there is no slope."""
    if not len(left) or f.degree == 0:
        return left + (right - left) / 2
    return sign_change(derivative(f, 0, 1), left, right, sign)


def _stretches(f: Function) -> tuple[Array, Array, Array]:
    """The domain cut where the sign changes, with 0 for values lost in the function's errors."""
    noise = max(NOISE_MARGIN * f.precision, LEAST_NOISE)
    noise = min(noise, MOST_NOISE) * root_mean_square(f)
    enclosure, found = Enclosure(f), []
    cells = enclosure.whole
    while True:
        mean, reach = enclosure.bounds(cells)
        zero = np.abs(mean) + reach <= 2 * noise
        done = zero | (np.abs(mean) - reach > noise) | (cells.level == enclosure.deepest)
        ends = [enclosure.points(cells.take(done), place) for place in (0.0, 1.0)]
        found.append([*ends, np.where(zero, 0, np.sign(mean))[done]])
        if done.all():
            break
        cells = enclosure.split(cells.take(~done))
        if cells.states.size > MAX_NUMBERS:
            raise ValueError("The function has too many roots to list: pass a narrower domain.")
    lefts, rights, signs = np.hstack(found)
    order = np.lexsort([rights, lefts])
    lefts, rights, signs = lefts[order], rights[order], signs[order]
    changes = np.diff(signs) != 0
    return lefts[np.r_[True, changes]], rights[np.r_[changes, True]], signs[np.r_[True, changes]]
