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
from qtt.search.apart import each_explained
from qtt.search.large.likelihood import are_redundant, explained_in_blocks
from qtt.search.large.working import Working
from qtt.search.likelihood import explained
from qtt.search.links import within_limits
from qtt.search.outputs import side_by_side
from qtt.search.regression import explore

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
    is_large = dataset.rows > most and not are_redundant(dataset)
    fits, is_aside, rows, found = (_in_blocks if is_large else _in_memory)(
        dataset, likelihood, plan, executor
    )
    shown = dataset.samples
    if is_aside.any():
        shown = Samples.merge(shown.variables, *(own[~is_aside] for own in dataset.held))
    aside = np.column_stack([dataset.held[0][is_aside], dataset.held[1][is_aside]])[:MOST_ASIDE]
    tables = [_charged(fit.table, 0.0 if likelihood else fit.likelihood.weight) for fit in fits]
    table, noise, findings = tables[0], fits[0].noise, _findings(fits[0])
    if len(fits) > 1:
        table, noise = side_by_side(tables), Noise.side_by_side([fit.noise for fit in fits])
        findings = Findings.side_by_side([*map(_findings, fits)])
    elif not likelihood and plan.reads_noise and not plan.shape:
        found["likelihood"] = within_limits(fits[0])
    findings, rows = replace(findings, **found), replace(rows, aside=aside)
    return Learned(table, noise, shown.thinned(KEPT_SAMPLES), findings, rows)


class Outcome(NamedTuple):
    """One fit, or one for each output; the held rows that they set aside; and further findings."""

    fits: list[Regression]
    is_aside: Array
    rows: Rows
    found: dict[str, Any]


def _in_memory(
    dataset: Dataset, likelihood: Likelihood | None, plan: Plan, executor: Executor
) -> Outcome:
    distinct, places = Observations.distinct(
        dataset.samples.variables, *dataset.held, dataset.layout.has_sigma
    )
    seen = distinct.without_copies()
    if dataset.layout.is_complex:  # Its two parts share one noise, and neither suits a link.
        fit, kept = explained(seen, likelihood, plan, executor)
        fits = [fit]
    else:
        fits, kept = each_explained(seen, likelihood, plan, executor)
    is_aside, table = ~kept[places], partial(_complete_rows, dataset)
    found: dict[str, Any] = {"copies": distinct.n - seen.n, "outliers": int(is_aside.sum())}
    if len(fits) == 1:
        found["checks"] = cache(partial(Checks.of, fits[0], partial(_explored_later, plan)))
    if dataset.is_whole:  # Read now: the user may change the arrays later.
        table = partial(tuple, table())
    rows = Rows(dataset.source.rows, table, dataset.positions[is_aside], np.empty(0))
    return Outcome(fits, is_aside, rows, found)


def _in_blocks(
    dataset: Dataset, likelihood: Likelihood | None, plan: Plan, executor: Executor
) -> Outcome:
    fit, working = explained_in_blocks(dataset, likelihood, plan, executor)
    is_aside, outliers = working.gross(*dataset.held[:3]), np.zeros(0, int)
    if working.drops:
        outliers = np.flatnonzero(dataset.by_row(partial(_gross, working)) == 1)
    held = dataset.adjusted(working.without_gross).samples if working.drops else dataset.samples
    checks = cache(partial(Checks.of, fit, partial(_explored_later, plan), held))
    rows = Rows(dataset.source.rows, partial(_complete_rows, dataset), outliers, np.empty(0))
    return Outcome([fit], is_aside, rows, {"outliers": len(outliers), "checks": checks})


def _charged(table: CandidateTable, weight: float) -> CandidateTable:
    """With the nats that choosing a likelihood cost, beyond the usual one, in every weight."""
    if weight <= Normal.weight:
        return table
    estimates = [replace(e, model_weight=e.model_weight + weight) for e in table.estimates]
    return replace(table, estimates=estimates)


def _findings(fit: Regression) -> Findings:
    found: dict[str, Any] = {}
    seen, table, likelihood = fit.seen, fit.table, fit.likelihood
    if seen.sigma:
        found["chi_square"] = float(table.n * np.mean(fit.risk * (table.scale / seen.sigma) ** 2))
    if likelihood.has_link:
        deviations = likelihood.deviation(likelihood.mean(fit.latent)) * fit.scales
        found["deviation"] = float(np.hypot.reduce(deviations[:, 0]) / np.sqrt(len(seen)))
    return Findings(likelihood, fit.excess, is_blind=len(seen) == 1 and not seen.sigma, **found)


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
