"""Computing with functions, against closed forms and teneva: ``python -m benchmarks.calculus``."""

from functools import partial

import numpy as np
import teneva

import qtt
from benchmarks.report import table
from benchmarks.timing import seconds

LEVEL = 30
CHECKS = 8192
CURVES = {
    "√x": np.sqrt,
    "Runge": lambda x: 1 / (1 + 25 * (2 * x - 1) ** 2),
    "cusp": lambda x: np.abs(x - 1 / 3) ** 1.5,
    "chirp": lambda x: np.sin(80 * np.pi * x**2),
    "damped wave": lambda x: np.exp(-2 * x) * np.sin(2 * np.pi * 173.3 * x),
}
CHEBYSHEV = 14
SURFACES = {
    "corner peak, 10 variables": (10, lambda x: 1 / (1 + x @ np.arange(1.0, 11) ** -2)),
    "logarithm, 6 variables": (6, lambda x: np.log(1 + np.square(x).sum(axis=1))),
}


def relative(found, expected):
    return float(np.linalg.norm(np.subtract(found, expected)) / np.linalg.norm(expected))


def closed_forms():
    x = np.linspace(0, 1, 1001)
    for tol in (1e-6, 1e-10):
        f, root = (
            qtt.interpolate(lambda x: np.exp(-x) * np.sin(20 * x), tol=tol),
            qtt.interpolate(np.sqrt, tol=tol),
        )
        wave, peak = np.exp((20j - 1) * x), np.arctan(20) / 20
        errors = [
            relative(root.integrate(), 2 / 3),
            relative((root * root).norm(), 3**-0.5),
            relative(f.derivative()(x), ((20j - 1) * wave).imag),
            relative(f.antiderivative()(x), ((wave - 1) / (20j - 1)).imag),
            relative(f.maximum(), (peak, np.exp(-peak) * np.sin(20 * peak))),
            relative(f.roots(), np.pi / 20 * np.arange(7)),
        ]
        yield tol, *errors


def ishigami():
    alone, joint = np.array([(1 + np.pi**4 / 50) ** 2 / 2, 49 / 8, 0]), 8 * np.pi**8 / 22500
    expected = np.array([alone, alone + [joint, 0, joint]]) / (alone.sum() + joint)
    for seed in range(3):
        x = np.random.default_rng(seed).uniform(-np.pi, np.pi, (1000, 3))
        y = np.sin(x[:, 0]) * (1 + x[:, 2] ** 4 / 10) + 7 * np.sin(x[:, 1]) ** 2
        found = qtt.fit_select(x, y, domain=[(-np.pi, np.pi)] * 3, progress=False).function.sobol()
        yield seed, float(np.abs([found.first, found.total] - expected).max())


def compression():
    x = np.arange(2**22) / 2**22
    for name in ("√x", "chirp"):
        values = CURVES[name](x)
        peer = partial(teneva.svd, values.reshape([2] * 22), 1e-8 * np.linalg.norm(values))
        peer_error = relative(teneva.full(peer()).ravel(), values)
        own = partial(qtt.compress, values, peer_error, endpoint=False)
        yield name, relative(own()(x), values), peer_error, *compared(own, peer)


def teneva_cross(f, points, shape):
    """A train on a grid, whose ranks grow until a sweep changes it by under 1e-10, and its cost."""
    start, info = teneva.rand(shape, 2, seed=0), {}
    train = teneva.cross(lambda i: f(points(i)), start, e=1e-10, nswp=40, info=info, cache={})
    return teneva.truncate(train, 1e-10), info["m"]


def interpolation():
    rng, scales = np.random.default_rng(0), 0.5 ** np.arange(1, LEVEL + 1)
    for name, f in CURVES.items():
        peer = partial(teneva_cross, f, lambda i: i @ scales + scales[-1] / 2, [2] * LEVEL)
        (train, count), x = peer(), rng.random(10**5)
        error = relative(qtt.Function.from_cores(train)(x), f(x))
        yield name, *against_cross(f, x, peer, error, count)
    for name, (d, f) in SURFACES.items():
        nodes = partial(teneva.ind_to_poi, a=0.0, b=1.0, n=CHEBYSHEV, kind="cheb")
        peer = partial(teneva_cross, f, nodes, [CHEBYSHEV] * d)
        (train, count), x = peer(), rng.random((2000, d))
        error = relative(teneva.func_get(x, teneva.func_int(train), 0.0, 1.0), f(x))
        yield name, *against_cross(f, x, peer, error, count)


def against_cross(f, x, peer, peer_error, peer_count):
    """Errors, evaluations and times when qtt is asked for the error that teneva reached."""
    domain, sizes = [(0, 1)] * x[0].size, []
    own = qtt.interpolate(lambda x: sizes.append(len(x)) or f(x), domain, peer_error)
    count = sum(size for size in sizes if size != CHECKS)
    times = compared(partial(qtt.interpolate, f, domain, peer_error), peer)
    return relative(own(x), f(x)), peer_error, count, peer_count, *times


def compared(own, peer):
    times = [1e3 * seconds(work, 0.2) for work in (own, peer)]
    return *times, times[1] / times[0]


if __name__ == "__main__":
    times = ["qtt, ms", "teneva, ms", "ratio"]
    forms = ["integral", "norm", "derivative", "antiderivative", "maximum", "roots"]
    table(["tol", *forms], closed_forms())
    table(["Ishigami, seed", "largest error in a Sobol index"], ishigami())
    table(["compress", "error", "teneva's", *times], compression())
    table(["interpolate", "error", "teneva's", "evaluations", "teneva's", *times], interpolation())
