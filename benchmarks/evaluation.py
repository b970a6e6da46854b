"""Evaluation times, against teneva and SciPy: ``python -m benchmarks.evaluation``."""

from dataclasses import replace

import numpy as np
import teneva
from scipy.interpolate import CubicSpline

import qtt
from benchmarks.report import table
from benchmarks.timing import seconds

POINTS = 10**6
PEER_POINTS = 10**5  # teneva gathers a matrix for each point; more points only slow it down.
RNG = np.random.default_rng(0)


def first_and_later(f, x):
    """Nanoseconds a point: in a first call, which builds the tables, and in later ones."""
    f(x[:10])
    return [1e9 * seconds(call, 0.3) / len(x) for call in (lambda: replace(f)(x), lambda: f(x))]


def trains():
    x = RNG.random(POINTS)
    for level, rank in [(12, 4), (20, 8), (30, 16)]:
        cores = teneva.rand([2] * level, rank, seed=0)
        f, digits = (
            qtt.Function.from_cores(cores),
            qtt.Tensorization(level).encode(x[:PEER_POINTS])[0],
        )
        expected = teneva.get_many(cores, digits)
        assert np.allclose(f(x)[:PEER_POINTS], expected, atol=1e-12 * np.abs(expected).max())
        peer = 1e9 * seconds(lambda c=cores, i=digits: teneva.get_many(c, i), 0.3) / PEER_POINTS
        first, later = first_and_later(f, x)
        yield f"level {level}, rank {rank}", first, later, peer, peer / first


def single_points():
    x = np.linspace(0, 1, 1000)
    spline = CubicSpline(x, np.sin(7 * x))
    functions = {
        "1000 values, cubic": qtt.compress(np.sin(7 * x), degree=3),
        "interpolated square root": qtt.interpolate(np.sqrt),
        "level 30, rank 16": qtt.Function.from_cores(teneva.rand([2] * 30, 16, seed=0)),
    }
    for name, f in functions.items():
        own, peer = (
            1e3 * seconds(lambda g=g: [g(0.3) for _ in range(1000)], 0.2) for g in (f, spline)
        )
        yield name, own, peer, peer / own


def several_variables():
    u = np.linspace(0, 1, 1024)
    image = np.sin(30 * u[:, None] * u) + (u[:, None] ** 2 + u**2 < 0.5)
    splines = RNG.random((1000, 8))
    functions = {
        "1024 × 1024 image with an edge": qtt.compress(image, tol=0.05),
        "interpolated, 3 variables": qtt.interpolate(
            lambda x: 1 / (1 + 25 * np.square(x - 0.5).sum(axis=1)), [(0, 1)] * 3
        ),
        "interpolated, 10 variables": qtt.interpolate(
            lambda x: 1 / (1 + x @ np.arange(1.0, 11) ** -2), [(0, 1)] * 10
        ),
        "splines, 8 variables": qtt.fit_fixed(
            splines,
            np.sin(splines.sum(axis=1)),
            ranks=8,
            bases=[qtt.bases.Splines(4)] * 8,
            domain=[(0, 1)] * 8,
            sweeps=1,
        ),
    }
    for name, f in functions.items():
        x = RNG.random((3 * PEER_POINTS, len(f.variables)))
        yield name, max(f.ranks.values()), f.complexity, *first_and_later(f, x)


def limits():
    """What the machine takes for the least that any evaluation must do."""
    x, small, large = RNG.random(POINTS), RNG.random(2**12), RNG.random((2**15, 16))
    few, many = (RNG.integers(len(entries), size=POINTS) for entries in (small, large))
    yield "read and write an array", 1e9 * seconds(x.copy, 0.2) / POINTS
    yield "look up 1 number in 32 kB", 1e9 * seconds(lambda: small.take(few), 0.2) / POINTS
    rows = np.empty((1000, 16))

    def look_up_rows():
        for chosen in many.reshape(-1, len(rows)):
            large.take(chosen, axis=0, out=rows, mode="clip")

    yield "look up 16 numbers in 4 MB", 1e9 * seconds(look_up_rows, 0.2) / POINTS
    square = RNG.random((64, 64))
    yield "one multiplication in BLAS", 1e9 * seconds(lambda: square @ square, 0.2) / 64**3


if __name__ == "__main__":
    table(["1e6 points", "first call, ns", "later, ns", "teneva, ns", "ratio"], trains())
    table(["one point", "qtt, µs", "CubicSpline, µs", "ratio"], single_points())
    table(["3e5 points", "rank", "complexity", "first call, ns", "later, ns"], several_variables())
    table(["NumPy alone", "ns a point"], limits())
