"""A fitted curve on (0, 1), apart from the samples that it came from."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from qtt.kernels import banded
from qtt.kernels.compiler import Array
from qtt.models.spline.splines import Splines

if TYPE_CHECKING:
    from qtt.models.spline.design import Part

BLOCK = 2**14


def dense_columns(parts: tuple[Part, ...], x: Array) -> Array:
    """The constant and the parts' functions."""
    return np.column_stack([np.ones(len(x)), *(part(x) for part in parts)])


@dataclass(frozen=True, eq=False)
class Curve:
    """A spline, a constant and some parts, with the coefficients of each."""

    splines: Splines
    parts: tuple[Part, ...]
    spline: Array
    dense: Array

    def __call__(self, x: Array) -> Array:
        return np.concatenate(
            [self._values(block) for block in np.split(x, range(BLOCK, len(x), BLOCK))]
        )

    @property
    def breaks(self) -> Array:
        """The points where it is not smooth."""
        return np.unique(
            np.concatenate(
                [
                    self.splines.inner_edges,
                    self.splines.warp.breaks,
                    *(part.breaks for part in self.parts),
                ]
            )
        )

    @property
    def frequency(self) -> float:
        """The most cycles that it makes over (0, 1) between breaks; 0 for polynomials."""
        return max([float(bool(self.splines.warp)), *(part.fastest for part in self.parts)])

    def _values(self, x: Array) -> Array:
        spline = banded.multiply(*self.splines.rows(x), self.spline)[:, 0]
        return spline + dense_columns(self.parts, x) @ self.dense
