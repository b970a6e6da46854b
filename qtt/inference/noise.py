"""A noise level that varies along one variable."""

from typing import NamedTuple

import numpy as np

from qtt.inference.fellner_schall import Penalty, Usage
from qtt.kernels.compiler import Array

ROUNDING_VARIANCE = 1e-26  # Less noise than this is the rounding of the fit itself.
MOST_GROUPS = 50
FEWEST_DOF = 3  # In a group.
FIRST_RATE, FASTEST_RATE = 0.3, 2.0
UPDATES = 12
TOLL = 2.0  # The nats that it costs to let the noise vary at all.
QUIETEST = 1e-4  # The least variance, relative to the mean.


class Profile(NamedTuple):
    """The log precision at some points, the nats that it costs, and its degrees of freedom."""

    points: Array
    logs: Array
    cost: float
    levels: float

    def precisions(self, x: Array) -> Array:
        return np.exp(np.interp(x, self.points, self.logs))


EVEN = Profile(np.zeros(1), np.zeros(1), 0.0, 1.0)


def profile(x: Array, squares: Array, dof: Array) -> Profile | None:
    """How the noise varies, if that pays for itself.

    Row i, in order of `x`, leaves a weighted square of about `dof[i]` times its noise variance.
    The log precision follows a random walk over groups of rows, at a rate that is learned too.
    """
    groups = int(min(MOST_GROUPS, dof.sum() / FEWEST_DOF))
    starts = np.unique(
        np.searchsorted(np.cumsum(dof), np.arange(groups) * dof.sum() / (groups or 1))
    )
    if len(starts) < 4 or not squares.any():
        return None
    points, squares, dof = (np.add.reduceat(values, starts) for values in (x * dof, squares, dof))
    energy = np.maximum(squares * dof.sum() / squares.sum(), QUIETEST * dof)
    walk = Penalty(np.zeros(len(starts)), FIRST_RATE, FASTEST_RATE)
    for _ in range(UPDATES):
        walk = walk.improved(Usage(energy * np.exp(walk.logs), dof))
    usage = Usage(energy, dof)
    cost = TOLL + walk.cost(usage)
    if dof @ walk.logs - energy @ np.expm1(walk.logs) <= 2 * cost:
        return None
    return Profile(np.maximum.accumulate(points / dof), walk.logs, cost, 1 + walk.freedom(usage))
