"""The penalised criterion that picks one model from a table."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from qtt.kernels.compiler import Array
from qtt.selection import shapes as penalty_shapes
from qtt.selection.slope import METHODS, Choice, best_row, check_method, slope_heuristics

COMPLEXITIES = ("representation", "neurons", "sparse", "effective")
SHAPES = ("linear", "sqrt", "log")
ROUNDING_RISK = 1e-30  # Risks of standardised values cannot be told apart below this.


@dataclass(frozen=True)
class Selection:
    """How `qtt.fit_select` chooses among its candidates: by the least risk + λ·shape + guard.

    Parameters
    ----------
    complexity
        The measure C: ``"effective"`` (degrees of freedom), ``"representation"`` (entries of the
        tensors), ``"sparse"`` (non-zero entries) or ``"neurons"`` (the sum of the ranks).
    shape
        ``"linear"``, (C + x)/n; ``"sqrt"``, √(C/n) + √(x/n); or ``"log"``, that of the
        least-squares theorem.
    model_weights
        The weight x: ``"count"``, the logarithm of the number of models that a candidate was chosen
        among; a function from C to x; or None for 0.
    calibration
        How λ is found: ``"auto"``, from the estimated noise; ``"jump"``, ``"threshold"`` or
        ``"slope"``, as in `qtt.slope_heuristics`; or λ itself, in the units of the risk.
    guard
        Whether to charge a model for its variance between the samples.
    """

    complexity: str = "effective"
    shape: str = "linear"
    model_weights: str | Callable[[float], float] | None = "count"
    calibration: str | float = "auto"
    guard: bool = True

    def __post_init__(self) -> None:
        for name, options in (("complexity", COMPLEXITIES), ("shape", SHAPES)):
            if getattr(self, name) not in options:
                raise ValueError(f"{name} must be one of {options}, not {getattr(self, name)!r}.")
        if not (callable(self.model_weights) or self.model_weights in ("count", None)):
            raise ValueError(
                f'model_weights must be "count", a function or None, not {self.model_weights!r}.'
            )
        check_method(self.calibration, "calibration", ("auto", *METHODS))

    @staticmethod
    def read(option: Any) -> "Selection":
        if option is not None and not isinstance(option, Selection):
            raise TypeError(f"selection must be a qtt.Selection, not {option!r}.")
        return option or Selection()


class Table(Protocol):
    """Fitted models, a row each."""

    @property
    def n(self) -> float:
        """The number of observations."""

    def score(self, row: int) -> float:
        """One model's `score`."""

    def column(self, name: str) -> Array:
        """A complexity, or "risk", "model_weight", "freedom" or "nodes"."""


@dataclass(frozen=True, eq=False)
class Verdict:
    """The choice, each model's weight, and what gives a model's whole penalty."""

    choice: Choice
    weights: Array
    penalty: Callable[[int], float]

    @cached_property
    def penalties(self) -> Array:
        return np.array([*map(self.penalty, range(len(self.weights)))])


def select(table: Table, selection: Selection, risk_unit: float = 1.0) -> Verdict:
    """Apply a selection. `risk_unit` is what a risk of 1 in the table is in the user's units."""
    n, risks, sizes = table.n, table.column("risk"), table.column(selection.complexity)
    weights = _weights(table, selection, sizes)
    if selection.shape == "log":
        shapes = penalty_shapes.logarithmic(sizes, weights, n, table.column("nodes"))
    elif selection.shape == "sqrt":
        shapes = penalty_shapes.square_root(sizes, weights, n)
    else:
        shapes = penalty_shapes.linear(sizes, weights, n)

    method = selection.calibration
    if method == "auto":
        # Scale the shape to Mallows's penalty at the model that the noise was read from.
        row, noise = pilot(table)
        mallows = 2 * noise * (table.column("effective")[row] + weights[row]) / n
        method = mallows / shapes[row] if shapes[row] else 2 * noise
    elif not isinstance(method, str):
        method = method / risk_unit
    threshold = min(n / np.log(max(n, 3)), sizes.max() / 2)
    choice = slope_heuristics(risks, shapes, method, complexities=sizes, threshold=threshold)

    plain = choice.constant * shapes
    if not selection.guard:
        return Verdict(choice, weights, plain.item)

    # The guard is what Mallows's penalty misses of a score: above all, variance between samples.
    mallows = (
        risks + 2 * pilot(table)[1] * (table.column("effective") + table.column("model_weight")) / n
    )

    def penalty(row: int) -> float:
        return float(plain[row] + max(table.score(row) - mallows[row], 0))

    bounds = risks + (plain + np.maximum(_least_scores(table) - mallows, 0))
    index = _least(bounds, lambda row: risks[row] + penalty(row), shapes)
    return Verdict(replace(choice, index=index), weights, penalty)


def residual_variance(risk: Any, dof: Any, n: float) -> Array:
    """What a model leaves unexplained, for each degree of freedom that it leaves."""
    return np.maximum(risk, ROUNDING_RISK) * n / np.maximum(n - dof, 1e-3)


def score(
    risk: Any, dof: Any, model_weight: Any, inflation: Any, n: float, freedom: Any = 0.0
) -> Array:
    """A model's risk on new samples, were its own residual the noise.

    It needs no calibration, so it can steer a search. The exponential pays for the model's
    choices, and for the luck that a residual with few degrees of freedom may have had.
    """
    freedom = np.maximum(np.maximum(n - dof, freedom), 1e-3)
    luck = np.exp(np.minimum(2 * (np.add(model_weight, 1)) / freedom, 200))
    return residual_variance(risk, dof, n) * (1 + np.maximum(inflation, dof / n)) * luck


def pilot(table: Table) -> tuple[int, float]:
    """The row with the best score, and the noise variance that it shows."""
    risks, dofs = table.column("risk"), table.column("effective")
    row = _least(_least_scores(table), table.score, dofs)
    return row, float(residual_variance(risks[row], dofs[row], table.n))


def within(table: Table, limit: float) -> list[int]:
    """The rows whose scores are at most `limit`, the best first."""
    hopeful = np.flatnonzero(_least_scores(table) <= limit).tolist()
    return sorted((row for row in hopeful if table.score(row) <= limit), key=table.score)


def _least_scores(table: Table) -> Array:
    """Lower bounds on the scores. They need no inflation, which is costly."""
    risks, dofs, model_weight, freedoms = map(
        table.column, ("risk", "effective", "model_weight", "freedom")
    )
    return score(risks, dofs, model_weight, 0.0, table.n, freedoms)


def _least(bounds: Array, value: Callable[[int], float], sizes: Array) -> int:
    """The row of the least value, found only for rows whose lower bounds leave them a chance."""
    values = np.full(len(bounds), np.inf)
    for row in np.argsort(bounds):
        if bounds[row] <= values.min():
            values[row] = value(row)
    return best_row(values, sizes)


def _weights(table: Table, selection: Selection, sizes: Array) -> Array:
    if not callable(selection.model_weights):
        return table.column("model_weight") if selection.model_weights else np.zeros(len(sizes))
    weights = np.array([selection.model_weights(size) for size in sizes], float)
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError("model_weights must return a finite number >= 0 for each complexity.")
    return weights
