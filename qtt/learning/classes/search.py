"""The whole search for a classifier."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from qtt.functions.function import Function
from qtt.kernels.compiler import Array
from qtt.learning import priced, regression
from qtt.learning.classes import penalised
from qtt.learning.classes.rows import Rows
from qtt.learning.classes.softmax import log_loss, softmax
from qtt.learning.crew import Crew
from qtt.learning.estimates import Board, Estimate
from qtt.learning.plan import Plan
from qtt.learning.samples import Samples
from qtt.network.network import Network
from qtt.spaces.bases import Hermite
from qtt.spaces.domains import natural_domain

PRICE = 1.0  # Akaike's: a degree of freedom lowers the log likelihood by 1 on new samples.
LEAST_WEIGHT = 0.02


def explore(samples: Samples, counts: Array, plan: Plan, crew: Crew) -> Board:
    """The candidates for rows that were seen `counts` (rows, classes) times."""
    count = counts.shape[1]
    board = Board(samples.n, np.ones(count), np.zeros(count), [_frequencies(samples, counts, plan)])
    if count == 1 or len(counts) == 1:
        return board
    rows = Rows.of(_bounded(samples), counts)
    board.estimates += crew.run(penalised.jobs(rows, plan.search), len(counts))
    if plan.is_free and plan.search.smoothing:
        return board
    scores = board.function(priced.pilot(board, PRICE)).values(samples.x)
    return replace(board, estimates=list(_in_given_spaces(samples, counts, scores, plan, crew)))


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
    risk = log_loss(scores, counts.sum(axis=0)) / samples.n
    return priced.estimate("class frequencies", risk, len(scores) - 1, 0.0, function)


def _in_given_spaces(
    samples: Samples, counts: Array, scores: Array, plan: Plan, crew: Crew
) -> Iterator[Estimate]:
    """The least-squares search, on one reweighted step from the best penalised scores.

    Steps without end would drive the scores of separable classes to infinity.
    """
    chances = softmax(scores.T).T
    curvatures = np.maximum(2 * (chances * (1 - chances)).max(axis=1), LEAST_WEIGHT)
    moves = (counts / samples.weights[:, None] - chances) / curvatures[:, None]
    working = Samples.merge(
        samples.variables,
        samples.x,
        scores + moves.clip(-10, 10),
        curvatures * samples.weights / samples.counts,
        samples.counts,
    )
    board = regression.explore(working, plan, crew)
    for row, estimate in enumerate(board.estimates):
        function = board.function(row)
        risk = log_loss(function.values(samples.x).T, counts.T) / samples.n
        yield priced.estimate(
            estimate.family, risk, estimate.dof, estimate.choices, partial(replace, function)
        )
