"""A function past its domain, and at a category that it has not seen.

Past the nearest point c of the domain, f(c + t) = f(c) + (t/s)·(f(c) − f(c − s)) with
s = t·h/(τ + |t|). So it leaves along its tangent, and turns to its mean slope over the last h.
As a damped trend does, it levels off, by as much as the slopes behind the edge disagree.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import prod
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from qtt.functions.evaluation import computed_at
from qtt.functions.seasons import Values, less, seasons
from qtt.kernels.compiler import Array
from qtt.spaces.checks import one_of
from qtt.spaces.variables import OUTSIDE, read_points

if TYPE_CHECKING:
    from qtt.functions.function import Function

REACH = 0.5  # h, in widths of the domain. Less follows the edge more closely, and its errors too.
TURN = 0.25  # τ, in h. More suits exact functions, and less suits fits whose edge wavers.
SLOPES = 8  # So many, over 2h, show how much the slope may change.
MOST_COMBINATIONS, AT_ONCE = 256, 2**16


class Departure(NamedTuple):
    """How the function at some points differs from that at their anchors in the domain.

    Attributes
    ----------
    shift, variance
        What to add to its values and to their variance, each (n, outputs).
    growth
        The factor on its variance at the anchors, (n, 1).
    """

    shift: Array
    variance: Array
    growth: Array


def evaluated(function: Function, x: Sequence[Any], outside: str | None) -> Any:
    """The values at the arguments of a call, under any rule for points past the domain."""
    if (outside or function.outside) in ("raise", "nan"):
        return function.at_points(function.values, x, outside)

    def compute(points: Array) -> Array:
        if (anchors := _anchors(function, points)) is points:
            return function.values(points)
        rows, found = (anchors != points).any(axis=1), function.values(anchors)
        mean, variance = _beyond(function, points[rows])
        if (drifts := _drifts(function, points[rows], anchors[rows])).any():
            mean = mean + drifts * np.sqrt(variance)
        edge = found[rows].reshape(mean.shape)
        found[rows] = _bounded(function, edge, mean).reshape(found[rows].shape)
        return found

    return _at_points(function, compute, x, outside)


def with_departures(
    function: Function,
    compute: Callable[[Array, Departure], Array],
    x: Sequence[Any],
    outside: str | None,
) -> Any:
    """Like `Function.at_points`, for error bands: `compute` takes anchors and their `Departure`."""

    def at_anchors(points: Array) -> Array:
        anchors, shape = _anchors(function, points), (len(points), function.outputs)
        departure = Departure(np.zeros(shape), np.zeros(shape), np.ones((len(points), 1)))
        if (rows := (anchors != points).any(axis=1)).any():
            found, departure.variance[rows] = _beyond(function, points[rows])
            edge = _columns(function)(anchors[rows])
            departure.shift[rows] = _bounded(function, edge, found) - edge
            distances = _distances(function, points[rows] - anchors[rows])
            departure.growth[rows] += distances**2 + np.isnan(points[rows]).any(1, keepdims=True)
        return compute(anchors, departure)

    return _at_points(function, at_anchors, x, outside)


def with_periods(function: Function, periods: Sequence[float]) -> Function:
    """A function of one variable that goes on with these periods past its domain."""
    if not periods or len(function.variables) > 1:
        return function
    (axis,) = function.space.axes
    axis = replace(axis, variable=replace(axis.variable, periods=tuple(map(float, periods))))
    return replace(function, space=replace(function.space, axes=(axis,)))


def with_drifts(function: Function, rng: np.random.Generator) -> Function:
    """A draw that strays past its domain, and at a new category, as far as the bands allow."""
    axes = [
        replace(axis, variable=replace(axis.variable, drifts=tuple(rng.normal(size=2).tolist())))
        for axis in function.space.axes
    ]
    return replace(function, space=replace(function.space, axes=tuple(axes)))


def _drifts(function: Function, points: Array, anchors: Array) -> Array:
    """A standard normal number for each point, as a column, from the ends that it passes."""
    below, above = np.transpose([variable.drifts for variable in function.variables])
    is_past = points != anchors
    drifts = np.where(points < anchors, below, above) * is_past
    return drifts.sum(axis=1, keepdims=True) / np.sqrt(is_past.sum(axis=1, keepdims=True))


def _bounded(function: Function, edge: Array, values: Array) -> Array:
    """Values that leave the `edge` as before, and level off at the function's bounds."""
    low, high = function.bounds
    if (low, high) == (-np.inf, np.inf):
        return values
    gain, top = values - edge, np.maximum(high, edge)
    room = np.where(gain > 0, top - edge, edge - low).clip(1e-300, 1e300)
    with np.errstate(over="ignore"):
        return np.clip(edge + room * np.tanh(gain / room), low, top)


