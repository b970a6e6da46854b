"""Peers in one variable: SciPy's interpolants and splines, and a Gaussian process."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import interpolate

from benchmarks import gaussian_process
from benchmarks.survey.problems import Split

MOST_PROCESS_ROWS = 1000
MOST_SMOOTHING_ROWS = 1000


def _sites(split: Split) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The distinct inputs, their mean outputs and their counts, and the points within range."""
    x, site, counts = np.unique(split.x[:, 0], return_inverse=True, return_counts=True)
    return x, np.bincount(site, split.y) / counts, counts, split.points[:, 0].clip(x[0], x[-1])


def interpolant(kind: Callable, split: Split) -> np.ndarray:
    x, y, _, points = _sites(split)
    return kind(x, y)(points)


def smoothing_spline(split: Split) -> np.ndarray:
    x, y, counts, points = _sites(split)
    # SciPy seeks its penalty between 0 and n, a range that suits gaps of about a third.
    unit = 3 * np.ptp(x) / len(x)
    return interpolate.make_smoothing_spline(x / unit, y, counts)(points / unit)


def regression_spline(split: Split) -> np.ndarray:
    """Cubic, with as many knots at quantiles as generalised cross-validation prefers."""
    x, y, counts, points = _sites(split)
    if len(x) < 5:
        raise ValueError("too few sites for a cubic")
    within = max(split.y @ split.y - counts @ y**2, 0)

    def fitted(pieces: int) -> tuple[float, interpolate.BSpline]:
        knots = np.pad(x[np.linspace(0, len(x) - 1, pieces + 1).astype(int)], 3, "edge")
        spline = interpolate.make_lsq_spline(x, y, knots, w=np.sqrt(counts), method="norm-eq")
        squares = within + counts @ (spline(x) - y) ** 2
        return squares / (len(split.y) - pieces - 3) ** 2, spline

    sizes = np.unique(np.geomspace(1, max(len(x) // 3, 1), 30).astype(int))
    return min(map(fitted, sizes), key=lambda pair: pair[0])[1](points)


def process(split: Split) -> np.ndarray:
    """Exact up to a thousand rows. More are first averaged in that many runs of neighbours."""
    order = np.argsort(split.x[:, 0])
    runs = np.array_split(np.c_[split.x, split.y][order], min(len(order), MOST_PROCESS_ROWS))
    x, y = np.transpose([run.mean(axis=0) for run in runs])
    return gaussian_process.predict(x, y, split.points[:, 0])


def polynomial(degree: int, split: Split) -> np.ndarray:
    return np.polynomial.Polynomial.fit(split.x[:, 0], split.y, degree)(split.points[:, 0])


def peers(n: int) -> dict[str, Callable[[Split], np.ndarray]]:
    found = {
        "nearest": partial(interpolant, partial(interpolate.interp1d, kind="nearest")),
        "linear": partial(interpolant, partial(interpolate.make_interp_spline, k=1)),
        "PCHIP": partial(interpolant, interpolate.PchipInterpolator),
        "cubic": partial(interpolant, interpolate.CubicSpline),
        "line": partial(polynomial, 1),
        "regression spline": regression_spline,
        "process": process,
    }
    return found | ({"smoothing spline": smoothing_spline} if n <= MOST_SMOOTHING_ROWS else {})
