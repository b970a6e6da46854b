"""The search for a regression: which families of models are tried on which data, in what order.

Each stage sees the candidates of those before it, and may give up if it cannot beat the best.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np

from qtt.data.samples import Samples
from qtt.execution.executor import Executor
from qtt.inference.estimates import CandidateTable, Estimate
from qtt.inference.ties import solved_with_ties
from qtt.models import linear, network, spline
from qtt.models.network import overshoot
from qtt.models.network.structure import PRECISE
from qtt.models.plan import Plan
from qtt.search import periods, scores, series, surfaces, swings
from qtt.search.outputs import Splitter
from qtt.selection.criterion import pilot

# From the samples, the plan and the candidates so far, to jobs that are independent of each other.
Stage: TypeAlias = Callable[[Samples, Plan, CandidateTable], list[Iterable[Estimate]]]

BENT = 16  # A spline with more degrees of freedom follows more than a line or a logarithm.
LAG = 10.0  # In nats. A line that is further behind has no say, even in the bands.


def explore(samples: Samples, plan: Plan, executor: Executor) -> CandidateTable:
    """All the candidates for these samples."""
    if not plan.is_centred:
        samples = samples.uncentred()
    found: list[Estimate] = []
    stages = (*_stages(samples, plan), _in_scores)
    if samples.outputs > 1 and plan.smooths and not plan.search.exhaustive:
        samples, found, may_share = Splitter(plan, partial(_best, executor)).estimates(samples)
        stages = stages if may_share else ()
    table = _table(samples, found)
    for stage in stages:
        found = executor.run(stage(samples, plan, table), len(samples.x))
        if plan.method == "tensor" and not plan.search.exhaustive:
            found = overshoot.guarded(found, samples)
        table.estimates += (
            [replace(e, noise=samples.noise) for e in found] if samples.noise else found
        )
        if stage is _networks and _is_precise(samples, table):
            break
    is_open = plan.is_free and not (plan.periods or plan.search.exhaustive)
    return swings.guarded(samples, table) if is_open and samples.outputs == 1 else table


def _stages(samples: Samples, plan: Plan) -> tuple[Stage, ...]:
    if plan.shape:
        return (_smoothers,)
    if samples.outputs > 1:
        return (_networks,)
    if series.is_fine_throughout(samples, plan):
        return _filter, _periods, _networks
    if len(samples.variables) == 1:
        return _smoothers, _filter, _periods, _networks
    if samples.is_image:  # A pattern of its pixels' digits has many lines, each slow to fit.
        return _smoothers, _networks, _periods
    is_open = plan.smooths and not plan.levels and not plan.search.exhaustive
    if is_open and network.is_promising(samples, plan):  # As for many simulators.
        return _networks, _smoothers, _periods
    return _smoothers, _periods, _networks


def _smoothers(samples: Samples, plan: Plan, _: CandidateTable) -> list[Iterable[Estimate]]:
    return [_smoothed(samples, plan)]


def _filter(samples: Samples, plan: Plan, table: CandidateTable) -> list[Iterable[Estimate]]:
    return [series.estimates(samples, plan, table.estimates)]


def _periods(samples: Samples, plan: Plan, table: CandidateTable) -> list[Iterable[Estimate]]:
    return [periods.estimates(samples, plan, table.best(), _smoothed)]


def _in_scores(samples: Samples, plan: Plan, table: CandidateTable) -> list[Iterable[Estimate]]:
    return [] if plan.shape else scores.jobs(samples, plan, table.best())


def _networks(samples: Samples, plan: Plan, table: CandidateTable) -> list[Iterable[Estimate]]:
    rival = None if plan.search.exhaustive else table.best()
    has_trend = rival and plan.smooths and samples.outputs == 1
    jobs = network.jobs(samples, plan, rival, partial(_trend, plan) if has_trend else None)
    is_curve = len(samples.variables) == 1 and not samples.variables[0].categories
    if rival and has_trend and is_curve and len(samples.x) > 2 and np.mean(rival.risk) < PRECISE:
        return [swings.without_swings(samples, job, rival) for job in jobs]
    return [*jobs]


def _smoothed(samples: Samples, plan: Plan) -> Iterator[Estimate]:
    if plan.smooths and len(samples.variables) == 1:
        yield from (splines := list(spline.estimates(samples, plan, plan.shape)))
        is_open = splines and plan.is_free and not plan.shape
        if is_open and _may_be_straight(samples, _leader(_table(samples, splines))):
            yield linear.estimate(samples)
    elif plan.smooths:
        yield from surfaces.estimates(samples, plan)


def _may_be_straight(samples: Samples, spline: Estimate) -> bool:
    limit = spline.score(samples.n) * (1 + 2 * LAG / samples.n) + PRECISE
    return spline.dof < BENT and linear.least_risk(samples) < limit


def _is_precise(samples: Samples, table: CandidateTable) -> bool:
    best = _leader(table)
    return best.score(table.n) <= PRECISE and best.dof <= len(samples.x) / 4


def _trend(plan: Plan, samples: Samples) -> Estimate:
    return _leader(_table(samples, list(_smoothed(samples, plan))))


def _best(executor: Executor, samples: Samples, plan: Plan) -> Estimate:
    return _leader(solved_with_ties(partial(explore, plan=plan, executor=executor), samples))


def _leader(table: CandidateTable) -> Estimate:
    return table.estimates[pilot(table)[0]]


def _table(samples: Samples, estimates: list[Estimate]) -> CandidateTable:
    return CandidateTable(samples.n * samples.outputs, samples.scale, samples.offset, estimates)
