"""Scattered samples of a rough surface, which needs about as many terms as it has samples.

Its value at a point depends on the nearest samples alone. So a stationary Gaussian process is
solved patch by patch (local kriging), read off on a fine lattice, and compressed.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from math import prod

import numpy as np

from qtt.data.samples import Samples
from qtt.execution.executor import threaded
from qtt.inference.estimates import Estimate
from qtt.inference.gaussian import FunctionSpace
from qtt.inference.marginal_likelihood import Evidence, most_likely, neighbourhoods
from qtt.inference.smoother import Smoothed
from qtt.kernels.compiler import Array
from qtt.models.gaussian_process.prior import correlation
from qtt.models.lattice import Lattice
from qtt.models.lattice_variance import LatticeVariance
from qtt.models.plan import Plan

POINTS_PER_SAMPLE, MOST_POINTS = 12, 2**20
IN_PATCH, NEIGHBOURS = 32, 160  # The samples in a patch, and those that it is solved from.
TUNING_BLOCKS, TUNING_ROWS, TUNING_STEPS = 8, 200, 15
CHECKED_ROWS = 20_000
DIFFERENCE = 1e-6


@dataclass(frozen=True, eq=False)
class Field:
    """A covariance that depends on distance alone, in units of the samples' spacing.

    Its coordinates set the variance, the noise, the roughness, the length and each axis's stretch.
    A `known` noise variance, unless 0, replaces theirs.
    """

    coordinates: Array
    known: float

    @property
    def variance(self) -> float:
        return float(np.exp(2 * self.coordinates[0]))

    @property
    def noise(self) -> float:
        return float((self.known or np.exp(3 * self.coordinates[1] - 4)) + 1e-6 * self.variance)

    def between(self, first: Array, second: Array) -> Array:
        """The covariances of two sets of places. The added 1 frees each patch's mean."""
        from scipy.spatial.distance import cdist

        lengths = np.exp(1.5 + 1.5 * self.coordinates[3] + self.coordinates[4:])
        lags = cdist(first / lengths, second / lengths)
        return 1 + self.variance * correlation(lags, 3 * self.coordinates[2])

    def observed(self, places: Array, weights: Array) -> Array:
        return self.between(places, places) + np.diag(self.noise / weights)


def leaves_detail(samples: Samples, smooth: Estimate) -> bool:
    """Whether a fit's residuals at nearest neighbours agree by more than chance."""
    from scipy.spatial import KDTree

    samples = samples.thinned(CHECKED_ROWS)
    residuals = samples.y[:, 0] - smooth.function().values(samples.x)
    places = samples.x / [np.ptp(variable.domain) for variable in samples.variables]
    products = residuals * residuals[KDTree(places).query(places, [2])[1][:, 0]]
    return bool(products.sum() > 4 * np.linalg.norm(products))


def fine_lattice(samples: Samples, plan: Plan) -> Lattice:
    """A lattice over the domain that resolves the samples, or that has the finest level asked."""
    rows, count = samples.x.shape
    sides = [round(min(POINTS_PER_SAMPLE * rows, MOST_POINTS) ** (1 / count))] * count
    if plan.levels:
        pairs = zip(plan.levels[-1], sides, strict=True)
        asked = [side if level is None else plan.search.base**level + 1 for level, side in pairs]
        if prod(asked) <= 2 * MOST_POINTS and prod(asked) >= rows:
            sides = asked
    domains = [variable.domain for variable in samples.variables]
    points = tuple(np.linspace(*ends, side) for ends, side in zip(domains, sides, strict=True))
    return Lattice(samples.variables, points, plan.search.base, plan.search.digits)


def estimate_in_patches(samples: Samples, lattice: Lattice) -> Estimate:
    """The fit under the most likely field."""
    rows, count = samples.x.shape
    low, high = np.transpose([variable.domain for variable in samples.variables])
    across = rows ** (1 / count)
    places = (samples.x - low) / (high - low) * across
    blocks = neighbourhoods(places, TUNING_ROWS)
    judge = partial(_evidence, samples, places, blocks[:: -(-len(blocks) // TUNING_BLOCKS)])
    coordinates, tuned = most_likely(judge, np.zeros(4 + count), TUNING_STEPS)
    field = Field(coordinates, samples.noise)

    ticks = [np.linspace(0, across, side) for side in lattice.shape]
    values, variances, residuals, leverages = _solve(field, samples, places, ticks)
    smoothed = Smoothed(samples, residuals, leverages, float(leverages.sum()), tuned)
    function = partial(lattice.function, values, smoothed.tolerance)
    variance = partial(LatticeVariance.of, lattice, values, variances, np.zeros(count))
    fitted = smoothed.estimate("local Gaussian processes", samples, function, variance)
    return replace(fitted, refit=partial(estimate_in_patches, lattice=lattice))


def _evidence(samples: Samples, places: Array, blocks: list[Array], coordinates: Array) -> Evidence:
    steps = DIFFERENCE * np.eye(len(coordinates))
    parts = []
    for rows in blocks:
        covariance, *moved = (
            Field(at, samples.noise).observed(places[rows], samples.weights[rows])
            for at in (coordinates, *(coordinates + steps))
        )
        slopes = (np.array(moved) - covariance) / DIFFERENCE
        gaussian = FunctionSpace(covariance, samples.y[rows, 0], np.zeros(len(rows)))
        gradient = np.tensordot(slopes, gaussian.by_covariance)
        parts.append(Evidence.of(gaussian, gradient, (slopes @ gaussian.solution).T))
    return sum(parts[1:], parts[0])


def _solve(
    field: Field, samples: Samples, places: Array, ticks: list[Array]
) -> tuple[Array, Array, Array, Array]:
    """The mean and variance on the lattice; and each row's residual and leverage."""
    from scipy.spatial import KDTree

    count, tree = places.shape[1], KDTree(places)
    values, variances = np.empty((2, *map(len, ticks)))
    # A row that crowds beyond the reach of every patch is not fitted.
    residuals, leverages = np.zeros((2, len(places)))
    nearest = np.full(len(places), np.inf)
    cuts = int(np.ceil((len(places) / IN_PATCH) ** (1 / count)))
    pieces = [np.array_split(np.arange(len(axis)), min(cuts, len(axis))) for axis in ticks]

    def solve(patch: tuple[Array, ...]) -> tuple[Array, ...]:
        mesh = np.stack(np.meshgrid(*map(np.take, ticks, patch), indexing="ij"), axis=-1)
        points, place = mesh.reshape(-1, count), np.ix_(*patch)
        distances, rows = tree.query(points.mean(axis=0), min(NEIGHBOURS, len(places)))
        covariance, noises = (
            field.between(places[rows], places[rows]),
            field.noise / samples.weights[rows],
        )
        gaussian = FunctionSpace(covariance, samples.y[rows, 0], noises)
        between = field.between(points, places[rows])
        explained = gaussian.forms(between.T)
        values[place] = (between @ gaussian.solution).reshape(mesh.shape[:-1])
        variances[place] = (1 + field.variance - explained).clip(0).reshape(mesh.shape[:-1])
        return rows, distances, gaussian.residuals, gaussian.leverages

    for rows, distances, missed, moved in threaded(solve, product(*pieces)):
        own = distances < nearest[rows]
        nearest[rows[own]] = distances[own]
        residuals[rows[own]], leverages[rows[own]] = missed[own], moved[own]
    return values, variances, residuals, leverages
