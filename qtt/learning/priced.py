"""Selection for a contrast whose search says what a degree of freedom costs.

Least squares reads that price off the residuals. For log loss it is 1, and for the L² contrast
twice the density's squared norm.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from qtt.functions.function import Function
from qtt.learning.estimates import Board, Estimate
from qtt.selection.criterion import Selection, Verdict, select


def estimate(
    family: str, risk: float, dof: float, choices: float, function: Callable[[], Function]
) -> Estimate:
    """A candidate that has no error bands."""
    no_bands: Any = None
    return Estimate(family, risk, dof, choices, lambda: 0.0, function, lambda: no_bands)


def pilot(board: Board, price: float) -> int:
    """The row of the least risk + price·(dof + choices)/n."""
    sizes = board.column("effective") + board.column("choices")
    return int((board.column("risk") + price * sizes / board.n).argmin())


def select_at(price: float, board: Board, selection: Selection, risk_unit: float = 1.0) -> Verdict:
    """Apply a selection. "auto" scales its shape to cost the pilot `price` a degree of freedom."""
    selection = replace(selection, guard=False)  # The guard is for the noise of least squares.
    if selection.calibration != "auto":
        return select(board, selection, risk_unit)
    row, unit = pilot(board, price), select(board, replace(selection, calibration=1))
    cost, shape = (board.estimates[row].dof + unit.weights[row]) / board.n, unit.penalties[row]
    return select(board, replace(selection, calibration=price * (cost / shape if shape else 1)))
