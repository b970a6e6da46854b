"""Whether `interpolate` ever passes twice `tol` in silence: ``python -m benchmarks.features``.

The problems are random peaks, ridges and wells, down to the widths that the docs state. The true
error comes from points drawn around the features, which `interpolate` is not told of.
"""

import argparse
import warnings
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

import qtt
from benchmarks.report import table

NARROWEST_PEAK = {1: 5e-5, 2: 3e-3, 3: 2e-2}
NARROWEST_RIDGE, NARROWEST_WELL = 1e-3, 5e-2
POINTS = 20_000


@dataclass
class Bump:
    """A Gaussian of the distance from a point, or from the line y = slope x + centre."""

    centre: np.ndarray
    width: float
    height: float
    slope: float | None = None

    def offsets(self, x):
        return (
            x - self.centre
            if self.slope is None
            else x[:, 1:] - self.slope * x[:, :1] - self.centre
        )

    def __call__(self, x):
        return self.height * np.exp(-np.square(self.offsets(x) / self.width).sum(axis=1))

    def drawn(self, rng):
        near = self.centre + self.width * rng.normal(size=(POINTS, len(self.centre)))
        along = rng.random((POINTS, 1))
        return near if self.slope is None else np.hstack([along, near + self.slope * along])

    def density(self, x):
        normal = np.exp(-np.square(self.offsets(x) / self.width) / 2) / np.sqrt(2 * np.pi)
        return np.prod(normal / self.width, axis=1)


def problem(seed):
    """Its kind, its number of variables, its bumps, the function and the tolerance."""
    rng = np.random.default_rng(seed)
    kind, count = ["peaks", "peaks", "ridge", "wells"][seed % 4], rng.integers(1, 4)

    def bump(size, least, most, slope=None):
        width, height = least * (most / least) ** rng.random(), 10 ** rng.uniform(-1, 1)
        return Bump(rng.uniform(0.05, 0.95, size), width, rng.choice([-1, 1]) * height, slope)

    if kind == "peaks":
        variables = int(rng.integers(1, 4))
        bumps = [bump(variables, NARROWEST_PEAK[variables], 0.1) for _ in range(count)]
    elif kind == "ridge":
        slope = rng.choice([0, 1, -1, 2, 0.5, rng.uniform(-1, 1)])
        variables, bumps = 2, [bump(1, NARROWEST_RIDGE, 0.05, slope)]
        bumps[0].centre -= slope / 2
    else:
        variables, least = int(rng.integers(4, 11)), NARROWEST_WELL * 2 ** rng.random()
        bumps = [bump(variables, least, 2 * least) for _ in range(count)]
    level = 0 if kind == "wells" else rng.choice([0, 1])
    waves = rng.uniform(-3, 3, variables)

    def f(x):
        x = x.reshape(len(x), -1)
        return level * np.cos(x @ waves) + sum(each(x) for each in bumps)

    return kind, variables, bumps, f, 10 ** rng.uniform(-10, -4)


def outcome(seed):
    """The kind, the tolerance, the true error, and the error that a warning stated or None."""
    kind, variables, bumps, f, tol = problem(seed)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        found = qtt.interpolate(f, [(0, 1)] * variables, tol, progress=False)
    rng = np.random.default_rng(seed)
    x = np.vstack([rng.random((POINTS, variables)), *(each.drawn(rng) for each in bumps)])
    x = x[((x >= 0) & (x <= 1)).all(axis=1)]
    weights, values = 1 / (1 + sum(each.density(x) for each in bumps)), f(x)
    error = np.sqrt(weights @ (found(*x.T) - values) ** 2 / (weights @ values**2))
    stated = [float(str(w.message).split("about ")[1].split(",")[0]) for w in caught]
    return kind, tol, float(error), stated[0] if stated else None


def rows(seeds):
    outcomes = defaultdict(list)
    for seed in seeds:
        kind, *result = outcome(seed)
        outcomes[kind].append(result)
    for kind, results in outcomes.items():
        silent = [error / tol for tol, error, stated in results if stated is None]
        told = [max(stated / error, error / stated) for _, error, stated in results if stated]
        wrong = sum(ratio > 2 for ratio in silent)
        yield kind, len(results), wrong, max(silent, default=0.0), len(told), max(told, default=1.0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0)
    options = parser.parse_args()
    header = [
        "kind",
        "problems",
        "silently over 2 tol",
        "largest silent error / tol",
        "warnings",
        "worst factor in their figure",
    ]
    table(header, rows(range(options.first, options.first + options.count)))
