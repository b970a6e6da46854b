"""The account that a selection needs of a penalised fit whose ranks were then cut."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Protocol

import numpy as np

from qtt.data.samples import Samples
from qtt.functions.function import Function
from qtt.inference.estimates import Estimate, Variance
from qtt.inference.leave_one_out import left_out_squares
from qtt.kernels.compiler import Array
from qtt.selection.criterion import ROUNDING_RISK, residual_variance

TRUNCATION = 0.1  # The error of cutting ranks, over that of the fit.


class Drawable(Variance, Protocol):
    def draw(self, rng: np.random.Generator) -> Function:
        """A random deviation from the fit, with mean 0 and this variance."""


@dataclass(frozen=True, eq=False)
class WidenedVariance:
    """A variance under a known penalty, times a factor for the penalty's being estimated."""

    known: Drawable
    factor: float

    def __call__(self, points: Array) -> Array:
        return self.factor * self.known(points)

    def draw(self, rng: np.random.Generator) -> Function:
        return self.known.draw(rng) * float(np.sqrt(self.factor))


@dataclass(frozen=True, eq=False)
class Smoothed:
    """What a linear smoother does at some of the samples.

    Attributes
    ----------
    residuals, leverages
        For each row: y minus the fit, and how much the fit there moves with y.
    dof
        The sum of the leverages over all samples.
    tuned
        The number of settings that were fitted in the penalty.
    model_weight
        The nats that name what was chosen from a list.
    """

    samples: Samples
    residuals: Array
    leverages: Array
    dof: float
    tuned: float
    model_weight: float = 0.0

    @cached_property
    def risks(self) -> tuple[float, float]:
        """The empirical risk, and that of predicting each observation from all others."""
        samples = self.samples
        squares = (samples.weights * self.residuals**2 + samples.scatter[:, 0]) / samples.n
        left_out = left_out_squares(squares, self.leverages, samples.counts)
        return float(squares.sum()), float(left_out.sum())

    @property
    def tolerance(self) -> float:
        """The root mean square error that cutting ranks may add."""
        risk, left_out = self.risks
        return TRUNCATION * float(np.sqrt(left_out - np.sqrt(risk * left_out)))

    def estimate(
        self,
        family: str,
        samples: Samples,
        function: Callable[[], Function],
        variance: Callable[[], Drawable],
        is_lazy: bool = False,
    ) -> Estimate:
        """The estimate for the compressed `function`, whose own residuals give the risk.

        If it `is_lazy` and all residuals are known, they give the risk, and compression waits.
        """
        n, risk, function = samples.n, self.risks[0], cache(function)
        is_whole = len(self.residuals) == len(samples.x)
        if not (is_lazy and is_whole):
            risk = float(samples.risk(function().values(samples.x))[0])
        left_out = max(risk + self.risks[1] - self.risks[0], ROUNDING_RISK)
        # A fit that all but interpolates no longer does once it is cut. A residual is 1 - dof/n
        # times that of a sample left out, which tells how much freedom remains.
        dof = min(self.dof, n * (1 - np.sqrt(risk / left_out)))
        inflation = float(left_out / residual_variance(risk, dof, n) - 1)
        # Leaving a sample out does not undo its part in the tuning: the surcharge pays for that.
        charge = self.model_weight + self.tuned
        freedom = max(n - 5 - charge, (n - 3) / 2, 0.5)
        widening = float(np.exp(2 * (charge + 1) / max(freedom, n / 2)))
        parts = (lambda: inflation), function, (lambda: WidenedVariance(variance(), widening))
        return Estimate(
            family,
            risk,
            dof,
            self.model_weight,
            *parts,
            freedom=freedom,
            surcharge=self.tuned,
            leverages=self.leverages if is_whole else None,
            residuals=self.residuals if is_whole else None,
        )
