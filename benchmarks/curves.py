"""The default in one variable: python -m benchmarks.curves PART [--data FOLDER]."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from joblib import Memory

import qtt
from benchmarks import data, gaussian_process, paper, targets
from benchmarks.report import geometric_mean, table
from benchmarks.timing import seconds

POINTS = (np.arange(20_000) + np.random.default_rng(0).random(20_000)) / 20_000
learn = partial(qtt.fit_select, domain=(0, 1), progress=False)
NOISES = (0.01, 0.15)
GROUPS = {
    "ordinary": targets.ORDINARY,
    "multiscale": targets.MULTISCALE,
    "fresh-ordinary": targets.FRESH_ORDINARY,
    "fresh-multiscale": targets.FRESH_MULTISCALE,
}
REAL = ["co2", "sunspots", "ecg", "temp_seattle_normals"]
REAL += ["nist_enso", "nist_hahn1", "mcycle", "solar_spectrum"]
memory = Memory(Path(tempfile.gettempdir(), "qtt-benchmarks"), verbose=0)
process = memory.cache(gaussian_process.predict)


def mean_square(values):
    return float(np.mean(np.square(values)))


def covered(values, interval):
    return float(np.mean((interval[0] <= values) & (values <= interval[1])))


def sample(target, noise, n, seed):
    spread = target(POINTS).std()
    rng = np.random.default_rng([seed, n, int(1e6 * spread)])  # Each target has its own draws.
    x, sigma = rng.random(n), noise * spread
    return x, target(x) + rng.normal(0, sigma, n), sigma


def paper_rows():
    def row(problem, n):
        fits = (learn(*problem.sample(n, seed)) for seed in range(20))
        ours = float(np.mean([problem.excess_risk(fit) for fit in fits]))
        theirs = problem.risks[n] - problem.noise_variance
        return problem.name, n, ours, theirs, ours / theirs

    rows = (row(problem, n) for problem in paper.ONE_VARIABLE for n in problem.risks)
    rows = table(["target", "n", "excess risk", "the paper's", "ratio"], rows)
    print(f"geometric mean {geometric_mean(row[-1] for row in rows):.3g}")


def against_process(group):
    def trial(target, noise, seed):
        x, y, sigma = sample(target, noise, 1000, seed)
        fit, truth = learn(x, y), target(POINTS)
        new = truth + np.random.default_rng(seed).normal(0, sigma, len(truth))
        return (
            mean_square(fit(POINTS) - truth) / sigma**2,
            mean_square(process(x, y, POINTS) - truth) / sigma**2,
            min(mean_square(other.function(POINTS) - truth) for other in fit.candidates) / sigma**2,
            covered(truth, fit.interval(POINTS)),
            covered(new, fit.interval(POINTS, kind="prediction")),
        )

    def row(name, noise):
        trials = [trial(group[name], noise, seed) for seed in range(3)]
        ours, theirs, best, function, prediction = np.mean(trials, axis=0)
        return name, noise, ours, theirs, ours / theirs, ours / best, function, prediction

    header = ["target", "noise", "qtt", "process", "ratio", "over best", "function", "prediction"]
    rows = table(header, (row(name, noise) for name in group for noise in NOISES))
    *_, ratios, regrets, functions, predictions = zip(*rows, strict=True)
    print(f"ratio {geometric_mean(ratios):.3g}, over best {geometric_mean(regrets):.3g},", end=" ")
    print(f"coverage {np.mean(functions):.3f} and {np.mean(predictions):.3f}")


@memory.cache
def peers(x, y, points):
    from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor

    boosting = HistGradientBoostingRegressor(max_iter=500, min_samples_leaf=5, random_state=0)
    trees = boosting, ExtraTreesRegressor(200, random_state=0)
    return process(x, y, points), *(t.fit(x[:, None], y).predict(points[:, None]) for t in trees)


def real_curves(folder):
    def trial(train, test):
        fit, (x, y) = qtt.fit_select(*train.T, outside="clip", progress=False), test.T
        errors = [mean_square(values - y) for values in (fit(x), *peers(*train.T, x))]
        return *errors, fit.risk, covered(y, fit.interval(x, kind="prediction"))

    def row(name):
        means = np.mean([trial(*split) for split in data.splits(data.read_table(folder, name))], 0)
        ours, *others, expected = np.sqrt(means[:-1])
        return name, ours, *others, expected, means[-1], ours / min(others)

    header = ["data", "qtt", "process", "boosting", "forest", "√fit.risk", "prediction", "ratio"]
    rows = table(header, map(row, REAL))
    print(f"geometric mean {geometric_mean(row[-1] for row in rows):.3g}")


def random_problem(seed):
    """Samples, new points from the same design, the target, and the mean noise variance."""
    rng = np.random.default_rng([seed, 1])
    known = [np.zeros_like, np.negative, *(f for group in GROUPS.values() for f in group.values())]
    target, n = known[rng.integers(len(known))], int(np.exp(rng.uniform(np.log(3), np.log(2000))))
    u, centres, steps = rng.random(n + 4000), rng.random(3), rng.choice([5, 10, 30, 100])
    designs = [
        u,
        u**3,
        np.r_[np.linspace(0, 1, n), u[n:]],
        np.round(u * steps) / steps,
        np.where(u < 0.5, 0.6 * u, 0.4 + 0.6 * u),
        (rng.choice(centres, len(u)) + rng.normal(0, 0.02, len(u))) % 1,
        rng.normal(0.5, 0.12, len(u)).clip(0, 1),
        np.r_[1, u[1:] / 100],
    ]
    x = designs[rng.integers(len(designs))]
    truth = target(x)
    sigma = 10 ** rng.uniform(-3, 0.7) * (truth[n:].std() or 1)
    sigmas = sigma * (0.1 + 1.6 * x**2 if rng.random() < 0.25 else np.ones(len(x)))
    return x[:n], truth[:n] + rng.normal(0, sigmas[:n]), x[n:], truth[n:], mean_square(sigmas[n:])


def random_fits(seeds=range(100_000, 101_000)):
    def row(seed):
        x, y, points, truth, variance = random_problem(seed)
        excess = mean_square(learn(x, y)(points) - truth)
        return seed, len(x), excess / (variance + 2 * mean_square(y.mean() - truth))

    over = table(["seed", "n", "over the bound"], (r for r in map(row, seeds) if r[-1] > 1))
    print(f"{len(over)} of {len(seeds)} fits exceed σ² + 2 × the sample mean's excess risk")


def against_pchip(count=72):
    """Exact samples of the survey's kinds of target, under seeds that the survey does not use."""
    from scipy.interpolate import PchipInterpolator

    from benchmarks.survey.problems.synthetic import Recipe, make

    def trial(n, seed):
        rng = np.random.default_rng([n, seed, 2])
        kind = ["smooth", "singular", "stepped", "peaked"][seed % 4]
        design = rng.choice(["uniform", "gridded", "log-spaced", "skewed", "clustered"]).item()
        (split,) = make(Recipe(kind, 1, design, "exact", n), rng)
        order, points, truth = split.x[:, 0].argsort(), split.points[:500, 0], split.truth[:500, 0]
        x, y = split.x[order, 0], split.y[order, 0]
        fit, floor = qtt.fit_select(x, y, progress=False), 1e-7 * np.abs(truth).max()
        ours, theirs = (mean_square(f(points) - truth) for f in (fit, PchipInterpolator(x, y)))
        low, high = fit.interval(points)
        ratio = np.sqrt((ours + floor**2) / (theirs + floor**2))
        return ratio, covered(truth, (low - floor, high + floor))

    def row(n):
        ratios, coverage = np.transpose([trial(n, seed) for seed in range(count // 3)])
        return n, geometric_mean(ratios), np.mean(ratios <= 1.5), ratios.max(), coverage.mean()

    table(["n", "RMSE over PCHIP's", "within 1.5", "worst", "function"], map(row, (10, 30, 100)))


def rates():
    def row(name, target, minimax):
        sizes, truth = [250, 1000, 4000, 16000], target(POINTS)
        fits = ([learn(*sample(target, 0.05, n, seed)[:2]) for seed in range(20)] for n in sizes)
        errors = [mean_square([fit(POINTS) - truth for fit in some]) for some in fits]
        return name, float(np.polyfit(np.log(sizes), np.log(errors), 1)[0]), minimax

    table(["target", "slope", "minimax"], (row(*problem) for problem in targets.RATES))


def speed(n=1000, names=("runge", "doppler", "blocks", "two-scale")):
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    def row(name):
        x, y, _ = sample((targets.ORDINARY | targets.MULTISCALE)[name], 0.15, n, 0)
        kernel = kernels.ConstantKernel() * kernels.Matern(0.1, nu=2.5) + kernels.WhiteKernel(0.1)
        peer = GaussianProcessRegressor(kernel, normalize_y=True)
        ours = seconds(lambda: qtt.fit_select(x, y)(x))
        theirs = seconds(lambda: peer.fit(x[:, None], y).predict(x[:, None]))
        return name, ours, theirs, theirs / ours

    qtt.fit_select(*sample(np.sqrt, 0.1, 1000, 0)[:2])
    return table(
        ["target", "qtt, s", "scikit-learn, s", "ratio"],
        map(row, names),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parts = {name: partial(against_process, group) for name, group in GROUPS.items()}
    parts |= {"paper": paper_rows, "random": random_fits, "rates": rates, "speed": speed}
    parts["exact"] = against_pchip
    parts["speed-5000"] = partial(speed, 5000, ["doppler"])
    parts["real"] = lambda: real_curves(arguments.data)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--data", default="data", help="the folder of real curves, as CSV files")
    arguments = parser.parse_args()
    parts[arguments.part]()
