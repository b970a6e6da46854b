"""Whether `interpolate` ever passes twice `tol` in silence: ``python -m benchmarks.features``.

The problems are random peaks, ridges and wells, down to the widths that the docs state. The true
error comes from points drawn around the features, which `interpolate` is not told of.
With ``--capped``, those and some rough functions are given too low a `max_rank` or `budget`, to
see if warnings state the true error, and if a tighter `tol` ever does worse.
"""

import argparse
import re
import warnings
from collections import defaultdict
from dataclasses import dataclass
from itertools import product

import numpy as np

import qtt
from benchmarks.report import table

NARROWEST_PEAK = {1: 5e-5, 2: 3e-3, 3: 2e-2}
NARROWEST_RIDGE, NARROWEST_WELL = 1e-3, 5e-2
POINTS = 20_000
TOUCHED = 0.01  # A bump is touched by a point where it has this share of its height.
TOLERANCES = (1e-2, 1e-4, 1e-9)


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

    def is_touched(self, x):
        return np.abs(self(x)).max() > TOUCHED * abs(self.height)

    def drawn(self, rng):
        """A network also errs along the axes through a bump, so some points leave it along one."""
        near = self.centre + self.width * rng.normal(size=(POINTS, len(self.centre)))
        along = rng.random((POINTS, 1))
        if self.slope is not None:
            return np.hstack([along, near + self.slope * along])
        is_free = np.arange(near.shape[1]) == rng.integers(2 * near.shape[1], size=(POINTS, 1))
        return np.where(is_free, along, near)

    def density(self, x):
        logs = -np.square(self.offsets(x) / self.width) / 2 - np.log(
            self.width * (2 * np.pi) ** 0.5
        )
        near = np.exp(total := logs.sum(axis=1))
        if self.slope is not None:
            return near
        return (near + np.exp(total[:, None] - logs).mean(axis=1)) / 2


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


def rough_problem(seed):
    """As `problem`, for a function of high rank that has no narrow feature."""
    a, b, c = np.random.default_rng(seed).uniform(0.2, 0.8, 3)
    variables, f = [
        (1, lambda x: np.sin(3000 * a * x**2)),
        (1, lambda x: sum(0.6**j * np.cos(5 * 2.3**j * x + j * a) for j in range(10))),
        (2, lambda x: np.abs(np.hypot(*(x - [a, b]).T) - c / 2)),
        (2, lambda x: 1.0 * (np.hypot(*(x - [a, b]).T) < c / 2)),
        (2, lambda x: np.sin(60 * a * x.prod(axis=1))),
        (3, lambda x: 1 / (c / 20 + np.square(x - [a, b, c]).sum(axis=1))),
        (5, lambda x: np.sqrt(c / 10 + np.square(x - a).sum(axis=1))),
        (6, lambda x: (1 + x @ np.linspace(a, 2 * b, 6)) ** -7),
    ][seed % 8]
    return "rough", variables, [], lambda x: f(x).ravel(), None


def outcome(seed, variables, bumps, f, tol, **caps):
    """The true error, that which a warning stated, and whether every bump was touched.

    The stated error is None without a warning, and infinite if one only says that bumps may hide.
    """
    touched = set()

    def watched(x):
        points = x.reshape(len(x), -1)
        touched.update(k for k, each in enumerate(bumps) if each.is_touched(points))
        return f(x)

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        found = qtt.interpolate(watched, [(0, 1)] * variables, tol, progress=False, **caps)
    rng = np.random.default_rng(seed)
    x = np.vstack([rng.random((POINTS, variables)), *(each.drawn(rng) for each in bumps)])
    x = x[((x >= 0) & (x <= 1)).all(axis=1)]
    weights, values = 1 / sum((each.density(x) for each in bumps), np.ones(len(x))), f(x)
    error = np.sqrt(weights @ (found(*x.T) - values) ** 2 / (weights @ values**2))
    figures = [re.search(r"about (\S+),", str(w.message)) for w in caught]
    stated = [float(figure[1]) if figure else np.inf for figure in figures]
    return float(error), stated[0] if stated else None, len(touched) == len(bumps)


def rows(seeds):
    outcomes = defaultdict(list)
    for seed in seeds:
        kind, *posed, tol = problem(seed)
        outcomes[kind].append((tol, *outcome(seed, *posed, tol)[:2]))
    for kind, results in outcomes.items():
        silent = [error / tol for tol, error, stated in results if stated is None]
        told = [max(stated / error, error / stated) for _, error, stated in results if stated]
        wrong = sum(ratio > 2 for ratio in silent)
        yield kind, len(results), wrong, max(silent, default=0.0), len(told), max(told, default=1.0)


def capped_rows(seeds):
    """Runs in which no point touched some bump have a row of their own: nothing could show it."""
    for posing, cap in product((rough_problem, problem), ("max_rank", "budget")):
        groups = defaultdict(list)
        for seed in seeds:
            share = np.random.default_rng([seed, 1]).random()
            caps = {cap: int(2 + 7 * share if cap == "max_rank" else 10 ** (2.5 + 2.5 * share))}
            least = np.inf
            for tol in TOLERANCES:
                error, stated, is_touched = outcome(seed, *posing(seed)[1:4], tol, **caps)
                least = min(least, error)
                groups[is_touched].append((tol, error, stated or np.nan, error / least))
        name = "rough" if posing is rough_problem else "narrow"
        for is_touched, runs in sorted(groups.items(), reverse=True):
            tols, errors, stated, losses = np.transpose(runs)
            wrong = np.sum(np.isnan(stated) & (errors > 2 * tols))
            told = np.maximum(stated / errors, errors / stated)[np.isfinite(stated)]
            label = f"{name}, {cap}" + ", a bump untouched" * (not is_touched)
            figures = len(told), np.sum(told <= 3), told.max(initial=1), losses.max()
            yield label, len(runs), wrong, *figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--capped", action="store_true")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.count)
    wrong, worst = "silently over 2 tol", "worst factor in their figure"
    if options.capped:
        loss = "worst loss from a tighter tol"
        columns = ["problems", "runs", wrong, "warnings", "right within 3", worst, loss]
        table(columns, capped_rows(seeds))
    else:
        silent = "largest silent error / tol"
        table(["kind", "problems", wrong, silent, "warnings", worst], rows(seeds))
