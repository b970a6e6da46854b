"""A guard against curves that swing between samples, which the evidence cannot see."""

from collections.abc import Sequence

import numpy as np

from qtt.kernels.compiler import Array
from qtt.models.spline.posterior import Posterior
from qtt.models.spline.series import Series

PROBES = np.array([0.2, 0.5, 0.8])  # Places in each gap.
AROUND = np.arange(-2, 4)  # The rows whose range a curve may fill, if it oscillates.
MOST_GAPS = 200  # The widest are probed.
CERTAIN = 3  # An excursion of so many standard errors is a finding.
TOLERATED = 0.3  # Of the error of straight lines through the samples. Less would cost precision.


def swings(fit: Posterior, others: Sequence[Posterior]) -> bool:
    """Whether the fit goes far past its values at the samples around gaps, and is unsure of it.

    Its doubt is its variance and its distance from the best such fit of another degree.
    """
    series = fit.series
    widths = np.diff(series.x)
    gaps = np.sort(np.argsort(widths)[-MOST_GAPS:])
    points = (series.x[gaps, None] + widths[gaps, None] * PROBES).ravel()
    values, fitted = fit.curve(points), series.y - fit.residuals
    ends = np.repeat(fitted.take(gaps + AROUND[:, None], mode="clip"), len(PROBES), axis=1)
    squares = (values - values.clip(ends.min(axis=0), ends.max(axis=0))) ** 2
    limit = TOLERATED * len(PROBES) * _zigzag(series)
    if squares.sum() <= limit:
        return False
    doubt = fit.noise * fit.variance(points)
    rivals = [
        other
        for other in others
        if other.splines.degree != fit.splines.degree and other.part_names == fit.part_names
    ]
    if rivals:
        doubt += (max(rivals, key=lambda rival: rival.evidence).curve(points) - values) ** 2
    return bool(squares @ (squares < CERTAIN**2 * doubt) > limit)


def _zigzag(series: Series) -> Array:
    """The sum of each sample's squared distance from the line through its neighbours."""
    x, y = series.x, series.y
    shares = (x[1:-1] - x[:-2]) / (x[2:] - x[:-2] + 1e-300)
    return np.sum((y[1:-1] - y[:-2] - shares * (y[2:] - y[:-2])) ** 2) + 1e-20
