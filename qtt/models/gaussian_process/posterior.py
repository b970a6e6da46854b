"""The variance of a Gaussian process that has seen some samples."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qtt.inference.gaussian import FunctionSpace
from qtt.kernels.compiler import Array
from qtt.models.gaussian_process.kernel import Kernel


@dataclass(frozen=True, eq=False)
class Posterior:
    """The function's variance after observations at some `points`, with these `noises`.

    It holds no matrix of points by points, so that its file stays small.
    """

    kernel: Kernel
    points: Array
    noises: Array

    def __post_init__(self) -> None:
        if self.points.shape != (*self.noises.shape, len(self.kernel.curves)):
            raise ValueError("A posterior needs a noise for each point, and all of its inputs.")

    def __call__(self, points: Array) -> Array:
        left = np.empty(len(points))
        for rows, between, variances in self.kernel.against(points, self._embedded):
            left[rows] = variances - self.observed.forms(between.T)
        return np.maximum(left, 0)

    @cached_property
    def _embedded(self) -> list[Array]:
        return self.kernel.embed(self.points)

    @cached_property
    def observed(self) -> FunctionSpace:
        return FunctionSpace(self.kernel.between(self._embedded, self._embedded), None, self.noises)
