"""In many variables: the best models for a subsample, fitted again to all the blocks."""

from dataclasses import replace
from functools import partial

import numpy as np

from qtt.data.dataset import Dataset
from qtt.data.samples import Samples
from qtt.execution.executor import add
from qtt.functions.function import Function
from qtt.inference.estimates import CandidateTable, Estimate
from qtt.kernels.compiler import Array
from qtt.models.network.blocks import stepped
from qtt.models.plan import Plan

HOPE = 5.0  # A model is refitted if it trails by less than so many times its own variance.


def table(dataset: Dataset, drawn: Samples, pilot: CandidateTable, plan: Plan) -> CandidateTable:
    """Candidates for all the samples, given those for the samples `drawn`."""
    units = pilot.scale, pilot.offset
    dataset, drawn = dataset.in_units(*units), drawn.in_units(*units)
    ranked = sorted(pilot.estimates, key=lambda estimate: estimate.score(pilot.n))
    least = ranked[0].score(pilot.n)
    hopeful = [e for e in ranked if e.score(pilot.n) <= least * (1 + HOPE * e.dof / pilot.n)]
    # The best of each family with sums of its own, and the best of the others.
    leaders = {e.from_blocks and e.family: e for e in reversed(hopeful)}
    found = [ranked[0]]
    for leader in leaders.values():
        found += _refitted(leader, dataset, drawn, plan)

    job = partial(_squares, [estimate.function() for estimate in found])
    squares, weight, n = dataset.total(job, add)
    for place, risk in enumerate(squares / weight):
        found[place] = replace(found[place], risk=risk, freedom=0.0, leverages=None)
    return CandidateTable(n * len(pilot.scale), *units, found)


def _refitted(estimate: Estimate, dataset: Dataset, drawn: Samples, plan: Plan) -> list[Estimate]:
    """By its own sums over the blocks; else as a network; else on all the rows that are held."""
    total = partial(dataset.total, merge=add)
    if estimate.from_blocks:
        return [estimate.from_blocks(drawn, dataset.rows, total)]
    found = list(stepped(estimate, plan, drawn, total))
    return found if found or not estimate.refit else [estimate.refit(dataset.varied(dataset.rows))]


def _squares(functions: list[Function], block: Samples) -> tuple[Array, float, float]:
    residuals = (block.y - f.values(block.x).reshape(block.y.shape) for f in functions)
    return np.array([block.weights @ own**2 for own in residuals]), block.weights.sum(), block.n
