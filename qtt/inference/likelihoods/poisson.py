"""Counts: −log p = μ − y log μ + log y!, with μ = exp(η).

Counts that scatter more than Poisson's are taken as negative binomial, with the same mean.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from qtt.inference.likelihoods.base import LogLink
from qtt.kernels.compiler import Array

HUGE = 1e9  # Larger counts are as good as normal.


@dataclass(frozen=True)
class Poisson(LogLink):
    name = "poisson"
    dispersion = 1.0
    needs = "counts, which are 0 or more and below 1e100"

    def admits(self, y: Array) -> Array:
        return (y == 0) | super().admits(y)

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
        """By bisection, since SciPy's own search can abort the process on extreme arguments."""
        from scipy.special import betainc, ndtri

        normal = np.maximum(np.round(mean + ndtri(chance) * deviation), 0)
        is_huge = mean + deviation > HUGE
        mean, deviation = (np.where(is_huge, 1.0, own) for own in (mean, deviation))
        size, success = _negative_binomial(mean, deviation)
        # Cantelli's inequality bounds the quantile from above.
        high = np.ceil(mean + np.sqrt(mean / success * chance / (1 - chance)))
        low = np.full(mean.shape, -1.0)
        for _ in range(int(np.log2(np.nanmax(high, initial=1) + 1)) + 1):
            middle = np.ceil((low + high) / 2)
            is_past = betainc(size, middle + 1, success) >= chance
            low, high = np.where(is_past, low, middle), np.where(is_past, middle, high)
        return np.where(is_huge, normal, high)


def _negative_binomial(mean: Array, deviation: Array) -> tuple[Any, Any]:
    """The size and the chance of success that give these moments, or nearly Poisson's."""
    chance = np.clip(mean / deviation / deviation, 1e-12, 1 - 1e-4)
    return mean * chance / (1 - chance), chance
