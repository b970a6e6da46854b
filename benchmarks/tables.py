"""The default in several variables: python -m benchmarks.tables PART [--data FOLDER]."""

import argparse
import resource
import tempfile
import warnings
from functools import partial
from pathlib import Path
from time import perf_counter

import numpy as np
from joblib import Memory
from scipy.interpolate import RBFInterpolator
from scipy.ndimage import gaussian_filter
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import qtt
from benchmarks import data
from benchmarks.curves import covered, mean_square
from benchmarks.report import geometric_mean, table
from benchmarks.timing import seconds

REAL = ("airfoil", "yacht", "energy", "concrete", "power_plant")
SQUARE = [(0, 1), (0, 1)]
memory = Memory(Path(tempfile.gettempdir(), "qtt-benchmarks"), verbose=0)


def friedman(x):
    a, b, c, d, e = x.T[:5]
    return 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


def additive(x):
    a, b, c, d, e = x.T[:5]
    return np.sin(6 * a) + 3 * np.abs(b - 0.4) + (c > 0.6) + np.exp(2 * d) / 3 + a * e / 2


def linear(x):
    return (x - 0.5) @ np.cos(np.arange(x.shape[1]))


def ridge(x):
    return np.tanh(3 * linear(x))


def boxes(x):
    return 2.0 * (x[:, 0] > 0.3) * (x[:, 1] < 0.6) + (x[:, 2] > 0.5) * x[:, 3]


def checker(x):
    return np.sin(6 * x[:, 0]) * np.sin(6 * x[:, 1]) * (1 + x[:, 2])


def pairs(x):
    return np.sin(4 * x[:, :-1:2] + 3 * x[:, 1::2]).sum(axis=1)


def growth(x):
    return np.exp(3 * x[:, 0] + 2 * x[:, 1] * x[:, 2])


SYNTHETIC = [  # The target, inputs, samples, and the noise over the target's deviation.
    (friedman, 10, 200, 0.2),
    (friedman, 100, 1000, 0.2),
    (additive, 8, 300, 0.5),
    (additive, 20, 1500, 0.5),
    (linear, 100, 1000, 0.3),
    (checker, 30, 800, 0.2),
    (pairs, 10, 500, 0.1),
    (growth, 6, 400, 0.2),
    (ridge, 8, 500, 0.1),
    (boxes, 6, 1500, 0.1),
]


def process(inputs):
    matern = kernels.Matern(np.ones(inputs), nu=2.5)
    kernel = kernels.ConstantKernel() * matern + kernels.WhiteKernel(0.1)
    return make_pipeline(StandardScaler(), GaussianProcessRegressor(kernel, normalize_y=True))


@memory.cache
def peer(name, x, y, points):
    """A peer's predictions."""
    model = {
        "process": process(x.shape[1]),
        "boosting": HistGradientBoostingRegressor(max_iter=500, min_samples_leaf=5, random_state=0),
        "forest": ExtraTreesRegressor(200, random_state=0),
    }[name]
    return model.fit(x, y).predict(points)


def real_tables(folder, names):
    def trial(train, test):
        (x, y), (points, truth) = ((rows[:, :-1], rows[:, -1]) for rows in (train, test))
        fit = qtt.fit_select(x, y, outside="clip")
        found = [
            fit(points),
            *(peer(name, x, y, points) for name in ("process", "boosting", "forest")),
        ]
        interval = fit.interval(points, kind="prediction")
        return (
            *(mean_square(values - truth) for values in found),
            fit.risk,
            covered(truth, interval),
        )

    def row(name):
        means = np.mean([trial(*split) for split in data.splits(data.read_table(folder, name))], 0)
        ours, *others, expected = np.sqrt(means[:-1])
        return name, ours, *others, expected, means[-1], ours / min(others)

    header = ["data", "qtt", "process", "boosting", "forest", "√fit.risk", "prediction", "ratio"]
    rows = table(header, map(row, names))
    print(f"geometric mean {geometric_mean(row[-1] for row in rows):.3g}")


