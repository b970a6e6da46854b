"""In many variables: the best models for a subsample, fitted again to all the blocks."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from qtt.data.dataset import Dataset
from qtt.data.samples import Samples
from qtt.execution.executor import add
from qtt.functions.function import Function
from qtt.inference.estimates import CandidateTable, Estimate
from qtt.kernels.compiler import Array
from qtt.models.network.design import Design
from qtt.models.network.features import resized
from qtt.models.network.newton import linearise
from qtt.models.network.problem import Problem
from qtt.models.network.tangent import Tangent
from qtt.models.network.uncertainty import Linearised
from qtt.models.plan import Plan
from qtt.search.large import surface
from qtt.selection.complexities import dimension
from qtt.spaces.bases import MAX_DEGREE, Legendre

MOST_DOF = 1500  # A larger network is judged on all the samples, but not moved.
HOPE = 5.0  # A model is refitted if it trails by less than so many times its own variance.
MORE_DEGREES = 2
VARIANCE_ROWS = 5000


def table(dataset: Dataset, pilot: CandidateTable, plan: Plan) -> CandidateTable:
    """Candidates for all the samples, given those for some."""
    dataset = dataset.in_units(pilot.scale, pilot.offset)
    ranked = sorted(pilot.estimates, key=lambda estimate: estimate.score(pilot.n))
    least = ranked[0].score(pilot.n)
    hopeful = [e for e in ranked if e.score(pilot.n) <= least * (1 + HOPE * e.dof / pilot.n)]
    leaders = {estimate.family: estimate for estimate in reversed(hopeful)}
    found = [
        ranked[0],
        *(e for leader in leaders.values() for e in _refitted(dataset, leader, plan)),
    ]

    job = partial(_squares, [estimate.function() for estimate in found])
    squares, weight, n = dataset.total(job, add)
    for place, risk in enumerate(squares / weight):
        found[place] = replace(found[place], risk=risk, freedom=0.0)
    return CandidateTable(n * len(pilot.scale), pilot.scale, pilot.offset, found)


def _refitted(dataset: Dataset, estimate: Estimate, plan: Plan) -> list[Estimate]:
    if estimate.family == surface.FAMILY and dataset.samples.outputs == 1:
        return [surface.estimate(dataset, estimate.function().network.tree)]
    starts = [estimate.function()]
    if not plan.degrees and not any(plan.bases):
        starts.append(_of_higher_degree(starts[0]))
    small = (start for start in starts if dimension(start.shapes) <= MOST_DOF)
    return [_stepped(dataset, estimate, start) for start in small]


def _of_higher_degree(function: Function) -> Function:
    """The same function, with room for what only the whole of the samples can show."""
    axes = tuple(
        replace(axis, basis=Legendre(min(axis.basis.degree + MORE_DEGREES, MAX_DEGREE)))
        if isinstance(axis.basis, Legendre) and axis.basis.degree
        else axis
        for axis in function.space.axes
    )
    space = replace(function.space, axes=axes)
    return Function(space, resized(function.network, space.sizes))


def _stepped(dataset: Dataset, estimate: Estimate, start: Function) -> Estimate:
    """One Gauss-Newton step. From the optimum for a subsample, a second would gain nothing."""
    tangent = Tangent(start.network)
    matrix, gradient, weight = dataset.total(partial(_equations, start, tangent), add)
    noise = float(np.mean(estimate.risk))
    np.fill_diagonal(matrix, matrix.diagonal() * (1 + 1e-10) + 100 * noise + 1e-100)
    network = tangent.moved(cho_solve(cho_factor(matrix), gradient))

    few = dataset.drawn(VARIANCE_ROWS)
    problem = Problem.of(Design(start.space, few.x), few)
    linear = Linearised(problem, few.weights.sum() / weight, network, None)
    return replace(
        estimate,
        dof=len(matrix),
        inflation=lambda: 0.0,
        function=partial(Function, start.space, network),
        variance=partial(linear.variance, noise),
    )


def _equations(start: Function, tangent: Tangent, block: Samples) -> tuple[Array, Array, float]:
    residuals = block.y - start.values(block.x).reshape(block.y.shape)
    problem = Problem.of(Design(start.space, block.x), block)
    return *linearise(problem, tangent, residuals.T.ravel()), block.weights.sum()


def _squares(functions: list[Function], block: Samples) -> tuple[Array, float, float]:
    residuals = (block.y - f.values(block.x).reshape(block.y.shape) for f in functions)
    return np.array([block.weights @ own**2 for own in residuals]), block.weights.sum(), block.n
