"""Several outputs as a sum of components, each a function of one output times a direction."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from qtt.data.samples import Samples
from qtt.functions.alignment import repeated
from qtt.functions.function import Function
from qtt.inference.estimates import CandidateTable, Estimate, Variance
from qtt.kernels.compiler import Array
from qtt.models.plan import Plan
from qtt.network.factors import svd
from qtt.selection.criterion import ROUNDING_RISK, pilot, residual_variance
from qtt.selection.weights import of_count

MOST_SEPARATE = 8  # More outputs than this are only fitted by their principal components.
MOST_COMPONENTS = 64
FEW_VARIABLES = 3  # All trees on so few have the same ranks.
WIDEST_WHITENING = 1e4
RELATED = 0.2  # An eigenvalue of the outputs' correlations below this shows a shared part.
ALIKE = 10.0  # A ratio of noises. Outputs that differ by more are fitted apart.
ROUNDING = 1e-14


@dataclass(frozen=True, eq=False)
class SumVariance:
    """The variance of independent components, each with a row of `loadings` on the outputs.

    `turning` is the variance of each output's loadings, which their `functions` multiply.
    """

    parts: tuple[Variance, ...]
    functions: tuple[Function, ...]
    loadings: Array
    turning: Array

    def __call__(self, points: Array) -> Array:
        own = np.column_stack([part(points) for part in self.parts]) @ self.loadings**2
        return own + np.outer(sum(f.values(points) ** 2 for f in self.functions), self.turning)

    def draw(self, rng: np.random.Generator) -> Function:
        """A deviation of each component, and of its loadings if those were fitted."""
        parts: Any = self.parts
        functions, loadings = tuple(part.draw(rng) for part in parts), tuple(self.loadings)
        if self.turning.any():
            functions += self.functions
            loadings += tuple(np.sqrt(self.turning) * rng.normal(size=self.loadings.shape))
        return summed(functions, loadings)


@dataclass(frozen=True, eq=False)
class Component:
    """A fit to one direction of the outputs, and what takes its values to the outputs' units."""

    estimate: Estimate
    loading: Array
    fitted: Array


class Splitter:
    """Fits directions of the outputs one at a time, by a search that gives the best estimate."""

    def __init__(self, plan: Plan, search: Callable[[Samples, Plan], Estimate]) -> None:
        self.plan, self.search = plan, search

    def estimates(self, samples: Samples) -> tuple[Samples, list[Estimate], bool]:
        """The samples rescaled to equal noise in each output, and candidates in those units.

        Last, whether one network for all outputs is worth trying.
        """
        n = samples.n * samples.outputs
        if samples.outputs > MOST_SEPARATE:
            first = min(self._principal(samples), key=lambda estimate: estimate.score(n))
            samples = samples.in_units(samples.scale * _noise_ratios(first.risk), samples.offset)
            return samples, list(self._principal(samples)), False
        parts = [self._component(samples, direction) for direction in np.eye(samples.outputs)]
        dofs = np.array([part.estimate.dof for part in parts])
        risks = _summed("", samples, parts, 0).risk
        ratios = _noise_ratios(residual_variance(risks, dofs, samples.n))
        samples = samples.in_units(samples.scale * ratios, samples.offset)
        parts = [replace(part, loading=part.loading / ratios) for part in parts]
        apart = _summed("each output apart", samples, parts, 0)
        apart = replace(apart, leverages=_leverages(samples, [part.estimate for part in parts]))
        # In a shared model, the detail that a precise output needs is noise in the others.
        may_share = ratios.max() < ALIKE
        shared = self._principal(samples) if may_share and _are_related(samples) else ()
        return samples, [apart, *shared], bool(may_share)

    def _principal(self, samples: Samples) -> Iterator[Estimate]:
        """A candidate for each root rank, until two components in a row are only noise."""
        weighted = np.sqrt(samples.weights)[:, None] * samples.y
        _, sizes, directions = svd(weighted)
        parts, idle = [], 0
        for size, direction in zip(sizes[:MOST_COMPONENTS], directions, strict=False):
            parts.append(self._component(samples, direction))
            turning = len(parts) * (samples.outputs - len(parts))
            yield _summed("principal components", samples, list(parts), turning)
            idle = idle + 1 if parts[-1].estimate.score(samples.n) > 0.9 else 0
            if idle == 2 or size <= ROUNDING * sizes[0]:
                return

    def _component(self, samples: Samples, direction: Array) -> Component:
        y, scatter = samples.y @ direction[:, None], samples.scatter @ direction[:, None] ** 2
        lone = replace(samples, y=y, scatter=scatter, scale=np.ones(1), offset=np.zeros(1))
        deviation = np.sqrt(lone.risk(np.zeros(len(y))))
        deviation[deviation == 0] = 1e-3
        estimate = self.search(lone.in_units(deviation, lone.offset), self.plan)
        function = estimate.function()
        self.plan = beside(self.plan, function)
        return Component(estimate, deviation * direction, function.values(samples.x))