def speed(folder, names):
    def row(name):
        train = next(data.splits(data.read_table(folder, name)))[0]
        x, y = train[:, :-1], train[:, -1]
        ours = seconds(lambda: qtt.fit_select(x, y)(x), 2)
        theirs = seconds(lambda: process(x.shape[1]).fit(x, y).predict(x))
        return name, len(x), ours, theirs, theirs / ours

    qtt.fit_select(*sample(friedman, 5, 100, 0.1)[:2])
    return table(["data", "n", "qtt, s", "scikit-learn, s", "ratio"], map(row, names))


def sample(target, d, n, noise, seed=1):
    """Samples, new points, and the noise's deviation."""
    rng = np.random.default_rng([seed, d, n])
    x, points = rng.random((n, d)), rng.random((4000, d))
    sigma = noise * target(points).std()
    return x, target(x) + rng.normal(0, sigma, n), points, sigma


def synthetic():
    def row(target, d, n, noise):
        x, y, points, sigma = sample(target, d, n, noise)
        fit, truth = qtt.fit_select(x, y, domain=(0, 1)), target(points)
        errors = [mean_square(fit(points) - truth) / sigma**2]
        for name in ("process", "boosting", "forest"):
            is_slow = name == "process" and d * n * n > 4e6
            errors.append(
                "" if is_slow else mean_square(peer(name, x, y, points) - truth) / sigma**2
            )
        new = truth + np.random.default_rng(0).normal(0, sigma, len(truth))
        covers = (
            covered(truth, fit.interval(points)),
            covered(new, fit.interval(points, kind="prediction")),
        )
        return target.__name__, d, n, *errors, *covers

    header = ["target", "d", "n", "qtt", "process", "boosting", "forest", "function", "prediction"]
    rows = table(header, (row(*problem) for problem in SYNTHETIC))
    print("coverage", np.mean([row[-2:] for row in rows], axis=0).round(3))


def random_problem(seed):
    """Samples, new points from the same design, the target there, and the noise variance."""
    rng = np.random.default_rng([seed, 2])
    d, n = rng.choice([2, 3, 5, 8, 20]), int(np.exp(rng.uniform(np.log(3), np.log(400))))
    u = rng.random((n + 2000, d))
    kinds = [
        u,
        u**4,
        np.round(u * 3) / 3,
        u * (u > 0.6),
        0.95 * u[:, :1] + 0.05 * u,
        rng.normal(0.5, 0.12, u.shape).clip(0, 1),
        rng.random((4, d))[rng.integers(4, size=len(u))] * 0.9 + 0.1 * u,
        np.full(u.shape, 0.5),
    ]
    # Half of the tables have columns of one kind, and half mix all kinds.
    chosen = rng.integers(len(kinds), size=d) if rng.random() < 0.5 else [rng.integers(7)] * d
    x = np.column_stack([kinds[kind][:, column] for column, kind in enumerate(chosen)])
    targets = [
        friedman,
        additive,
        linear,
        ridge,
        boxes,
        checker,
        pairs,
        growth,
        lambda x: 0 * x[:, 0],
    ]
    truth = targets[rng.integers(len(targets))](x[:, np.arange(max(d, 5)) % d])
    sigma = 10 ** rng.uniform(-3, 0.7) * (truth[n:].std() if np.ptp(truth[n:]) else 1)
    return x[:n], truth[:n] + rng.normal(0, sigma, n), x[n:], truth[n:], sigma**2


def random_fits(seeds=range(1000)):
    def row(seed):
        x, y, points, truth, variance = random_problem(seed)
        excess = mean_square(qtt.fit_select(x, y, domain=(0, 1))(points) - truth)
        return seed, *x.shape, excess / (variance + 2 * mean_square(y.mean() - truth))

    over = table(["seed", "n", "d", "over the bound"], (r for r in map(row, seeds) if r[-1] > 1))
    print(f"{len(over)} of {len(seeds)} fits pass σ² + 2 × the sample mean's excess risk")


def mesh(*shape):
    return np.stack(np.meshgrid(*(np.linspace(0, 1, n) for n in shape), indexing="ij"), axis=-1)


def picture(side):
    """A smooth part, a disc and a ripple."""
    u, v = mesh(side, side).T
    return np.sin(9 * u * v) + (np.hypot(u - 0.4, v - 0.5) < 0.25) + 0.3 * np.cos(80 * u + 50 * v)