def _at_points(function: Function, compute: Values, x: Sequence[Any], outside: str | None) -> Any:
    rule = one_of(function.outside if outside is None else outside, "outside", OUTSIDE)
    points = read_points(function.variables, x, rule, function.tabular, may_depart=True)
    return computed_at(compute, *points, rule)


def _anchors(function: Function, points: Array) -> Array:
    """The nearest points of the domain, with the first category for an unseen one."""
    pairs = zip(points.T, function.variables, strict=True)
    if not len(points) or all(v.domain[0] <= x.min() <= x.max() <= v.domain[1] for x, v in pairs):
        return points
    return np.nan_to_num(points).clip(*_ends(function))


def _ends(function: Function) -> Array:
    return np.transpose([variable.domain for variable in function.variables])


def _columns(function: Function) -> Values:
    return lambda points: function.values(points).reshape(len(points), function.outputs)


def _blank(function: Function, points: Array) -> Array:
    """Room for values and their variance."""
    return np.empty((2, len(points), function.outputs), function.values(points[:0]).dtype)


def _distances(function: Function, steps: Array) -> Array:
    """|t|/h, as a column: the largest over the variables."""
    widths = np.ptp(_ends(function), axis=0)
    return np.abs(np.nan_to_num(steps) / widths).max(axis=1, keepdims=True) / REACH


def _beyond(function: Function, points: Array) -> tuple[Array, Array]:
    """Values and their added variance. Unseen categories, which are NaN, are averaged over."""
    mean, variance = _blank(function, points)
    patterns, owners = np.unique(np.isnan(points), axis=0, return_inverse=True)
    for owner, unseen in enumerate(patterns):
        codes = _combinations([len(function.variables[k].categories) for k in unseen.nonzero()[0]])
        own = np.flatnonzero(owners == owner)
        for rows in np.array_split(own, min(1 + len(own) * len(codes) // AT_ONCE, len(own))):
            filled = np.repeat(points[rows], len(codes), axis=0)
            filled[:, unseen] = np.tile(codes, (len(rows), 1))
            found = _continued(function, filled)
            found = found.reshape(2, len(rows), len(codes), -1)
            mean[rows], variance[rows] = found[0].mean(1), found[1].mean(1) + found[0].var(1)
    return mean, variance


def _combinations(counts: list[int]) -> Array:
    """All the combinations of some categories, or a Latin hypercube sample if they are many."""
    if (size := max([MOST_COMBINATIONS, *counts])) >= prod(counts):
        return np.array([*np.ndindex(*counts)])
    rng = np.random.default_rng(0)
    return np.column_stack([rng.permutation(size) * count // size for count in counts])


def _continued(function: Function, points: Array) -> Array:
    """Values and their added variance, stacked. Seasons repeat, and the rest goes straight on."""
    values, (variable, *others) = _columns(function), function.variables
    if others or not variable.periods:
        return _straight(function, values, points)
    found = _blank(function, points)
    for is_late in np.unique(late := points[:, 0] > variable.domain[1]):
        rows = late == is_late
        season = seasons(values, variable.periods, variable.domain, is_late)
        found[:, rows] = _straight(function, less(values, season), points[rows])
        found[0, rows] += season(points[rows])
    return found


def _straight(function: Function, values: Values, points: Array) -> Array:
    ends = _ends(function)
    anchors = points.clip(*ends)
    steps, edge = points - anchors, values(anchors)
    distances = _distances(function, steps)
    gain = (TURN + distances) * (edge - values(anchors - steps / (TURN + distances)))
    stride = steps / np.maximum(distances, 1e-300) * (2 / SLOPES)
    profile = [values((anchors - k * stride).clip(*ends)) for k in range(SLOPES + 1)]
    slopes = np.diff(profile, axis=0) * (SLOPES / 2)
    size = np.abs(slopes).max(axis=0) + 1e-300
    steady, varying = np.abs(slopes.mean(axis=0) / size) ** 2, (slopes / size).var(axis=0)
    damping = 1 + distances * varying / (steady + varying + 1e-300)
    with np.errstate(over="ignore"):  # A steady slope may ease too: by a quarter, say.
        variance = (distances * size * np.sqrt(varying + steady / 4**2)) ** 2
    return np.array([edge + gain / damping, variance])
