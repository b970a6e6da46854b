"""Logistic regression and Gaussian processes: the posterior mode under ever wider priors."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from qtt.inference import akaike
from qtt.inference.estimates import Estimate
from qtt.inference.multinomial import Multinomial
from qtt.kernels.compiler import Array
from qtt.models import linear
from qtt.models.gaussian_process import Kernel, Nystrom, Prior, tune
from qtt.models.plan import Search
from qtt.search.class_rows import Rows

RIDGES = 4.0 ** -np.arange(-1, 8)  # The prior's precisions along a path.
FEW_ROWS = 5000  # Up to so many rows, tuning is brief. A pilot fit takes this many.
UNTUNED_ROWS = 500  # On so few, tuning may cost more than it gains.
# The stages of tuning, as (rows, steps).
BRIEF, THOROUGH = ((300, 2), (600, 3), (1500, 5)), ((300, 2), (800, 3), (4000, 7))
MANY_ROWS, MOST_ROWS = 20_000, 100_000  # The range of the size of a subsample of many rows.
ELIGIBLE, MOST_INDUCING = 800, 500  # The rows that may become inducing points, and those that do.
TYPICAL_ROWS = 200  # Where the error of storing a fit as a network is measured.
ERROR = 0.02  # The error allowed there, in the scores.
NEGLIGIBLE = 1e-5  # The share of the prior variance that the inducing points may miss.
DOUBT = 3.0  # The nats by which straight log odds must lead. On real tables, ties go to bends.
GAIN = 0.1  # The nats that a wider prior must save.


def jobs(rows: Rows, search: Search) -> list[Iterator[Estimate]]:
    """A path of fits for each of a few priors.

    Least squares on the classes' numbers finds which inputs matter, and on what scale. It may
    mistake a steep boundary for a jump, so beside a prior with jumps, one without is tried.
    """
    count = len(rows.x)
    tuning = partial(tune, rows.numbered(), BRIEF if count <= FEW_ROWS else THOROUGH)
    tuned, determined = tuning()
    priors = []
    if tuned.has_jumps:
        priors.append(("jumping", tuned, determined))
        tuned, determined = tuning(may_jump=False)
    priors.append(("tuned", tuned, determined))
    if count <= UNTUNED_ROWS:
        priors.append(
            ("usual", replace(Prior.usual(tuned.inputs, tuned.minor), names=tuned.names), 0)
        )
    if count > 2 * (room := min(MANY_ROWS + count // 20, MOST_ROWS)):
        *_, pilot, _ = _path("pilot", tuned, 0, rows.rebalanced(FEW_ROWS), Search())
        rows = rows.surprising(pilot.function().values(rows.x).T, room)
    paths = [_path(*prior, rows, search) for prior in priors]
    if linear.is_affordable(rows.samples.variables):
        paths.append(_logistic(rows, search))
    return paths if search.exhaustive else [*map(_last, paths)]


def _last(path: Iterator[Estimate]) -> Iterator[Estimate]:
    """A path's last three fits. It stops just past its best one, so they include that."""
    yield from deque(path, maxlen=3)


def _path(
    name: str, prior: Prior, determined: float, rows: Rows, search: Search
) -> Iterator[Estimate]:
    kernel = Kernel.of(prior, NEGLIGIBLE / 10)
    eligible = rows.rebalanced(int(np.clip(rows.counts.size / 10, ELIGIBLE, 2 * ELIGIBLE))).x
    nystrom = Nystrom.of(kernel, eligible, NEGLIGIBLE, MOST_INDUCING)
    features = np.empty((len(rows.x), len(nystrom.points)), np.float32)
    for some, block, _ in nystrom.features(rows.x):
        features[some] = block.T
    typical = rows.rebalanced(TYPICAL_ROWS).x

    family, weight = f"Gaussian process, {name} prior", rows.copies * prior.names
    for risk, dof, coefficients in _widening(features, rows, search):
        function = partial(nystrom.function, coefficients, typical, ERROR)
        yield akaike.estimate(family, risk, dof, weight, function, rows.copies * determined)


def _logistic(rows: Rows, search: Search) -> Iterator[Estimate]:
    """Multinomial logistic regression."""
    count = len(rows.samples.variables)
    lines = linear.Lines.of(rows.samples.thinned(FEW_ROWS), np.zeros(count, bool))
    scales = np.r_[1, np.full(lines.mixing.shape[1] - 1, count**-0.5)]  # As in the process's prior.
    features = np.ascontiguousarray(lines(rows.x).T * scales, np.float32)
    for risk, dof, coefficients in _widening(features, rows, search):
        if dof > risk * rows.samples.n / 2:
            return  # Among classes that a plane all but separates, its error is underestimated.
        function = partial(lines.function, scales[:, None] * coefficients)
        yield akaike.estimate("linear", risk, dof, 0.0, function, rows.copies * DOUBT)


def _widening(features: Array, rows: Rows, search: Search) -> Iterator[tuple[float, float, Array]]:
    """The risk, freedom and coefficients under ever wider priors, until just past the best."""
    ridges, best = rows.copies * RIDGES[: search.steps], np.inf
    for fit in Multinomial.path(features, rows.counts, ridges):
        dof = fit.optimism(rows.are_whole)
        yield fit.loss / rows.samples.n, dof, fit.coefficients.T
        if fit.loss + dof > best and not search.exhaustive:
            return
        best = fit.loss + dof - rows.copies * GAIN
