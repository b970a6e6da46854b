"""Noise in proportion to the mean: −log p = k(y/μ − log(y/μ)) + terms free of μ = exp(η)."""

from dataclasses import dataclass

import numpy as np

from qtt.inference.likelihoods.base import LogLink
from qtt.kernels.compiler import Array


@dataclass(frozen=True)
class Gamma(LogLink):
    name = "gamma"
    needs = "values above 0, between 1e-100 and 1e100"

    def deviation(self, mean: Array) -> Array:
        return mean

    def start(self, y: Array) -> Array:
        return np.log(y)

    def log_density(self, y: Array, mean: Array, deviation: Array) -> Array:
        shape, logs = (mean / deviation) ** 2, np.log(y) - np.log(mean)
        # Stirling's series, as k log k − k − log Γ(k) cancels when the noise is small.
        peak = np.log(shape / (2 * np.pi)) / 2 - 1 / (12 * shape + 1)
        return peak - np.log(y) - shape * (np.expm1(np.minimum(logs, 100)) - logs)

    def quantile(self, chance: float, mean: Array, deviation: Array, freedom: float) -> Array:
        from scipy.special import gammaincinv, ndtr, stdtrit

        shape = np.clip((mean / deviation) ** 2, 1e-3, 1e20)
        return mean * gammaincinv(shape, ndtr(np.clip(stdtrit(freedom, chance), -8, 8))) / shape
