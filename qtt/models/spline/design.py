"""The columns of one model, and its samples reduced to a few rows."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np
from scipy.linalg import lapack

from qtt.kernels import banded
from qtt.kernels.compiler import Array
from qtt.models.spline.curve import Part, dense_columns
from qtt.models.spline.series import Series
from qtt.models.spline.splines import Splines

STIFFEST = 1e24  # Roughness rows heavier than this, against the shrinkage, drown it in rounding.
WIDE = 8


def triangle(rows: Array) -> Array:
    """The square upper factor of a QR decomposition."""
    size = rows.shape[1]
    if size > WIDE:  # Cholesky is six times faster, and exact enough unless columns nearly cancel.
        gram = rows.T @ rows
        upper, failed = lapack.dpotrf(gram)
        if not failed and (upper.diagonal() ** 2 > 1e-8 * gram.diagonal()).all():
            return upper
    upper = np.zeros((size, size))
    upper[: len(rows)] = lapack.dgeqrf(rows)[0][:size]
    for row in range(1, size):
        upper[row, :row] = 0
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

        # Each B-spline starts three rows: of roughness, of shrinkage and of the samples.
        roughness = splines.roughness_rows()
        self.band, self.sides = np.zeros((size, 3, width)), rotated
        self.band[: splines.cells, 0], self.band[:, 1, 0], self.band[:, 2] = roughness, 1, factor
        self.stiffest = np.log(STIFFEST / np.einsum("ij,ij->i", roughness, roughness))

        ends = accumulate((len(part.terms) for part in parts), initial=1)
        self.columns = [slice(*pair) for pair in pairwise(ends)]
