"""Any fitted function, moved as a network towards the least squares of all the blocks."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from qtt.data.samples import Samples
from qtt.functions.function import Function
from qtt.inference.estimates import Estimate, Total
from qtt.kernels.compiler import Array
from qtt.models.network.design import Design
from qtt.models.network.features import resized
from qtt.models.network.newton import linearise
from qtt.models.network.problem import Problem
from qtt.models.network.tangent import Tangent
from qtt.models.network.uncertainty import Linearised
from qtt.models.plan import Plan
from qtt.selection.complexities import dimension
from qtt.spaces.bases import MAX_DEGREE, Legendre

MOST_DOF = 1500  # The normal equations of a larger network cost too much for each row.
MORE_DEGREES = 2
VARIANCE_ROWS = 5000

# Adds up a job over all the samples, block by block.


def stepped(estimate: Estimate, plan: Plan, drawn: Samples, total: Total) -> Iterator[Estimate]:
    """The estimate after a Gauss-Newton step, and the same with higher degrees, unless too large.

    From the optimum for the samples `drawn`, a second step would gain nothing. Risks are unknown.
    """
    starts = [estimate.function()]
    if not plan.degrees and not any(plan.bases):
        starts.append(_of_higher_degree(starts[0]))
    for start in {start.space.sizes: start for start in starts}.values():
        if dimension(start.shapes) <= MOST_DOF:
            yield _stepped(estimate, start, drawn.varied(VARIANCE_ROWS, reweighted=True), total)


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


def _stepped(estimate: Estimate, start: Function, few: Samples, total: Total) -> Estimate:
    tangent = Tangent(start.network)
    matrix, gradient, weight = total(partial(_equations, start, tangent))
    noise = float(np.mean(estimate.risk))
    np.fill_diagonal(matrix, matrix.diagonal() * (1 + 1e-10) + 100 * noise + 1e-100)
    network = tangent.moved(cho_solve(cho_factor(matrix), gradient))

    problem = Problem.of(Design(start.space, few.x), few)
    linear = Linearised(problem, few.weights.sum() / weight, network, None)
    return Estimate(
        estimate.family,
        np.nan,
        len(matrix),
        estimate.model_weight,
        inflation=lambda: 0.0,
        function=partial(Function, start.space, network),
        variance=partial(linear.variance, noise),
        periods=estimate.periods,
    )


def _equations(start: Function, tangent: Tangent, block: Samples) -> tuple[Array, Array, float]:
    residuals = block.y - start.values(block.x).reshape(block.y.shape)
    problem = Problem.of(Design(start.space, block.x), block)
    return *linearise(problem, tangent, residuals.T.ravel()), block.weights.sum()
