"""The weights of a group of squared terms, and how the marginal likelihood moves them."""

from __future__ import annotations

from dataclasses import dataclass
from math import log, log1p
from typing import NamedTuple

from qtt.kernels.compiler import Array
from qtt.kernels.walk import improve_walk, smooth_walk

LARGEST_MOVE = 5.0
SLOWEST_RATE = 1e-3
RATE_COST = 1.0


class Usage(NamedTuple):
    """What a fit makes of each term. At the best weight the two agree on average.

    Attributes
    ----------
    energy
        The weighted square, over the noise variance.
    dof
        The share of the term's prior variance that the samples remove.
    """

    energy: Array
    dof: Array


@dataclass(frozen=True, eq=False)
class Penalty:
    """Log weights that follow a random walk from term to term.

    Attributes
    ----------
    rate
        The variance of the walk's steps. At 0, all terms share one weight.
    fastest
        If given, the rate is learned too, up to this value.
    """

    logs: Array
    rate: float = 0.0
    fastest: float | None = None

    def improved(self, usage: Usage) -> Penalty:
        """A step towards the most probable weights: Fellner and Schall's, under the walk."""
        if not self.rate:
            move = log(usage.dof.sum() / usage.energy.sum())
            return Penalty(self.logs + min(max(move, -LARGEST_MOVE), LARGEST_MOVE))
        logs = improve_walk(self.logs, usage.energy, usage.dof, self.rate)
        if self.fastest is None:
            return Penalty(logs, self.rate)
        rate = _squared_steps(logs) / self.freedom(usage)
        return Penalty(logs, min(max(rate, SLOWEST_RATE), self.fastest), self.fastest)

    def cost(self, usage: Usage) -> float:
        """The nats that fitting the weights takes from the evidence, by Laplace's approximation."""
        level = log1p(usage.dof.sum() / 2) / 2
        if not self.rate:
            return level
        volume = smooth_walk(usage.dof / 2, self.logs, self.rate)[2]
        path = _squared_steps(self.logs) / (2 * self.rate) + volume
        return level + path + (RATE_COST if self.fastest else 0.0)

    def freedom(self, usage: Usage) -> float:
        """The effective number of steps that were fitted."""
        return smooth_walk(usage.dof / 2, self.logs, self.rate)[1] if self.rate else 0.0


def _squared_steps(logs: Array) -> float:
    steps = logs[1:] - logs[:-1]
    return float(steps @ steps)
