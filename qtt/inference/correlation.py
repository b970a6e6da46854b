"""Short-range correlation along one variable, which may be noise or rough signal.

The values, in the order of their inputs, are read as a smooth trend plus an autoregression of
order 1, and the correlation maximises their marginal likelihood.
"""

from dataclasses import replace
from itertools import product
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from qtt.data.samples import Samples
from qtt.inference.gaussian import WeightSpace
from qtt.kernels.compiler import Array

FEWEST = 40
CORRELATIONS = 1 - 0.75 ** np.arange(18)
SPANS = 10  # The samples must hold so many correlation lengths, or it is the trend's own detail.
COSINES = 40  # Of the trend. More would follow finer trends, and cost time.
RIDGES = 10.0 ** np.arange(-6, 3)
CLEAR = 2.0  # In nats over white noise.
LAG = 3
LOUDEST = 13.0  # Innovations over the median squared bend: up to 7 on a grid, twice that off it.
PREDICTED = 1.6  # In median squared bends: half the error of a line between neighbours.
ROUGHEST, SMOOTHEST = 1.2, 8.0  # Growths of the variogram: 1 for white noise, 3 for a random walk.


class Correlation(NamedTuple):
    """The noise's correlation between `neighbours`, and its `long_run` variance.

    A smooth trend is as uncertain under it as under white noise of that variance.
    """

    neighbours: float
    long_run: float
    is_clear: bool

    def whitened(self, samples: Samples) -> Samples:
        """The samples under the white noise that hides as much of a trend."""
        noise = self.long_run * float(samples.weights.mean())
        # Merged rows may be correlated within, though their means are not.
        return (
            replace(samples, noise=noise) if self.neighbours or samples.scatter.any() else samples
        )


def is_rough(x: Array, y: Array, missed: float) -> bool:
    """Whether the detail about a smooth trend could be an autoregression.

    Its variogram then grows with the lag, though less than a smooth function's would. And a line
    between neighbours is about as good as a fit whose mean square at inputs left out is `missed`.
    """
    if len(x) < FEWEST:
        return False
    trend = _trend_features(x)
    detail = y - trend @ np.linalg.lstsq(trend, y)[0]
    near, far = (min(np.median(bends(x, own, lag) ** 2) for own in (y, detail)) for lag in (1, LAG))
    return bool(ROUGHEST * near < far < SMOOTHEST * near and missed > PREDICTED * near)


def _trend_features(x: Array) -> Array:
    places, orders = (x - x[0]) / (x[-1] - x[0]), np.arange(1, min(COSINES, len(x) // 4) + 1)
    # Cosines alone would be level at both ends.
    return np.column_stack([np.vander(places - 0.5, 3), np.cos(np.pi * np.outer(places, orders))])


def correlation_of(x: Array, y: Array) -> Correlation:
    """The likeliest autoregression about a smooth trend, for increasing `x`."""
    count, rows = len(x), np.column_stack([_trend_features(x), y])
    roughness = np.r_[1, 1e-2, 1e-6, np.arange(1, rows.shape[1] - 3) ** 4.0]
    own, lagged = rows.T @ rows, rows[1:].T @ rows[:-1]
    inner = own - rows[[0, -1]].T @ rows[[0, -1]]

    def cost(rho: float, ridge: float) -> tuple[float, float, float]:
        gram = own - rho * (lagged + lagged.T) + rho**2 * inner
        prior = ridge * (1 - rho) ** 2 * roughness
        fit = WeightSpace(gram[:-1, :-1].copy(), gram[-1, :-1], prior + 1e-12 * count)
        innovation = max(gram[-1, -1] - fit.squares, 1e-14 * count) / count
        volume = fit.log_determinant - np.log(prior).sum() - np.log1p(-(rho**2))
        return (count * np.log(innovation) + volume) / 2, rho, innovation / (1 - rho) ** 2

    allowed = CORRELATIONS[count * (1 - CORRELATIONS) >= min(SPANS, count)]
    costs = [cost(*pair) for pair in product(allowed, RIDGES)]
    least, white = min(costs)[0], min(costs[: len(RIDGES)])[0]
    # A rougher trend and less correlation fit alike, and would give too narrow a band.
    _, rho, long_run = max((each for each in costs if each[0] <= least + 1), key=itemgetter(2))
    # A peak that the cosines miss raises the mean square of the innovations, but not their median.
    long_run = min(long_run, LOUDEST * np.median(bends(x, y, 1) ** 2) / (1 - rho) ** 2 or long_run)
    return Correlation(float(rho), float(long_run), white - least > CLEAR)


def bends(x: Array, y: Array, lag: int) -> Array:
    """How far each value is from the line through those `lag` places before and after it."""
    share = (x[lag:-lag] - x[: -2 * lag]) / (x[2 * lag :] - x[: -2 * lag])
    line = (1 - share) * y[: -2 * lag] + share * y[2 * lag :]
    return (y[lag:-lag] - line) / np.sqrt(1 + share**2 + (1 - share) ** 2)
