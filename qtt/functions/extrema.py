"""The largest value of a function, and its place."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from qtt.functions.branching import Enclosure
from qtt.functions.integrals import fixed, root_mean_square
from qtt.functions.peaks import likely_peaks
from qtt.functions.roots import turning_point
from qtt.kernels.compiler import Array
from qtt.spaces.bases import Legendre

if TYPE_CHECKING:
    from qtt.functions.function import Function

MAX_CELLS = 2**15
TIE = 1e-14  # Values that differ by less than this share of the norm count as equal.
NEARBY = 1e-6  # Values place a smooth peak only to about this share of the domain.
STARTS, ROUNDS = 6, 8


def maximum(f: Function) -> tuple[Array, float]:
    """A point, with a coordinate for each variable, and the value there."""
    size = root_mean_square(f) or 1.0
    scaled = f / size
    if len(f.variables) == 1:
        point = np.array([_on_a_line(scaled)])
    else:
        climbed = np.array([_climbed(scaled, start) for start in likely_peaks(scaled, STARTS)])
        point = _by_lines(scaled, climbed[scaled.values(climbed).argmax()])
    return point, float(f.values(point[None])[0])


def _on_a_line(f: Function) -> float:
    """Branch and bound: a cell is split for as long as it might hold a larger value."""
    variable = f.variables[0]
    if variable.categories:
        return _best_of(f, np.arange(len(variable.categories), dtype=float))[1]
    enclosure, best = Enclosure(f), _best_of(f, np.array(variable.domain))
    cells = enclosure.whole
    while len(cells.numbers):
        mean, reach = enclosure.bounds(cells)
        leaders = cells.take(_largest(mean, 4))
        best = max(best, _best_of(f, enclosure.points(leaders, 0.5)))
        rows = np.flatnonzero(mean + reach > best[0] + TIE * max(1, abs(best[0])))
        if cells.level == enclosure.deepest:
            break
        if len(rows) > MAX_CELLS:
            halves = [_largest(score[rows], MAX_CELLS // 2) for score in (mean, mean + reach)]
            rows = rows[np.union1d(*halves)]
        cells = enclosure.split(cells.take(rows))
    return _sharpened(f, *best)


def _sharpened(f: Function, value: float, x: float) -> float:
    """The place where the slope vanishes, if there is one nearby that is as good."""
    low, high = f.variables[0].domain
    if f.degree == 0 or x in (low, high):
        return x
    left, right = np.clip(x + NEARBY * (high - low) * np.array([[-1], [1]]), low, high)
    other, place = _best_of(f, turning_point(f, left, right, np.ones(1)))
    return place if other >= value - TIE * max(1, abs(value)) else x


def _climbed(f: Function, start: Array) -> Array:
    """A local maximum in the variables along which the function has a slope."""
    from scipy.optimize import minimize

    free = [not axis.variable.categories and axis.basis != Legendre(0) for axis in f.space.axes]
    if not any(free):
        return start
    low, high = np.transpose([variable.domain for variable in f.variables])[:, free]
    steps = NEARBY * np.eye(len(low))

    def placed(shares: Array) -> Array:
        points = np.tile(start, (len(shares), 1))
        points[:, free] = np.minimum(low + (high - low) * shares, high)
        return points

    def loss(share: Array) -> tuple[float, Array]:
        above, below = np.minimum(share + steps, 1), np.maximum(share - steps, 0)
        values = -f.values(placed(np.vstack([share, above, below])))
        return values[0], np.subtract(*np.split(values[1:], 2)) / (above - below).diagonal()

    options = {"ftol": 1e-16, "gtol": 1e-10, "maxfun": 300}
    shares, bounds = (start[free] - low) / (high - low), [(0, 1)] * len(low)
    return placed(minimize(loss, shares, jac=True, bounds=bounds, options=options).x[None])[0]


def _by_lines(f: Function, point: Array) -> Array:
    """Move to the best place along each variable in turn, across any dip or jump."""
    value = f.values(point[None])[0]
    for _ in range(ROUNDS):
        for column in range(len(point)):
            others = {k: x for k, x in enumerate(point) if k != column}
            point[column] = _on_a_line(fixed(f, others))
        if f.values(point[None])[0] <= value + 100 * TIE * max(1, abs(value)):
            break
        point = max(point, _climbed(f, point), key=lambda each: f.values(each[None])[0])
        value = f.values(point[None])[0]
    return point


def _best_of(f: Function, x: Array) -> tuple[float, float]:
    values = f.values(x[:, None])
    return float(values.max()), float(x[values.argmax()])


def _largest(scores: Array, count: int) -> Array:
    return np.argpartition(scores, -min(count, len(scores)))[-count:]
