"""The penalised least-squares fit of one model, with its evidence and variance.

A model is a constant, a spline and some parts. Its penalties, in this order, weigh the spline's
highest derivative in each cell, its coefficients, and each part's coefficients. Read as a prior,
with the noise variance as its unit, they make the fit a Gaussian posterior.
"""

from collections.abc import Sequence
from functools import cached_property
from math import exp, isnan, log, log1p

import numpy as np
from scipy.linalg import lapack

from qtt.inference.fellner_schall import Penalty, Usage
from qtt.inference.noise import ROUNDING_VARIANCE
from qtt.kernels import banded
from qtt.kernels.compiler import Array, plain
from qtt.models.spline.curve import Curve, RandomCurve
from qtt.models.spline.design import Design, triangle
from qtt.models.spline.series import UNEVEN_DESIGN, Series
from qtt.models.spline.shape import Shape
from qtt.models.spline.splines import Splines

# In nats. Few samples are taken only of a clear signal: at EVEN_ODDS it is as likely as none.
SIGNAL_COST, NATS_PER_ROW, EVEN_ODDS = 2.0, 0.6, 8
KINK_COST = 1.0  # Of degree 1, whose derivative jumps.
WARP_COST = 2.0
TINY = 1e-12


class Posterior:
    """The fit of a design under given penalties.

    Attributes
    ----------
    noise
        The noise variance: if it is not known, that which maximises the marginal likelihood.
    likelihood
        The log of that likelihood, up to a constant.
    """

    def __init__(self, design: Design, penalties: Sequence[Penalty]) -> None:
        self.design, self.penalties = design, tuple(penalties)
        self.series, self.splines, self.parts = design.series, design.splines, design.parts
        roughness, shrinkage, *others = (penalty.logs for penalty in penalties)
        self._weights = np.full((2, self.splines.size), exp(shrinkage[0]))
        stiffest = design.stiffest + shrinkage[0]
        self._weights[0, : len(roughness)] = np.exp(np.minimum(roughness, stiffest))
        logs = [own[part.terms] for part, own in zip(self.parts, others, strict=True)]
        dense_logs = np.concatenate([[-np.inf], *logs])
        self._dense_weights = np.exp(dense_logs)

        self._prior_factor, self._factor, imitations, corner = self._eliminated(design)
        self._dense_root = lapack.dtrtri(corner[:-1, :-1])[0]
        self._dense = self._dense_root @ corner[:-1, -1]
        mixing = np.zeros(corner.shape)
        mixing[:-1, :-1], mixing[:-1, -1], mixing[-1, -1] = self._dense_root, -self._dense, 1
        self._columns = imitations @ mixing  # The spline's share of the dense root; its mean.

        free = self.series.n - 1
        shown = float(corner[-1, -1] ** 2 / free + ROUNDING_VARIANCE)
        self.noise = self.series.noise or shown
        self.likelihood = float(
            np.log(self._prior_factor[:, 0] / self._factor[:, 0]).sum()
            + dense_logs[1:].sum() / 2
            + self.series.log_precision
            - np.log(np.abs(corner.diagonal()[:-1])).sum()
            - free / 2 * (log(self.noise) + shown / self.noise - 1)
        )

    def _eliminated(self, design: Design) -> tuple[Array, Array, Array, Array]:
        """The factors, the spline's fit to each dense column and y, and a root of the rest."""
        prior, factor, imitations, rest = banded.penalise(design.band, design.sides, self._weights)
        known = len(self._dense_weights)
        dense_prior = np.zeros((known, rest.shape[1]))
        dense_prior.flat[:: rest.shape[1] + 1] = np.sqrt(self._dense_weights)
        return prior, factor, imitations, triangle(np.concatenate([design.rest, rest, dense_prior]))

    @cached_property
    def curve(self) -> Curve:
        return Curve(self.splines, self.parts, plain(self._columns[:, -1:]), self._dense)

    def random_curve(self, noise: float = 1.0) -> RandomCurve:
        """The posterior under some noise variance, apart from the samples."""
        unit = np.sqrt(noise)
        roots = unit * self._columns[:, :-1], unit * self._dense_root
        return RandomCurve(self.curve, self._factor / unit, *map(plain, roots))

    def variance(self, x: Array) -> Array:
        """The variance of the fitted values at increasing points, over the noise variance."""
        return self.random_curve().variance(x)

    def coefficients(self, index: int) -> Array:
        """Those of one part."""
        return self._dense[self.design.columns[index]]

    def coefficient_variances(self, index: int) -> Array:
        """Their variances, over the noise variance."""
        return np.sum(self._dense_root[self.design.columns[index]] ** 2, axis=1)

    def unexplained(self, columns: Array) -> Array:
        """A root of the Gram matrix of more columns and y, once the model has had its share."""
        design, known = Design(self.series, self.splines, self.parts, columns), len(self._dense)
        return self._eliminated(design)[3][known:, known:]

    @cached_property
    def residuals(self) -> Array:
        return self.series.y - self.curve(self.series.x)

    @property
    def squares(self) -> Array:
        """What each row adds to the empirical risk, under the weights that the user gave."""
        return self.series.squares(self.residuals)

    @cached_property
    def leverages(self) -> Array:
        return np.minimum(self.series.weights * self.variance(self.series.x), 1 - TINY)

    @property
    def is_local(self) -> bool:
        """Whether the roughness weight varies."""
        return bool(self.penalties[0].rate)

    @property
    def part_names(self) -> set[str]:
        return {part.name for part in self.parts}

    @property
    def family(self) -> str:
        """What kind of model it is, in a few words."""
        if self.dof < 1 + 1e-3:
            return "constant"
        spline = "warped " * bool(self.splines.warp) + "adaptive " * self.is_local + "spline"
        return " + ".join([spline, *sorted(self.part_names)])

    @property
    def is_exact(self) -> bool:
        """Whether it leaves nothing but rounding."""
        return self.noise < 100 * ROUNDING_VARIANCE

    @property
    def is_plain(self) -> bool:
        return not (self.is_local or self.parts)

    @cached_property
    def usages(self) -> list[Usage]:
        """What the fit makes of each penalty."""
        factors, cells = (self._prior_factor, self._factor), self.splines.cells
        energy, dof = banded.penalty_usage(
            self.design.band, self._weights, *factors, self._columns, self.noise, TINY
        )
        usages = [Usage(energy[0, :cells], dof[0, :cells]), Usage(energy[1], dof[1])]
        if not self.parts:
            return usages
        dof = np.maximum(1 - self._dense_weights * np.sum(self._dense_root**2, axis=1), TINY)
        energy = self._dense_weights * self._dense**2 / self.noise + TINY
        for part, own in zip(self.parts, self.design.columns, strict=True):
            usages.append(Usage(*(np.bincount(part.terms, v[own]) for v in (energy, dof))))
        return usages

    @cached_property
    def dof(self) -> float:
        """The trace of the hat matrix."""
        return 1 + sum(float(usage.dof.sum()) for usage in self.usages)

    @property
    def model_weight(self) -> float:
        """The nats that name the warp and the parts."""
        return bool(self.splines.warp) + sum(part.model_weight for part in self.parts)

    @property
    def tuned(self) -> float:
        """The degrees of freedom of the penalties' walks."""
        return sum(map(Penalty.freedom, self.penalties, self.usages))

    @cached_property
    def evidence(self) -> float:
        """The log marginal likelihood, less the nats that it takes to name the model."""
        series, parts = self.series, sum(part.model_weight for part in self.parts)
        costs = sum(map(Penalty.cost, self.penalties, self.usages)) + series.model_weight + parts
        costs += _structure_cost(series, self.splines) * min(self.dof - 1, 1)
        if not series.noise:  # An interpolant suits every small noise level, and names none.
            costs += log1p(max(series.n - self.dof, 0) / 2)
        evidence = self.likelihood - costs
        return -np.inf if isnan(evidence) else evidence  # A high degree on tiny cells overflows.


class Constrained(Posterior):
    """A fit with no parts, moved to the most probable curve of some shape."""

    def __init__(self, fit: Posterior, shape: Shape) -> None:
        super().__init__(fit.design, fit.penalties)
        self.curve, cost = shape.nearest(fit.curve, self._factor / np.sqrt(self.noise))
        free = self.series.n - 1
        self.likelihood -= cost / 2 if self.series.noise else free / 2 * log1p(cost / free)


def _structure_cost(series: Series, splines: Splines) -> float:
    """The log of the prior odds that there is only noise, and no spline of this kind."""
    signal = (
        min(SIGNAL_COST, NATS_PER_ROW * (series.n - EVEN_ODDS)) if series.n > 3 else SIGNAL_COST
    )
    # Samples that crowd into a part of the domain speak for a warp, and even ones against it.
    odds = WARP_COST * min(series.evening[1] / UNEVEN_DESIGN - 1, 2)
    return signal + KINK_COST * (splines.degree == 1) + max(-odds if splines.warp else odds, 0)
