"""Candidates for values on a full, evenly spaced grid."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from qtt.functions.function import Function
from qtt.kernels.compiler import Array
from qtt.learning.estimates import Estimate
from qtt.learning.samples import Samples
from qtt.learning.surfaces.candidates import TRUNCATION
from qtt.learning.surfaces.lattice import Lattice
from qtt.network import rounding
from qtt.network.decomposition import decompose
from qtt.network.network import Network
from qtt.selection import complexities

FEWEST_IN_BAND = 12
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
    """The penalised fit, and the best plain truncation."""
    values = samples.y.reshape(lattice.shape)
    yield _estimate("penalised grid", samples, lattice, *_filtered(values))
    best = None
    for fitted, dof in _truncations(values, lattice):
        estimate = _estimate("truncated grid", samples, lattice, fitted, dof, np.log(len(RANKS)))
        if best is None or estimate.score(samples.n) < best.score(samples.n):
            best = estimate
    if best:
        yield best


def _filtered(values: Array) -> tuple[Array, float, float]:
    """The fitted values, degrees of freedom and choices under the most likely stationary penalty.

    Such a penalty is diagonal in cosines. With one weight for each band of frequencies, the
    likeliest gives a band the gain 1 - noise / power.
    """
    from scipy.fft import dctn, idctn

    spectrum = dctn(values, norm="ortho")
    bands = _bands(values.shape)
    sizes = np.bincount(bands.ravel())
    powers = np.bincount(bands.ravel(), spectrum.ravel() ** 2) / sizes
    noise = _noise(powers, sizes)
    # James and Stein's gain, less a margin that keeps bands of pure noise at 0 and so ranks low.
    powers = np.maximum(powers, 1e-300)
    gains = np.where(powers > noise * (1 + 2 * np.sqrt(2 / sizes)), 1 - noise / powers, 0)
    choices = 2 * (1 - gains[gains > 0]).sum()  # The part of the trace due to the gains' change.
    return idctn(spectrum * gains[bands], norm="ortho"), float(gains @ sizes), float(choices)


def _bands(shape: tuple[int, ...]) -> Array:
    """Number the frequencies by band. Along each axis, bands widen in proportion to frequency."""
    ratio = 1 + 0.08 * len(shape) ** 2
    labels = [
        np.unique(np.floor(np.log1p(np.arange(n) / 2) / np.log(ratio)), return_inverse=True)[1]
        for n in shape
    ]
    return np.ravel_multi_index(np.ix_(*labels), [label[-1] + 1 for label in labels])


def _noise(powers: Array, sizes: Array) -> float:
    """The mean power of the quiet bands: those that chance can explain, given that mean."""
    quiet = np.ones(len(sizes), bool)
    while True:
        noise = float(np.average(powers[quiet], weights=sizes[quiet]))
        fewer = quiet & (powers <= noise * (1 + 3 * np.sqrt(2 / sizes) + 6 / sizes))
        if fewer.sum() == quiet.sum() or sizes[fewer].sum() < FEWEST_IN_BAND:
            return noise
        quiet = fewer


def _truncations(values: Array, lattice: Lattice) -> Iterator[tuple[Array, float]]:
    """The values cut to growing ranks between their digits, with the degrees of freedom."""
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
        yield padded[*map(slice, values.shape)], dof


def _estimate(
    family: str, samples: Samples, lattice: Lattice, fitted: Array, dof: float, choices: float
) -> Estimate:
    risk, used = float(samples.risk(fitted)[0]), dof / samples.n
    error_variance = risk / (1 - used) * (dof + choices + 1) / samples.n

    def function() -> Function:
        return lattice.function(fitted, TRUNCATION * np.sqrt(min(error_variance, risk)))

    def variance() -> GridVariance:
        origins = np.array([points[0] for points in lattice.points])
        steps = np.array([np.diff(points).mean() for points in lattice.points])
        midway = np.array([_interpolation_error(fitted, axis) for axis in range(fitted.ndim)])
        return GridVariance(origins, steps, error_variance, midway)

    return Estimate(family, risk, dof, choices, lambda: used, function, variance)


def _interpolation_error(values: Array, axis: int) -> float:
    """The mean squared error of predicting a value from its neighbours along an axis.

    Midway the neighbours are twice as near, so this errs on the safe side.
    """
    order = min(4, values.shape[axis] - 1)
    return float(np.mean(np.diff(values, order, axis) ** 2)) / 4**order * 7
