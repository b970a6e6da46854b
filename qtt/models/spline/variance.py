"""The uncertainty of a fitted curve."""

from dataclasses import dataclass

import numpy as np

from qtt.kernels.compiler import Array


@dataclass(frozen=True, eq=False)
class CurveVariance:
    """A variance along one variable, interpolated between its values at increasing points."""

    points: Array
    values: Array

    def __post_init__(self) -> None:
        if self.points.ndim != 1 or not self.points.size or self.points.shape != self.values.shape:
            raise ValueError("The variance needs one value for each of its points.")

    def __call__(self, points: Array) -> Array:
        return np.interp(points[:, 0], self.points, self.values)
