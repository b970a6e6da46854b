"""Algebraic singularities at the ends of the domain. A power has small ranks at every node."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from qtt.inference.fellner_schall import Penalty
from qtt.kernels.compiler import Array
from qtt.models.spline.design import Design
from qtt.models.spline.posterior import Posterior
from qtt.models.spline.tuning import tune

EXPONENTS = np.linspace(0.2, 1.7, 6)
LARGEST_SHIFT = 0.2
FINEST = 30  # Within 2^-FINEST of its end, a power falls to 0 along a straight line.
NAMING_COST = 4.0
RATE, DECAY = 6.0, 3.0
FEWEST_ROWS = 20
SPIKE = 200  # Nats times rows. Among few rows, a power can be a spike that fits the last one.


@dataclass(frozen=True)
class Power:
    """The distance to one `end` raised to an `exponent`, times a quadratic.

    The derivative in the exponent is a column too, so the fit can move it and pays for that.
    """

    end: int
    exponent: float

    name: ClassVar[str] = "powers"
    model_weight: ClassVar[float] = NAMING_COST
    fastest: ClassVar[float] = 1.0

    @property
    def breaks(self) -> Array:
        return np.abs(self.end - 0.5 ** np.arange(FINEST + 1))

    @property
    def terms(self) -> Array:
        return np.array([0, 0, 1, 2])

    def __call__(self, x: Array) -> Array:
        distance = np.maximum(np.abs(x - self.end), 0.5**FINEST)
        factors = np.column_stack([np.ones(len(x)), np.log(distance), distance, distance**2])
        return (np.abs(x - self.end) * distance ** (self.exponent - 1))[:, None] * factors

    def revised(self, fit: Posterior, index: int) -> tuple[Power, Penalty] | None:
        """Take a Gauss-Newton step in the exponent."""
        if fit.usages[2 + index].dof[0] < 0.5:
            return None
        height, slope = fit.coefficients(index)[:2]
        shift = np.clip(slope / height, -LARGEST_SHIFT, LARGEST_SHIFT)
        exponent = float(np.clip(self.exponent + shift, EXPONENTS[0], 2))
        return Power(self.end, exponent), fit.penalties[2 + index]

    def doubt(self, x: Array, coefficients: Array) -> float:
        return 0.0

    def placed(self, rng: np.random.Generator) -> Power:
        return self


def with_power(fit: Posterior) -> Posterior | None:
    """The fit with the most promising power added, if any promises to pay for itself."""
    series = fit.series
    ends = sorted({0, 1} - {part.end for part in fit.parts if isinstance(part, Power)})
    if not ends or len(series) < FEWEST_ROWS or series.depth < FINEST:
        return None
    powers = [Power(end, exponent) for end in ends for exponent in EXPONENTS]
    root = fit.unexplained(
        np.column_stack([np.abs(series.x - p.end) ** p.exponent for p in powers])
    )
    squares, products = np.sum(root[:, :-1] ** 2, axis=0) + 1e-300, root[:, -1] @ root[:, :-1]
    gains = products**2 / squares / (2 * fit.noise)
    best = int(np.argmax(gains))
    if gains[best] < NAMING_COST + SPIKE / len(series):
        return None
    logs = np.log(squares[best] / (2 * gains[best])) + DECAY * np.arange(3)
    design = Design(series, fit.splines, (*fit.parts, powers[best]))
    return tune(design, (*fit.penalties, Penalty(logs, RATE)))
