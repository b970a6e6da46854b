"""Fitted models as a search yields them, in standardised units, and the table of them all."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, NamedTuple, Protocol

import numpy as np

from qtt.data.samples import Samples
from qtt.functions.extension import with_periods
from qtt.functions.function import Function
from qtt.kernels.compiler import Array
from qtt.selection import complexities, criterion

MOST_RIVALS, LARGEST_LAG = 5, 6.0  # A count, and nats. More would slow the bands for little.

# Adds up what a job gives for each block of samples.
Total = Callable[[Callable[[Samples], Any]], Any]


class Variance(Protocol):
    """The uncertainty of a fitted function, held in plain arrays so that it can be saved."""

    def __call__(self, points: Array) -> Array:
        """The variance at points (n, variables), shaped like the function's values."""


class Part(NamedTuple):
    """A named piece of a fitted function."""

    name: str
    function: Function


@dataclass(frozen=True, eq=False)
class Estimate:
    """One fitted model. Its costly parts are found on first use.

    Attributes
    ----------
    family
        What kind of model it is, in a few words.
    risk
        The empirical risk; with several outputs, that of each.
    dof
        The effective complexity: the trace of the linearised hat matrix.
    model_weight
        The model weight x: the length in nats of a code that names it within its family. Over all
        the models that a family could yield, Σ exp(−x) is bounded (Kraft's inequality).
    inflation
        Gives the mean variance at new points over the noise variance: about dof/n if well posed.
    function, variance
        Give the fitted function and its uncertainty.
    freedom
        The degrees of freedom behind its estimated risk, if more than the residual's n − dof.
    left_out
        The risk of predicting each observation from the others, shaped like `risk`; 0 if unknown.
    surcharge
        The nats that it pays beyond its weight: one for each setting that was tuned, and more
        where its risk is known to flatter it.
    parts
        Gives pieces that add up to `function`, or none if it is one piece.
    periods, jumps
        What it found along its variables, in their units.
    refit
        Fits the same model to other samples of the same variables, in their units. The prior is
        tuned again from where it stands, and nothing is searched. A loaded fit has none.
    from_blocks
        Fits the same model to all the blocks, given some of their samples, the number of rows, and
        what adds up a job over them. The result's risk is yet unknown.
    at_rows
        Gives its values at rows of its samples, if that is far quicker than `function`.
    leverages
        For each row that it was fitted to, how much the fit there moves with y; if that is known.
    residuals
        For the same rows, y minus the fit before its ranks were cut, if they were.
    weighs_noise
        Whether it tested for uneven noise itself, and weighted the samples by any that it found.
    noise
        The variance of the noise if it is known. If 0, it is read from the residuals.
    is_network
        Whether the level, degree and ranks of `function` define the model, or only store it.
    non_zeros
        How many coefficients it has in a basis of its own, such as a spline on a pruned partition.
    """

    family: str
    risk: float | Array
    dof: float
    model_weight: float
    inflation: Callable[[], float]
    function: Callable[[], Function]
    variance: Callable[[], Variance]
    freedom: float = 0.0
    left_out: float | Array = 0.0
    surcharge: float = 0.0
    parts: Callable[[], tuple[Part, ...]] = tuple
    periods: tuple[float, ...] = ()
    jumps: tuple[float, ...] = ()
    refit: Callable[[Samples], Estimate] | None = None
    from_blocks: Callable[[Samples, int, Total], Estimate] | None = None
    at_rows: Callable[[Array], Array] | None = None
    leverages: Array | None = None
    residuals: Array | None = None
    weighs_noise: bool = False
    noise: float = 0.0
    is_network: bool = False
    non_zeros: int | None = None

    def __post_init__(self) -> None:
        for name in ("inflation", "function", "variance", "parts"):
            if not hasattr(call := getattr(self, name), "cache_info"):
                object.__setattr__(self, name, cache(call))

    @staticmethod
    def without_bands(
        family: str,
        risk: float,
        dof: float,
        model_weight: float,
        function: Callable[[], Function],
        surcharge: float = 0.0,
    ) -> Estimate:
        """An estimate under a contrast that has no guard and no error bands."""
        no_variance: Any = None
        parts = float, function, lambda: no_variance
        return Estimate(family, risk, dof, model_weight, *parts, surcharge=surcharge)

    @property
    def charge(self) -> float:
        """All the nats that it pays beyond its degrees of freedom."""
        return self.model_weight + self.surcharge

    def fitted(self, x: Array) -> Array:
        """Its values at rows of its samples: (rows, outputs)."""
        return (self.at_rows or self.function().values)(x).reshape(len(x), -1)

    def residual_freedom(self, n: float) -> float:
        """The degrees of freedom behind its estimate of the noise."""
        return max(n - self.dof, self.freedom, 1.0)

    def score(self, n: float) -> float:
        """Its estimated risk on new samples, given n observed values."""
        return float(criterion.score(*self.numbers(n)))

    def numbers(self, n: float) -> tuple[Any, ...]:
        """The arguments of `criterion.score` and `criterion.guards`."""
        risk = np.mean(self.risk)
        return risk, self.dof, self.charge, self.inflation(), n, self.freedom, self.noise


