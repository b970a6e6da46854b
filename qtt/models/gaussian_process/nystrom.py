"""The Nyström approximation: a kernel's features through a few inducing points.

See Rasmussen and Williams, *Gaussian Processes for Machine Learning*, section 8.1.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack, solve_triangular

from qtt.data.samples import Samples
from qtt.execution.executor import total
from qtt.functions.function import Function
from qtt.kernels.compiler import Array, plain
from qtt.kernels.triangles import divide
from qtt.models.gaussian_process.kernel import Kernel
from qtt.models.gaussian_process.train import PROBES, summed

SUMMED_ROWS = 2048
HIDDEN = 0.005  # Of the negligible variance, what each inducing point adds to it.

# ΦᵀWΦ and ΦᵀWy, the weighted sum of the variance that Φ misses, and the number of observations.
Sums = tuple[Array, Array, float, float]


@dataclass(frozen=True, eq=False)
class Nystrom:
    """Features φ(x) = L⁻¹k(Z, x), whose coefficients are standard normal under the prior.

    Z are the inducing `points`, and L is the lower Cholesky factor of k(Z, Z), the `triangle`.
    """

    kernel: Kernel
    points: Array
    triangle: Array

    @staticmethod
    def of(kernel: Kernel, points: Array, negligible: float, most: int) -> Nystrom:
        """By pivoted Cholesky: take the point explained worst, until the rest is `negligible`."""
        embedded = kernel.embed(points)
        covariance = kernel.between(embedded, embedded)
        floor = min(max(negligible, 1e-14 * covariance.max()), covariance.max() / 2)
        triangle, order, rank, _ = lapack.dpstrf(covariance.T, floor, lower=1, overwrite_a=1)
        triangle = np.tril(triangle[:, :rank])
        # The fit's own variance grows with the points, and hides more of what they miss.
        left = np.cumsum(np.square(triangle).sum(axis=0)[::-1])[::-1] / len(points)
        rank = int(np.clip(np.count_nonzero(left > HIDDEN * negligible * np.arange(rank)), 1, most))
        return Nystrom(kernel, points[order[:rank] - 1], np.asfortranarray(triangle[:rank, :rank]))

    def features(self, points: Array) -> Iterator[tuple[slice, Array, Array]]:
        """For each block of points: its rows, φ (features, rows), and the variance φ misses."""
        for rows, between, variances in self.kernel.against(points, self.kernel.embed(self.points)):
            divide(between, plain(self.triangle.T))
            features = between.T
            yield rows, features, np.maximum(variances - np.square(features).sum(axis=0), 0)

    def sums(self, samples: Samples) -> Sums:
        """The normal equations of least squares."""

        def of_rows(start: int) -> Sums:
            part = samples.taken(np.arange(start, min(start + SUMMED_ROWS, len(samples.x))))
            roots, matrix, side, misfit = np.sqrt(part.weights), 0.0, 0.0, 0.0
            for rows, features, missed in self.features(part.x):
                features *= roots[rows]
                matrix += features @ features.T
                side += features @ (roots[rows] * part.y[rows, 0])
                misfit += missed @ part.weights[rows]
            return np.asarray(matrix), np.asarray(side), misfit, part.n

        return total(of_rows, range(0, len(samples.x), SUMMED_ROWS))

    def weights(self, coefficients: Array) -> Array:
        """The weights of the terms k(z, ·) that make up a combination of the features."""
        return solve_triangular(self.triangle, coefficients, trans="T", lower=True)

    def function(self, coefficients: Array, typical: Array, error: float) -> Function:
        """The network for `coefficients` (features, outputs), to an `error` at `typical` points."""
        # The first inducing points are the rows least like all others, as in rare categories.
        probes = np.r_[self.points[: PROBES // 2], typical]
        terms = self.kernel.terms(self.kernel.embed(self.points), self.weights(coefficients))
        return summed(self.kernel, terms, probes, error)
