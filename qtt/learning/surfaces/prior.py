"""The roughness penalty, written as the covariance of the function that it expects.

The function is a constant, plus a curve in each input, plus a part in which inputs interact. That
part's covariance is a product over the inputs, so its penalty is a weighted Frobenius norm of the
coefficient tensor.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qtt.kernels.compiler import Array
from qtt.learning.surfaces.inputs import Input

# An input's settings: the log variance of its own curve, the log odds of its share in the product,
# its log length, the log odds of roughness, and its warp.
CURVE, SHARE, LENGTH, ROUGHNESS, WARP = range(5)
OWN_DEVIATIONS = np.array([2.0, 2.0, 1.0, 2.0, 0.3])
COMMON_DEVIATIONS = np.array([2.0, 2.0, 1.5, 3.0, 0.3])
SCALE_DEVIATIONS = np.array([2.0, 4.0])  # Of the log variances of the product and of the noise.
LEAST_NOISE = 1e-9
IMAGINARY_STEP = 1e-30


@dataclass(frozen=True, eq=False)
class Prior:
    """A covariance, named by coordinates that are standard normal before any data are seen.

    An input's settings are the sum of a part of its own and a part common to all inputs, so that
    a hundred inputs that do not matter are switched off together.

    Attributes
    ----------
    interacting
        The inputs that enter the product.
    coordinates
        Each input's own, then the common ones, then those of the two scales.
    """

    inputs: tuple[Input, ...]
    interacting: tuple[int, ...]
    coordinates: Array

    @cached_property
    def settings(self) -> Array:
        """A row for each input."""
        count, rows = len(self.inputs), self.coordinates[:-2].reshape(-1, len(OWN_DEVIATIONS))
        usual = np.array([np.log(0.2 / count), np.log(2 / count), 0.2, -2.0, 0.4])
        return usual + rows[-1] * COMMON_DEVIATIONS + rows[:-1] * OWN_DEVIATIONS

    @property
    def amplitude(self) -> float:
        """The variance of the product part."""
        return float(np.exp(SCALE_DEVIATIONS[0] * self.coordinates[-2]))

    @property
    def noise(self) -> float:
        """The variance of the noise at weight 1."""
        return float(np.exp(SCALE_DEVIATIONS[1] * self.coordinates[-1] - 2.5)) + LEAST_NOISE

    @cached_property
    def covariances(self) -> list[Array]:
        """For each input, those of its curve and of its factor at the nodes: (2, nodes, nodes)."""
        return list(map(_covariances, self.inputs, self.settings))

    def slopes(self, column: int) -> Array:
        """The derivatives of an input's covariances by each of its settings, by complex steps."""
        steps = self.settings[column] + 1j * IMAGINARY_STEP * np.eye(len(OWN_DEVIATIONS))
        stepped = [_covariances(self.inputs[column], row) for row in steps]
        return np.imag(stepped) / IMAGINARY_STEP

    def stretch(self, column: int) -> float:
        """How fast the product changes along an input."""
        return float(
            np.sqrt(self.variation(column)) * max(np.exp(-self.settings[column, LENGTH]), 1)
        )

    def variation(self, column: int) -> float:
        """The share of the product's variance that changes with an input."""
        factor, masses = self.covariances[column][1], self.inputs[column].masses
        return max(1 - float(masses @ factor @ masses), 0.0)


def by_coordinates(by_settings: Array, by_scales: Array) -> Array:
    """The chain rule, from derivatives of shapes (..., inputs, settings) and (..., 2)."""
    own = (by_settings * OWN_DEVIATIONS).reshape(*by_settings.shape[:-2], -1)
    common = by_settings.sum(axis=-2) * COMMON_DEVIATIONS
    return np.concatenate([own, common, by_scales * SCALE_DEVIATIONS], axis=-1)


def correlation(lags: Array, roughness: complex) -> Array:
    """A blend of analytic, once differentiable and merely continuous functions' correlations."""
    rough = 1 / (1 + np.exp(-roughness))
    return (
        (1 - rough) ** 2 * np.exp(-(lags**2) / 2)
        + 2 * rough * (1 - rough) * (1 + np.sqrt(3) * lags) * np.exp(-np.sqrt(3) * lags)
        + rough**2 * np.exp(-lags)
    )


def _covariances(feature: Input, settings: Array) -> Array:
    lags = feature.distances(settings[WARP]) * np.exp(-settings[LENGTH])
    correlations, share = correlation(lags, settings[ROUGHNESS]), 1 / (1 + np.exp(-settings[SHARE]))
    # Centred and scaled, a curve tends to a straight line as its length grows, and not to zero.
    masses = feature.masses
    means = correlations @ masses
    centred = correlations - means - means[:, None] + masses @ means
    curve = np.exp(settings[CURVE]) * centred / (1 + 1e-6 - masses @ means)
    return np.array([curve, 1 - share + share * correlations])
