"""Normal noise: −log p = (y − μ)²/2σ² + log σ, which is plain least squares."""

from dataclasses import dataclass

import numpy as np

from qtt.inference.likelihoods.base import Likelihood
from qtt.kernels.compiler import Array


@dataclass(frozen=True)
class Normal(Likelihood):
    name = "normal"
    weight = 0.25

    def working(self, y: Array, latent: Array, scales: Array | float) -> tuple[Array, Array]:
        return y, np.ones(y.shape)

    def log_density(self, y: Array, mean: Array, deviation: Array) -> Array:
        return -(((y - mean) / deviation) ** 2) / 2 - np.log(np.sqrt(2 * np.pi) * deviation)

    def quantile(self, chance: float, mean: Array, deviation: Array, freedom: float) -> Array:
        from scipy.special import stdtrit

        return mean + stdtrit(freedom, chance) * deviation
