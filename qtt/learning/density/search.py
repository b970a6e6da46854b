"""The whole search for a density."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from qtt.learning import priced
from qtt.learning.crew import Crew
from qtt.learning.density import joint, margins
from qtt.learning.density.mixture import Factors, Mixture
from qtt.learning.density.networks import as_function
from qtt.learning.density.tally import Tally
from qtt.learning.estimates import Board, Estimate
from qtt.learning.plan import Plan
from qtt.selection.criterion import Selection
from qtt.spaces.tree import Tree

MAX_CATEGORIES = 200


@dataclass(frozen=True, eq=False)
class Found:
    """Candidates, and what it takes to choose among them and to use one.

    Attributes
    ----------
    mixtures
        Each candidate as a true density, or None if that comes from correcting its function.
    price
        The cost of a degree of freedom.
    unit
        What a risk of 1 on the board is in the user's units.
    """

    board: Board
    mixtures: tuple[Mixture | None, ...]
    price: float
    unit: float

    @staticmethod
    def of(
        pairs: Sequence[tuple[Estimate, Mixture | None]], n: float, repeats: float, unit: float
    ) -> Found:
        board = Board(n, np.ones(1), np.zeros(1), [estimate for estimate, _ in pairs])
        # Minus the risk estimates the squared norm, the better the better the model.
        row = 0
        for _ in range(3):
            price = 2 * repeats * abs(float(board.estimates[row].risk))
            row = priced.pilot(board, price)
        return Found(board, tuple(mixture for _, mixture in pairs), price, unit)

    def mixture(self, row: int) -> Mixture:
        return self.mixtures[row] or Mixture.lone(Factors.correcting(self.board.function(row)))


def explore(tally: Tally, plan: Plan, crew: Crew) -> Found:
    """The candidates for these counts. With several variables, each margin is chosen first."""
    if plan.search.base != 2:
        raise ValueError("A density's digits are binary: leave the search's base at 2.")
    for variable in (bins.variable for bins in tally.bins if len(tally.bins) > 1):
        if len(variable.categories) > MAX_CATEGORIES:
            raise ValueError(
                f"{variable.name} has {len(variable.categories)} categories, and beside other "
                f"variables the limit is {MAX_CATEGORIES}. Merge the rare ones."
            )
    tree = _over_variables(plan.tree, len(tally.bins))
    each = crew.run([_margin(tally, column, plan) for column in range(len(tally.bins))])
    if len(each) == 1:
        return each[0]
    rows = [priced.select_at(own.price, own.board, Selection()).choice.index for own in each]
    chosen = [own.mixture(row).factors[0] for own, row in zip(each, rows, strict=True)]
    freedom = sum(own.board.estimates[row].dof for own, row in zip(each, rows, strict=True))
    # A variable that is rounded or a category cannot tell copies from ties.
    telling = [b.repeats for b in tally.bins if not (len(b.rounding) or b.variable.categories)]
    repeats = min(telling, default=1.0)

    fits = crew.run([joint.fits(tally, chosen, repeats, plan.search)])
    best, pairs = max(fit.score for fit in fits), []
    for fit in fits:
        count, function = len(fit.mixture.weights), partial(as_function, fit.mixture, tree)
        family = f"sum of {count} products" if count > 1 else "independent variables"
        estimate = priced.estimate(family, fit.risk, freedom + fit.dof, best - fit.score, function)
        pairs.append((estimate, fit.mixture))
    log_unit = sum(np.log(factors.margin.gram()[0, 0] / factors.width) for factors in chosen)
    return Found.of(pairs, tally.n, repeats, float(np.exp(np.clip(log_unit, -700, 700))))


def _margin(tally: Tally, column: int, plan: Plan) -> Iterator[Found]:
    bins, pairs = tally.bins[column], list(margins.candidates(tally, column, plan))
    yield Found.of(pairs, tally.n, bins.repeats, 1 / float(np.ptp(bins.variable.domain)))


def _over_variables(tree: str | Tree, count: int) -> Tree:
    if not isinstance(tree, Tree):
        return Tree.linear(count) if tree == "linear" else Tree.balanced(count)
    if len(tree.leaves) != count or max(map(len, tree.children)) > 3:
        raise ValueError(
            f"A density's tree needs a leaf for each variable ({count}), and at most three "
            f"children at a node, not {tree}."
        )
    return tree
