"""Gaussian process classification: the scores' posterior mode, under ever wider priors."""

from collections import deque
from collections.abc import Iterator
from functools import partial

import numpy as np

from qtt.inference import akaike
from qtt.inference.estimates import Estimate
from qtt.inference.multinomial import Multinomial
from qtt.models.gaussian_process import Kernel, Nystrom, Prior, tune
from qtt.models.plan import Search
from qtt.search.class_rows import Rows

RIDGES = 4.0 ** -np.arange(-1, 8)
FEW_ROWS = 5000
BRIEF, THOROUGH = ((300, 2), (600, 3), (1500, 5)), ((300, 2), (800, 3), (4000, 7))  # Of tuning.
MANY_ROWS, MOST_ROWS = 20_000, 100_000
ELIGIBLE, MOST_INDUCING, TYPICAL_ROWS = 800, 500, 200
ERROR = 0.02  # In the scores, near the samples.
NEGLIGIBLE = 1e-5  # Of the prior variance.
GAIN = 0.1  # The nats that a wider prior must save.


def estimates(rows: Rows, search: Search) -> Iterator[Estimate]:
    """The best fit and its neighbours on a path of variances, or all if the search is exhaustive.

    Least squares on the classes' numbers tunes the prior: which inputs matter, and on what scale.
    """
    count = len(rows.x)
    prior, determined = tune(rows.numbered(), BRIEF if count <= FEW_ROWS else THOROUGH)
    if count > 2 * (room := min(MANY_ROWS + count // 20, MOST_ROWS)):
        *_, pilot, _ = _path(prior, 0, rows.rebalanced(FEW_ROWS), Search())
        rows = rows.surprising(pilot.function().values(rows.x).T, room)
    path = _path(prior, determined + prior.names, rows, search)
    yield from path if search.exhaustive else deque(path, maxlen=3)


def _path(prior: Prior, model_weight: float, rows: Rows, search: Search) -> Iterator[Estimate]:
    kernel = Kernel.of(prior, NEGLIGIBLE / 10)
    eligible = rows.rebalanced(int(np.clip(rows.counts.size / 10, ELIGIBLE, 2 * ELIGIBLE))).x
    nystrom = Nystrom.of(kernel, eligible, NEGLIGIBLE, MOST_INDUCING)
    features = np.empty((len(rows.x), len(nystrom.points)), np.float32)
    for some, block, _ in nystrom.features(rows.x):
        features[some] = block.T
    typical = rows.rebalanced(TYPICAL_ROWS).x

    ridges, best = rows.copies * RIDGES[: search.steps], np.inf
    for fit in Multinomial.path(features, rows.counts, ridges):
        dof = fit.optimism(rows.are_whole)
        function = partial(nystrom.function, fit.coefficients.T, typical, ERROR)
        risk = fit.loss / rows.samples.n
        yield akaike.estimate("Gaussian process", risk, dof, rows.copies * model_weight, function)
        if fit.loss + dof > best and not search.exhaustive:
            return
        best = fit.loss + dof - rows.copies * GAIN
