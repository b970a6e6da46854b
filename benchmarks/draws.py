"""Intervals from draws, and the runs that `suggest` saves.

Run ``python -m benchmarks.draws``, or name parts: ``curves``, ``tables``, ``runs``, ``times``.
"""

import sys

import numpy as np

import qtt
import qtt.files
from benchmarks.report import geometric_mean, table
from benchmarks.timing import seconds

CURVES = [
    lambda x: np.sin(3 * x),
    lambda x: np.exp(-(((x - 0.4) / 0.15) ** 2)),
    lambda x: 8 * x * np.exp(-4 * x),
]
AT = np.linspace(0.05, 0.95, 30)


def branin(x):
    a, b = 15 * x[:, 0] - 5, 15 * x[:, 1]
    valley = b - 5.1 * (a / (2 * np.pi)) ** 2 + 5 * a / np.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10


def ishigami(x):
    a, b, c = 2 * np.pi * x.T - np.pi
    return np.sin(a) * (1 + 0.1 * c**4) + 7 * np.sin(b) ** 2


def friedman(x):
    return 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + x[:, 3:] @ [10, 5]


def holds(truth, low, high):
    return (low <= truth) & (truth <= high)


def curve(seed):
    rng, target, n = np.random.default_rng(seed), CURVES[seed % 3], (60, 300)[seed % 2]
    x = rng.random(n)
    return qtt.fit_select(x, target(x) + 0.1 * rng.normal(size=n), domain=(0, 1)), target


def curves(count=48):
    def quantities(f):
        return np.array([f.maximum()[0], f.integrate(), f.derivative()(0.6)])

    def covered(seed):
        fit, target = curve(seed)
        truth = qtt.interpolate(target, (0, 1))
        slopes = holds(truth.derivative()(AT), *fit.interval(AT, derivative=1)).mean()
        whole = holds(truth(AT), *fit.interval(AT, simultaneous=True)).all()
        return [*holds(quantities(truth), *fit.estimate(quantities, rng=seed)[1:]), slopes, whole]

    names = ["peak's place", "integral", "slope", "band for the slope", "simultaneous band"]
    table(
        ["95% interval", "coverage"],
        zip(names, np.mean([*map(covered, range(count))], 0), strict=True),
    )


def tables(count=16):
    def target(x):
        return np.sin(3 * x[:, 0]) + x[:, 1] ** 2 + x[:, 0] * x[:, 2]

    indices = qtt.interpolate(target, [(0, 1)] * 3).sobol().first

    def covered(seed):
        rng = np.random.default_rng(seed)
        x = rng.random((150, 3))
        fit = qtt.fit_select(x, target(x) + 0.1 * rng.normal(size=150), domain=(0, 1))
        effect = np.sin(3 * AT) + np.mean(x[:, 1] ** 2) + AT * x[:, 2].mean()
        ends = fit.estimate(lambda f: f.sobol().first, rng=seed)[1:]
        return holds(indices, *ends).mean(), holds(effect, *fit.effect(0, AT)[2:]).mean()

    shares = np.mean([*map(covered, range(count))], 0)
    table(["95% interval", "coverage"], zip(["Sobol index", "effect"], shares, strict=True))


def runs(count=3):
    def errors(target, variables, n, seed):
        rng = np.random.default_rng(seed)
        random, new = rng.random((2 * n, variables)), rng.random((3000, variables))
        chosen = random[: n // 2]
        for _ in range(3):
            fit = qtt.fit_select(chosen, target(chosen), domain=(0, 1))
            chosen = np.r_[chosen, fit.suggest(n // 6, rng=rng)]
        fits = (qtt.fit_select(x, target(x), domain=(0, 1)) for x in (chosen, random[:n], random))
        return [np.std(fit(new) - target(new)) / target(new).std() for fit in fits]

    def row(target, variables, n):
        found = zip(*(errors(target, variables, n, seed) for seed in range(count)), strict=True)
        return target.__name__, n, *map(geometric_mean, found)

    header = ["simulator", "runs", "error, half of them suggested", "random", "twice as many"]
    table(header, (row(*each) for each in [(branin, 2, 24), (ishigami, 3, 78), (friedman, 5, 60)]))


def times():
    fit = curve(1)[0]
    calls = {
        "estimate of a peak": lambda: fit.estimate(lambda f: f.maximum()),
        "band for the slope": lambda: fit.interval(AT, derivative=1),
        "suggest(5)": lambda: fit.suggest(5),
        "saved as bytes": lambda: qtt.files.to_bytes(fit),
    }
    table(["call", "seconds"], ((name, seconds(call, 3)) for name, call in calls.items()))


if __name__ == "__main__":
    for part in (curves, tables, runs, times):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
