"""What a likelihood provides, after McCullagh and Nelder's *Generalized Linear Models*.

A model fits the latent function η. The mean of a sample is μ = mean(η), and its variance is
φ·variance(μ), where φ is the dispersion.
"""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from qtt.functions.function import Function
from qtt.functions.maps import mapped
from qtt.functions.scores import mapped_in_shares, scales
from qtt.kernels.compiler import Array

LONGEST_STEP = 4.0  # In η. A longer one converges faster, but can overshoot where μ is tiny.
# Of a mean's network. Finer ones would cost time.
CURVE_TOL, TABLE_TOLS, MOST_RANK = 1e-9, (1e-5, 1e-3), 64
LARGEST = 1e100  # Of outputs under a log link, and its inverse the least: their squares are taken.


class Likelihood(ABC):
    """The defaults are those of the identity link and of even noise.

    Attributes
    ----------
    weight
        The nats that it costs to choose it. Over all likelihoods, exp(−weight) sums to at most 1.
    dispersion
        The value of φ that the distribution itself implies, or 0 if it has none.
    needs
        What it asks of y, in words.
    """

    name: ClassVar[str]
    weight: ClassVar[float] = 3.0
    dispersion: ClassVar[float] = 0.0
    has_link: ClassVar[bool] = False
    needs: ClassVar[str] = ""

    @property
    def independence(self) -> float:
        """What a squared residual is worth, against one that is independent of the others."""
        return 1.0

    @property
    def persistence(self) -> float:
        """The variance of a long mean, over what it would be were the samples independent."""
        return 1.0

    def describe(self) -> str:
        return self.name

    def of(self, output: int) -> "Likelihood":
        """That of one output."""
        return self

    def admits(self, y: Array) -> Array:
        """Which values it can give."""
        return np.ones(y.shape, bool)

    def mean(self, latent: Array) -> Array:
        return latent

    def mean_function(self, latent: Function, error: float = 1.0) -> Function:
        """The mean as a network. With a link, that is an approximation, well within η's `error`."""
        if not self.has_link:
            return latent
        tol = float(np.clip(error / 10, *TABLE_TOLS))
        if scales(latent.variables):
            return mapped_in_shares(self.mean, latent, tol, MOST_RANK)
        return mapped(
            self.mean, [latent], CURVE_TOL if len(latent.variables) == 1 else tol, MOST_RANK
        )

    def link(self, mean: Array) -> Array:
        return mean

    def slope(self, mean: Array) -> Array:
        """dμ/dη."""
        return np.ones(mean.shape)

    def deviation(self, mean: Array) -> Array:
        """The root of the variance function."""
        return np.ones(mean.shape)

    def start(self, y: Array) -> Array:
        """A finite η at each sample, from that sample alone."""
        return y

    def working(self, y: Array, latent: Array, scales: Array | float) -> tuple[Array, Array]:
        """The targets and weights whose least squares are a step of Fisher scoring from η.

        `scales` are the samples' √φ, for a likelihood whose step depends on them.
        """
        mean = self.mean(latent)
        slope = self.slope(mean)
        steps = (y - mean) / slope
        # A shorter step under a larger weight has the same gradient, and so the same optimum.
        damping = np.maximum(np.abs(steps) / LONGEST_STEP, 1)
        return latent + steps / damping, damping * (slope / self.deviation(mean)) ** 2

    @abstractmethod
    def log_density(self, y: Array, mean: Array, deviation: Array) -> Array:
        """That of samples with these means and standard deviations."""

    @abstractmethod
    def quantile(self, chance: float, mean: Array, deviation: Array, freedom: float) -> Array:
        """That of a new sample, whose deviation was estimated with so many degrees of `freedom`."""


class LogLink(Likelihood):
    """μ = exp(η)."""

    has_link = True

    def admits(self, y: Array) -> Array:
        return (y > 1 / LARGEST) & (y < LARGEST)

    def mean(self, latent: Array) -> Array:
        return np.exp(np.clip(latent, -300, 300))

    def link(self, mean: Array) -> Array:
        return np.log(mean)

    def slope(self, mean: Array) -> Array:
        return mean
