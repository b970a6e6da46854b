"""Selection for a contrast whose search says what a degree of freedom costs.

Least squares reads that price off the residuals. For log loss it is 1, and for the L² contrast
twice the density's squared norm.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from qtt.functions.function import Function
from qtt.inference.estimates import CandidateTable, Estimate
from qtt.selection.criterion import Selection, Verdict, select


def estimate(
    family: str, risk: float, dof: float, model_weight: float, function: Callable[[], Function]
) -> Estimate:
    """A candidate that has no error bands."""
    no_bands: Any = None
    return Estimate(family, risk, dof, model_weight, lambda: 0.0, function, lambda: no_bands)


def pilot(table: CandidateTable, price: float) -> int:
    """The row of the least risk + price·(dof + choices)/n."""
    sizes = table.column("effective") + table.column("model_weight")
    return int((table.column("risk") + price * sizes / table.n).argmin())


def select_at(
    price: float, table: CandidateTable, selection: Selection, risk_unit: float = 1.0
) -> Verdict:
    """Apply a selection. "auto" scales its shape to cost the pilot `price` a degree of freedom."""
    selection = replace(selection, guard=False)  # The guard is for the noise of least squares.
    if selection.calibration != "auto":
        return select(table, selection, risk_unit)
    row, unit = pilot(table, price), select(table, replace(selection, calibration=1))
    cost, shape = (table.estimates[row].dof + unit.weights[row]) / table.n, unit.penalties[row]
    return select(table, replace(selection, calibration=price * (cost / shape if shape else 1)))