def beside(plan: Plan, function: Function) -> Plan:
    """The plan for a further term of a sum, which keeps its ranks low only on one tree."""
    is_wide = len(function.variables) == len(function.tree.leaves) > FEW_VARIABLES
    return replace(plan, tree=function.tree) if is_wide else plan


def side_by_side(tables: Sequence[CandidateTable]) -> CandidateTable:
    """One candidate for several outputs: the best of each one's table."""
    best, loadings = [own.estimates[pilot(own)[0]] for own in tables], np.eye(len(tables))
    functions = tuple(each.function() for each in best)

    def variance() -> SumVariance:
        parts = tuple(each.variance() for each in best)
        return SumVariance(parts, functions, loadings, np.zeros(len(best)))

    joined = Estimate(
        "each output apart",
        np.hstack([each.risk for each in best]),
        sum(each.dof for each in best),
        sum(each.model_weight for each in best),
        lambda: float(np.mean([each.inflation() for each in best])),
        partial(summed, functions, tuple(loadings)),
        variance,
        left_out=np.hstack([each.left_out for each in best]),
        surcharge=sum(each.surcharge for each in best),
        periods=tuple(sorted({period for each in best for period in each.periods})),
    )
    scale, offset = np.hstack([(own.scale, own.offset) for own in tables])
    return CandidateTable(sum(own.n for own in tables), scale, offset, [joined])


def summed(functions: tuple[Function, ...], loadings: tuple[Array, ...]) -> Function:
    """The sum of functions of one output, each times its loading on all."""
    pairs = zip(functions, loadings, strict=True)
    terms = (repeated(function, len(loading)) * loading for function, loading in pairs)
    return reduce(add, terms).round(ROUNDING)


def _noise_ratios(variances: float | Array) -> Array:
    """Each output's noise over the least. Without them, the noisiest would decide every choice."""
    noises = np.sqrt(np.maximum(variances, ROUNDING_RISK))
    noises = np.maximum(noises, noises.max() / WIDEST_WHITENING)
    return noises / noises.min()


def _leverages(samples: Samples, estimates: list[Estimate]) -> Array:
    """Of outputs that were fitted apart: (rows, outputs)."""
    rows = len(samples.x)
    own = (np.full(rows, e.dof / rows) if e.leverages is None else e.leverages for e in estimates)
    return np.column_stack(list(own))


def _are_related(samples: Samples) -> bool:
    columns = np.sqrt(samples.weights)[:, None] * samples.y
    columns /= np.linalg.norm(columns, axis=0) + 1e-300
    return bool(np.linalg.eigvalsh(columns.T @ columns)[0] < RELATED)


def _summed(family: str, samples: Samples, parts: list[Component], turning: int) -> Estimate:
    """The sum of components whose directions took `turning` degrees of freedom to find."""
    estimates, loadings = [p.estimate for p in parts], np.array([p.loading for p in parts])
    n, functions = samples.n * samples.outputs, tuple(each.function() for each in estimates)
    risk = samples.risk(np.column_stack([part.fitted for part in parts]) @ loadings)

    def variance() -> SumVariance:
        variances = tuple(estimate.variance() for estimate in estimates)
        unspanned = turning / loadings.size
        return SumVariance(variances, functions, loadings, unspanned * risk / samples.n)

    return Estimate(
        family,
        risk,
        sum(estimate.dof for estimate in estimates) + turning,
        sum(estimate.model_weight for estimate in estimates) + of_count(len(parts)),
        lambda: (
            sum(estimate.inflation() for estimate in estimates) / loadings.shape[1] + turning / n
        ),
        partial(summed, functions, tuple(part.loading for part in parts)),
        variance,
        sum(estimate.freedom for estimate in estimates),
        np.array([estimate.left_out for estimate in estimates]) @ loadings**2,
        sum(estimate.surcharge for estimate in estimates),
        periods=tuple(sorted({period for each in estimates for period in each.periods})),
    )
