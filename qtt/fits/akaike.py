"""What densities and classifiers share."""

from dataclasses import dataclass

from qtt.fits.base import Selected
from qtt.inference.akaike import pilot
from qtt.selection.criterion import Pilot


@dataclass(frozen=True, eq=False, repr=False)
class AkaikeFit(Selected):
    """A fit whose empirical risk understates its risk by Akaike's penalty, λC/n."""

    akaike_constant: float

    is_guarded = False  # The guard is for the noise of least squares.

    @property
    def risk(self) -> float:
        """The estimated mean contrast on new samples."""
        return self.risk_unit * float(self.new_risk(self.index)[0])

    def _find_pilot(self) -> Pilot:
        return Pilot(pilot(self.table, self.akaike_constant), self.akaike_constant)

    def _estimate_risk(self, row: int) -> float:
        estimate = self.table.estimates[row]
        return float(estimate.risk + self.akaike_constant * estimate.dof / self.table.n)
