"""The public calls beside their fastest peers, worst first: ``python -m benchmarks.speed``."""

import argparse
import io
import pickle
import tempfile
import warnings
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import numpy as np
from scipy.interpolate import CubicSpline
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.gaussian_process import GaussianProcessRegressor

import qtt
from benchmarks import calculus, curves, densities, evaluation, scale, sweeps, tables
from benchmarks.report import table
from benchmarks.timing import seconds


def rows(label, aim, found):
    """From rows that begin with a name and end with how many times faster qtt is."""
    return [(f"{label}: {name}", float(ratio), aim) for name, *_, ratio in found]


def ratios(found):
    return [(name, theirs / ours) for name, ours, theirs in found]


def timed(pairs):
    for name, (ours, theirs) in pairs.items():
        ours()
        yield name, seconds(theirs, 0.2) / seconds(ours, 0.2)


def evaluating():
    yield from rows("f(x), teneva", 20, evaluation.trains())
    yield from rows("f(0.3), CubicSpline", 1, evaluation.single_points())


def computing():
    yield from rows("compress, teneva", 1, calculus.compression())
    yield from rows("interpolate, teneva", 1, calculus.interpolation())
    algebra = ((f"{name}, rank {rank}", ratio) for name, rank, *_, ratio in calculus.algebra())
    yield from rows("algebra, teneva", 1, algebra)


def analysing():
    """A compressed grid against a cubic spline through it."""
    for size in (10**3, 10**6):
        x = np.linspace(0, 1, size)
        y = np.cos(23 * x) / (1 + x) + 0.2
        f, spline = qtt.compress(y, degree=3), CubicSpline(x, y)
        pairs = {
            "derivative": (f.derivative, spline.derivative),
            "antiderivative": (f.antiderivative, spline.antiderivative),
            "roots": (f.roots, spline.roots),
            "maximum": (f.maximum, lambda s=spline: s(s.derivative().roots()).max()),
        }
        yield from rows(f"{size} values, CubicSpline", 1, timed(pairs))


def using():
    """What is done with a fit, against the same on scikit-learn's Gaussian process."""
    x, y = scale.sample(scale.CURVES["charging"], 1000)
    fit = qtt.fit_select(x, y)
    peer = GaussianProcessRegressor(alpha=scale.NOISE**2, optimizer=None).fit(x[:, None], y)
    with tempfile.TemporaryDirectory() as folder:
        own, other = Path(folder, "fit.qtt"), Path(folder, "peer.pickle")
        pairs = {
            "interval": (partial(fit.interval, x), partial(peer.predict, x[:, None], True)),
            "save": (partial(fit.save, own), lambda: other.write_bytes(pickle.dumps(peer))),
            "load": (partial(qtt.load, own), lambda: pickle.loads(other.read_bytes())),
        }
        yield from rows("a fit, scikit-learn", 1, timed(pairs))


def classifying():
    for n, d in [(500, 2), (20_000, 6)]:
        x, y = scale.sample(scale.ripple, n, d)
        ours, theirs = qtt.fit_classifier, HistGradientBoostingClassifier().fit
        pair = partial(ours, x, y > 0.5), partial(theirs, x, y > 0.5)
        yield from rows("fit_classifier, boosting", 1, timed({f"n = {n}, d = {d}": pair}))


def scaling():
    growth = ((name, few / many) for name, few, many, *_ in scale.one_variable())
    yield from rows("n = 1e7, itself at 1e5", 0.2, growth)
    yield from rows("two threads, one", 1.6, ((name, a / b) for name, a, b in scale.threads()))
    yield from rows("start, its allowance", 1, ratios(scale.start_up()))


def groups(folder):
    def real_tables():
        return rows("fit_select, scikit-learn", 3, tables.speed(folder, tables.REAL))

    return {
        "evaluation": evaluating,
        "computing": computing,
        "analysis": analysing,
        "sweeps": lambda: rows("teneva", 10, ratios(sweeps.speed())),
        "curves": lambda: rows("fit_select, scikit-learn", 5, curves.speed()),
        **({"tables": real_tables} if folder else {}),
        "fits": using,
        "densities": lambda: rows("fit_density, gaussian_kde", 1, densities.speed()),
        "classes": classifying,
        "scale": scaling,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=groups("data"), help="the groups to run")
    parser.add_argument("--data", help="the folder of real tables; without it they are left out")
    arguments = parser.parse_args()
    if "tables" in (arguments.only or ()) and not arguments.data:
        parser.error("the tables need --data")
    warnings.filterwarnings("ignore", module="sklearn")
    chosen = groups(arguments.data)
    with redirect_stdout(io.StringIO()):  # Some groups print tables of their own.
        found = [row for name in arguments.only or chosen for row in chosen[name]()]
    table(["work, peer", "times faster", "aim"], sorted(found, key=lambda row: row[1] / row[2]))
