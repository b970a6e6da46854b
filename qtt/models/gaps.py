"""The places where a fit would first explode, and the charge for it."""

import numpy as np

from qtt.kernels.compiler import Array
from qtt.spaces.variables import Variable

WIDE_GAPS = 3
FEW_LEVELS = 64  # More would hide real periods in panels, whose rows share their times.


def are_shared(values: int, rows: int) -> bool:
    """Whether rows share so few distinct values that leaving one out shows nothing between them."""
    return values <= rows / 2


def are_few_levels(values: int, rows: int) -> bool:
    """Whether so many distinct values, if unevenly spaced, are too few to probe.

    Rows that share a value share its misfit, so some wave or digit fits them all by chance.
    """
    return values < FEW_LEVELS and are_shared(values, rows)


def gap_points(points: Array, variables: tuple[Variable, ...]) -> Array:
    """For each variable: mid-way in its widest gaps, a gap past each end, and the domain's ends.

    The other variables keep values of the samples next to those places.
    """
    order, count = np.argsort(points, axis=0), len(variables)
    gaps = np.diff(np.take_along_axis(points, order, 0), axis=0)
    widest = np.argsort(gaps, axis=0)[-WIDE_GAPS:]
    below, above = (points[np.take_along_axis(order, widest + k, 0).ravel()] for k in (0, 1))
    is_label = np.array([bool(variable.categories) for variable in variables])
    middles = np.where(is_label, above, below / 2 + above / 2)

    outermost, own = points[order[[0, -1]]], np.eye(count, dtype=bool) & ~is_label
    extremes = np.take_along_axis(points, order[[0, -1]], 0)
    domains = np.transpose([variable.likely(len(points)) for variable in variables])
    domains = np.array([np.minimum(domains[0], extremes[0]), np.maximum(domains[1], extremes[1])])
    steps = [-gaps[:2].sum(axis=0) / 2, gaps[-2:].sum(axis=0) / 2]
    past = np.clip(extremes + steps, *domains)
    ends = np.where(np.isfinite(domains), domains, past)
    moved = (np.where(own, to[:, None], outermost).reshape(-1, count) for to in (past, ends))
    return np.concatenate([middles, *moved])


def gap_inflation(variances: Array, count: int, variables: int, noise: Array | float) -> Array:
    """The mean variance over `count` new values, from those at `gap_points` along the last axis.

    All are in units of the `noise`. A new point is as likely to fall in one gap as in another. A
    domain's ends may be far from any sample, so only a variance above that of y counts there.
    """
    near, ends = np.split(variances, [-2 * variables], axis=-1)
    return (near.sum(axis=-1) + np.maximum(ends - 1 / noise, 0).sum(axis=-1)) / count
