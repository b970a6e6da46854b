"""The whole search for a density."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from operator import attrgetter

import numpy as np

from qtt.data.samples import Samples
from qtt.execution.executor import Executor
from qtt.functions.function import Function
from qtt.inference import akaike
from qtt.inference.estimates import CandidateTable, Estimate
from qtt.models.density import joint, margins, ridges
from qtt.models.density.gaussians import AnyMixture, GaussianMixture
from qtt.models.density.histogram import Histogram
from qtt.models.density.mixture import Factors, Mixture
from qtt.models.density.networks import as_function, interpolated
from qtt.models.plan import Plan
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
    akaike_constant
        The λ of Akaike's penalty λC/n.
    unit
        What a risk of 1 in the table is in the user's units.
    """

    table: CandidateTable
    mixtures: tuple[AnyMixture | None, ...]
    akaike_constant: float
    unit: float

    @staticmethod
    def of(
        pairs: Sequence[tuple[Estimate, AnyMixture | None]], n: float, repeats: float, unit: float
    ) -> Found:
        table = CandidateTable(n, np.ones(1), np.zeros(1), [estimate for estimate, _ in pairs])
        # λ = 2‖f‖², and minus a good model's risk estimates ‖f‖². So λ and that model are iterated.
        row = 0
        for _ in range(3):
            constant = 2 * repeats * abs(float(table.estimates[row].risk))
            row = akaike.pilot(table, constant)
        return Found(table, tuple(mixture for _, mixture in pairs), constant, unit)

    def margin(self, row: int) -> Factors:
        """A candidate of one variable, as a true density."""
        mixture = self.mixtures[row]
        if isinstance(mixture, Mixture):
            return mixture.factors[0]
        return Factors.correcting(self.table.function(row))


def explore(samples: Samples, histogram: Histogram, plan: Plan, executor: Executor) -> Found:
    """The candidates for the counts of all rows, and for `samples` that are some or all of them.

    With several variables, each margin is chosen first.
    """
    if plan.search.base != 2:
        raise ValueError("A density's digits are binary: leave the search's base at 2.")
    for variable in (bins.variable for bins in histogram.bins if len(histogram.bins) > 1):
        if len(variable.categories) > MAX_CATEGORIES:
            raise ValueError(
                f"{variable.name} has {len(variable.categories)} categories, and beside other "
                f"variables the limit is {MAX_CATEGORIES}. Merge the rare ones."
            )
    tree = _over_variables(plan.tree, len(histogram.bins))
    each = executor.run([_margin(histogram, column, plan) for column in range(len(histogram.bins))])
    if len(each) == 1:
        return each[0]
    rows = [
        akaike.select_at(own.akaike_constant, own.table, Selection()).choice.index for own in each
    ]
    chosen = [own.margin(row) for own, row in zip(each, rows, strict=True)]
    freedom = sum(own.table.estimates[row].dof for own, row in zip(each, rows, strict=True))
    # Only a continuous variable shows copies: in any other, distinct samples may be equal.
    telling = [b.repeats for b in histogram.bins if not (len(b.rounding) or b.variable.categories)]
    repeats = min(telling, default=1.0)

    fits = executor.run([joint.fits(histogram, chosen, repeats, plan.search)])
    n = histogram.counts.sum() / repeats
    fits = [fit._replace(dof=fit.dof + freedom, score=fit.score - freedom / n) for fit in fits]
    if all(margins.is_unconstrained(plan, column) for column in range(len(each))):
        rival = max(fits, key=attrgetter("score"))
        fits += executor.run([ridges.fits(samples, histogram.bins, chosen, repeats, rival)])
    best, pairs = max(fit.score for fit in fits), []
    for fit in fits:
        family, function = _described(fit.mixture, tree)
        estimate = akaike.estimate(family, fit.risk, fit.dof, 0.0, function, n * (best - fit.score))
        pairs.append((estimate, fit.mixture))
    log_unit = sum(np.log(factors.margin.gram()[0, 0] / factors.width) for factors in chosen)
    return Found.of(pairs, histogram.n, repeats, float(np.exp(np.clip(log_unit, -700, 700))))


def _described(mixture: AnyMixture, tree: Tree) -> tuple[str, Callable[[], Function]]:
    """Its family, and what gives its function."""
    count = len(mixture.weights)
    if isinstance(mixture, GaussianMixture):
        family = f"mixture of {count} Gaussians" if count > 1 else "Gaussian"
        return family, partial(interpolated, mixture)
    family = f"sum of {count} products" if count > 1 else "independent variables"
    return family, partial(as_function, mixture, tree)


def _margin(histogram: Histogram, column: int, plan: Plan) -> Iterator[Found]:
    bins, pairs = histogram.bins[column], list(margins.candidates(histogram, column, plan))
    yield Found.of(pairs, histogram.n, bins.repeats, 1 / float(np.ptp(bins.variable.domain)))


def _over_variables(tree: str | Tree, count: int) -> Tree:
    if not isinstance(tree, Tree):
        return Tree.linear(count) if tree == "linear" else Tree.balanced(count)
    if len(tree.leaves) != count or max(map(len, tree.children)) > 3:
        raise ValueError(
            f"A density's tree needs a leaf for each variable ({count}), and at most three "
            f"children at a node, not {tree}."
        )
    return tree
