"""Sums of models that are fitted together by backfitting (Hastie and Tibshirani, 1990)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from math import log
from operator import add, methodcaller

import numpy as np

from qtt.data.samples import Samples
from qtt.functions.arguments import quietly
from qtt.functions.function import Function
from qtt.functions.regridding import resampled
from qtt.inference.estimates import Estimate, Part, Variance
from qtt.kernels.compiler import Array
from qtt.spaces.bases import Legendre
from qtt.spaces.knots import KnotSplines
from qtt.spaces.variables import Variable

MOST_ROUNDS = 4
CELLS = 2**14  # More would place a trend's own jumps better, and slow each sum.


@dataclass(frozen=True, eq=False)
class AddedVariance:
    """The variance of a sum of parts that the samples tell apart well, and so are independent."""

    parts: tuple[Variance, ...]

    def __call__(self, points: Array) -> Array:
        return reduce(add, (part(points) for part in self.parts))

    def draw(self, rng: np.random.Generator) -> Function:
        """A deviation from the fit."""
        first, *others = map(methodcaller("draw", rng), self.parts)
        return _added([first, *(confined(other, first.variables) for other in others)])


@quietly()
def _added(functions: Sequence[Function]) -> Function:
    return reduce(lambda trend, other: _in_base_of(other, trend) + other, functions)


def _in_base_of(digits: Function, trend: Function) -> Function:
    """A trend whose knots no cells of another base can follow, resampled on fine ones."""
    for column, (own, like) in enumerate(zip(trend.space.axes, digits.space.axes, strict=True)):
        is_fine = own.grid.count > CELLS or isinstance(own.basis, KnotSplines)
        if is_fine and like.grid.level and like.grid.base != own.grid.base:
            level = max(like.grid.level, int(log(CELLS, like.grid.base)))
            cells = replace(like, grid=replace(like.grid, level=level), basis=Legendre(3))
            trend = resampled(trend, column, cells)
    return trend


def confined(function: Function, variables: Sequence[Variable]) -> Function:
    """A function that was fitted on a wider box, on the domain of these variables."""
    pairs = enumerate(zip(function.space.axes, variables, strict=True))
    return function.with_network(
        function.network, {k: replace(a, variable=v) for k, (a, v) in pairs}
    )


def less(samples: Samples, *estimates: Estimate) -> Samples:
    """The samples with their partial residuals for targets."""
    return replace(samples, y=samples.y - sum(each.fitted(samples.x) for each in estimates))


def summed(samples: Samples, terms: dict[str, Estimate]) -> Estimate:
    """The sum of named estimates of one output, as they stand. What they share counts twice."""
    each = list(terms.values())
    return Estimate(
        " + ".join(term.family for term in each),
        float(less(samples, *each).risk(np.zeros(len(samples.x)))[0]),
        sum(term.dof for term in each),
        sum(term.model_weight for term in each),
        lambda: sum(term.inflation() for term in each),
        lambda: _added([term.function() for term in each]),
        lambda: AddedVariance(tuple(term.variance() for term in each)),
        surcharge=sum(term.surcharge for term in each),
        parts=lambda: tuple(part for name, term in terms.items() for part in _parts(name, term)),
        periods=tuple(period for term in each for period in term.periods),
        jumps=tuple(jump for term in each for jump in term.jumps),
        noise=samples.noise,
        at_rows=lambda x: reduce(add, (term.fitted(x) for term in each)),
        refit=partial(backfitted, terms=terms, units=(samples.scale, samples.offset)),
    )


def backfitted(
    samples: Samples, terms: dict[str, Estimate], units: tuple[Array, Array] | None = None
) -> Estimate:
    """Refit each term in turn to what the others leave, until the sum stops gaining.

    `units` are the terms' scale and offset, if not those of the samples.
    """
    terms, risk = dict(terms), np.inf
    ratio = float(units[0][0] / samples.scale[0]) if units else 1.0
    fitted = {name: ratio * term.fitted(samples.x) for name, term in terms.items()}
    for _ in range(MOST_ROUNDS):
        for name, term in terms.items():
            others = sum(values for other, values in fitted.items() if other != name)
            assert term.refit
            terms[name] = term.refit(replace(samples, y=samples.y - np.reshape(others, (-1, 1))))
            fitted[name] = terms[name].fitted(samples.x)
        before, risk = risk, float(samples.risk(reduce(add, fitted.values()))[0])
        if (before - risk) * samples.n < 2 * risk:  # Under one nat.
            break
    return summed(samples, terms)


def _parts(name: str, term: Estimate) -> tuple[Part, ...]:
    return term.parts() or (Part(name, term.function()),)
