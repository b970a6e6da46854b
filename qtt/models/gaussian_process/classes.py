"""Scores under the roughness penalty of `surfaces`, from a heavy penalty to a light one."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg import solve_triangular

from qtt.inference import akaike
from qtt.inference.estimates import Estimate
from qtt.inference.softmax import Softmax
from qtt.models.gaussian_process.class_rows import Rows
from qtt.models.gaussian_process.kernel import Kernel
from qtt.models.gaussian_process.posterior import choose_centres, whitened
from qtt.models.gaussian_process.prior import COMMON, CURVE, LENGTH, LINE, ROUGHNESS, SHARE, Prior
from qtt.models.gaussian_process.train import PROBES, summed
from qtt.models.gaussian_process.tuning import tune
from qtt.models.plan import Search

RIDGES = 4.0 ** -np.arange(-1, 8)
SMOOTHER = {ROUGHNESS: -6.0, LENGTH: 0.5}
SHARPER = {ROUGHNESS: 5.0, SHARE: 3.0, LINE: -3.0, CURVE: -3.0}  # For edges along the axes.
FEW_ROWS, FEW_INPUTS = 5000, 4
BRIEF, THOROUGH = ((300, 2), (600, 3), (1500, 5)), ((300, 2), (800, 3), (4000, 7))  # Of tuning.
MANY_ROWS, MOST_ROWS = 20_000, 100_000
ELIGIBLE, MOST_CENTRES = 800, 500
ERROR = 0.02  # In the scores, near the samples.
NEGLIGIBLE = 1e-5  # Of the prior variance.
GAIN = 0.1  # The nats that a lighter penalty must save.


def jobs(rows: Rows, search: Search) -> list[Iterator[Estimate]]:
    """A path of fits for each of a few penalties.

    Least squares on the classes' numbers finds which inputs matter, and on what scale. It takes
    a sharp boundary for roughness, so a smoother penalty often does better, and on few samples so
    do untuned ones.
    """
    count = len(rows.x)
    tuned, determined = tune(rows.numbered(), BRIEF if count <= FEW_ROWS else THOROUGH)
    smoothed = _shifted(tuned, SMOOTHER)
    priors = [("tuned", tuned, determined), ("smoothed", smoothed, determined)]
    if count <= FEW_ROWS:
        everything = tuple(range(len(tuned.inputs)))
        usual = replace(tuned, interacting=everything, coordinates=0 * tuned.coordinates)
        priors.append(("usual", usual, 0))
        if len(usual.inputs) <= FEW_INPUTS:
            priors.append(("sharp", _shifted(usual, SHARPER), 0))
    if count > 2 * (room := min(MANY_ROWS + count // 20, MOST_ROWS)):
        *_, pilot, _ = _path("pilot", smoothed, 0, rows.rebalanced(FEW_ROWS), Search())
        rows = rows.surprising(pilot.function().values(rows.x).T, room)
    paths = [_path(name, prior, model_weight, rows, search) for name, prior, model_weight in priors]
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


def _path(
    name: str, prior: Prior, model_weight: float, rows: Rows, search: Search
) -> Iterator[Estimate]:
    kernel, family = Kernel.of(prior, NEGLIGIBLE / 10), f"surface under the {name} penalty"
    eligible = rows.rebalanced(int(np.clip(rows.counts.size / 10, ELIGIBLE, 2 * ELIGIBLE))).x
    centres, triangle = choose_centres(kernel, eligible, NEGLIGIBLE, MOST_CENTRES)
    features = np.empty((len(rows.x), len(centres)), np.float32)
    for some, block, _ in whitened(kernel, centres, triangle, rows.x):
        features[some] = block.T
    # The first centres are the rows least like all others, such as those of rare categories.
    probes = np.r_[centres[: PROBES // 2], rows.rebalanced(PROBES // 2).x]

    ridges, best = rows.copies * RIDGES[: search.steps], np.inf
    for fit in Softmax.path(features, rows.counts, ridges):
        dof = fit.optimism(rows.are_whole)
        weights = solve_triangular(triangle, fit.coefficients.T, trans="T", lower=True)
        function = partial(summed, kernel, centres, weights, probes, ERROR)
        risk = fit.loss / rows.samples.n
        yield akaike.estimate(family, risk, dof, rows.copies * model_weight, function)
        if fit.loss + dof > best and not search.exhaustive:
            return
        best = fit.loss + dof - rows.copies * GAIN