def surfaces(folder):
    terrain, rng = (
        np.loadtxt(Path(folder, "jacksboro_dem.csv"), delimiter=","),
        np.random.default_rng(0),
    )

    def noisy(name, truth, sigma):
        image, points = truth + rng.normal(0, sigma, truth.shape), mesh(*truth.shape)
        fit = qtt.fit_select(image, domain=SQUARE)
        blurs = (gaussian_filter(image, width) for width in np.geomspace(0.3, 8, 30))
        errors = mean_square(fit(points) - truth), min(mean_square(blur - truth) for blur in blurs)
        return f"{name}, noise {sigma}", *np.sqrt(errors), covered(truth, fit.interval(points))

    def scattered(n):
        order = rng.permutation(terrain.size)
        x, y = mesh(*terrain.shape).reshape(-1, 2)[order], terrain.ravel()[order]
        fit, spline = qtt.fit_select(x[:n], y[:n], domain=SQUARE), RBFInterpolator(x[:n], y[:n], 60)
        errors = [mean_square(model(x[-5000:]) - y[-5000:]) for model in (fit, spline)]
        return n, *np.sqrt(errors), covered(y[-5000:], fit.interval(x[-5000:], kind="prediction"))

    images = [
        ("terrain", terrain, 5),
        ("terrain", terrain, 20),
        ("terrain, 200 × 131", terrain[:200, :131], 50),
        ("picture", picture(256), 0.2),
    ]
    table(["image", "qtt", "best blur", "function"], (noisy(*image) for image in images))
    table(
        ["samples", "qtt", "thin-plate spline", "prediction"], map(scattered, [500, 2000, 10_000])
    )


def intervals():
    """The cost of intervals over that of predictions, at 100,000 points."""

    def row(target, d, n, noise):
        fit = qtt.fit_select(*sample(target, d, n, noise)[:2], domain=(0, 1), workers=1)
        points = np.random.default_rng(0).random((100_000, d))
        times = [seconds(partial(call, points), 2) for call in (fit, fit.interval)]
        return target.__name__, d, n, *times, times[1] / times[0]

    problems = [(friedman, 10, 5000, 0.2), (additive, 8, 300, 0.5), (pairs, 10, 500, 0.1)]
    header = ["target", "d", "n", "predictions, s", "intervals, s", "ratio"]
    table(header, (row(*problem) for problem in problems))


def large(size):
    """One large fit. It needs a process of its own, for the peak memory."""
    qtt.fit_select(*sample(friedman, 5, 100, 0.1)[:2])
    if size == "image":
        points, truth, sigma, domain = mesh(1024, 1024), picture(1024), 0.2, SQUARE
        arguments = [truth + np.random.default_rng(0).normal(0, sigma, truth.shape)]
    else:
        n, d = map(int, size.split("x"))
        *arguments, points, sigma = sample(friedman, d, n, 0.2)
        truth, domain = friedman(points), (0, 1)
    start = perf_counter()
    fit = qtt.fit_select(*arguments, domain=domain, workers=1, progress=False)
    function, fitted = fit.function, perf_counter()
    excess = mean_square(function(points) - truth) / sigma**2
    each = 1e6 * (perf_counter() - fitted) / truth.size
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1000
    header = ["size", "fit, s", "peak, MB", "µs a point", "excess risk"]
    table(header, [(size, fitted - start, peak, each, excess)])


if __name__ == "__main__":
    parts = {
        "real": lambda: real_tables(arguments.data, arguments.names),
        "speed": lambda: speed(arguments.data, arguments.names),
        "synthetic": synthetic,
        "random": random_fits,
        "surfaces": lambda: surfaces(arguments.data),
        "intervals": intervals,
        "large": lambda: large(arguments.size),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--data", default="data", help="the folder of real data, as CSV files")
    parser.add_argument("--names", nargs="+", default=REAL, help="the real tables to use")
    parser.add_argument("--size", default="image", help='for "large": "image", or as in 100000x100')
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", module="sklearn")
    parts[arguments.part]()
