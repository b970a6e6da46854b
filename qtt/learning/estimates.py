"""Fitted models as a search yields them, in standardised units, and the table of them all."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Protocol

import numpy as np

from qtt.functions.function import Function
from qtt.kernels.compiler import Array
from qtt.selection import complexities, criterion


class Variance(Protocol):
    """The uncertainty of a fitted function, held in plain arrays so that it can be saved."""

    def __call__(self, points: Array) -> Array:
        """The variance at points (n, variables), shaped like the function's values."""


@dataclass(eq=False)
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
    choices
        The model weight: the nats spent on all that was adapted and that `dof` does not count.
    spread
        Gives the mean variance at new points over the noise variance: about dof/n if well posed.
    function, variance
        Give the fitted function and its uncertainty.
    freedom
        The degrees of freedom behind its estimated risk, if more than the residual's n − dof.
    left_out
        The risk of predicting each observation from the others, shaped like `risk`; 0 if unknown.
    """

    family: str
    risk: float | Array
    dof: float
    choices: float
    spread: Callable[[], float]
    function: Callable[[], Function]
    variance: Callable[[], Variance]
    freedom: float = 0.0
    left_out: float | Array = 0.0

    def __post_init__(self) -> None:
        self.spread, self.function = cache(self.spread), cache(self.function)
        self.variance = cache(self.variance)

    def score(self, n: float) -> float:
        """Its estimated risk on new samples, given n observed values."""
        risk, spread = np.mean(self.risk), self.spread()
        return float(criterion.score(risk, self.dof, self.choices, spread, n, self.freedom))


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
    "choices": lambda estimate: estimate.choices,
    "freedom": lambda estimate: estimate.freedom,
}
SIZES: dict[str, Callable[[Function], Any]] = {
    "nodes": lambda function: len(function.shapes),
    "representation": lambda function: complexities.representation(function.shapes),
    "neurons": lambda function: sum(function.ranks.values()),
    "sparse": _non_zeros,
}


@dataclass(eq=False)
class Board:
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

    def function(self, row: int) -> Function:
        """An estimate's function in the user's units."""
        if row not in self._functions:
            self._functions[row] = self.estimates[row].function().rescaled(self.scale, self.offset)
        return self._functions[row]

    def column(self, name: str) -> Array:
        if name in _COLUMNS:
            return np.array([_COLUMNS[name](estimate) for estimate in self.estimates], float)
        return np.array(
            [SIZES[name](self.function(row)) for row in range(len(self.estimates))], float
        )
