"""Bayesian model averaging over the fits that a search could not tell apart."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qtt.inference.leave_one_out import freedoms, left_out_squares
from qtt.kernels.compiler import Array
from qtt.models.spline.posterior import Posterior

MOST_MEMBERS, LARGEST_LAG = 4, 3.0  # A count, and nats. More would slow the bands for little.


@dataclass(frozen=True, eq=False)
class Average:
    """Fits to the same samples, the best first, each with a share in proportion to its evidence."""

    fits: tuple[Posterior, ...]

    @staticmethod
    def of(fits: Iterable[Posterior]) -> "Average":
        """The best fit, and the close ones that bring no kind of part or kink that it lacks."""
        best, *others = distinct(fits)
        close = [
            fit
            for fit in others
            if best.evidence - fit.evidence < LARGEST_LAG
            and (best.dof >= 2 or fit.dof < best.dof)
            and fit.part_names <= best.part_names
            and (fit.splines.degree > 1 or best.splines.degree == 1)
        ]
        return Average((best, *close[: MOST_MEMBERS - 1]))

    @cached_property
    def evidence(self) -> float:
        return float(np.logaddexp.reduce([fit.evidence for fit in self.fits]))

    @cached_property
    def shares(self) -> Array:
        odds = np.exp([fit.evidence - self.evidence for fit in self.fits])
        return odds / odds.sum()

    @property
    def dof(self) -> float:
        return float(self.shares @ [fit.dof for fit in self.fits])

    @property
    def model_weight(self) -> float:
        return float(self.shares @ [fit.model_weight for fit in self.fits])

    @property
    def tuned(self) -> float:
        return float(self.shares @ [fit.tuned for fit in self.fits])

    @cached_property
    def leverages(self) -> Array:
        return self.shares @ [fit.leverages for fit in self.fits]

    @property
    def risk(self) -> float:
        """The empirical risk, under the weights that the user gave."""
        series = self.fits[0].series
        residuals = self.shares @ [fit.residuals for fit in self.fits]
        return float(series.squares(residuals).sum() / series.n)

    def left_out(self) -> tuple[Array, Array]:
        """For an observation of each row, if left out: its squared error, and that expected."""
        counts, made, expected = self.fits[0].series.counts, [], []
        for fit in self.fits:
            made.append(np.sqrt(left_out_squares(fit.squares, fit.leverages, counts) / counts))
            expected.append(fit.noise / fit.series.precisions / freedoms(fit.leverages, counts))
        return (self.shares @ made) ** 2, self.shares @ expected


def distinct(fits: Iterable[Posterior]) -> list[Posterior]:
    """The best fit of each kind, in order of evidence."""
    kept: dict[tuple[object, ...], Posterior] = {}
    for fit in sorted(fits, key=lambda fit: -fit.evidence):
        kind = fit.family, fit.splines.degree, fit.series.is_uneven, fit.series.n - fit.dof < 0.5
        kept.setdefault(kind, fit)
    return list(kept.values())
