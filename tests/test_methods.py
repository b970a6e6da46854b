"""`method="tensor"` and `"paper"`, and networks where no smoother stands behind them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import qtt
from benchmarks import paper
from benchmarks.survey.problems.synthetic import Recipe, make


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def test_the_paper_s_method_is_its_protocol_spelled_out():
    rng = np.random.default_rng(0)
    x = rng.random(60)
    y, options = np.sqrt(x) + 0.01 * rng.normal(size=60), {"levels": range(1, 5), "domain": (0, 1)}
    named = qtt.fit_select(x, y, method="paper", **options)
    spelled = qtt.fit_select(
        x,
        y,
        degrees=0,
        noise="normal",
        search=qtt.Search(steps=25, exhaustive=True, smoothing=False, sparse=False),
        selection=qtt.Selection("representation", "linear", None, "jump", guard=False),
        **options,
    )
    assert named.degree == 0
    assert named.index == spelled.index
    assert_allclose(named(x), spelled(x))


def test_networks_alone_refine_towards_a_jump_and_survive_a_file(tmp_path):
    def f(x):
        return np.sin(4 * x) + (x > 0.3)

    rng = np.random.default_rng(0)
    x, query = rng.random((2, 600))
    fit = qtt.fit_select(x, f(x) + 0.01 * rng.normal(size=600), domain=(0, 1), method="tensor")
    query = query[abs(query - 0.3) > 0.01]
    assert all(candidate.is_network for candidate in fit.candidates)
    assert fit.complexity < 30
    assert rms(fit(query) - f(query)) < 0.004
    fit.save(tmp_path / "fit.qtt")
    assert_allclose(qtt.load(tmp_path / "fit.qtt").interval(query), fit.interval(query), atol=1e-6)


@pytest.mark.parametrize(
    "options", [{"degrees": 0}, {"degrees": 20}, {"bases": qtt.bases.Wavelets(5, 2)}], ids=str
)
def test_a_given_space_is_safe_in_empty_cells(options):
    rng = np.random.default_rng(0)
    x, query = np.r_[rng.uniform(0, 0.35, 80), rng.uniform(0.65, 1, 80)], np.linspace(0, 1, 500)
    fit = qtt.fit_select(x, np.sin(6 * x) + 0.02 * rng.normal(size=160), domain=(0, 1), **options)
    assert abs(fit(query) - np.sin(6 * query)).max() < 0.6


def test_polynomials_do_not_explode_at_an_empty_end_of_the_domain():
    rng = np.random.default_rng(0)
    x = rng.random((800, 2))
    y = np.abs(x[:, 0] - 0.4) + x[:, 1] + 0.01 * rng.normal(size=800)
    fit = qtt.fit_select(x, y, domain=[(0, 1.3), (0, 1)], method="tensor")
    assert abs(fit(1.3, 0.5) - 1.4) < 3


def test_a_tucker_tree_of_many_variables_grows_past_rank_two():
    def f(x):
        return 1 / (1 + x @ np.arange(1.0, 10) ** -2)

    rng = np.random.default_rng(0)
    x, query = rng.random((2, 400, 9))
    tree, y = qtt.Tree.trivial(9), f(x) + 1e-5 * rng.normal(size=400)
    fit = qtt.fit_select(x, y, domain=(0, 1), tree=tree, method="tensor")
    assert fit.tree == tree
    assert rms(fit(query) - f(query)) < 3e-5


def test_kinks_in_the_middle_are_met_by_one_digit():
    def sobol_g(x):
        return np.prod((abs(4 * x - 2) + [0, 1, 4.5]) / [1, 2, 5.5], axis=1)

    x, query = np.random.default_rng(0).random((2, 200, 3))
    fit = qtt.fit_select(x, sobol_g(x), domain=(0, 1), method="tensor")
    assert fit.level == (1, 1, 1)
    assert_allclose(fit(query), sobol_g(query), atol=1e-9)


def test_a_term_that_low_degrees_do_not_show_is_found_from_few_samples():
    def ishigami(x):
        return np.sin(x[:, 0]) * (1 + 0.1 * x[:, 2] ** 4) + 7 * np.sin(x[:, 1]) ** 2

    for seed in range(3):
        x, query = np.random.default_rng(seed).uniform(-np.pi, np.pi, (2, 120, 3))
        fit = qtt.fit_select(x, ishigami(x), domain=(-np.pi, np.pi), method="tensor", periods=())
        assert rms(fit(query) - ishigami(query)) < 0.01


def test_networks_alone_do_not_follow_gross_errors():
    rng = np.random.default_rng(0)
    x, query = rng.random(200), np.linspace(0, 1, 2000)
    y = np.sin(4 * x) + 0.02 * rng.normal(size=200)
    y[:4] += [1e3, -50, 1e5, 20]
    fit = qtt.fit_select(x, y, domain=(0, 1), method="tensor")
    assert abs(fit(query) - np.sin(4 * query)).max() < 0.05


@pytest.mark.parametrize(
    "power", [np.sqrt, lambda x: np.cbrt(1 - x) + x, lambda x: x**1.3 - 2 * x**2]
)
def test_identical_cores_hold_a_power_closer_to_its_end_than_any_sample(power):
    rng = np.random.default_rng(0)
    x, points = rng.random(400), np.linspace(0, 1, 20_001)[1:-1]
    fit = qtt.fit_select(x, power(x) + 1e-4 * rng.normal(size=400), domain=(0, 1), method="tensor")
    assert fit.candidates[fit.index].family == "self-similar low rank" and fit.complexity < 15
    assert rms(fit(points) - power(points)) < 1e-4
    low, high = fit.interval(points)
    assert np.mean((low < power(points)) & (power(points) < high)) > 0.8


def test_a_network_starts_at_the_level_that_the_spline_shows():
    rng = np.random.default_rng(0)
    x = rng.random(3000)
    y = np.abs(8 * x % 2 - 1) + 0.02 * rng.normal(size=3000)
    fit = qtt.fit_select(x, y, domain=(0, 1), periods=())
    first = next(each for each in fit.candidates if each.family == "low rank")
    assert (first.level, first.degree) == (3, 1) and fit.complexity < 12


def test_networks_alone_find_the_pairs_that_interact_among_many_inputs():
    def pairs(x):
        return np.sin(2 * x[:, 2]) * x[:, 9] + x[:, 4] * x[:, 11]

    rng = np.random.default_rng(0)
    x, new = rng.random((2, 500, 20)) * 2 - 1
    fit = qtt.fit_select(x, pairs(x) + 0.03 * rng.normal(size=500), domain=(-1, 1), method="tensor")
    assert rms(fit(new) - pairs(new)) < 0.02


def test_networks_alone_fit_a_power_law_over_many_decades():
    rng = np.random.default_rng(0)
    x = np.exp(rng.normal(0, 3, 50))
    y = x**0.75 * np.exp(0.6 * rng.normal(size=50))
    fit = qtt.fit_select(x, y, method="tensor", workers=1)
    assert np.median(np.abs(np.log(np.abs(fit(x)) / x**0.75))) < 1.5


@pytest.mark.parametrize("n, seed", [(200, 5), (500, 2)])
def test_the_tent_is_found_where_a_spline_misplaces_a_kink(n, seed):
    tent = paper.ONE_VARIABLE[2]
    fit = qtt.fit_select(*tent.sample(n, seed), domain=(0, 1), workers=1)
    assert tent.excess_risk(fit) < 5e-8


@pytest.mark.parametrize("method", ["auto", "tensor"])
def test_a_network_tells_its_jumps(method):
    rng, x = np.random.default_rng(0), np.arange(2048.0)
    steps = np.repeat(rng.integers(0, 4, 16), 128)
    fit = qtt.fit_select(x, steps + 0.1 * rng.normal(size=2048), domain=(0, 2048), method=method)
    assert_allclose(fit.jumps, np.flatnonzero(np.diff(steps)) + 0.5, atol=0.6)


@pytest.mark.parametrize("seed", [1, 5, 13])
def test_networks_alone_do_not_overshoot_beside_a_jump(seed):
    (split,) = make(Recipe("stepped", 1, "uniform", "exact", 60), np.random.default_rng(seed))
    fit = qtt.fit_select(split.x, split.y[:, 0], method="tensor", outside="clip")
    assert rms(fit(split.points) - split.truth[:, 0]) < 0.5 * split.truth.std()


@pytest.mark.parametrize("seed", [14, 59])
def test_a_log_link_that_explodes_between_the_samples_is_dropped(seed):
    rng = np.random.default_rng(seed)
    x = rng.random((1100, 6))
    mean = np.exp(0.7 * np.sin(5 * x[:, :3].sum(axis=1)) + np.prod(2 * x[:, 3:] - 1, axis=1))
    y = mean[:100] * rng.gamma(3, 1 / 3, 100)
    fit = qtt.fit_select(x[:100], y, domain=(0, 1), method="tensor", workers=1)
    assert rms(fit(x[100:]) - mean[100:]) < y.std()


def test_networks_alone_set_aside_a_gross_error_at_an_end():
    rng = np.random.default_rng(0)
    x = np.sort(rng.random(80))
    y = np.sin(6 * x) + 0.05 * rng.normal(size=80)
    y[[0, 40]] += [6, -6]
    fit = qtt.fit_select(x, y, method="tensor", workers=1)
    assert np.flatnonzero(fit.outliers).tolist() == [0, 40]


@pytest.mark.parametrize("seed", [1, 2])
def test_a_power_law_keeps_its_link_though_it_passes_every_sample(seed):
    rng = np.random.default_rng(seed)
    x = np.exp(rng.normal(0, 2.5, (60, 2)))
    mean = x.prod(axis=1) ** 1.2
    fit = qtt.fit_select(x, mean * np.exp(0.8 * rng.normal(size=60)), workers=1)
    assert np.median(np.abs(np.log(np.abs(fit(x)) / mean))) < 0.7
