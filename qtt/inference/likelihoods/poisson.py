"""Counts: −log p = μ − y log μ + log y!, with μ = exp(η).

Counts that scatter more than Poisson's are taken as negative binomial, with the same mean.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from qtt.inference.likelihoods.base import LogLink
from qtt.kernels.compiler import Array


@dataclass(frozen=True)
class Poisson(LogLink):
    name = "poisson"
    dispersion = 1.0
    needs = "counts, which are 0 or more"

    def admits(self, y: Array) -> Array:
        return y >= 0

    def deviation(self, mean: Array) -> Array:
        return np.sqrt(mean)

    def start(self, y: Array) -> Array:
        return np.log(y + 0.5 * min(y.mean() or 1e-3, 1))

    def log_density(self, y: Array, mean: Array, deviation: Array) -> Array:
        from scipy.special import betaln

        size, chance = _negative_binomial(mean, deviation)
        return (
            size * np.log(chance) + y * np.log1p(-chance) - betaln(size, y + 1) - np.log(size + y)
        )

    def quantile(self, chance: float, mean: Array, deviation: Array, freedom: float) -> Array:
        from scipy.stats import nbinom

        return nbinom.ppf(chance, *_negative_binomial(mean, deviation))


def _negative_binomial(mean: Array, deviation: Array) -> tuple[Any, Any]:
    """The size and the chance of success that give these moments, or nearly Poisson's."""
    chance = np.clip(mean / deviation**2, 1e-12, 1 - 1e-4)
    return mean * chance / (1 - chance), chance
