"""Sweeps of least squares beside teneva's, and how their cost grows."""

import argparse
import tracemalloc
from functools import partial

import numpy as np
import teneva

import qtt
from benchmarks.paper import ONE_VARIABLE, corner_peak, published_protocol
from benchmarks.report import table
from benchmarks.timing import seconds

SWEEPS = 5


def digits(level, rank, n, sweeps=SWEEPS):
    """qtt's call and teneva's, on √x with a train over its digits."""
    x, y = ONE_VARIABLE[0].sample(n, 0)
    indices, start = qtt.Tensorization(level).encode(x)[0], teneva.rand([2] * level, rank, seed=0)
    return (
        partial(qtt.fit_fixed, x, y, level=level, ranks=rank, sweeps=sweeps, domain=(0, 1)),
        partial(teneva.als, indices, y, start, nswp=sweeps, e=None),
    )


def polynomials(degree, rank, n):
    """The same on the corner peak, with a train over ten variables."""
    x = np.random.default_rng(0).random((n, 10))
    y, start = corner_peak(x), teneva.rand([degree + 1] * 10, rank, seed=0)
    return (
        partial(qtt.fit_fixed, x, y, degree=degree, ranks=rank, sweeps=SWEEPS, tree="linear"),
        partial(teneva.als_func, x, y, start, 0.0, 1.0, nswp=SWEEPS, e=None),
    )


def speed():
    """Rows of the work, qtt's seconds and teneva's. A whole call is timed, set-up and all."""
    calls = {
        "level 10, rank 4, n = 200": digits(10, 4, 200),
        "level 10, rank 4, n = 1e3": digits(10, 4, 1000),
        "level 13, rank 5, n = 1e4": digits(13, 5, 10**4),
        "level 16, rank 8, n = 1e5, one sweep": digits(16, 8, 10**5, 1),
        "level 12, rank 4, n = 1e6, one sweep": digits(12, 4, 10**6, 1),
        "d = 10, degree 4, rank 3, n = 1e3": polynomials(4, 3, 1000),
        "d = 10, degree 6, rank 4, n = 1e4": polynomials(6, 4, 10**4),
    }
    for name, (ours, theirs) in calls.items():
        ours()
        yield f"fit_fixed, {name}", seconds(ours, 0.3), seconds(theirs, 0.3)

    protocol = partial(published_protocol, *ONE_VARIABLE[0].sample(200, 0))
    models = len(protocol().candidates)
    sweep = seconds(digits(10, 4, 200)[1], 0.3) / SWEEPS
    yield f"one of {models} protocol models, against a sweep", seconds(protocol) / models, sweep


def growth():
    for n, d in [(10**3, 10), (10**4, 10), (10**5, 10), (10**5, 30), (10**5, 100)]:
        x = np.random.default_rng(0).random((n, d))
        fit = partial(qtt.fit_fixed, x, np.cos(x.mean(axis=1)), degree=3, ranks=3)
        tracemalloc.start()
        fit(sweeps=1)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        sweep = (seconds(partial(fit, sweeps=3), 0.3) - seconds(partial(fit, sweeps=1), 0.3)) / 2
        yield n, d, sweep, 1e9 * sweep / (n * d), peak / 1e6


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["speed", "growth"])
    if parser.parse_args().part == "speed":
        rows = ((name, 1e3 * ours, 1e3 * theirs, theirs / ours) for name, ours, theirs in speed())
        table(["work", "qtt, ms", "teneva, ms", "times faster"], rows)
    else:
        table(["n", "d", "seconds a sweep", "ns a sample and variable", "peak MB"], growth())
