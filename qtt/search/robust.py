"""Fits under heavy tails: Student's loss, or residuals that are cut off."""

from dataclasses import replace

import numpy as np

from qtt.inference.estimates import Estimate
from qtt.inference.likelihoods import (
    Likelihood,
    Normal,
    Student,
    Winsorised,
)
from qtt.inference.reweighting import Regression, Solver
from qtt.kernels.compiler import Array

FEWEST = 20  # Fewer observations cannot show heavy tails.
REFITS = 2  # Before a search with residuals cut. With fewer, spikes outlast it.
STARTS = 2  # More would cost time, and seldom change where Student's steps end.
KURTOSIS = 3.0  # That of normal noise.
SKEWED = 2.0  # In standard errors.


def loss_for(fit: Regression, given: Likelihood | None) -> Likelihood | None:
    """Student's, if it pays beyond a few misfits. If it would move the mean, one that does not."""
    if given:
        return Student.suited(fit.scores[:, 0]) if isinstance(given, Student) else None
    if not fit.shows_noise() or fit.sigma or len(fit.seen) < FEWEST:
        return None
    scores, zero, one = fit.scores[:, 0], np.zeros(1), np.ones(1)
    bulk = np.sort(np.abs(scores))[: -2 - len(scores) // 200]
    if np.mean(bulk**4) < KURTOSIS * np.mean(bulk**2) ** 2:
        return None
    student = Student.suited(scores)
    gains = student.log_density(scores, zero, one) - Normal().log_density(scores, zero, one)
    pulls = student.working(scores, zero, one)[0]
    if gains.sum() < student.weight:
        return None
    if abs(np.sum(pulls - scores)) > SKEWED * np.linalg.norm(np.clip(pulls - scores, -3, 3)):
        return None if np.ptp(fit.seen.counts) else Winsorised()
    # The variance of a mean under Student's loss, against that under least squares.
    return student if np.mean(pulls**2) < np.mean(bulk**2) else None


def fitted(fit: Regression, loss: Likelihood, solve: Solver, variances: Array | None) -> Regression:
    """A search under a robust loss, from a fit whose spikes it has first smoothed away."""
    fit = _unspiked(fit)
    if isinstance(loss, Student):
        fit = _as_student(_as_student(fit).converged(variances))
        return _as_student(fit.searched(solve, variances))
    y = fit.seen.y
    for step in reversed(range(1 + REFITS * bool(fit.best.refit))):
        # A spike hides its sample from the residuals, but not from the fit without that sample.
        own, centre = fit.refit if step else solve, fit.left_out.clip(y.min(), y.max())
        fit = Regression.step(fit.seen, loss, own, centre, 0.0, variances, fit.scales)
    return fit.under(Normal())


def _as_student(fit: Regression) -> Regression:
    return fit.under(Student.suited(fit.scores[:, 0]))


def _unspiked(fit: Regression) -> Regression:
    """With only the likeliest under Student's loss of a few candidates no larger than the best.

    That loss is not convex, and so would keep the spikes that least squares made at loud samples.
    """

    def cost(estimate: Estimate) -> float:
        scores = ((fit.seen.y - fit.latent_of(estimate)) / fit.scales)[:, 0]
        likelihood = Student.suited(scores).log_density(scores, np.zeros(1), np.ones(1))
        return estimate.dof + estimate.charge - fit.seen.counts @ likelihood

    n, best = fit.table.n, fit.best
    smaller = sorted(
        (e for e in fit.table.estimates if e.dof < best.dof / 2), key=lambda e: e.score(n)
    )
    start = min([best, *smaller[:STARTS]], key=cost) if smaller else best
    return fit if start is best else replace(fit, table=replace(fit.table, estimates=[start]))
