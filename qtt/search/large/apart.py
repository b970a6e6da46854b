"""A few outputs of many rows, each fitted as it would be alone."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from qtt.data.dataset import Dataset
from qtt.inference.estimates import CandidateTable, Estimate
from qtt.kernels.compiler import Array
from qtt.models.plan import Plan
from qtt.search.outputs import SumVariance, summed
from qtt.selection.criterion import pilot


def table(
    dataset: Dataset, plan: Plan, explore: Callable[[Dataset, Plan], CandidateTable]
) -> CandidateTable:
    """One candidate: the best that `explore` finds for each output, side by side."""
    tables, best, loadings = [], [], np.eye(dataset.samples.outputs)
    for output in range(len(loadings)):
        tables.append(own := explore(dataset.adjusted(partial(_only, output)), plan))
        best.append(own.estimates[pilot(own)[0]])
        if len((tree := best[-1].function().tree).leaves) == len(dataset.samples.variables):
            plan = replace(plan, tree=tree)  # A sum keeps its ranks low only on one tree.
    functions = tuple(each.function() for each in best)

    def variance() -> SumVariance:
        parts = tuple(each.variance() for each in best)
        return SumVariance(parts, functions, loadings, np.zeros(len(best)))

    joined = Estimate(
        "each output apart",
        np.hstack([each.risk for each in best]),
        sum(each.dof for each in best),
        sum(each.charge for each in best),
        lambda: float(np.mean([each.inflation() for each in best])),
        partial(summed, functions, tuple(loadings)),
        variance,
    )
    scale, offset = np.hstack([(own.scale, own.offset) for own in tables])
    return CandidateTable(sum(own.n for own in tables), scale, offset, [joined])


def _only(output: int, _: Array, y: Array, weights: Array) -> tuple[Array, Array]:
    return y[:, [output]], weights
