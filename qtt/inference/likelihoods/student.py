"""Heavy tails: −log p = (ν + 1)/2 · log(1 + r²/νs²) + log s, for a residual r = y − μ.

The working targets are Cox's (1983) pseudo-observations μ + ψ(r)/Eψ′, where ψ is the slope of
that loss. Their variance is the fit's own, so selection and bands need no correction.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import lgamma, log, pi

import numpy as np

from qtt.inference.likelihoods.base import Likelihood
from qtt.kernels.compiler import Array

TAILS = (1.5, 2.0, 3.0, 4.0, 6.0, 10.0)
UPDATES = 12


@dataclass(frozen=True)
class Student(Likelihood):
    """Student's t with `tail` degrees of freedom, whose scale s is `width` standard deviations."""

    tail: float = 4.0
    width: float = 0.5**0.5

    name = "student"

    @staticmethod
    def suited(scores: Array) -> Student:
        """The likeliest for residuals in units of their standard deviation, by the EM algorithm."""
        tails, squares = np.array(TAILS)[:, None], scores**2 + 1e-12
        variances = np.median(squares)
        for _ in range(UPDATES):
            weights = (tails + 1) / (tails + squares / variances)
            variances = (weights @ squares / weights.sum(axis=1))[:, None]
        fits = map(Student, TAILS, np.sqrt(variances[:, 0]).tolist())
        return max(fits, key=lambda fit: fit.log_density(scores, np.zeros(1), np.ones(1)).sum())

    def describe(self) -> str:
        return f"student with {self.tail:g} degrees of freedom"

    def working(self, y: Array, latent: Array, scales: Array | float) -> tuple[Array, Array]:
        weights = (self.tail + 3) / (self.tail + ((y - latent) / (self.width * scales)) ** 2)
        return latent + weights * (y - latent), np.ones(y.shape)

    def log_density(self, y: Array, mean: Array, deviation: Array) -> Array:
        tail, scale = self.tail, self.width * deviation
        peak = lgamma((tail + 1) / 2) - lgamma(tail / 2) - log(pi * tail) / 2
        return peak - np.log(scale) - (tail + 1) / 2 * np.log1p(((y - mean) / scale) ** 2 / tail)

    def quantile(self, chance: float, mean: Array, deviation: Array, freedom: float) -> Array:
        from scipy.special import stdtrit

        return mean + stdtrit(min(self.tail, freedom), chance) * self.width * deviation
