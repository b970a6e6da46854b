"""Candidates for values on a full, evenly spaced grid."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from qtt.data.samples import Samples
from qtt.functions.function import Function
from qtt.inference.estimates import Estimate
from qtt.inference.smoother import TRUNCATION
from qtt.kernels.compiler import Array
from qtt.models.grid import filters
from qtt.models.grid.filters import Filtered
from qtt.models.lattice import Lattice
from qtt.network import rounding
from qtt.network.decomposition import decompose
from qtt.network.network import Network
from qtt.selection import complexities

RANKS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24, 32, 40, 48, 64)


@dataclass(frozen=True, eq=False)
class GridVariance:
    """One variance at the grid's points, and what each variable adds midway between them."""

    origins: Array
    steps: Array
    at_points: float
    midway: Array

    def __post_init__(self) -> None:
        if not self.origins.shape == self.steps.shape == self.midway.shape:
            raise ValueError("A grid's variance needs an origin, step and height for each axis.")

    def __call__(self, points: Array) -> Array:
        phases = np.pi * (points - self.origins) / self.steps
        return self.at_points + np.sin(phases) ** 2 @ self.midway


def estimates(samples: Samples, lattice: Lattice) -> Iterator[Estimate]:
    """The penalised fit, its sparse refinement, and the best plain truncation."""
    values, estimate = samples.y.reshape(lattice.shape), partial(_estimate, samples, lattice)
    smooth, noise = filters.stationary(values)
    yield estimate("Wiener filter", smooth)
    if lattice.search.sparse and noise > 1e-12:
        yield estimate("block thresholding", filters.sparse(values, smooth, noise))
    cuts = (estimate("truncated SVD", cut) for cut in _truncations(values, lattice))
    if best := min(cuts, key=lambda cut: cut.score(samples.n), default=None):
        yield best


def _truncations(values: Array, lattice: Lattice) -> Iterator[Filtered]:
    """The values cut to growing ranks between their digits."""
    base = lattice.search.base
    levels = [next(k for k in range(64) if base**k >= count) for count in values.shape]
    digits = [(axis, place) for axis, level in enumerate(levels) for place in range(level)]
    order = list(range(len(digits)))
    if lattice.search.digits == "interleaved":
        order.sort(key=lambda leaf: digits[leaf][1])
    cores = decompose(values, [(digits[leaf][0], base) for leaf in order], 0.0)
    network, spectra = rounding.canonical(Network.from_cores(cores, order))
    for rank in RANKS:
        cut = rounding.admissible(rounding.leading(network, dict.fromkeys(spectra, rank)))
        if (dof := complexities.dimension(cut.shapes)) > values.size / 2:
            return
        padded = cut.dense().reshape([base**level for level in levels])
        yield Filtered(padded[*map(slice, values.shape)], dof, np.log(len(RANKS)))


def _estimate(samples: Samples, lattice: Lattice, family: str, fit: Filtered) -> Estimate:
    fitted, dof, model_weight = (
        fit.values,
        float(np.clip(fit.dof, 0, fit.values.size - 1)),
        fit.model_weight,
    )
    risk, used = float(samples.risk(fitted)[0]), dof / samples.n
    error_variance = risk / (1 - used) * (dof + model_weight + 1) / samples.n

    def function() -> Function:
        return lattice.function(fitted, TRUNCATION * np.sqrt(min(error_variance, risk)))

    def variance() -> GridVariance:
        origins = np.array([points[0] for points in lattice.points])
        steps = np.array([np.diff(points).mean() for points in lattice.points])
        midway = np.array([_interpolation_error(fitted, axis) for axis in range(fitted.ndim)])
        return GridVariance(origins, steps, error_variance, midway)

    # This inflation makes the score that of generalised cross-validation.
    return Estimate(family, risk, dof, model_weight, lambda: used / (1 - used), function, variance)


def _interpolation_error(values: Array, axis: int) -> float:
    """The mean squared error of predicting a value from its neighbours along an axis.

    Midway the neighbours are twice as near, so this errs on the safe side.
    """
    order = min(4, values.shape[axis] - 1)
    return float(np.mean(np.diff(values, order, axis) ** 2)) / 4**order * 7
