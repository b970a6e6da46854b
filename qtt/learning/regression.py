"""The whole search for a regression: each family of models in turn, on one board."""

from collections.abc import Iterator
from functools import partial

from qtt.learning import curves, surfaces
from qtt.learning.bands import charge_for_uneven_noise
from qtt.learning.crew import Crew
from qtt.learning.estimates import Board, Estimate
from qtt.learning.lowrank import search as lowrank
from qtt.learning.outputs import MOST_SEPARATE, Splitter
from qtt.learning.plan import Plan
from qtt.learning.samples import Samples
from qtt.selection.criterion import pilot

PRECISE = 1e-7  # A penalised surface does not improve on a small model with this score.


def explore(samples: Samples, plan: Plan, crew: Crew) -> Board:
    """All the candidates for these samples."""
    if not plan.is_centred:
        samples = samples.uncentred()
    if _suits_low_ranks(samples, plan):
        return _low_ranks_first(samples, plan, crew)
    found: list[Estimate] = []
    if samples.outputs == 1:
        found = crew.run([_penalised(samples, plan)])
    elif plan.is_centred and not plan.search.exhaustive:
        samples, found = Splitter(plan, partial(_best, crew)).estimates(samples)
    board = _board(samples, found)
    if found and samples.outputs > MOST_SEPARATE:
        return board
    rival = None if plan.search.exhaustive else board.best()
    plain = crew.run(lowrank.jobs(samples, plan, rival), len(samples.x))
    if rival and samples.outputs == 1:
        close = plain
        # In several variables, what looks like uneven noise is often the rival's misfit.
        if len(samples.variables) > 1:
            close = [e for e in plain if e.score(board.n) > rival.score(board.n) / 3]
        charge_for_uneven_noise(samples, rival, close)
    board.estimates += plain
    return board


def _suits_low_ranks(samples: Samples, plan: Plan) -> bool:
    is_table = len(samples.variables) > 1 and samples.outputs == 1
    is_open = plan.is_centred and not plan.levels and not plan.search.exhaustive
    return is_table and is_open and lowrank.is_promising(samples, plan)


def _low_ranks_first(samples: Samples, plan: Plan, crew: Crew) -> Board:
    board = _board(samples, crew.run(lowrank.jobs(samples, plan, None), len(samples.x)))
    best = pilot(board)[0]
    if board.score(best) > PRECISE or board.estimates[best].dof > len(samples.x) / 4:
        board.estimates += crew.run([_penalised(samples, plan)])
    return board


def _board(samples: Samples, estimates: list[Estimate]) -> Board:
    return Board(samples.n * samples.outputs, samples.scale, samples.offset, estimates)


def _best(crew: Crew, samples: Samples, plan: Plan) -> Estimate:
    board = explore(samples, plan, crew)
    return board.estimates[pilot(board)[0]]


def _penalised(samples: Samples, plan: Plan) -> Iterator[Estimate]:
    if plan.is_centred:
        yield from (curves if len(samples.variables) == 1 else surfaces).estimates(samples, plan)
