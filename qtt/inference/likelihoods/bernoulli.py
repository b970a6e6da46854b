"""Chances: −log p = −y log μ − (1 − y) log(1 − μ), with μ = 1/(1 + exp(−η))."""

from dataclasses import dataclass

import numpy as np

from qtt.inference.likelihoods.base import Likelihood
from qtt.kernels.compiler import Array

SUREST = 30.0  # Past this η, 1 − μ is lost to rounding.


@dataclass(frozen=True)
class Bernoulli(Likelihood):
    name = "bernoulli"
    dispersion = 1.0
    has_link = True
    needs = "outcomes or shares from 0 to 1"

    def admits(self, y: Array) -> Array:
        return (y >= 0) & (y <= 1)

    def mean(self, latent: Array) -> Array:
        return 1 / (1 + np.exp(-np.clip(latent, -SUREST, SUREST)))

    def link(self, mean: Array) -> Array:
        return np.log(mean) - np.log1p(-mean)

    def slope(self, mean: Array) -> Array:
        return mean * (1 - mean)

    def deviation(self, mean: Array) -> Array:
        return np.sqrt(self.slope(mean))

    def start(self, y: Array) -> Array:
        """The overall log odds: a lone 0 or 1 says too little."""
        successes = y.sum() + 0.5
        return np.full(y.shape, np.log(successes / (len(y) + 1 - successes)))

    def log_density(self, y: Array, mean: Array, deviation: Array) -> Array:
        """For shares this is a quasi-likelihood (Wedderburn, 1974), which only compares means."""
        return (y * np.log(mean) + (1 - y) * np.log1p(-mean)) * self.slope(mean) / deviation**2

    def quantile(self, chance: float, mean: Array, deviation: Array, freedom: float) -> Array:
        """That of the beta distribution with these moments. For one trial it is 0 or 1."""
        from scipy.special import betaincinv

        size = self.slope(mean) / deviation**2 - 1
        shares = betaincinv(*(np.maximum(size, 0.1) * np.array([mean, 1 - mean])), chance)
        return np.where(size > 0.1, shares, 1 - mean < chance)
