"""Penalised least squares under a prior, solved through a bounded number of centres.

The minimiser is a sum with one product of curves for each sample. Samples whose terms the others
already span are left out of that sum, but all of them enter the normal equations.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, cho_solve, cholesky, lapack, solve_triangular

from qtt.kernels.compiler import Array
from qtt.learning.samples import Samples
from qtt.learning.surfaces.prior import Prior
from qtt.spaces.space import Space

FEWEST_CENTRES, MOST_CENTRES = 500, 2000
WORK = 1e11  # The most that rows times centres squared may be.
BLOCK_NUMBERS = 2**19


@dataclass(frozen=True, eq=False)
class Kernel:
    """A prior's covariance, as square roots: for each input, matrices (features, rank)."""

    space: Space
    amplitude: float
    curves: tuple[Array, ...]
    factors: tuple[Array, ...]

    @staticmethod
    def of(prior: Prior, negligible: float) -> Kernel:
        """The prior without the directions whose variance is `negligible`."""
        curves, factors = [], []
        for column, feature in enumerate(prior.inputs):
            curve, factor = prior.covariances[column]
            curves.append(feature.interpolation @ _root(curve, negligible))
            if column in prior.interacting:
                factors.append(feature.interpolation @ _root(factor, negligible / prior.amplitude))
            else:
                factors.append(np.eye(len(factor), 1))
        space = Space(tuple(feature.axis for feature in prior.inputs))
        return Kernel(space, prior.amplitude, tuple(curves), tuple(factors))

    def embed(self, points: Array) -> list[Array]:
        """Scaled features (points, rank): of the constant with all curves, then of each factor."""
        curves, factors = [np.ones((len(points), 1))], []
        for column, (curve, factor) in enumerate(zip(self.curves, self.factors, strict=True)):
            features = self.space.features(points, column).T
            curves.append(features @ curve)
            factors.append(features @ factor)
        return [np.hstack(curves), *factors]

    def between(self, first: list[Array], second: list[Array]) -> Array:
        """The covariances of two sets of embedded points."""
        narrow = [k for k in range(1, len(first)) if first[k].shape[1] == 1]
        ends = [np.prod([side[k][:, 0] for k in narrow], axis=0) for side in (first, second)]
        product = np.ones((len(first[0]), len(second[0]))) * np.outer(
            self.amplitude * ends[0], ends[1]
        )
        for one, other in zip(first[1:], second[1:], strict=True):
            if one.shape[1] != 1:
                product *= one @ other.T
        product += first[0] @ second[0].T
        return product

    def variances(self, embedded: list[Array]) -> Array:
        """The diagonal of `between`."""
        curves, *factors = (np.square(part).sum(axis=1) for part in embedded)
        return curves + self.amplitude * np.prod(factors, axis=0)


@dataclass(frozen=True, eq=False)
class Centres:
    """The points that carry the terms, and the lower Cholesky factor of their covariance."""

    kernel: Kernel
    points: Array
    triangle: Array

    @staticmethod
    def among(kernel: Kernel, samples: Samples, negligible: float) -> Centres:
        """Take the sample that the centres explain worst, until what is left is `negligible`."""
        points = samples.thinned(MOST_CENTRES).x
        embedded = kernel.embed(points)
        covariance = kernel.between(embedded, embedded)
        floor = max(negligible, 1e-14 * covariance.max())
        triangle, order, rank, _ = lapack.dpstrf(covariance.T, floor, lower=1, overwrite_a=1)
        rank = min(rank, most_centres(len(samples.x)))
        return Centres(
            kernel, points[order[:rank] - 1], np.asfortranarray(np.tril(triangle[:rank, :rank]))
        )

    def features(self, points: Array) -> Iterator[tuple[slice, Array, Array]]:
        """For each block of points: its rows, features whose coefficients have a standard normal
        prior (centres, rows), and the variance that those features miss."""
        centres = self.kernel.embed(self.points)
        step = max(512, BLOCK_NUMBERS // max(len(self.points), sum(self.kernel.space.sizes)))
        for start in range(0, len(points), step):
            rows = slice(start, start + step)
            embedded = self.kernel.embed(points[rows])
            between = self.kernel.between(embedded, centres).T
            features = blas.dtrsm(1.0, self.triangle, between, lower=1, overwrite_b=1)
            missed = self.kernel.variances(embedded) - np.square(features).sum(axis=0)
            yield rows, features, np.maximum(missed, 0)


@dataclass(frozen=True, eq=False)
class Posterior:
    """The coefficients of the centres' features: their mean, and a root of their covariance.

    Called on points, it gives the function's variance there.
    """

    centres: Centres
    mean: Array
    root: Array
    noise: float

    def __call__(self, points: Array) -> Array:
        variance = np.empty(len(points))
        for rows, features, missed in self.centres.features(points):
            variance[rows] = missed + self._spanned(features)
        return variance

    @property
    def dof(self) -> float:
        """The trace of the hat matrix."""
        return len(self.mean) - float(np.square(self.root).sum())

    @property
    def coefficients(self) -> Array:
        """The weight of each centre's term."""
        return solve_triangular(self.centres.triangle, self.mean, trans="T", lower=True)

    def at_samples(self, samples: Samples) -> tuple[Array, Array]:
        """The residual and the leverage of each row."""
        fitted, variance = np.empty((2, len(samples.x)))
        for rows, features, _ in self.centres.features(samples.x):
            fitted[rows], variance[rows] = self.mean @ features, self._spanned(features)
        return samples.y[:, 0] - fitted, variance * samples.weights / self.noise

    def _spanned(self, features: Array) -> Array:
        return np.square(blas.dtrmm(1.0, self.root, features, lower=1)).sum(axis=0)


def most_centres(rows: int) -> int:
    """How many centres a fit to so many rows may have."""
    return min(rows, MOST_CENTRES, max(FEWEST_CENTRES, int(np.sqrt(WORK / rows))))


def solve(centres: Centres, samples: Samples, noise: float) -> Posterior:
    """Sum the normal equations in blocks. What the centres cannot represent counts as noise."""
    count, roots = len(centres.points), np.sqrt(samples.weights)
    matrix, side = np.zeros((count, count), order="F"), np.zeros(count)
    for rows, features, missed in centres.features(samples.x):
        features *= roots[rows]
        matrix = blas.dsyrk(1.0, features, 1.0, matrix, lower=1, overwrite_c=1)
        side += features @ (roots[rows] * samples.y[rows, 0])
        noise += missed @ samples.weights[rows] / samples.n
    matrix[np.diag_indices(count)] += noise + 1e-14 * matrix.diagonal()
    triangle = cholesky(matrix, lower=True, overwrite_a=True)
    mean = cho_solve((triangle, True), side)
    root = np.sqrt(noise) * lapack.dtrtri(triangle, lower=1, overwrite_c=1)[0]
    return Posterior(centres, mean, root, float(noise))


def _root(covariance: Array, negligible: float) -> Array:
    values, vectors = np.linalg.eigh(covariance)
    kept = values >= min(max(negligible, 1e-15 * values[-1]), values[-1])
    return vectors[:, kept] * np.sqrt(np.maximum(values[kept], 0))
