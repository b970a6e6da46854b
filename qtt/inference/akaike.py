"""Selection for a contrast whose search says what a degree of freedom costs.

Least squares reads that price off the residuals. For log loss it is 1, and for the L² contrast
twice the density's squared norm.
"""

from dataclasses import replace

from qtt.inference.estimates import CandidateTable, Estimate
from qtt.selection.criterion import Pilot, Selection, Verdict, select

estimate = Estimate.without_bands


def pilot(table: CandidateTable, price: float) -> int:
    """The row of the least risk + price·(dof + choices)/n."""
    sizes = table.column("effective") + table.column("model_weight")
    return int((table.column("risk") + price * sizes / table.n).argmin())


def select_at(
    price: float, table: CandidateTable, selection: Selection, risk_unit: float = 1.0
) -> Verdict:
    """Apply a selection. "auto" scales its shape to cost the pilot `price` a degree of freedom."""
    selection = replace(selection, guard=False)  # The guard is for the noise of least squares.
    return select(table, selection, Pilot(pilot(table, price), price), risk_unit)
