"""Selection by Akaike's penalty λ(C + x)/n, for a contrast whose constant λ is known.

For log loss λ is 1, and for the L² contrast twice the density's squared norm.
"""

from qtt.inference.estimates import CandidateTable, Estimate
from qtt.selection.criterion import Pilot, Selection, Verdict, select

estimate = Estimate.without_bands


def pilot(table: CandidateTable, constant: float) -> int:
    """The row of the least risk + λ(C + x + surcharge)/n."""
    sizes = table.column("effective") + table.column("charge")
    return int((table.column("risk") + constant * sizes / table.n).argmin())


def select_at(constant: float, table: CandidateTable, selection: Selection) -> Verdict:
    """Apply a selection, whose default calibration is Akaike's."""
    return select(table, selection, Pilot(pilot(table, constant), constant), has_guards=False)
