"""The whole search for a classifier."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from qtt.data.samples import Samples
from qtt.execution.executor import Executor
from qtt.functions.function import Function
from qtt.inference import akaike
from qtt.inference.estimates import CandidateTable, Estimate
from qtt.inference.likelihoods import softmax
from qtt.kernels.compiler import Array
from qtt.models.plan import Plan
from qtt.network.network import Network
from qtt.search import class_paths, regression
from qtt.search.class_rows import Rows
from qtt.spaces.bases import Hermite
from qtt.spaces.domains import natural_domain

AKAIKE_CONSTANT = 1.0  # A degree of freedom lowers the log likelihood by 1 on new samples.


def explore(samples: Samples, counts: Array, plan: Plan, executor: Executor) -> CandidateTable:
    """The candidates for rows that were seen `counts` (rows, classes) times."""
    count = counts.shape[1]
    table = CandidateTable(
        samples.n, np.ones(count), np.zeros(count), [_frequencies(samples, counts, plan)]
    )
    if count == 1 or len(counts) == 1:
        return table
    rows = Rows.of(_bounded(samples), counts)
    table.estimates += executor.run(class_paths.jobs(rows, plan.search), len(counts))
    if plan.is_free and plan.search.smoothing:
        return table
    scores = table.function(akaike.pilot(table, AKAIKE_CONSTANT)).values(samples.x)
    return replace(table, estimates=list(_in_given_spaces(samples, counts, scores, plan, executor)))


def _bounded(samples: Samples) -> Samples:
    """The samples with their own range as the domain of any unbounded variable."""
    variables = tuple(
        replace(variable, domain=natural_domain(values)) if np.inf in variable.domain else variable
        for variable, values in zip(samples.variables, samples.x.T, strict=True)
    )
    return replace(samples, variables=variables)


def _frequencies(samples: Samples, counts: Array, plan: Plan) -> Estimate:
    """The same scores everywhere."""
    zeros = (0,) * len(samples.variables)
    bases = tuple(Hermite(0) if isinstance(basis, Hermite) else None for basis in plan.bases)
    space = replace(plan, bases=bases).space(samples, zeros, zeros)
    scores, vectors = np.log(counts.sum(axis=0)), space.constant()
    vectors[-1] = vectors[-1] * scores
    tree = replace(plan, tree="linear").first_tree(space)
    function = partial(Function, space, Network.rank_one(tree, vectors))
    risk = softmax.log_loss(scores, counts.sum(axis=0)) / samples.n
    return akaike.estimate("class frequencies", risk, len(scores) - 1, 0.0, function)


def _in_given_spaces(
    samples: Samples, counts: Array, scores: Array, plan: Plan, executor: Executor
) -> Iterator[Estimate]:
    """The least-squares search, on one reweighted step from the best Gaussian process.

    One step only: iterating would drive the scores of separable classes to infinity.
    """
    targets, weights = softmax.working(counts.T / samples.weights, scores.T)
    weights *= samples.weights / samples.counts
    working = Samples.merge(samples.variables, samples.x, targets.T, weights, samples.counts)
    table = regression.explore(working, plan, executor)
    for row, estimate in enumerate(table.estimates):
        function = table.function(row)
        risk = softmax.log_loss(function.values(samples.x).T, counts.T) / samples.n
        numbers = risk, estimate.dof, estimate.model_weight
        yield akaike.estimate(
            estimate.family, *numbers, partial(replace, function), estimate.surcharge
        )
