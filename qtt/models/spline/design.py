"""The columns of one model, and its samples reduced to a few rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar, Protocol, Self

import numpy as np
from scipy.linalg import lapack

from qtt.inference.fellner_schall import Penalty
from qtt.kernels import banded
from qtt.kernels.compiler import Array, plain
from qtt.models.spline.curve import dense_columns
from qtt.models.spline.series import Series
from qtt.models.spline.splines import Splines

if TYPE_CHECKING:
    from qtt.models.spline.posterior import Posterior

STIFFEST = 1e24  # Roughness rows heavier than this, against the shrinkage, drown it in rounding.
WIDE = 8


class Part(Protocol):
    """A few functions of low tensor rank that a spline would need many coefficients for."""

    name: ClassVar[str]

    @property
    def breaks(self) -> Array:
        """The points where its functions are not smooth, all on the dyadic grid."""

    @property
    def fastest(self) -> float:
        """The most cycles that they make over (0, 1) between breaks; 0 for straight lines."""

    @property
    def terms(self) -> Array:
        """For each function, which term of the part's penalty it falls under."""

    @property
    def model_weight(self) -> float:
        """The nats that it takes to name this part."""

    def __call__(self, x: Array) -> Array:
        """The functions' values, (points, functions)."""

    def revised(self, fit: Posterior, index: int) -> tuple[Self, Penalty] | None:
        """The part and its penalty moved to suit a fit, in which it has this index; or nothing."""

    def doubt(self, x: Array, coefficients: Array) -> Array | float:
        """The variance that comes from not knowing where the part lies."""


def triangle(rows: Array) -> Array:
    """The square upper factor of a QR decomposition."""
    size = rows.shape[1]
    if size > WIDE:  # Cholesky is six times faster, and exact enough unless columns nearly cancel.
        gram = rows.T @ rows
        upper, failed = lapack.dpotrf(gram)
        if not failed and (upper.diagonal() ** 2 > 1e-8 * gram.diagonal()).all():
            return upper
    upper = np.zeros((size, size))
    upper[: len(rows)] = np.triu(lapack.dgeqrf(rows)[0][:size])
    return upper


class Design:
    """A series reduced to one row for each B-spline, so that a fit's cost is free of its length."""

    def __init__(
        self, series: Series, splines: Splines, parts: Sequence[Part] = (), *more: Array
    ) -> None:
        self.series, self.splines, self.parts = series, splines, tuple(parts)
        size, width = splines.size, splines.degree + 1
        dense = np.column_stack([dense_columns(self.parts, series.x), *more, series.y])
        factor, rotated, rest = banded.triangularise(
            *splines.rows(series.x), dense, np.sqrt(series.weights), size
        )
        self.work = (len(series) + 30 * size) * dense.shape[1]  # Each fit is tuned many times.
        self.rest = triangle(rest)
        self.rest[-1, -1] = np.hypot(self.rest[-1, -1], np.sqrt(series.scatter.sum()))

        # Each B-spline starts three rows: of the samples, of roughness and of shrinkage.
        band, sides = np.zeros((size, 3, width)), np.zeros((size, 3, dense.shape[1]))
        band[:, 0], band[: splines.cells, 1], band[:, 2, 0] = factor, splines.roughness_rows(), 1
        sides[:, 0] = rotated
        self.rows = np.repeat(np.arange(size), 3), band.reshape(3 * size, -1)
        self.prior_rows = np.repeat(np.arange(size), 2), plain(band[:, 1:].reshape(2 * size, -1))
        self.sides = sides.reshape(3 * size, -1)
        self.stiffest = np.log(STIFFEST / np.sum(band[: splines.cells, 1] ** 2, axis=1))

        ends = np.cumsum([1, *(len(part.terms) for part in parts)])
        self.columns = [slice(*pair) for pair in zip(ends[:-1], ends[1:], strict=True)]
