"""How values are observed.

Each kind takes a signal of unit spread, the first variable, the number of leading rows that are
samples, and a noise level. It returns the best prediction and an observation for every row.
"""

import numpy as np
from numpy.random import Generator
from scipy import special, stats

Observed = tuple[np.ndarray, np.ndarray]


def exact(f: np.ndarray, t: np.ndarray, n: int, sigma: float, rng: Generator) -> Observed:
    return f, f


def normal(f: np.ndarray, t: np.ndarray, n: int, sigma: float, rng: Generator) -> Observed:
    return f, rng.normal(f, sigma)


def uneven(f: np.ndarray, t: np.ndarray, n: int, sigma: float, rng: Generator) -> Observed:
    scales = rng.choice([5.0, 30.0]) ** (rng.choice([-1, 1]) * (t - t.min()) / np.ptp(t))
    return f, rng.normal(f, sigma * scales / np.sqrt(np.mean(scales**2)))


def _positive(f: np.ndarray, rng: Generator) -> np.ndarray:
    """The same shape, with a mean of 1 and a least value well below that."""
    lifted = f - f.min() + rng.uniform(0.02, 0.3)
    return lifted / lifted.mean()


def multiplicative(f: np.ndarray, t: np.ndarray, n: int, sigma: float, rng: Generator) -> Observed:
    mean, shape = _positive(f, rng), rng.uniform(0.05, 0.5) ** -2
    return mean, rng.gamma(shape, mean / shape)


def heavy_tailed(f: np.ndarray, t: np.ndarray, n: int, sigma: float, rng: Generator) -> Observed:
    return f, f + 0.6 * sigma * rng.standard_t(rng.choice([2.5, 3, 4]), len(f))


def counts(f: np.ndarray, t: np.ndarray, n: int, sigma: float, rng: Generator) -> Observed:
    rate = _positive(f, rng) * 10 ** rng.uniform(0, 2)
    return rate, rng.poisson(rate).astype(float)


def binary(f: np.ndarray, t: np.ndarray, n: int, sigma: float, rng: Generator) -> Observed:
    chance = special.expit(rng.uniform(1, 3) * f + rng.uniform(-1, 1))
    return chance, (rng.random(len(f)) < chance).astype(float)


def rounded(f: np.ndarray, t: np.ndarray, n: int, sigma: float, rng: Generator) -> Observed:
    """The rounding is all or most of the noise. The truth is the value before it."""
    step = 2 * sigma
    return f, step * np.round(rng.normal(f, rng.choice([0, 0.3]) * step) / step)


def clipped(f: np.ndarray, t: np.ndarray, n: int, sigma: float, rng: Generator) -> Observed:
    """A sensor that saturates. The truth is the mean of what it reads."""
    values = rng.normal(f, sigma)
    low, high = np.quantile(values, [rng.uniform(0.1, 0.4), rng.choice([0.85, 1])])

    def mean_excess(limit: float) -> np.ndarray:
        z = (f - limit) / sigma
        return sigma * (z * stats.norm.cdf(z) + stats.norm.pdf(z))

    return low + mean_excess(low) - mean_excess(high), values.clip(low, high)


def correlated(f: np.ndarray, t: np.ndarray, n: int, sigma: float, rng: Generator) -> Observed:
    """An Ornstein–Uhlenbeck process along t, and a little white noise.

    New samples share the process, so the best prediction includes it.
    """
    order = np.argsort(t)
    spacing = np.median(np.diff(np.unique(t[:n])))
    kept = rng.choice([0.6, 0.9]) ** (np.diff(t[order], prepend=-np.inf) / spacing)
    shocks = np.sqrt(1 - kept**2) * rng.normal(0, sigma, len(t))
    process, value = np.empty(len(t)), 0.0
    for row, keep, shock in zip(order, kept, shocks, strict=True):
        process[row] = value = keep * value + shock
    return f + process, rng.normal(f + process, 0.2 * sigma)


def gross_errors(n: int, sigma: float, rng: Generator) -> np.ndarray:
    """What to add to n samples: 2% of them, and at least one, are off by 30σ to 10,000σ."""
    errors, rows = np.zeros(n), rng.choice(n, max(1, round(0.02 * n)), replace=False)
    sizes = 30 * sigma * rng.choice([3.0, 333.0]) ** rng.random(len(rows))
    errors[rows] = rng.choice([-1, 1], len(rows)) * sizes
    return errors


NOISES = {
    "exact": exact,
    "normal": normal,
    "uneven": uneven,
    "multiplicative": multiplicative,
    "heavy-tailed": heavy_tailed,
    "outliers": normal,  # The gross errors go into the samples alone.
    "counts": counts,
    "binary": binary,
    "rounded": rounded,
    "clipped": clipped,
    "correlated": correlated,
}
