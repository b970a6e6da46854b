"""Counts or shares that are fitted best with no link: μ = η, cut off at 0, and for shares at 1.

The true mean lies within those limits, so the cut can only lower the error.
"""

from dataclasses import dataclass

import numpy as np

from qtt.functions.function import Function
from qtt.functions.maps import mapped
from qtt.inference.likelihoods.base import Likelihood
from qtt.kernels.compiler import Array

TOL = 1e-6  # Of the mean's network. Each finer digit would take a level more at every cut.


@dataclass(frozen=True)
class Clipped(Likelihood):
    """A curve under this `noise` that is never negative, nor above 1 if it `is_share`."""

    noise: Likelihood
    is_share: bool

    def __post_init__(self) -> None:
        vars(self)["name"] = self.noise.name

    def describe(self) -> str:
        return f"{self.noise.describe()}, {'from 0 to 1' if self.is_share else 'never below 0'}"

    def mean(self, latent: Array) -> Array:
        return np.clip(latent, 0, 1 if self.is_share else np.inf)

    def mean_function(self, latent: Function, error: float = 1.0) -> Function:
        ends = np.array([latent.minimum()[1], latent.maximum()[1]])
        is_inside = np.abs(ends - self.mean(ends)).max() <= TOL * np.abs(ends).max()
        return latent if is_inside else mapped(self.mean, [latent], TOL)

    def log_density(self, y: Array, mean: Array, deviation: Array) -> Array:
        return self.noise.log_density(y, mean, deviation)

    def quantile(self, chance: float, mean: Array, deviation: Array, freedom: float) -> Array:
        return self.mean(self.noise.quantile(chance, mean, deviation, freedom))
