"""Where the samples lie. A design gives rows and fresh points, both in the unit cube."""

import numpy as np
from numpy.random import Generator

from benchmarks.survey.problems.problem import FRESH_POINTS

Rows = tuple[np.ndarray, np.ndarray]
CATEGORIES = 6


def uniform(n: int, d: int, rng: Generator) -> Rows:
    return rng.random((n, d)), rng.random((FRESH_POINTS, d))


def _lattice(side: int, d: int) -> np.ndarray:
    axes = np.meshgrid(*[np.linspace(0, 1, side)] * d, indexing="ij")
    return np.stack(axes, axis=-1).reshape(-1, d)


def gridded(n: int, d: int, rng: Generator) -> Rows:
    return _lattice(round(n ** (1 / d)), d), rng.random((FRESH_POINTS, d))


def log_spaced(n: int, d: int, rng: Generator) -> Rows:
    """Even steps in each variable, which become even steps in the logarithm of the input."""
    steps = [rng.permutation(np.linspace(0, 1, n)) for _ in range(d)]
    return np.column_stack(steps), rng.random((FRESH_POINTS, d))


def skewed(n: int, d: int, rng: Generator) -> Rows:
    u = rng.lognormal(0, rng.uniform(0.6, 1.2), (n + FRESH_POINTS, d))
    u /= u[:n].max(axis=0)
    return u[:n], u[n:]


def clustered(n: int, d: int, rng: Generator) -> Rows:
    centres = rng.uniform(0.05, 0.95, (rng.integers(3, 8), d))
    u = rng.choice(centres, n + FRESH_POINTS)
    u += rng.normal(0, 0.025 if d == 1 else 0.07, u.shape)
    u = 1 - np.abs(1 - np.abs(u))  # Reflected, so that no ties pile up at the faces.
    return u[:n], u[n:]


def replicated(n: int, d: int, rng: Generator) -> Rows:
    """Each site is measured several times, each time with new noise."""
    sites = rng.random((max(4, n // rng.choice([3, 5, 10])), d))
    return np.resize(sites, (n, d)), rng.choice(sites, FRESH_POINTS)


def factorial(n: int, d: int, rng: Generator) -> Rows:
    """A few levels of each variable: all their crossings if n allows, and else a random part."""
    side = int(np.clip(n ** (1 / d) + 1e-9, 3, 7))
    fresh = rng.integers(side, size=(FRESH_POINTS, d)) / (side - 1)
    if side**d <= n:
        return np.resize(_lattice(side, d), (n, d)), fresh
    return rng.integers(side, size=(n, d)) / (side - 1), fresh


def rare_categories(n: int, d: int, rng: Generator) -> Rows:
    """The last variable holds the codes of categories, the rarest on three rows or 1 in 2000."""
    shares = np.maximum([0.25, 0.1, 0.03, 0.005, 0.0005], 3 / n)
    rows = uniform(n, d, rng)
    for u in rows:
        codes = np.repeat(np.arange(1, CATEGORIES), np.round(shares * len(u)).astype(int))
        u[:, -1] = rng.permutation(np.pad(codes, (0, len(u) - len(codes))))
    return rows


DESIGNS = {
    "uniform": uniform,
    "gridded": gridded,
    "log-spaced": log_spaced,
    "skewed": skewed,
    "clustered": clustered,
    "replicated": replicated,
    "factorial": factorial,
    "copied": uniform,  # The rows are copied after the noise is drawn.
    "rare-categories": rare_categories,
}


def in_units(design: str, u: np.ndarray, rng: Generator) -> np.ndarray:
    """The inputs as a user would hold them, where few lie in (0, 1)."""
    d = u.shape[1]
    if design == "log-spaced":
        return 10 ** (rng.integers(-3, 2, d) + rng.integers(3, 7, d) * u)
    widths = np.where(rng.random(d) < 0.3, 1, 10 ** rng.uniform(-1, 3, d))
    x = widths * (u + rng.choice([0, 0, -0.5, 2.3], d))
    if design == "rare-categories":
        x[:, -1] = u[:, -1]
    return x
