"""The whole search for a regression: each family of models in turn, on one board."""

from collections.abc import Iterator

from qtt.learning import curves, surfaces
from qtt.learning.crew import Crew
from qtt.learning.estimates import Board, Estimate
from qtt.learning.lowrank import search as lowrank
from qtt.learning.plan import Plan
from qtt.learning.samples import Samples


def explore(samples: Samples, plan: Plan, crew: Crew) -> Board:
    """All the candidates for these samples."""
    if not lowrank.is_centred(plan):
        samples = samples.uncentred()
    board = Board(samples.n * samples.outputs, samples.scale, samples.offset)
    if samples.outputs == 1:
        board.estimates += crew.run([_penalised(samples, plan)])
    rival = None if plan.search.exhaustive else board.best()
    board.estimates += crew.run(lowrank.jobs(samples, plan, rival), len(samples.x))
    return board


def _penalised(samples: Samples, plan: Plan) -> Iterator[Estimate]:
    if lowrank.is_centred(plan):
        yield from (curves if len(samples.variables) == 1 else surfaces).estimates(samples, plan)
