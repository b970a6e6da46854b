"""A likelihood for many rows: chosen on a few, and applied to each block as it is read."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from qtt.functions.function import Function
from qtt.inference.observations import Observations
from qtt.inference.outliers import Screen
from qtt.kernels.compiler import Array


@dataclass(frozen=True, eq=False)
class Working:
    """What turns a block's values into targets and weights, given the `screen` of a pilot fit.

    Attributes
    ----------
    drops
        Whether gross errors are set aside.
    mean
        The least-squares fit to all rows, from which one step of Fisher scoring is taken. It knows
        detail that the pilot does not. If None, the values are their own targets.
    """

    screen: Screen
    drops: bool
    mean: Function | None = None

    def __call__(self, x: Array, y: Array, weights: Array) -> tuple[Array, Array]:
        pilot, weights = self.screen.predictor, self.without_gross(x, y, weights)[1]
        likelihood, latent = pilot.likelihood, pilot.latent(x)
        if self.mean is None:
            return y, weights / likelihood.deviation(likelihood.mean(latent[:, 0])) ** 2
        mean = self.mean.values(x)[:, None]
        if likelihood.has_link:  # Least squares may come near the edge of the support, or pass it.
            highest = np.maximum(likelihood.mean(latent + 1), mean * likelihood.admits(2 * mean))
            mean = np.clip(mean, likelihood.mean(latent - 1), highest)
        variances = pilot.dispersions(self.screen.noise, x, latent) * self.screen.unit
        targets, factors, kept = y.copy(), np.zeros(y.shape), weights > 0
        if kept.any():
            scales = pilot.scale * np.sqrt(variances[kept] / weights[kept, None])
            step = likelihood.working(y[kept], likelihood.link(mean[kept]), scales)
            targets[kept], factors[kept] = step
        return targets, weights * factors[:, 0]

    def without_gross(self, x: Array, y: Array, weights: Array) -> tuple[Array, Array]:
        return y, weights * ~self.gross(x, y, weights)

    def gross(self, x: Array, y: Array, weights: Array) -> Array:
        """Which rows are gross errors."""
        found = np.zeros(len(x), bool)
        if self.drops:
            variables = self.screen.predictor.function.variables
            rows = Observations(variables, x, y, weights / self.screen.unit, np.ones(len(x)))
            suspects = self.screen.suspects(rows)
            found[suspects] = self.screen.gross(rows, suspects)
        return found
