"""Checks of a fit's stated errors that need more fits, and so are made on first use."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from qtt.data.samples import Samples
from qtt.execution.blas import one_blas_thread
from qtt.functions.function import Function
from qtt.inference.correlation import bends, correlation_of, is_rough
from qtt.inference.estimates import Estimate, Variance
from qtt.inference.reweighting import Regression, Solver

FOLDS, MOST_FOLDS = 6, 20  # On few rows, a refit without a sixth of them would be far worse.
HELD_OUT = 600  # More would cost refits, and sharpen the estimate little.
FEWEST, MOST = 12, 20_000
MISFIT = 0.5  # With a larger inflation, the error is misfit more than noise.
FINER = 1.5  # How many times the trend's degrees of freedom a fit that follows the noise has.


@dataclass(frozen=True, eq=False)
class Trend:
    """The smooth function that is left if a `correlation` between neighbours is noise."""

    correlation: float
    function: Function
    variance: Variance


@dataclass(frozen=True, eq=False)
class Checks:
    """What the checks found, in the table's units.

    Attributes
    ----------
    risk
        The mean squared error at rows that were held out of a refit; 0 if formulas serve.
    inflation
        The factor on the function's variance that those errors call for.
    """

    risk: float = 0.0
    inflation: float = 1.0
    trend: Trend | None = None

    @staticmethod
    def of(fit: Regression, solve: Solver) -> Checks:
        if fit.seen.y.shape[1] > 1 or not FEWEST <= len(fit.seen) <= MOST:
            return Checks()
        with one_blas_thread():
            samples = fit.samples()
            if len(samples.variables) == 1:
                return Checks(trend=_trend(fit, samples, solve))
            is_misfit = fit.best.inflation() > MISFIT or not fit.shows_noise()
            is_image = samples.grid and len(samples.x) > HELD_OUT
            if is_misfit and fit.best.refit and len(samples.x) >= FEWEST and not is_image:
                return _cross_validated(fit.best, samples, float(fit.noise.variance[0]))
        return Checks()


def _cross_validated(best: Estimate, samples: Samples, noise: float) -> Checks:
    """Formulas take the model as given, though it was adapted to the rows that they judge it on."""
    assert best.refit
    rows = len(samples.x)
    count = min(max(2 * HELD_OUT // rows, FOLDS), MOST_FOLDS, rows)
    folds = np.random.default_rng(0).permutation(rows) % count
    squares, variances = [], []
    for fold in range(min(count, -(-HELD_OUT * count // rows))):
        rest, held = (samples.taken(np.flatnonzero(own)) for own in (folds != fold, folds == fold))
        again = best.refit(rest)
        misses = held.y[:, 0] - again.function().values(held.x)
        squares.append((held.weights * misses**2 + held.scatter[:, 0]) / held.counts)
        variances.append(again.variance()(held.x) * held.weights / held.counts)
    square, variance = np.concatenate(squares), np.concatenate(variances) + 1e-30
    # The least factor with which 95% bands cover 95% of those rows.
    needed = np.quantile((square / 1.96**2 - noise) / variance, 0.95)
    return Checks(float(square.mean()), max(float(needed), 1.0))


def _trend(fit: Regression, samples: Samples, solve: Solver) -> Trend | None:
    """The other reading of a rough fit, if an autoregression predicts the samples as well."""
    x, y, best = samples.x[:, 0], samples.y[:, 0], fit.best
    if samples.noise or samples.variables[0].categories or best.periods or not is_rough(x, y):
        return None
    found = correlation_of(x, y)
    # A fit that predicts far better than a line between neighbours has found real detail.
    if not found.is_clear or best.score(samples.n) < np.median(bends(x, y, 1) ** 2):
        return None
    table = solve(found.whitened(samples))
    smooth = table.best()
    if not smooth or best.dof < FINER * smooth.dof:
        return None
    return Trend(found.neighbours, smooth.function(), smooth.variance())
