"""Penalised fits in several variables, as a user meets them."""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import pytest

import qtt
from qtt.data.reading import read_samples
from qtt.models.gaussian_process.evidence import blocks, evidence
from qtt.models.gaussian_process.inputs import Input, with_trends
from qtt.models.gaussian_process.prior import Prior
from qtt.models.plan import read_plan
from qtt.search import surfaces
from qtt.spaces.knots import KnotSplines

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


def test_clean_image_with_edges_is_reproduced():
    u, v = picture(70, 90)[1]
    image = 1.0 * (np.hypot(u - 0.5, v - 0.4) < 0.3)
    assert rmse(best(image, domain=SQUARE)(u, v), image) < 1e-6


def test_sparse_fit_keeps_edges_sharper():
    u, v = picture(128, 128)[1]
    truth = 1.0 * (np.hypot(u - 0.5, v - 0.4) < 0.3)
    noisy = truth + 0.1 * np.random.default_rng(0).normal(size=truth.shape)
    sharp, blurred = (best(noisy, domain=SQUARE, sparse=sparse)(u, v) for sparse in (True, False))
    assert rmse(sharp, truth) < 0.75 * rmse(blurred, truth)


def test_noiseless_table():
    x, new = np.random.default_rng(1).uniform(-np.pi, np.pi, (2, 600, 3))

    def f(x):
        return np.sin(x[:, 0]) * (1 + 0.1 * x[:, 2] ** 4) + 7 * np.sin(x[:, 1]) ** 2

    assert rmse(best(x, f(x), domain=(-np.pi, np.pi))(new), f(new)) < 0.02


def test_few_samples_of_noise_give_their_mean():
    rng = np.random.default_rng(0)
    x, y = rng.random((4, 8)) ** 4, rng.normal(size=4)
    np.testing.assert_allclose(qtt.fit_select(x, y, domain=(0, 1))(rng.random((9, 8))), y.mean())


def test_gradient_of_the_evidence_matches_differences():
    x, y, _ = draw(60, 4)
    samples = read_samples(np.r_[x, x[:9]], np.r_[y, y[:9] + 0.1], None, True, None, None, None)[0]
    *major, minor = (
        Input.suited(samples, column, [(0.4, 0.45)] * (column == 1), 12) for column in range(4)
    )
    prior = Prior.usual(with_trends(major, samples), (minor,))
    judge = partial(evidence, prior, blocks(prior, samples))
    at, direction = 0.5 * np.random.default_rng(0).normal(size=(2, len(prior.coordinates)))
    slope = (judge(at + 1e-5 * direction).cost - judge(at - 1e-5 * direction).cost) / 2e-5
    assert judge(at).gradient @ direction == pytest.approx(slope, rel=1e-3)


def test_knot_splines_are_orthonormal_and_hold_kinks():
    basis = KnotSplines((0.01, 0.3, 0.3, 0.3, 0.9))
    points, weights = basis.quadrature(4)
    features, kink = basis(points), np.abs(points - 0.3)
    np.testing.assert_allclose(features * weights @ features.T, np.eye(basis.size), atol=1e-12)
    np.testing.assert_allclose(features @ (weights * kink) @ features, kink, atol=1e-12)
    with pytest.raises(ValueError, match="knots must increase"):
        KnotSplines((0.5, 0.2))


@pytest.mark.parametrize("trend", [0, 5])
def test_fine_wave_is_not_taken_for_noise(trend):
    rng = np.random.default_rng(0)
    x, new = rng.random((2, 2000, 2))

    def f(x):
        return np.sin(x @ [60, 35]) + trend * x[:, 0]

    assert rmse(best(x, f(x) + 0.01 * rng.normal(size=2000), domain=SQUARE)(new), f(new)) < 0.06


