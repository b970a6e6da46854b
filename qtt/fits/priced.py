"""What densities and classifiers share."""

from dataclasses import dataclass
from functools import cached_property

from qtt.fits.base import Selected
from qtt.inference.akaike import select_at
from qtt.selection.criterion import Verdict


@dataclass(frozen=True, eq=False, repr=False)
class Priced(Selected):
    """A fit whose empirical risk flatters it by `price`/n for each degree of freedom."""

    price: float

    @cached_property
    def verdict(self) -> Verdict:
        return select_at(self.price, self.table, self.selection, self.risk_unit)

    @property
    def risk(self) -> float:
        """The estimated mean contrast on new samples."""
        estimate = self.table.estimates[self.index]
        return self.risk_unit * float(estimate.risk + self.price * estimate.dof / self.table.n)
