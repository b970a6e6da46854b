"""What a fit's residuals still show: a bump, correlation, or noise that varies."""

from typing import NamedTuple

import numpy as np

from qtt.inference.noise import Profile, profile
from qtt.models.spline.posterior import Posterior

BUMP = 8.0  # In χ², beyond the 2·log n that noise reaches.
RUN, ONE_SIDED = 5, 3.9  # So many rows of noise have (Σr)²/Σr² above this one time in fifty.


class Bump(NamedTuple):
    """A run of rows whose residuals have a mean of some height."""

    rows: slice
    height: float


def find_bump(fit: Posterior) -> Bump | None:
    """The run whose mean takes the most off χ², if chance does not allow it: a scan statistic."""
    pulls, weights = fit.series.weights * fit.residuals, fit.series.weights
    found, most, stride = None, fit.noise * (BUMP + 2 * np.log(len(pulls))), 1
    while len(pulls) > 3:
        pulls, weights = pulls[1:] + pulls[:-1], weights[1:] + weights[:-1]
        gains = pulls**2 / weights
        if gains[at := int(gains.argmax())] > most:
            rows = slice(at * stride, (at + 2) * stride)
            found, most = Bump(rows, pulls[at] / weights[at]), gains[at]
        pulls, weights, stride = pulls[::2], weights[::2], 2 * stride
    return found


def is_correlated(fit: Posterior) -> bool:
    """Whether neighbouring residuals agree more than chance allows."""
    residuals = np.sqrt(fit.series.weights / fit.noise) * fit.residuals
    return bool(residuals[1:] @ residuals[:-1] > 3 * np.sqrt(len(residuals)))


def noise_profile(fit: Posterior) -> Profile | None:
    """How the noise varies, read from the rows whose residuals do not look like signal.

    For normal noise (Σr)²/Σr² is independent of Σr², so leaving runs out by it brings no bias.
    """
    series, window = fit.series, np.ones(RUN)
    if series.noise or fit.is_exact or len(series) < RUN:
        return None
    residuals = np.sqrt(series.weights) * fit.residuals
    sums, squares = (np.convolve(each, window, "valid") for each in (residuals, residuals**2))
    kept = np.where(np.convolve(sums**2 > ONE_SIDED * squares, window), 1e-3, 1.0)
    dof = series.counts - 1 + kept * (1 - fit.leverages)
    return profile(series.x, series.squares(np.sqrt(kept) * fit.residuals), dof)
