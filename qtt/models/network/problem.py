"""Weighted least squares over a design, and a network's standing in it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from qtt.data.samples import Samples
from qtt.kernels.compiler import Array
from qtt.models.network.design import Design
from qtt.models.network.shrinkage import Shrinkage
from qtt.network.network import Network
from qtt.selection.complexities import dimension
from qtt.selection.criterion import ROUNDING_RISK


@dataclass(frozen=True, eq=False)
class Model:
    """A network plus a constant, its residuals, their weighted squares, and its degrees of freedom.

    The constant is apart so that a product of factors stays rank one whatever the origin of y.
    """

    network: Network
    offset: float
    residuals: Array
    squares: float
    dof: float


@dataclass(frozen=True, eq=False)
class Problem:
    """A weight, a count and a target for each column of a design.

    Attributes
    ----------
    n, scatter
        The number of observed values, and their squares about the targets.
    known_noise
        The variance of the noise, or 0 if the residuals must tell.
    fits_offset, shrinks
        Whether a model has a constant of its own, and whether its entries are shrunk.
    """

    design: Design
    weights: Array
    counts: Array
    targets: Array
    n: float
    scatter: float
    known_noise: float
    fits_offset: bool = False
    shrinks: bool = False

    @staticmethod
    def of(design: Design, samples: Samples, **options: bool) -> Problem:
        weights, counts = (np.tile(a, samples.outputs) for a in (samples.weights, samples.counts))
        n, scatter = samples.n * samples.outputs, float(samples.scatter.sum())
        return Problem(
            design, weights, counts, samples.y.T.flatten(), n, scatter, samples.noise, **options
        )

    def shifted(self, offset: float) -> Problem:
        """The problem that is left for the network."""
        return replace(self, targets=self.targets - offset) if offset else self

    def model(self, network: Network, offset: float) -> Model:
        residuals = self.targets - self.design.values(network) - offset
        dof = dimension(network.shapes) + self.fits_offset
        return Model(network, offset, residuals, float(self.weights @ residuals**2), dof)

    def freedom(self, model: Model) -> float:
        """The degrees of freedom left to the residual, taken to be at least a few."""
        return max(self.n - model.dof, self.n / 20)

    def noise(self, model: Model) -> float:
        left = (model.squares + self.scatter) / self.freedom(model)
        return self.known_noise or max(left, ROUNDING_RISK)

    def resolution(self, model: Model) -> float:
        """About the variance with which the samples fix one entry."""
        return self.noise(model) / self.freedom(model)

    def significance(self, model: Model) -> float:
        """The same, with room for the luck of a model that uses up many of the samples."""
        return self.resolution(model) * self.n / self.freedom(model)

    def shrinkage(self, model: Model) -> Shrinkage | None:
        return Shrinkage(self.noise(model), self.resolution(model)) if self.shrinks else None
