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


def explore(samples: Samples, plan: Plan, crew: Crew) -> Board:
    """All the candidates for these samples."""
    if not plan.is_centred:
        samples = samples.uncentred()
    found: list[Estimate] = []
    if samples.outputs == 1:
        found = crew.run([_penalised(samples, plan)])
    elif plan.is_centred and not plan.search.exhaustive:
        samples, found = Splitter(plan, partial(_best, crew)).estimates(samples)
    board = Board(samples.n * samples.outputs, samples.scale, samples.offset, found)
    if found and samples.outputs > MOST_SEPARATE:
        return board
    rival = None if plan.search.exhaustive else board.best()
    plain = crew.run(lowrank.jobs(samples, plan, rival), len(samples.x))
    if rival and len(samples.variables) == samples.outputs == 1:
        charge_for_uneven_noise(samples, rival, plain)
    board.estimates += plain
    return board


def _best(crew: Crew, samples: Samples, plan: Plan) -> Estimate:
    board = explore(samples, plan, crew)
    return board.estimates[pilot(board)[0]]


def _penalised(samples: Samples, plan: Plan) -> Iterator[Estimate]:
    if plan.is_centred:
        yield from (curves if len(samples.variables) == 1 else surfaces).estimates(samples, plan)
