"""The prior of a table: k(x, x′) = 1 + Σ_i c_i(x_i, x_i′) + a·Π_i f_i(x_i, x_i′).

This is a functional ANOVA: a constant, a curve in each input, and one part in which the inputs
interact. Each input's c and f come from one blend of Matérn correlations.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit

from qtt.kernels.compiler import Array
from qtt.models.gaussian_process.inputs import Input

# An input's settings. Each has a usual value, a deviation common to all inputs, and its own.
LINE, CURVE, SHARE, LENGTH, ROUGHNESS, WARP, TILT, NOISE_SCALE, JUMP, SLOPE = range(10)
USUAL, COMMON, OWN = np.array(
    [
        (-1.0, 2.0, 1.5),  # The log variance of its straight line.
        (-1.6, 2.0, 2.0),  # That of its curve.
        (0.7, 2.0, 2.0),  # The log odds of its share in the product.
        (0.2, 1.5, 1.0),  # Its log length.
        (-2.0, 3.0, 2.0),  # The log odds of roughness.
        (0.3, 0.4, 0.4),  # Its warp.
        (0.0, 1.0, 0.5),  # How the log variance of the product grows with its trend.
        (0.0, 1.0, 0.5),  # How that of the noise does.
        (0.0, 1.0, 1.5),  # The log of the lag across each of its jumps.
        (-2.5, 2.0, 1.5),  # The log variance of a line in its factor.
    ]
).T
# Log variances, as usual values and deviations: of the product, the noise, and the minor inputs'
# lines and curves, which all share theirs.
PRODUCT, NOISE, MINOR = 0, 1, [2, 3]
USUAL_SCALES, SCALES = np.array([(0.0, 2.0), (-2.5, 4.0), (-4.0, 3.0), (-5.0, 3.0)]).T
LEAST_NOISE = 1e-9
STEEPEST = 2.0  # Bounds tilt and noise scale, which run away where outputs are exactly constant.
DIFFERENCE = 1e-4


@dataclass(frozen=True, eq=False)
class Prior:
    """A covariance, named by coordinates that are standard normal before any data are seen.

    An input's settings are the sum of a part of its own and a part common to all inputs, so that
    what holds for most inputs is learned from all of them.

    Attributes
    ----------
    inputs, minor
        The inputs with settings of their own, and the rest, which have only a curve of usual shape.
    interacting
        The positions in `inputs` of those that enter the product.
    coordinates
        Each input's own, then the common ones, then those of the scales.
    names
        The nats that it took to choose the inputs and their jumps.
    """

    inputs: tuple[Input, ...]
    minor: tuple[Input, ...]
    interacting: tuple[int, ...]
    coordinates: Array
    names: float = 0.0

    @staticmethod
    def usual(inputs: tuple[Input, ...], minor: tuple[Input, ...]) -> Prior:
        size = (len(inputs) + 1) * len(OWN) + len(SCALES)
        return Prior(inputs, minor, tuple(range(len(inputs))), np.zeros(size))

    def steeper(self, log_variance: float) -> Prior:
        """From the usual prior, one whose lines have about this log variance in all."""
        coordinates, minor = self.coordinates.copy(), MINOR[0] - len(SCALES)
        if self.minor:
            coordinates[minor] = (log_variance - USUAL_SCALES[minor]) / SCALES[minor]
        else:
            coordinates[len(self.inputs) * len(OWN) + LINE] = (log_variance - USUAL[LINE]) / COMMON[
                LINE
            ]
        return replace(self, coordinates=coordinates)

    @cached_property
    def settings(self) -> Array:
        """A row for each input."""
        rows = self.coordinates[: -len(SCALES)].reshape(-1, len(OWN))
        settings = USUAL + rows[-1] * COMMON + rows[:-1] * OWN
        settings[:, [LINE, CURVE, SHARE, SLOPE]] -= np.log(len(self.inputs))
        return settings

    @cached_property
    def scales(self) -> Array:
        return np.exp(USUAL_SCALES + SCALES * self.coordinates[-len(SCALES) :])

    @property
    def has_jumps(self) -> bool:
        return any(feature.steps.any() for feature in self.inputs)

    @property
    def amplitude(self) -> float:
        """The variance of the product part."""
        return float(self.scales[PRODUCT])

    @property
    def noise(self) -> float:
        """The variance of the noise at weight 1, where the trend is 0."""
        return float(self.scales[NOISE]) + LEAST_NOISE

    @cached_property
    def covariances(self) -> list[Array]:
        """For each input, those of its curve and of its factor at the nodes: (2, nodes, nodes)."""
        pairs = map(covariances, self.inputs, self.settings[:, None])
        return [pair[:, 0] for pair in pairs]

    @cached_property
    def minor_covariances(self) -> list[Array]:
        """For each minor input, those of its line and of its curve at a scale of 1."""
        settings = np.tile(USUAL, (2, 1))
        settings[:, [LINE, CURVE]] = -np.inf
        settings[0, LINE] = settings[1, CURVE] = -np.log(len(self.minor) or 1)
        return [covariances(feature, settings)[0] for feature in self.minor]

    def felt(self, column: int) -> list[int]:
        """The settings that an input's covariances depend on."""
        feature = self.inputs[column]
        of_numbers = [LINE, WARP, TILT, SLOPE] * bool(feature.line.any())
        return [CURVE, SHARE, LENGTH, ROUGHNESS, *of_numbers, *[JUMP] * bool(feature.steps.any())]

    def with_slopes(self, column: int) -> tuple[Array, Array]:
        """An input's covariances in B-splines, and their slopes: (2, `felt`, nodes, nodes)."""
        steps = DIFFERENCE * np.eye(len(OWN) + 1, len(OWN))[[-1, *self.felt(column)]]
        feature = self.inputs[column]
        stepped = covariances(feature, self.settings[column] + steps)
        stepped[:, 1:] = (stepped[:, 1:] - stepped[:, :1]) / DIFFERENCE
        if feature.line.any():  # Categories are their own B-splines.
            stepped = feature.to_splines @ stepped @ feature.to_splines.T
        return stepped[:, 0], stepped[:, 1:]

    def trends(self, points: Array) -> Array:
        """Each input's trend at some points: (inputs, points)."""
        return np.array([feature.read_off(feature.trend, points) for feature in self.inputs])

    def noise_scale(self, trends: Array) -> Array:
        """The variance of the noise at points with these trends, over `noise`."""
        return np.exp(STEEPEST * np.tanh(self.settings[:, NOISE_SCALE] / STEEPEST) @ trends)

    def log_noise_slopes(self, trends: Array) -> Array:
        """At points with these trends, the derivatives of the log noise by the coordinates."""
        by_settings = np.zeros((trends.shape[1], *self.settings.shape))
        by_settings[:, :, NOISE_SCALE] = (
            trends.T / np.cosh(self.settings[:, NOISE_SCALE] / STEEPEST) ** 2
        )
        return self.by_coordinates(by_settings, np.eye(len(SCALES))[[NOISE] * len(by_settings)])

    def stretch(self, column: int) -> float:
        """How fast the product changes along an input."""
        shortness = max(np.exp(-self.settings[column, LENGTH]), 1)
        return float(np.sqrt(self.variation(column)) * shortness)

    def variation(self, column: int) -> float:
        """The share of the product's variance that changes with an input."""
        factor, masses = self.covariances[column][1], self.inputs[column].masses
        return max(1 - float(masses @ factor @ masses / (masses @ factor.diagonal())), 0.0)

    def by_coordinates(self, by_settings: Array, by_scales: Array) -> Array:
        """The chain rule, from derivatives of shapes (..., inputs, settings) and (..., scales)."""
        own = (by_settings * OWN).reshape(*by_settings.shape[:-2], -1)
        common = by_settings.sum(axis=-2) * COMMON
        return np.concatenate([own, common, by_scales * SCALES], axis=-1)


