"""Penalised least squares under a kernel: a sum with one product of curves for each centre.

In a small table every row is a centre. In a large one, rows whose terms the others already span
are left out of the sum, but all of them enter the normal equations.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack, solve_triangular

from qtt.data.samples import Samples
from qtt.execution.executor import total
from qtt.inference.gaussian import FunctionSpace, WeightSpace
from qtt.kernels.compiler import Array, plain
from qtt.kernels.triangles import divide
from qtt.models.gaussian_process.kernel import Kernel

EXACT_ROWS = 3000
SUMMED_ROWS = 2048
FEWEST_CENTRES, MOST_CENTRES = 500, 2000
HIDDEN = 0.005  # Of the negligible variance, what each centre adds to it.
WORK = 2e11  # The most that rows times centres squared may be.

# The normal matrix and its right side, the variance that the centres miss, and the observations.
Sums = tuple[Array, Array, float, float]


@dataclass(frozen=True, eq=False)
class Posterior:
    """The function's variance after observations at some `points`, with these `noises`.

    It holds no matrix of points by points, so that its file stays small.
    """

    kernel: Kernel
    points: Array
    noises: Array

    def __post_init__(self) -> None:
        if self.points.shape != (*self.noises.shape, len(self.kernel.curves)):
            raise ValueError("A posterior needs a noise for each point, and all of its inputs.")

    def __call__(self, points: Array) -> Array:
        left = np.empty(len(points))
        for rows, between, variances in self.kernel.against(points, self._embedded):
            left[rows] = variances - self.observed.forms(between.T)
        return np.maximum(left, 0)

    @cached_property
    def _embedded(self) -> list[Array]:
        return self.kernel.embed(self.points)

    @cached_property
    def observed(self) -> FunctionSpace:
        return FunctionSpace(self.kernel.between(self._embedded, self._embedded), None, self.noises)


@dataclass(frozen=True, eq=False)
class Solution:
    """The centres and the weights of their terms, and how the fit depends on the samples.

    Attributes
    ----------
    residuals, leverages
        For each row of `probes`: y minus the fit, and how much the fit there moves with y.
    dof
        The sum of the leverages over all rows.
    """

    centres: Array
    coefficients: Array
    residuals: Array
    leverages: Array
    dof: float
    posterior: Posterior


def probes(samples: Samples) -> Samples:
    """The rows that stand for all."""
    return samples.thinned(EXACT_ROWS)


def most_centres(rows: int) -> int:
    """How many centres a fit to so many rows may have."""
    return int(np.clip(np.sqrt(WORK / rows), FEWEST_CENTRES, MOST_CENTRES))


def solve(kernel: Kernel, samples: Samples, noise: float, negligible: float) -> Solution:
    """The fit, for a noise of this variance at weight 1."""
    if len(samples.x) > EXACT_ROWS:
        return _through_centres(kernel, samples, noise, negligible)
    embedded = kernel.embed(samples.x)
    found = FunctionSpace(
        kernel.between(embedded, embedded), samples.y[:, 0], noise / samples.weights
    )
    posterior, leverages = Posterior(kernel, samples.x, found.noises), found.leverages
    return Solution(
        samples.x, found.solution, found.residuals, leverages, leverages.sum(), posterior
    )


def _through_centres(kernel: Kernel, samples: Samples, noise: float, negligible: float) -> Solution:
    """Sum the normal equations in blocks. What the centres cannot represent counts as noise."""
    few = probes(samples)
    centres, triangle = choose_centres(kernel, few.x, negligible, most_centres(len(samples.x)))
    equations = normal_equations(kernel, centres, triangle, samples)
    return from_equations(kernel, centres, triangle, few, noise, equations)


def normal_equations(kernel: Kernel, centres: Array, triangle: Array, samples: Samples) -> Sums:
    def of_rows(start: int) -> Sums:
        part = samples.taken(np.arange(start, min(start + SUMMED_ROWS, len(samples.x))))
        roots, matrix, side, misfit = np.sqrt(part.weights), 0.0, 0.0, 0.0
        for rows, features, missed in whitened(kernel, centres, triangle, part.x):
            features *= roots[rows]
            matrix += features @ features.T
            side += features @ (roots[rows] * part.y[rows, 0])
            misfit += missed @ part.weights[rows]
        return np.asarray(matrix), np.asarray(side), misfit, part.n

    return total(of_rows, range(0, len(samples.x), SUMMED_ROWS))


def from_equations(
    kernel: Kernel, centres: Array, triangle: Array, few: Samples, noise: float, sums: Sums
) -> Solution:
    """The fit, from sums over all the samples. `few` are their probes."""
    matrix, side, misfit, n = sums
    misfit /= n
    found = WeightSpace(matrix, side, noise + misfit + 1e-14 * matrix.diagonal())

    residuals, leverages = few.y[:, 0].copy(), few.weights.copy()
    for rows, features, _ in whitened(kernel, centres, triangle, few.x):
        residuals[rows] -= found.solution @ features
        leverages[rows] *= found.forms(features)
    # Each probe stands for its share of all the observations.
    posterior = Posterior(kernel, few.x, (noise + misfit) / few.weights * few.n / n)
    coefficients = solve_triangular(triangle, found.solution, trans="T", lower=True)
    return Solution(centres, coefficients, residuals, leverages, found.dofs.sum(), posterior)


def choose_centres(
    kernel: Kernel, points: Array, negligible: float, most: int
) -> tuple[Array, Array]:
    """Take the point that the centres explain worst, until what is left is `negligible`.

    Returns the centres, and the lower Cholesky factor of their covariance.
    """
    embedded = kernel.embed(points)
    covariance = kernel.between(embedded, embedded)
    floor = min(max(negligible, 1e-14 * covariance.max()), covariance.max() / 2)
    triangle, order, rank, _ = lapack.dpstrf(covariance.T, floor, lower=1, overwrite_a=1)
    triangle = np.tril(triangle[:, :rank])
    # The fit's own variance grows with the centres, and hides more of what they miss.
    left = np.cumsum(np.square(triangle).sum(axis=0)[::-1])[::-1] / len(points)
    rank = int(np.clip(np.count_nonzero(left > HIDDEN * negligible * np.arange(rank)), 1, most))
    return points[order[:rank] - 1], np.asfortranarray(triangle[:rank, :rank])


def whitened(
    kernel: Kernel, centres: Array, triangle: Array, points: Array
) -> Iterator[tuple[slice, Array, Array]]:
    """For each block of points: its rows, features (centres, rows) whose coefficients have a
    standard normal prior, and the variance that those features miss."""
    for rows, between, variances in kernel.against(points, kernel.embed(centres)):
        divide(between, plain(triangle.T))
        features = between.T
        yield rows, features, np.maximum(variances - np.square(features).sum(axis=0), 0)
