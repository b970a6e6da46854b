"""The whole search for a regression: each family of models in turn, in one table."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from qtt.data.samples import Samples
from qtt.execution.executor import Executor
from qtt.inference.estimates import CandidateTable, Estimate
from qtt.models import spline
from qtt.models.network import search as lowrank
from qtt.models.plan import Plan
from qtt.search import periods, series, surfaces
from qtt.search.outputs import MOST_SEPARATE, Splitter
from qtt.selection.criterion import pilot

PRECISE = 1e-7  # A penalised surface does not improve on a small model with this score.


def explore(samples: Samples, plan: Plan, executor: Executor) -> CandidateTable:
    """All the candidates for these samples."""
    if not plan.is_centred:
        samples = samples.uncentred()
    table = _candidates(samples, plan, executor)
    if samples.noise:
        table.estimates = [replace(each, noise=samples.noise) for each in table.estimates]
    return table


def _candidates(samples: Samples, plan: Plan, executor: Executor) -> CandidateTable:
    if _suits_low_ranks(samples, plan):
        return _low_ranks_first(samples, plan, executor)
    found: list[Estimate] = []
    if samples.outputs == 1:
        found = executor.run([_penalised(samples, plan)])
        found += executor.run([series.estimates(samples, plan, found)])
    elif plan.smooths and not plan.search.exhaustive:
        samples, found = Splitter(plan, partial(_best, executor)).estimates(samples)
    table = _table(samples, found)
    if samples.outputs == 1:
        table.estimates += executor.run(
            [periods.estimates(samples, plan, table.best(), _penalised)]
        )
    if found and samples.outputs > MOST_SEPARATE:
        return table
    rival = None if plan.search.exhaustive else table.best()
    smoother = partial(_best_smoother, plan) if table.estimates and samples.outputs == 1 else None
    table.estimates += executor.run(lowrank.jobs(samples, plan, rival, smoother), len(samples.x))
    return table


def _suits_low_ranks(samples: Samples, plan: Plan) -> bool:
    is_table = len(samples.variables) > 1 and samples.outputs == 1
    is_open = plan.smooths and not plan.levels and not plan.search.exhaustive
    return is_table and is_open and lowrank.is_promising(samples, plan)


def _low_ranks_first(samples: Samples, plan: Plan, executor: Executor) -> CandidateTable:
    table = _table(samples, executor.run(lowrank.jobs(samples, plan, None), len(samples.x)))
    best = pilot(table)[0]
    if table.score(best) > PRECISE or table.estimates[best].dof > len(samples.x) / 4:
        table.estimates += executor.run([_penalised(samples, plan)])
        table.estimates += executor.run(
            [periods.estimates(samples, plan, table.best(), _penalised)]
        )
    return table


def _table(samples: Samples, estimates: list[Estimate]) -> CandidateTable:
    return CandidateTable(samples.n * samples.outputs, samples.scale, samples.offset, estimates)


def _best(executor: Executor, samples: Samples, plan: Plan) -> Estimate:
    table = explore(samples, plan, executor)
    return table.estimates[pilot(table)[0]]


def _best_smoother(plan: Plan, samples: Samples) -> Estimate:
    table = _table(samples, list(_penalised(samples, plan)))
    return table.estimates[pilot(table)[0]]


def _penalised(samples: Samples, plan: Plan) -> Iterator[Estimate]:
    if plan.smooths:
        yield from (spline if len(samples.variables) == 1 else surfaces).estimates(samples, plan)
