"""Each entry point at a usual size and at ten times that: ``python -m benchmarks.tenfold``."""

import pickle
import tracemalloc
from functools import cache, partial

import numpy as np

import qtt
from benchmarks.fastest import QUIET, learn, line_on_a_slope, plant
from benchmarks.report import table
from benchmarks.scale import sample
from benchmarks.timing import seconds


def uniform(*shape):
    return np.random.default_rng(1).random(shape)


@cache
def curve_fit():
    return learn(*sample(line_on_a_slope, 1000))


@cache
def table_fit(n=2000):
    return learn(*sample(plant, n, 12))


def seasonal(n):
    return sample(lambda x: x + (x * n / 37.3 % 1) ** 2, n)


def image(n):
    u, v = np.ogrid[: 1 : n**0.5 * 1j, : 1 : n**0.5 * 1j]
    return np.sin(9 * u * v) + (np.hypot(u - 0.4, v - 0.5) < 0.3) + 0.3 * uniform(u.size, v.size)


def outputs(count):
    x, t = uniform(300, 3), np.linspace(0, 1, count)
    return x, np.sin(3 * x[:, :1] + t * x[:, 1:2]) + 0.03 * uniform(300, count)


def labelled(n):
    x, y = sample(plant, n, 12)
    return x, np.digitize(y, [0, 1.5])


def wave(n):
    return np.sin(300 * np.linspace(0, 1, n) ** 2)


def interpolated(count):
    return qtt.interpolate(lambda x: 1 / (1 + x.mean(axis=1)), [(0, 1)] * count, tol=1e-6)


def reloaded(fit):
    return pickle.loads(pickle.dumps(fit))


# For each: the usual size, and what makes the call from a size.
CALLS = {
    "fit_select, a curve's rows": (10**4, lambda n: partial(learn, *sample(line_on_a_slope, n))),
    "a periodic curve's rows": (3000, lambda n: partial(learn, *seasonal(n))),
    "a table's rows": (3000, lambda n: partial(learn, *sample(plant, n, 12))),
    "a table's columns": (12, lambda d: partial(learn, *sample(plant, 1000, d))),
    "an image's pixels": (10**5, lambda n: partial(learn, image(n), domain=[(0, 1)] * 2)),
    "outputs": (300, lambda count: partial(learn, *outputs(count))),
    "fit_classifier, rows": (3000, lambda n: partial(qtt.fit_classifier, *labelled(n), **QUIET)),
    "fit_density, rows of three columns": (
        10**4,
        lambda n: partial(qtt.fit_density, uniform(n, 3).cumsum(axis=1), **QUIET),
    ),
    "compress, values": (10**6, lambda n: partial(qtt.compress, wave(n))),
    "interpolate, variables": (5, lambda count: partial(interpolated, count)),
    "a table's predictions": (10**5, lambda n: partial(table_fit(), uniform(n, 12))),
    "a table's intervals": (10**4, lambda n: partial(table_fit().interval, uniform(n, 12))),
    "draws": (100, lambda n: partial(curve_fit().draws, n)),
    "suggest, points": (5, lambda k: partial(table_fit().suggest, k)),
    "effect, a table's rows": (2000, lambda n: partial(table_fit(n).effect, 0)),
    "saving and loading, a table's rows": (2000, lambda n: partial(reloaded, table_fit(n))),
    "dft, cells": (10**5, lambda n: qtt.compress(wave(n)).dft),
}


def measured(call):
    """Seconds, and the most megabytes that NumPy and Python held besides the input."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    return seconds(call, 1e-9), peak


def rows():
    for name, (size, making) in CALLS.items():
        making(size)()
        (time, memory), (longer, more) = measured(making(size)), measured(making(10 * size))
        yield name, size, time, longer / time, memory, more / memory


if __name__ == "__main__":
    table(["call, and what grows", "usual size", "s", "factor", "MB", "factor"], rows())
