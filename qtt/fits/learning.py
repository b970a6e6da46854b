"""From a dataset to all that a `Fit` holds."""

from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from qtt.data.dataset import Dataset
from qtt.data.samples import KEPT_SAMPLES, Samples
from qtt.execution.executor import Executor, running
from qtt.fits.findings import Findings, Rows
from qtt.inference.checks import Checks
from qtt.inference.estimates import CandidateTable
from qtt.inference.likelihoods import Likelihood, Normal
from qtt.inference.noise import Noise
from qtt.inference.observations import Observations
from qtt.inference.reweighting import Regression
from qtt.kernels.compiler import Array
from qtt.models.plan import Plan
from qtt.search.large.likelihood import explained_in_blocks
from qtt.search.large.working import Working
from qtt.search.likelihood import explained
from qtt.search.regression import explore
from qtt.selection.criterion import ROUNDING_RISK

MOST_ASIDE = 500  # That a plot shows.


class Learned(NamedTuple):
    table: CandidateTable
    noise: Noise
    samples: Samples
    findings: Findings
    rows: Rows


def learned(
    dataset: Dataset, most: float, likelihood: Likelihood | None, plan: Plan, executor: Executor
) -> Learned:
    """Search over the rows themselves if they are at `most` so many, and else over their blocks."""
    if dataset.rows > most:
        fit, working = explained_in_blocks(dataset, likelihood, plan, executor)
        x, y, weights, _ = dataset.held
        is_aside, outliers = working.gross(x, y, weights), np.zeros(0, int)
        if working.drops:
            outliers = np.flatnonzero(dataset.by_row(partial(_gross, working)) == 1)
        findings, table = _findings(fit, outliers=len(outliers)), partial(_complete_rows, dataset)
    else:
        distinct, places = Observations.distinct(
            dataset.samples.variables, *dataset.held, dataset.layout.has_sigma
        )
        seen, solve = distinct.without_copies(), partial(explore, plan=plan, executor=executor)
        fit, kept = explained(seen, likelihood, solve, plan.reads_noise)
        x, y, is_aside = *dataset.held[:2], ~kept[places]
        checks = cache(partial(Checks.of, fit, partial(_explored_later, plan)))
        findings = _findings(
            fit, copies=distinct.n - seen.n, outliers=int(is_aside.sum()), checks=checks
        )
        # Read now: the user may change the arrays later.
        table = partial(tuple, _complete_rows(dataset))
        outliers = dataset.positions[is_aside]
    seen = fit.seen
    shown = seen.samples(seen.y, seen.weights, 0.0) if is_aside.any() else dataset.samples
    aside = np.column_stack([x[is_aside], y[is_aside]])[:MOST_ASIDE]
    rows = Rows(dataset.source.rows, table, outliers, aside)
    weight = fit.likelihood.weight if likelihood is None else 0.0
    return Learned(
        _charged(fit.table, weight), fit.noise, shown.thinned(KEPT_SAMPLES), findings, rows
    )


def _charged(table: CandidateTable, weight: float) -> CandidateTable:
    """With the nats that choosing a likelihood cost, beyond the usual one, in every weight."""
    if weight <= Normal.weight:
        return table
    estimates = [replace(e, model_weight=e.model_weight + weight) for e in table.estimates]
    return replace(table, estimates=estimates)


def _findings(fit: Regression, **found: Any) -> Findings:
    seen, table, best, likelihood = fit.seen, fit.table, fit.best, fit.likelihood
    residuals = (seen.y - likelihood.mean(fit.latent)) / table.scale
    with np.errstate(over="ignore"):
        risk = np.average(seen.weights[:, None] * residuals**2, axis=0, weights=seen.counts)
    # Where the fit all but interpolates, both risks are rounding errors.
    is_plain = fit.likelihood == Normal() and not fit.shows_noise()
    working = np.maximum(best.risk, likelihood.has_link * best.noise * (1 - best.dof / table.n))
    excess = 1.0 if is_plain else (risk + ROUNDING_RISK) / (working + ROUNDING_RISK)
    if seen.sigma:
        found["chi_square"] = float(table.n * np.mean(risk * (table.scale / seen.sigma) ** 2))
    if likelihood.has_link:
        deviations = likelihood.deviation(likelihood.mean(fit.latent)) * fit.scales
        found["deviation"] = float(np.hypot.reduce(deviations[:, 0]) / np.sqrt(len(seen)))
    return Findings(likelihood, excess, is_blind=len(seen) == 1 and not seen.sigma, **found)


def _explored_later(plan: Plan, samples: Samples) -> CandidateTable:
    with running(1, False) as executor:
        return explore(samples, plan, executor)


def _complete_rows(dataset: Dataset) -> Any:
    table = dataset.by_row(_side_by_side)
    positions = np.flatnonzero(np.isfinite(table).all(axis=1))
    return positions, table[positions]


def _side_by_side(x: Array, y: Array, weights: Array, counts: Array) -> Array:
    return np.column_stack([x, y])


def _gross(working: Working, x: Array, y: Array, weights: Array, counts: Array) -> Array:
    found, counted = np.zeros(len(x)), weights > 0
    found[counted] = working.gross(x[counted], y[counted], weights[counted])
    return found
