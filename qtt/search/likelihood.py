"""The search for a likelihood, which reads the residuals of least squares first."""

from dataclasses import replace
from functools import partial

import numpy as np

from qtt.execution.executor import Executor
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
from qtt.models.plan import Plan
from qtt.search import links, robust
from qtt.search.regression import explore

QUIETEST = 0.01  # Added to each variance over the mean, so that no sample takes all the weight.


def explained(
    everything: Observations, likelihood: Likelihood | None, plan: Plan, executor: Executor
) -> tuple[Regression, Array]:
    """The fit under a likelihood, given or chosen, and the observations that it keeps."""
    solve, kept, is_free = _solver(plan, executor), np.ones(len(everything), bool), plan.reads_noise
    if likelihood is None and is_free and links.are_outcomes(everything):
        likelihood = Bernoulli()
    if isinstance(likelihood, Bernoulli):
        return links.as_shares(everything, solve).searched(solve), kept
    if isinstance(likelihood, Correlated):
        return _trend(everything, solve), kept
    if likelihood == Normal():
        return _least_squares(everything, solve), kept
    # A network can hide a gross error in a cell of its own, and its misfit can pass for noise.
    needs_pilot = plan.method == "tensor" and is_free
    screen = _solver(replace(plan, method="auto"), executor) if needs_pilot else solve
    kept, pilot = _screened(everything, ~sentinels(everything.y), screen)
    fit = _least_squares(pilot.seen, solve) if needs_pilot else pilot
    if everything.y.shape[1] > 1 or not (is_free or likelihood):
        return _settled(fit, None, solve), kept
    link = likelihood or links.promising(fit)
    if link and link.has_link:
        other = links.fitted(fit, link, solve)
        if likelihood or links.is_better(other, fit):
            own, other = without_gross_errors(everything, kept, other, solve)
            other = _settled(other, _uneven(other), solve)
            if likelihood or not links.explodes(other):
                return other, own
    if not (likelihood or pilot.shows_noise()):
        return _settled(fit, None, solve), kept
    variances = _uneven(fit)
    if loss := robust.loss_for(fit, likelihood):
        other = robust.fitted(fit, loss, solve, variances)
        if likelihood or links.predicts_as_well(other, fit, 2.5):
            return other, kept
    return _settled(fit, variances, solve), kept


def _settled(fit: Regression, variances: Array | None, solve: Solver) -> Regression:
    """After one more search, if the fit is only a refit or gains by weights."""
    # A model that weighs the noise itself is charged for that, and so is best left to it.
    if variances is not None and (fit.best.weighs_noise or not _gains_by(fit, variances)):
        variances = None
    return fit.searched(solve, variances) if fit.is_refit or variances is not None else fit


def _solver(plan: Plan, executor: Executor) -> Solver:
    return partial(solved_with_ties, partial(explore, plan=plan, executor=executor))


def _least_squares(seen: Observations, solve: Solver) -> Regression:
    return Regression.step(seen, Normal(), solve, seen.y, seen.sigma)


def _screened(everything: Observations, kept: Array, solve: Solver) -> tuple[Array, Regression]:
    fit = _least_squares(everything.taken(kept), solve)
    return without_gross_errors(everything, kept, fit, solve)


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
