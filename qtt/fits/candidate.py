"""One model that a fit tried, as its user sees it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from qtt.functions.function import Function

if TYPE_CHECKING:
    from qtt.fits.base import Selected


@dataclass(frozen=True, eq=False, repr=False)
class Candidate:
    """A fitted model. The fit selects the one with the least `empirical_risk + penalty`."""

    _fit: Selected
    _row: int

    @cached_property
    def function(self) -> Function:
        """Its function, in the user's units. `level`, `degree` and `ranks` are those of this."""
        fit = self._fit
        return replace(fit.table.function(self._row), outside=fit.outside, tabular=fit.tabular)

    @property
    def family(self) -> str:
        """What kind of model it is, in a few words."""
        return self._fit.table.estimates[self._row].family

    @property
    def level(self) -> Any:
        return self.function.level

    @property
    def degree(self) -> Any:
        return self.function.degree

    @property
    def ranks(self) -> dict[tuple[int, ...], int]:
        return self.function.ranks

    @property
    def complexity(self) -> float:
        """In the measure that the fit's selection names."""
        size = float(self._fit.verdict.choice.complexities[self._row])
        return size if self._fit.selection.complexity == "effective" else int(size)

    @property
    def weight(self) -> float:
        """The model weight x, in nats."""
        return float(self._fit.verdict.weights[self._row])

    @property
    def penalty(self) -> float:
        """The calibrated penalty, with the guard."""
        return self._fit.risk_unit * self._fit.verdict.penalty(self._row)

    @property
    def empirical_risk(self) -> float:
        """The mean contrast on the samples."""
        return self._fit.risk_unit * float(self._fit.verdict.choice.risks[self._row])

    def __repr__(self) -> str:
        return (
            f"<Candidate: {self.family}, complexity {self.complexity:.5g}, "
            f"empirical risk {self.empirical_risk:.4g}, penalty {self.penalty:.4g}>"
        )


class Candidates(tuple[Candidate, ...]):
    """A tuple that shows itself as a table, with the selected row marked."""

    def __repr__(self) -> str:
        width = max(len(each.family) for each in self)
        lines = [f"{'':7}{'family':{width}}  complexity  empirical risk     penalty"]
        for row, each in enumerate(self):
            lines.append(
                f"{'*' * (row == each._fit.index):1}{row:4}  {each.family:{width}}"
                f"{each.complexity:12.5g}{each.empirical_risk:16.4g}{each.penalty:12.4g}"
            )
        return "\n".join(lines)
