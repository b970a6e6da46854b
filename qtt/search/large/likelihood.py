"""The search for a likelihood, on samples that stay in their blocks."""

from dataclasses import replace
from functools import partial

import numpy as np

from qtt.data.dataset import Dataset, Rows
from qtt.execution.executor import Executor
from qtt.inference.correlation import correlation_of
from qtt.inference.likelihoods import Correlated, Likelihood, Normal, Winsorised
from qtt.inference.noise import ROUNDING_VARIANCE
from qtt.inference.observations import Observations
from qtt.inference.outliers import Screen
from qtt.inference.reweighting import Regression, Solver
from qtt.inference.ties import is_rounded
from qtt.inference.trends import trends
from qtt.models.plan import Plan
from qtt.search import regression, robust
from qtt.search.large import boxes
from qtt.search.large import regression as large
from qtt.search.large.working import Working
from qtt.search.likelihood import explained
from qtt.selection import criterion

PILOT_ROWS, JUDGED_ROWS = 2000, 2**16  # More would cost time, and seldom change a verdict.
# In deviations. A first fit under skewed noise leaves out lone values past this, and so has no
# spikes. A lower limit would make more rows slow to screen.
SPIKE = 4.0


def are_redundant(dataset: Dataset) -> bool:
    """Whether the rows are copies or a rounded curve. Sums over them would prove there is no noise.

    The rows that are held then tell nearly as much as all do.
    """
    samples = dataset.samples
    repeated = samples.counts > 1
    agree = np.count_nonzero(repeated & (samples.scatter < ROUNDING_VARIANCE).all(axis=1))
    are_copies = agree > 0.9 * repeated.sum() and len(samples.x) <= min(
        samples.n / 2, large.MANY_ROWS
    )
    return bool(are_copies) or is_rounded(samples)


def explained_in_blocks(
    dataset: Dataset, likelihood: Likelihood | None, plan: Plan, executor: Executor
) -> tuple[Regression, Working]:
    """The fit with some rows to judge it on, and what made its targets."""
    solve = partial(regression.explore, plan=plan, executor=executor)
    few, unit = _drawn(dataset, dataset.held, PILOT_ROWS)
    pilot = explained(few, likelihood, plan, executor)[0]
    working = Working(
        replace(Screen.of(pilot), unit=unit), drops=not isinstance(likelihood, Normal)
    )
    working = replace(working, drops=_has_gross_errors(dataset, working))
    seen, seen_unit = _drawn(dataset, dataset.held.adjusted(working.without_gross)[0], JUDGED_ROWS)
    if isinstance(likelihood, Correlated):
        return _trend(dataset, pilot, seen, solve), working
    if pilot.likelihood.has_link:
        absolute = pilot.sigma * np.sqrt(unit)
        table = large.explore(dataset.adjusted(working), plan, executor, absolute)
        fit = Regression(seen, pilot.likelihood, seen.y, seen.weights, pilot.sigma, table)
        return _stepped(dataset, fit, working, plan, executor, absolute), working

    absolute, first = float(dataset.layout.has_sigma), working
    is_open = (likelihood or plan.reads_noise) and seen.y.shape[1] == 1
    if is_skewed := is_open and robust.loss_for(pilot, likelihood) == Winsorised():
        first = Working(replace(working.screen, tails=working.screen.tails.within(SPIKE)), True)
    kept = dataset.adjusted(first) if first.drops else dataset
    table = large.explore(kept, plan, executor, absolute)
    fit = Regression(seen, Normal(), seen.y, seen.weights, seen.sigma, table)
    # The pilot cannot tell heavy tails from detail that only all the rows show.
    if not (loss := Winsorised() if is_skewed else is_open and robust.loss_for(fit, likelihood)):
        return fit, working
    working = replace(working, screen=replace(Screen.of(fit.under(loss)), unit=seen_unit))
    fit = _stepped(dataset, fit, working, plan, executor, absolute)
    return fit if loss == Winsorised() else fit.under(loss), working


def _stepped(
    dataset: Dataset,
    fit: Regression,
    working: Working,
    plan: Plan,
    executor: Executor,
    sigma: float,
) -> Regression:
    """One more search, on the working targets about this fit."""
    mean = fit.table.function(criterion.pilot(fit.table)[0])
    stepped = dataset.adjusted(replace(working, mean=mean))
    return replace(fit, table=large.explore(stepped, plan, executor, sigma))


def _trend(dataset: Dataset, pilot: Regression, seen: Observations, solve: Solver) -> Regression:
    """Under correlated noise, from the means of runs of neighbouring rows.

    They show the long-run variance, which is (1 + ρ)/(1 − ρ) times that of one row.
    """
    means = boxes.reduced(dataset, dataset.drawn(PILOT_ROWS), pilot.table)
    found, table = trends(means, correlation_of(means.x[:, 0], means.y[:, 0]), solve)
    best = table.estimates[criterion.pilot(table)[0]]
    ratio = max(found.whitened(means).noise / float(np.mean(best.risk) + ROUNDING_VARIANCE), 1.0)
    return Regression(seen, Correlated((ratio - 1) / (ratio + 1)), seen.y, seen.weights, 0.0, table)


def _drawn(dataset: Dataset, held: Rows, rows: int) -> tuple[Observations, float]:
    """About so many of the held rows, and their mean weight as the user gave it."""
    x, y, weights, counts = (own[:: -(-len(own) // rows)] for own in held)
    seen = Observations.distinct(
        dataset.samples.variables, x, y, weights, counts, dataset.layout.has_sigma
    )[0]
    return seen.without_copies(), float(weights.mean())


def _has_gross_errors(dataset: Dataset, working: Working) -> bool:
    """Whether the held rows show any, or some other row lies far past all of them."""
    x, y, weights, _ = dataset.held
    low, high = y.min(axis=0), y.max(axis=0)
    margin = (high - low) / 2
    is_past = (dataset.output_ends[0] < low - margin) | (dataset.output_ends[1] > high + margin)
    return working.drops and bool(is_past.any() or working.gross(x, y, weights).any())
