"""A table of candidates whose results are settled, as a file holds it."""

from dataclasses import dataclass

import numpy as np

from qtt.inference.estimates import CandidateTable
from qtt.kernels.compiler import Array
from qtt.selection.criterion import Pilot, Selection, Verdict


@dataclass(eq=False, kw_only=True)
class StoredTable(CandidateTable):
    """It answers from what was stored, so no later change to a score or a constant reaches it.

    Attributes
    ----------
    columns, guard_terms
        Some of the complexities, and all the guards, by name.
    pilot_row, constant
        The `Pilot`.
    new_risks
        The estimated risks on new samples, (candidates, outputs).
    rivals
        The plausible rows and their shares. Only these have a variance.
    selection, verdict
        The selection that it was saved under, and the outcome.
    """

    columns: dict[str, Array]
    guard_terms: dict[str, Array]
    pilot_row: int
    constant: float
    new_risks: Array
    rivals: tuple[tuple[int, float], ...]
    selection: Selection
    verdict: Verdict

    def column(self, name: str) -> Array:
        return self.columns[name] if name in self.columns else super().column(name)

    def guards(self, pilot: Pilot, row: int) -> dict[str, float]:
        return {name: float(column[row]) for name, column in self.guard_terms.items()}

    def least_guards(self, pilot: Pilot) -> Array:
        return np.zeros(len(self.estimates))

    def plausible(self) -> tuple[tuple[int, float], ...]:
        return self.rivals