def by_evidence(estimates: Sequence[Estimate], evidences: Array, n: float) -> list[Estimate]:
    """Rank by log marginal likelihood: the residual risk favours rough fits.

    The surcharge makes (ν/2)·log(score / best score) at least the lag in evidence.
    """
    least, ranked = estimates[int(evidences.argmax())].score(n), []
    for each, lag in zip(estimates, evidences.max() - evidences, strict=True):
        ahead = max(n - each.dof, each.freedom) / 2 * np.log(least / each.score(n))
        ranked.append(replace(each, surcharge=each.surcharge + max(lag + ahead, 0)))
    return ranked


def _non_zeros(function: Function) -> int:
    network = function.network
    entries = sum(
        network.ranks[node] if node in network.bare else int(np.count_nonzero(tensor))
        for node, tensor in enumerate(network.tensors)
    )
    return min(entries, function.complexity)


_COLUMNS: dict[str, Callable[[Estimate], Any]] = {
    "risk": lambda estimate: np.mean(estimate.risk),
    "effective": lambda estimate: estimate.dof,
    "model_weight": lambda estimate: estimate.model_weight,
    "surcharge": lambda estimate: estimate.surcharge,
    "charge": lambda estimate: estimate.charge,
    "freedom": lambda estimate: estimate.freedom,
    "noise": lambda estimate: estimate.noise,
}
SIZES: dict[str, Callable[[Function], Any]] = {
    "nodes": lambda function: len(function.shapes),
    "representation": lambda function: complexities.representation(function.shapes),
    "neurons": lambda function: sum(function.ranks.values()),
    "sparse": _non_zeros,
}


@dataclass(eq=False)
class CandidateTable:
    """The estimates so far: the table that a selection reads, and that a search must beat.

    Attributes
    ----------
    n
        The number of observed values: observations times outputs.
    scale, offset
        What takes an estimate's values to the user's units.
    """

    n: float
    scale: Array
    offset: Array
    estimates: list[Estimate] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._functions: dict[int, Function] = {}

    def best(self) -> Estimate | None:
        """The estimate with the best score."""
        return self.estimates[criterion.pilot(self)[0]] if self.estimates else None

    def score(self, row: int) -> float:
        return self.estimates[row].score(self.n)

    def guards(self, pilot: criterion.Pilot, row: int) -> dict[str, float]:
        terms = criterion.guards(pilot.constant, *self.estimates[row].numbers(self.n))
        return {name: float(term) for name, term in terms.items()}

    def least_guards(self, pilot: criterion.Pilot) -> Array:
        terms = criterion.guards(pilot.constant, *criterion.uninflated(self))
        return np.sum(list(terms.values()), axis=0)

    def plausible(self) -> tuple[tuple[int, float], ...]:
        """The rows of the few best, with shares that fall by e for every two nats of lag."""
        best = criterion.pilot(self)[0]
        least, freedom = self.score(best), self.estimates[best].residual_freedom(self.n)
        rows = criterion.within(self, least * np.exp(2 * LARGEST_LAG / freedom))[:MOST_RIVALS]
        scores, noise = np.array([*map(self.score, rows)]), self.estimates[best].noise
        lags = (
            self.n * (scores - least) / noise / 2 if noise else freedom * np.log(scores / least) / 2
        )
        rows, odds = rows[: np.sum(lags <= LARGEST_LAG)], np.exp(-lags[lags <= LARGEST_LAG] / 2)
        return tuple(zip(rows, (odds / odds.sum()).tolist(), strict=True))

    def function(self, row: int) -> Function:
        """An estimate's function in the user's units."""
        if row not in self._functions:
            estimate = self.estimates[row]
            function = estimate.function().rescaled(self.scale, self.offset)
            self._functions[row] = with_periods(function, estimate.periods)
        return self._functions[row]

    def column(self, name: str) -> Array:
        if name in _COLUMNS:
            return np.array([_COLUMNS[name](estimate) for estimate in self.estimates], float)
        sizes = np.array(
            [SIZES[name](self.function(row)) for row in range(len(self.estimates))], float
        )
        if name == "sparse":
            return np.minimum(sizes, [each.non_zeros or np.inf for each in self.estimates])
        return sizes
