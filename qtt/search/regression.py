"""The whole search for a regression: each family of models in turn, in one table."""

from collections.abc import Iterator
from functools import partial

from qtt.data.samples import Samples
from qtt.execution.executor import Executor
from qtt.inference.bands import charge_for_uneven_noise
from qtt.inference.estimates import CandidateTable, Estimate
from qtt.models import spline
from qtt.models.network import search as lowrank
from qtt.models.plan import Plan
from qtt.search import surfaces
from qtt.search.outputs import MOST_SEPARATE, Splitter
from qtt.selection.criterion import pilot

PRECISE = 1e-7  # A penalised surface does not improve on a small model with this score.


def explore(samples: Samples, plan: Plan, executor: Executor) -> CandidateTable:
    """All the candidates for these samples."""
    if not plan.is_centred:
        samples = samples.uncentred()
    if _suits_low_ranks(samples, plan):
        return _low_ranks_first(samples, plan, executor)
    found: list[Estimate] = []
    if samples.outputs == 1:
        found = executor.run([_penalised(samples, plan)])
    elif plan.is_centred and not plan.search.exhaustive:
        samples, found = Splitter(plan, partial(_best, executor)).estimates(samples)
    table = _table(samples, found)
    if found and samples.outputs > MOST_SEPARATE:
        return table
    rival = None if plan.search.exhaustive else table.best()
    plain = executor.run(lowrank.jobs(samples, plan, rival), len(samples.x))
    if rival and samples.outputs == 1:
        close = plain
        # In several variables, what looks like uneven noise is often the rival's misfit.
        if len(samples.variables) > 1:
            close = [e for e in plain if e.score(table.n) > rival.score(table.n) / 3]
        charged = dict(zip(close, charge_for_uneven_noise(samples, rival, close), strict=True))
        plain = [charged.get(each, each) for each in plain]
    table.estimates += plain
    return table


def _suits_low_ranks(samples: Samples, plan: Plan) -> bool:
    is_table = len(samples.variables) > 1 and samples.outputs == 1
    is_open = plan.is_centred and not plan.levels and not plan.search.exhaustive
    return is_table and is_open and lowrank.is_promising(samples, plan)


def _low_ranks_first(samples: Samples, plan: Plan, executor: Executor) -> CandidateTable:
    table = _table(samples, executor.run(lowrank.jobs(samples, plan, None), len(samples.x)))
    best = pilot(table)[0]
    if table.score(best) > PRECISE or table.estimates[best].dof > len(samples.x) / 4:
        table.estimates += executor.run([_penalised(samples, plan)])
    return table


def _table(samples: Samples, estimates: list[Estimate]) -> CandidateTable:
    return CandidateTable(samples.n * samples.outputs, samples.scale, samples.offset, estimates)


def _best(executor: Executor, samples: Samples, plan: Plan) -> Estimate:
    table = explore(samples, plan, executor)
    return table.estimates[pilot(table)[0]]


def _penalised(samples: Samples, plan: Plan) -> Iterator[Estimate]:
    if plan.is_centred:
        yield from (spline if len(samples.variables) == 1 else surfaces).estimates(samples, plan)
