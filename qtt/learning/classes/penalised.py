"""Scores under the roughness penalty of `surfaces`, from a heavy penalty to a light one."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg import solve_triangular

from qtt.kernels.compiler import Array
from qtt.learning import priced
from qtt.learning.classes.networks import as_function
from qtt.learning.classes.softmax import Softmax
from qtt.learning.estimates import Estimate
from qtt.learning.plan import Search
from qtt.learning.samples import Samples
from qtt.learning.surfaces.kernel import Kernel
from qtt.learning.surfaces.posterior import choose_centres, whitened
from qtt.learning.surfaces.prior import COMMON, CURVE, LENGTH, LINE, ROUGHNESS, SHARE, Prior
from qtt.learning.surfaces.tuning import tune

RIDGES = 4.0 ** -np.arange(-1, 8)
SMOOTHER = {ROUGHNESS: -6.0, LENGTH: 0.5}
SHARPER = {ROUGHNESS: 5.0, SHARE: 3.0, LINE: -3.0, CURVE: -3.0}  # For edges along the axes.
FEW_ROWS, FEW_INPUTS = 5000, 4
PROBES = 1500
FEWEST_CENTRES, MOST_CENTRES, MOST_NUMBERS = 100, 500, 2.5e7
FEWEST_CONTINUOUS = 30
NEGLIGIBLE = 1e-5  # Of the prior variance.
GAIN = 0.1  # The nats that a lighter penalty must save.


def jobs(samples: Samples, counts: Array, search: Search) -> list[Iterator[Estimate]]:
    """A path of fits for each of a few penalties.

    Least squares on the classes' numbers finds which inputs matter, and on what scale. It takes
    a sharp boundary for roughness, so a smoother penalty often does better, and on few samples so
    do untuned ones.
    """
    copies = _copies(samples)
    tuned, determined = tune(_numbered(samples, counts / (copies or 1)))
    everything = tuple(range(len(tuned.inputs)))
    usual = replace(tuned, interacting=everything, coordinates=np.zeros(len(tuned.coordinates)))
    priors = [("tuned", tuned, determined), ("smoothed", _shifted(tuned, SMOOTHER), determined)]
    if len(counts) <= FEW_ROWS:
        priors.append(("usual", usual, 0))
        if len(usual.inputs) <= FEW_INPUTS:
            priors.append(("sharp", _shifted(usual, SHARPER), 0))
    paths = [
        _path(f"surface under the {name} penalty", prior, choices, samples, counts, copies, search)
        for name, prior, choices in priors
    ]
    return paths if search.exhaustive else [*map(_last, paths)]


def _last(path: Iterator[Estimate]) -> Iterator[Estimate]:
    """A path's best fit and its neighbours. Every candidate that is kept is also saved."""
    yield from deque(path, maxlen=3)


def _shifted(prior: Prior, changes: dict[int, float]) -> Prior:
    """The prior with some settings changed for all inputs."""
    coordinates = prior.coordinates.copy()
    for setting, change in changes.items():
        coordinates[len(prior.inputs) * len(COMMON) + setting] += change / COMMON[setting]
    return replace(prior, coordinates=coordinates)


def _copies(samples: Samples) -> float | None:
    """The mean count of a row, if some input is continuous and so equal rows must be copies."""
    some = samples.thinned(PROBES).x
    distinct = max(len(np.unique(column)) for column in some.T)
    is_continuous = distinct >= max(0.9 * len(some), FEWEST_CONTINUOUS)
    return samples.n / len(samples.x) if is_continuous else None


def _numbered(samples: Samples, counts: Array) -> Samples:
    """The samples with a number for each class, in an order that their names do not affect."""
    order = np.argsort(np.argsort(np.arange(len(counts)) @ counts / counts.sum(axis=0)))
    rows, classes = np.nonzero(counts)
    numbers, seen = order[classes, None].astype(float), counts[rows, classes]
    return Samples.merge(samples.variables, samples.x[rows], numbers, np.ones(len(rows)), seen)


def _path(
    family: str,
    prior: Prior,
    choices: float,
    samples: Samples,
    counts: Array,
    copies: float | None,
    search: Search,
) -> Iterator[Estimate]:
    kernel, probes = Kernel.of(prior, NEGLIGIBLE / 10), samples.thinned(PROBES).x
    most = int(np.clip(MOST_NUMBERS / len(counts), FEWEST_CENTRES, MOST_CENTRES))
    centres, triangle = choose_centres(kernel, probes, NEGLIGIBLE, most)
    features = np.empty((len(counts), len(centres)))
    for rows, block, _ in whitened(kernel, centres, triangle, samples.x):
        features[rows] = block.T

    unit = copies or 1.0
    coefficients, best = np.zeros((len(centres), counts.shape[1])), np.inf
    for ridge in RIDGES[: search.steps]:
        fit = Softmax(features, counts, coefficients, unit * ridge).settled()
        coefficients, dof = fit.coefficients, fit.optimism(whole_rows=copies is not None)
        weights = solve_triangular(triangle, coefficients, trans="T", lower=True)
        function = partial(as_function, kernel, centres, weights, probes)
        yield priced.estimate(family, fit.loss / samples.n, dof, unit * choices, function)
        if fit.loss + dof > best and not search.exhaustive:
            return
        best = fit.loss + dof - unit * GAIN
