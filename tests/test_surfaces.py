"""Penalised fits in several variables, as a user meets them."""

import numpy as np
import pandas as pd
import pytest

import qtt
from qtt.learning import surfaces
from qtt.learning.plan import read_plan
from qtt.learning.reading import read_samples

SQUARE = [(0, 1), (0, 1)]


def candidates(
    x, y=None, domain=None, levels=None, degrees=None, bases=None, tree="auto", **search
):
    samples = read_samples(x, y, domain, True, None, None, bases)[0]
    plan = read_plan(samples, levels, degrees, bases, tree, qtt.Search(**search), None)
    return samples, list(surfaces.estimates(samples, plan))


def best(x, y=None, **options):
    """The best candidate's function in the user's units."""
    samples, found = candidates(x, y, **options)
    estimate = min(found, key=lambda estimate: estimate.score(samples.n))
    return estimate.function().rescaled(samples.scale, samples.offset)


def rmse(first, second):
    return np.sqrt(np.mean((first - second) ** 2))


def mostly_additive(x):
    return np.sin(5 * x[:, 0]) + 2 * np.abs(x[:, 1] - 0.4) + 2 * x[:, 0] * x[:, 2]


def draw(n, d, noise=0.2, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.random((n, d))
    return x, mostly_additive(x) + noise * rng.normal(size=n), rng.random((1000, d))


@pytest.fixture(scope="module")
def table():
    x, y, new = draw(400, 5)
    return qtt.fit_select(x, y, domain=(0, 1)), new


def test_noisy_table_is_fitted_well_below_its_noise(table):
    fit, new = table
    assert rmse(fit(new), mostly_additive(new)) < 0.07
    assert fit.noise == pytest.approx(0.2, rel=0.12)


def test_intervals_cover(table):
    fit, new = table
    truth = mostly_additive(new)
    low, high = fit.interval(new)
    assert np.mean((low < truth) & (truth < high)) > 0.88
    observed = truth + 0.2 * np.random.default_rng(1).normal(size=len(new))
    low, high = fit.interval(new, kind="prediction")
    assert 0.92 < np.mean((low < observed) & (observed < high)) < 0.98


def test_integral_matches_the_closed_form(table):
    assert table[0].function.integrate() == pytest.approx((1 - np.cos(5)) / 5 + 1.02, abs=0.03)


def test_saved_fit_is_small_and_gives_the_same_intervals(table, tmp_path):
    fit, new = table
    fit.save(tmp_path / "fit.qtt")
    assert (tmp_path / "fit.qtt").stat().st_size < 3e6
    np.testing.assert_allclose(qtt.load(tmp_path / "fit.qtt").interval(new), fit.interval(new))


def test_irrelevant_columns_cost_little():
    x, y, new = draw(400, 40)
    assert rmse(best(x, y, domain=(0, 1))(new), mostly_additive(new)) < 0.1


def test_interaction_without_main_effects_is_found():
    rng = np.random.default_rng(0)
    x, new = rng.random((2, 400, 25))

    def f(x):
        return np.sin(6 * x[:, 3]) * np.sin(6 * x[:, 17])

    assert rmse(best(x, f(x) + 0.1 * rng.normal(size=400), domain=(0, 1))(new), f(new)) < 0.06


def test_awkward_columns():
    rng = np.random.default_rng(0)
    income, rooms = rng.lognormal(0, 2, 500), rng.integers(1, 5, 500)
    town = rng.choice(["a", "b", "c"], 500)
    x = pd.DataFrame(
        {"income": income, "rooms": rooms, "town": town, "same": 7.0, "double": 2 * rooms}
    )
    truth = np.log(income) / 2 + (town == "b") * rooms
    f = best(x[:400], (truth + 0.2 * rng.normal(size=500))[:400])
    assert rmse(f(x[400:], outside="clip"), truth[400:]) < 0.12


def test_large_table_gains_from_all_its_rows():
    x, y, new = draw(12_000, 3)
    assert rmse(best(x, y, domain=(0, 1))(new), mostly_additive(new)) < 0.018


@pytest.mark.parametrize("n", [1, 2, 3, 5, 10])
def test_tiny_samples_give_tame_fits(n):
    x, y, new = draw(n, 4)
    values = qtt.fit_select(x, y, domain=(0, 1))(new)
    assert np.abs(values - y.mean()).max() <= 2 * np.ptp(y) + 1e-9


@pytest.mark.parametrize("tree", ["linear", "balanced", qtt.Tree(((0, 3), (2, 1)))])
def test_the_tree_is_the_one_asked_for(tree):
    x, y, new = draw(150, 4)
    f = best(x, y, domain=(0, 1), tree=tree)
    assert f.tree == (getattr(qtt.Tree, tree)(4) if isinstance(tree, str) else tree)
    assert rmse(f(new), best(x, y, domain=(0, 1))(new)) < 0.02


@pytest.mark.parametrize(
    "options",
    [
        {"degrees": 2},
        {"levels": 3},
        {"smoothing": False},
        {"bases": qtt.bases.Legendre(3)},
        {"tree": qtt.Tree.trivial(3)},
    ],
)
def test_options_exclude_candidates(options):
    assert candidates(*draw(50, 3)[:2], **options)[1] == []


def picture(*shape):
    u, v, *others = np.meshgrid(*(np.linspace(0, 1, n) for n in shape), indexing="ij")
    return np.sin(9 * u * v) + np.cos(5 * u + sum(others)), (u, v, *others)


@pytest.mark.parametrize("digits", ["grouped", "interleaved"])
@pytest.mark.parametrize("shape", [(97, 61), (64, 129), (17, 20, 13)])
def test_noisy_grid_of_any_shape(shape, digits):
    truth, mesh = picture(*shape)
    noisy = truth + 0.3 * np.random.default_rng(0).normal(size=shape)
    f = best(noisy, domain=[(0, 1)] * len(shape), digits=digits)
    assert min(f.level) >= 4
    assert rmse(f(*mesh), truth) < 0.08


def test_clean_grid_is_right_between_its_points():
    f = best(picture(80, 70)[0], domain=SQUARE)
    truth, mesh = picture(33, 47)
    assert rmse(f(*mesh), truth) < 1e-4


def test_rough_surface_matches_a_thin_plate_spline():
    from scipy.interpolate import RBFInterpolator

    rng = np.random.default_rng(0)
    waves, phases = rng.standard_cauchy((2, 200)) * 15, rng.uniform(0, 7, 200)
    x, new = rng.random((2, 1200, 2))

    def f(x):
        return np.cos(x @ waves + phases) @ (1 / (20 + np.hypot(*waves)))

    peer = rmse(RBFInterpolator(x, f(x))(new), f(new))
    assert rmse(best(x, f(x), domain=SQUARE)(new), f(new)) < peer
    tensorized = best(x, f(x), domain=SQUARE, levels=7)
    assert tensorized.level == (7, 7)
    assert rmse(tensorized(new), f(new)) < 1.05 * peer
