"""A tuned prior's covariance between any two points."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from qtt.kernels.compiler import Array
from qtt.learning.surfaces.inputs import Input
from qtt.learning.surfaces.prior import MINOR, Prior
from qtt.spaces.space import Space

BLOCK_ROWS = 1024


@dataclass(frozen=True, eq=False)
class Kernel:
    """The covariance, through square roots of shape (features, rank).

    Attributes
    ----------
    curves
        The root of each input's curve.
    interacting, factors
        The inputs that enter the product, and the root of each one's factor.
    """

    space: Space
    curves: tuple[Array, ...]
    amplitude: float
    interacting: tuple[int, ...]
    factors: tuple[Array, ...]

    def __post_init__(self) -> None:
        sizes = self.space.sizes
        wanted = [*sizes, *(sizes[column] for column in self.interacting)]
        if [root.shape[:-1] for root in (*self.curves, *self.factors)] != [(n,) for n in wanted]:
            raise ValueError("A kernel needs a row of each root for each feature of its input.")

    @staticmethod
    def of(prior: Prior, negligible: float) -> Kernel:
        """The prior without the directions whose variance is `negligible`."""
        covariances = [
            *(curve for curve, _ in prior.covariances),
            *(np.tensordot(prior.scales[MINOR], pair, 1) for pair in prior.minor_covariances),
        ]
        pairs = sorted(
            zip(prior.inputs + prior.minor, covariances, strict=True),
            key=lambda pair: pair[0].column,
        )
        floor = negligible / prior.amplitude
        return Kernel(
            Space(tuple(feature.axis for feature, _ in pairs)),
            tuple(_root(feature, curve, negligible) for feature, curve in pairs),
            prior.amplitude,
            tuple(prior.inputs[k].column for k in prior.interacting),
            tuple(
                _root(prior.inputs[k], prior.covariances[k][1], floor) for k in prior.interacting
            ),
        )

    def embed(self, points: Array) -> list[Array]:
        """Scaled features (points, rank): of the constant with all curves, then of each factor."""
        features = [self.space.features(points, column).T for column in range(len(self.curves))]
        curves = np.hstack([np.ones((len(points), 1)), *map(np.matmul, features, self.curves)])
        pairs = zip(self.interacting, self.factors, strict=True)
        return [curves, *(features[column] @ factor for column, factor in pairs)]

    def between(self, first: list[Array], second: list[Array]) -> Array:
        """The covariances of two sets of embedded points."""
        covariance = np.full((len(first[0]), len(second[0])), self.amplitude)
        for start in range(0, len(covariance), 64):  # A strip stays in the processor's cache.
            rows = slice(start, start + 64)
            for one, other in zip(first[1:], second[1:], strict=True):
                covariance[rows] *= one[rows] @ other.T
        covariance += first[0] @ second[0].T
        return covariance

    def against(self, points: Array, centres: list[Array]) -> Iterator[tuple[slice, Array, Array]]:
        """For each block of points: its rows, its covariances with `centres`, and its variances."""
        for start in range(0, len(points), BLOCK_ROWS):
            rows = slice(start, start + BLOCK_ROWS)
            embedded = self.embed(points[rows])
            curves, *factors = (np.square(part).sum(axis=1) for part in embedded)
            variances = curves + self.amplitude * np.prod(factors, axis=0)
            yield rows, self.between(embedded, centres), variances


def _root(feature: Input, covariance: Array, negligible: float) -> Array:
    """From a covariance at an input's nodes, a root of that of its coefficients."""
    values, vectors = np.linalg.eigh(covariance)
    kept = values >= min(max(negligible, 1e-15 * values[-1]), values[-1])
    return feature.interpolation @ (vectors[:, kept] * np.sqrt(np.maximum(values[kept], 0)))
