"""The search for a likelihood, which reads the residuals of least squares first."""

from functools import partial

import numpy as np

from qtt.inference.correlation import correlation_of
from qtt.inference.likelihoods import (
    Bernoulli,
    Correlated,
    Likelihood,
    Normal,
)
from qtt.inference.observations import Observations
from qtt.inference.outliers import sentinels, without_gross_errors
from qtt.inference.reweighting import Regression, Solver
from qtt.inference.ties import solved_with_ties
from qtt.inference.trends import trends
from qtt.kernels.compiler import Array
from qtt.search import links, robust

QUIETEST = 0.01  # Added to each variance over the mean, so that no sample takes all the weight.


def explained(
    everything: Observations, likelihood: Likelihood | None, solve: Solver, is_free: bool
) -> tuple[Regression, Array]:
    """The fit under a likelihood, given or chosen, and the observations that it keeps.

    Unless the space `is_free`, residuals may be misfit, and no likelihood is read from them.
    """
    solve, kept = partial(solved_with_ties, solve), np.ones(len(everything), bool)
    if likelihood is None and is_free and links.are_outcomes(everything):
        likelihood = Bernoulli()
    if isinstance(likelihood, Bernoulli):
        return links.as_shares(everything, solve).searched(solve), kept
    if isinstance(likelihood, Correlated):
        return _trend(everything, solve), kept
    if likelihood != Normal():
        kept = ~sentinels(everything.y)
    seen = everything.taken(kept)
    fit = Regression.step(seen, Normal(), solve, seen.y, seen.sigma)
    if likelihood == Normal():
        return fit, kept
    kept, fit = without_gross_errors(everything, kept, fit, solve)
    variances = None
    if everything.y.shape[1] == 1 and (is_free or likelihood):
        link = likelihood or links.promising(fit)
        if link and link.has_link:
            other = links.fitted(fit, link, solve)
            if likelihood or links.is_better(other, fit):
                kept, fit = without_gross_errors(everything, kept, other, solve)
        variances = _uneven(fit)
        if not fit.likelihood.has_link and (loss := robust.loss_for(fit, likelihood)):
            other = robust.fitted(fit, loss, solve, variances)
            if likelihood or links.predicts_as_well(other, fit, 2.5):
                return other, kept
    # A model that weighs the noise itself is charged for that, and so is best left to it.
    if variances is not None and (fit.best.weighs_noise or not _gains_by(fit, variances)):
        variances = None
    if fit.is_refit or variances is not None:
        fit = fit.searched(solve, variances)
    return fit, kept


def _trend(seen: Observations, solve: Solver) -> Regression:
    samples = seen.samples(seen.y, seen.weights, 0.0)
    found, table = trends(samples, correlation_of(samples.x[:, 0], samples.y[:, 0]), solve)
    return Regression(seen, Correlated(found.neighbours), seen.y, seen.weights, 0.0, table)


def _uneven(fit: Regression) -> Array | None:
    """Each observation's relative variance, if the noise is uneven and is no misfit."""
    if not fit.noise.factors or not fit.shows_noise():
        return None
    return fit.dispersions[:, 0] / fit.dispersions.mean() + QUIETEST


def _gains_by(fit: Regression, variances: Array) -> bool:
    """Whether weights help. They do not if what they take for noise is signal."""
    return not fit.best.refit or links.predicts_as_well(
        fit.stepped(fit.refit, 0.0, variances), fit, 1.0
    )
