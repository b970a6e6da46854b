"""The penalised least-squares fit of one model, with its evidence and variance.

A model is a constant, a spline and some parts. Its penalties, in this order, weigh the spline's
highest derivative in each cell, its coefficients, and each part's coefficients. Read as a prior,
with the noise variance as its unit, they make the fit a Gaussian posterior.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from qtt.inference.fellner_schall import Penalty, Usage
from qtt.inference.noise import ROUNDING_VARIANCE
from qtt.kernels import banded
from qtt.kernels.compiler import Array
from qtt.models.spline.curve import Curve, dense_columns
from qtt.models.spline.design import Design, triangle

SIGNAL_COST = 2.0  # The log of the prior odds that there is only noise.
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
        size = self.splines.size
        weights = np.ones((size, 3))
        weights[: len(roughness), 1] = np.exp(np.minimum(roughness, design.stiffest + shrinkage))
        weights[:, 2] = np.exp(shrinkage)
        scales, self._weights = np.sqrt(weights), weights[:, 1:]
        logs = [log[part.terms] for part, log in zip(self.parts, others, strict=True)]
        self._dense_weights = np.exp(np.concatenate([[-np.inf], *logs]))

        self._factor, rotated, rest = banded.triangularise(
            *design.rows, design.sides, scales.ravel(), size
        )
        self._prior_factor = banded.triangularise(
            *design.prior_rows, np.empty((2 * size, 0)), scales[:, 1:].ravel(), size
        )[0]
        dense_prior = np.diag(np.sqrt(np.append(self._dense_weights, 0)))
        corner = triangle(np.vstack([design.rest, rest, dense_prior]))
        self._dense_root = lapack.dtrtri(corner[:-1, :-1])[0]
        self._dense = self._dense_root @ corner[:-1, -1]
        imitations = banded.back_substitute(self._factor, rotated)  # Of each dense column, and y.
        self._spline = imitations[:, -1:] - imitations[:, :-1] @ self._dense[:, None]
        self._spline_root = imitations[:, :-1] @ self._dense_root

        free = self.series.n - 1
        shown = float(corner[-1, -1] ** 2 / free + ROUNDING_VARIANCE)
        self.noise = self.series.noise or shown
        self.likelihood = float(
            np.log(self._prior_factor[:, 0] / self._factor[:, 0]).sum()
            + np.log(self._dense_weights[1:]).sum() / 2
            + self.series.log_precision
            - np.log(np.abs(corner.diagonal()[:-1])).sum()
            - free / 2 * (np.log(self.noise) + shown / self.noise - 1)
        )

    @property
    def curve(self) -> Curve:
        return Curve(self.splines, self.parts, self._spline, self._dense)

    def variance(self, x: Array) -> Array:
        """The variance of the fitted values at increasing points, over the noise variance."""
        rows = self.splines.rows(x)
        dense = dense_columns(self.parts, x) @ self._dense_root
        dense -= banded.multiply(*rows, self._spline_root)
        return banded.variances(*rows, self._factor) + np.sum(dense**2, axis=1)

    def coefficients(self, index: int) -> Array:
        """Those of one part."""
        return self._dense[self.design.columns[index]]

    def coefficient_variances(self, index: int) -> Array:
        """Their variances, over the noise variance."""
        return np.sum(self._dense_root[self.design.columns[index]] ** 2, axis=1)

    def unexplained(self, columns: Array) -> Array:
        """A root of the Gram matrix of more columns and y, once the model has had its share."""
        design = Design(self.series, self.splines, self.parts, columns)
        scales = np.sqrt(np.column_stack([np.ones(len(self._weights)), self._weights])).ravel()
        rest = banded.triangularise(*design.rows, design.sides, scales, self.splines.size)[2]
        known = len(self._dense)
        prior = np.sqrt(self._dense_weights)[:, None] * np.eye(known, rest.shape[1])
        return triangle(np.vstack([design.rest, rest, prior]))[known:, known:]

    @cached_property
    def residuals(self) -> Array:
        return self.series.y - self.curve(self.series.x)

    @property
    def squares(self) -> Array:
        """What each row adds to the empirical risk, under the weights that the user gave."""
        series = self.series
        return (series.weights * self.residuals**2 + series.scatter) / series.precisions

    @cached_property
    def leverages(self) -> Array:
        return np.minimum(self.series.weights * self.variance(self.series.x), 1 - TINY)

    @property
    def is_local(self) -> bool:
        """Whether the roughness weight varies."""
        return bool(self.penalties[0].rate)

    @property
    def is_plain(self) -> bool:
        return not (self.is_local or self.parts)

    @cached_property
    def usages(self) -> list[Usage]:
        """What the fit makes of each penalty."""
        rows = self.design.prior_rows
        removed = banded.variances(*rows, self._prior_factor) - banded.variances(
            *rows, self._factor
        )
        removed -= np.sum(banded.multiply(*rows, self._spline_root) ** 2, axis=1)
        dof = np.maximum(removed.reshape(-1, 2) * self._weights, TINY)
        energy = banded.multiply(*rows, self._spline).reshape(-1, 2) ** 2 * self._weights
        energy = energy / self.noise + TINY
        cells = self.splines.cells
        usages = [Usage(energy[:cells, 0], dof[:cells, 0]), Usage(energy[:, 1], dof[:, 1])]

        dof = np.maximum(1 - self._dense_weights * np.sum(self._dense_root**2, axis=1), TINY)
        energy = self._dense_weights * self._dense**2 / self.noise + TINY
        for part, own in zip(self.parts, self.design.columns, strict=True):
            usages.append(Usage(*(np.bincount(part.terms, v[own]) for v in (energy, dof))))
        return usages

    @property
    def dof(self) -> float:
        """The trace of the hat matrix."""
        return 1 + sum(float(usage.dof.sum()) for usage in self.usages)

    @property
    def model_weight(self) -> float:
        """The nats that name the parts, and one for each degree of freedom of the walks."""
        weights = sum(map(Penalty.freedom, self.penalties, self.usages)) + bool(self.splines.warp)
        return weights + sum(part.model_weight for part in self.parts)

    @cached_property
    def evidence(self) -> float:
        """The log marginal likelihood, less the nats spent on the penalties, parts and noise."""
        costs = sum(map(Penalty.cost, self.penalties, self.usages)) + self.series.model_weight
        costs += (
            WARP_COST
            * bool(self.splines.warp)
            * (
                self.splines.warp.place != self.series.evening[0].place
                or self.series.evening[1] < 0.15
            )
        )
        costs += SIGNAL_COST * min(self.dof - 1, 1)
        return self.likelihood - costs - sum(part.model_weight for part in self.parts)