def correlation(lags: Array, roughness: Array) -> Array:
    """A blend of the Matérn correlations of orders ∞, 3/2 and 1/2."""
    rough, scaled = expit(roughness), np.sqrt(3) * lags
    return (
        (1 - rough) ** 2 * np.exp(-np.minimum(lags**2 / 2, 50))
        + 2 * rough * (1 - rough) * (1 + scaled) * np.exp(-scaled)
        + rough**2 * np.exp(-lags)
    )


def covariances(feature: Input, settings: Array) -> Array:
    """Those of the curve and of the factor, for each row of settings."""
    each, share = settings.T[:, :, None, None], expit(settings[:, SHARE, None, None])
    # Most rows have the shape of the first, whose correlations are dear.
    shapes = settings[:, [WARP, LENGTH, JUMP, ROUGHNESS]]
    is_own = np.r_[True, (shapes[1:] != shapes[0]).any(axis=1)]
    places = (is_own.cumsum() - 1) * is_own
    correlations, centred = (own[places] for own in _correlations(feature, *shapes[is_own].T))
    curve = np.exp(each[CURVE]) * centred
    curve += np.exp(each[LINE]) * np.outer(feature.line, feature.line)
    tilt = np.exp(STEEPEST * np.tanh(each[TILT] / STEEPEST) * feature.trend / 2)
    factor = 1 - share + share * correlations
    line = feature.line / max(np.abs(feature.line).max() / 2, 1)  # A product magnifies long tails.
    factor += np.exp(each[SLOPE]) * np.outer(line, line)
    return np.array([curve, factor * tilt * tilt.mT])


def _correlations(
    feature: Input, warps: Array, lengths: Array, jumps: Array, roughness: Array
) -> tuple[Array, Array]:
    """Those between an input's nodes, and the same centred and scaled to variance 1."""
    lags = feature.lags(warps, np.exp(lengths), np.exp(jumps))
    correlations = correlation(lags, roughness[:, None, None])
    if feature.steps.any():
        correlations = feature.sides[2] @ correlations @ feature.sides[2].T
    # Centred and scaled, a curve tends to a straight line as its length grows, and not to zero.
    means = (correlations @ feature.masses)[:, None]
    mean = (means @ feature.masses)[:, None]
    return correlations, (correlations - means - (means.mT - mean)) / (1 + 1e-4 - mean)