def test_a_product_hidden_in_collinear_spectra_is_found():
    rng, waves = np.random.default_rng(0), np.linspace(0, 1, 100)
    amounts, peaks = rng.random((800, 5)), np.array([[0.2], [0.35], [0.42], [0.6], [0.8]])
    x = amounts @ np.exp(-(((waves - peaks) / 0.1) ** 2)) + 0.005 * rng.normal(size=(800, 100))
    x += 0.5 * rng.normal(size=(800, 1)) + 0.3 * rng.normal(size=(800, 1)) * waves
    y = amounts[:, 1] * amounts[:, 2] + 0.3 * np.sin(4 * amounts[:, 0])
    fit = qtt.fit_select(x[:300], y[:300] + 0.01 * rng.normal(size=300), outside="nan")
    assert np.nanmean((fit(x[300:]) - y[300:]) ** 2) < 0.03 * y.var()


def test_a_column_of_identifiers_is_not_fitted_as_signal():
    rng = np.random.default_rng(0)
    table = {"id": [f"row {k}" for k in range(200)], "a": rng.random(200), "b": rng.random(200)}
    truth = np.sin(5 * table["a"]) + table["a"] * table["b"]
    fit = qtt.fit_select(table, truth + rng.normal(0, 0.1, 200))
    assert np.std(fit(table) - truth) < 0.06


def test_steps_in_several_inputs_stay_sharp():
    rng = np.random.default_rng(0)
    x, new = rng.random((2, 500, 4))

    def f(x):
        return np.where(x[:, 0] > 0.55, 2.0 * (x[:, 1] < 0.35), x[:, 2])

    errors = np.abs(best(x, f(x) + 0.1 * rng.normal(size=500), domain=(0, 1))(new) - f(new))
    assert np.quantile(errors, 0.97) < 0.1


def test_small_differences_of_collinear_columns_match_ridge():
    from sklearn.linear_model import RidgeCV

    rng, waves = np.random.default_rng(0), np.linspace(0, 1, 60)
    amounts = rng.normal(size=(450, 12))
    x = amounts * 0.4 ** np.arange(12) @ np.cos(np.outer(np.arange(12), np.pi * waves))
    y = amounts[:, 5:10].sum(axis=1) + 0.2 * rng.normal(size=450)
    ridge = RidgeCV(np.geomspace(1e-10, 1, 20)).fit(x[:150], y[:150]).predict(x[150:])
    f = best(x[:150], y[:150], domain=(-6, 6))
    assert rmse(f(x[150:]), y[150:]) < 1.1 * rmse(ridge, y[150:])


@pytest.mark.parametrize(
    ("levels", "count", "f", "noise"),
    [
        (3, 2, lambda x: (x**2).sum(axis=1) + x.prod(axis=1), 0),
        (3, 2, lambda x: x[:, 0] - x[:, 1] ** 2, 0.05),
        (2, 3, lambda x: 2 * x[:, 0] - x[:, 2], 0.3),
        (2, 2, lambda x: x[:, 1], 0),
    ],
)
def test_small_factorial_designs_are_fitted(levels, count, f, noise):
    x = np.array(list(product(np.linspace(-1, 1, levels), repeat=count)))
    y = f(x) + noise * np.random.default_rng(0).normal(size=len(x))
    assert rmse(qtt.fit_select(x, y)(x), f(x)) < 0.02 + noise


def test_noise_on_a_small_design_is_seldom_fitted():
    x = np.array(list(product([-1, 0, 1], repeat=2)))
    noises = np.random.default_rng(0).normal(size=(20, 9))
    assert sum(np.ptp(best(x, y)(x)) > 1e-9 for y in noises) <= 2


def test_a_steep_smooth_bump_on_few_rows_is_no_jump():
    def f(x):
        return np.exp(-20 * ((x - 0.5) ** 2).sum(axis=1))

    for seed in range(4):
        x, new = np.random.default_rng(seed).random((2, 80, 2))
        assert rmse(best(x, f(x), domain=SQUARE)(new), f(new)) < 0.01


def test_a_rough_surface_shows_its_noise():
    rng, speeds = np.random.default_rng(0), np.geomspace(3, 150, 300)
    waves, phases = rng.normal(size=(300, 2)) * speeds[:, None], 6.3 * rng.random(300)
    x = rng.random((1500, 2))
    fit = qtt.fit_select(x, np.cos(x @ waves.T + phases) @ (1 / speeds) + rng.normal(0, 0.1, 1500))
    assert 0.075 < fit.noise < 0.125
