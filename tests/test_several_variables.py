"""Trees, bases, tables and several outputs through fit_select."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import qtt
from benchmarks.paper import BOREHOLE, CORNER_PEAK
from qtt import bases


def rms(values):
    return np.sqrt(np.mean(np.square(values), axis=0))


def draw(n, d, seed=0):
    rng = np.random.default_rng(seed)
    return rng.random((n, d)), rng.normal(size=n), rng.random((500, d))


@pytest.mark.parametrize("problem", [CORNER_PEAK, BOREHOLE], ids=lambda problem: problem.name)
def test_the_default_beats_the_paper(problem):
    fit = qtt.fit_select(*problem.sample(1000, 0), domain=problem.domain)
    assert problem.excess_risk(fit) < problem.risks[1000] - problem.noise_variance


def test_the_tree_finds_which_variables_belong_together():
    pairs = [(0, 5), (1, 3), (2, 7), (4, 6)]

    def f(x):
        return sum(np.exp(x[:, i] * x[:, j]) for i, j in pairs)

    x, noise, _ = draw(600, 8)
    fit = qtt.fit_select(x, f(x) + 1e-4 * noise, tree="adaptive")
    splits = {*fit.tree.nodes, *(tuple(sorted({*range(8)} - {*node})) for node in fit.tree.nodes)}
    assert splits >= set(pairs)
    assert fit.candidates[fit.index].weight > np.log(135135)  # The number of binary trees.


@pytest.mark.parametrize("tree", [qtt.Tree.trivial(3), qtt.Tree(((2, 0), 1)), qtt.Tree.linear(3)])
def test_a_given_tree_is_kept(tree):
    x, noise, query = draw(300, 3)
    fit = qtt.fit_select(x, np.sin(x.sum(axis=1)) + 1e-5 * noise, tree=tree, domain=(0, 1))
    assert all(candidate.function.tree == tree for candidate in fit.candidates)
    assert rms(fit(query) - np.sin(query.sum(axis=1))) < 2e-5


def test_an_idle_input_costs_next_to_nothing():
    x, noise, query = draw(300, 5)
    y, truth = np.exp(x[:, 1] * x[:, 3]) + 1e-6 * noise, np.exp(query[:, 1] * query[:, 3])
    with_idle, without = (qtt.fit_select(inputs, y, domain=(0, 1)) for inputs in (x, x[:, 1::2]))
    assert rms(with_idle(query) - truth) < 1.25 * rms(without(query[:, 1::2]) - truth)


def waves(t):
    return np.c_[np.sin(9 * t), np.exp(t), t]


@pytest.mark.parametrize(
    ("basis", "factor"),
    [
        (bases.Legendre(), np.exp),
        (bases.Hermite(), lambda t: 1 + t**3),
        (bases.Trigonometric(), lambda t: 2 + np.sin(4 * np.pi * t)),
        (bases.Splines(3, degree=1), lambda t: 1 + np.abs(t - 0.25)),
        (bases.Wavelets(3), lambda t: 1.0 + (t > 0.375)),
        (bases.Custom(waves), lambda t: np.sin(9 * t) + 2 * np.exp(t)),
    ],
    ids=lambda value: type(value).__name__,
)
def test_each_basis_learns_what_it_spans(basis, factor):
    x, noise, query = draw(400, 2)
    y = factor(x[:, 0]) * factor(x[:, 1]) + 1e-6 * noise
    fit = qtt.fit_select(x, y, bases=basis, domain=(0, 1))
    assert rms(fit(query) - factor(query[:, 0]) * factor(query[:, 1])) < 2e-6


def test_hermite_has_no_bounds():
    x = np.random.default_rng(0).normal([5, -1], [2, 0.1], (200, 2))
    fit = qtt.fit_select(x, x[:, 0] ** 2 * x[:, 1], bases=bases.Hermite())
    assert fit([20.0, 1.0]) == pytest.approx(400, rel=1e-6)


@pytest.mark.parametrize("digits", ["grouped", "interleaved"])
def test_tensorized_and_plain_variables_mix(digits):
    def f(x):
        return np.floor(8 * x[:, 0]) ** 2 * np.exp(x[:, 1]) + np.floor(4 * x[:, 2])

    x, noise, query = draw(800, 3)
    fit = qtt.fit_select(
        x, f(x) + 1e-3 * noise, domain=(0, 1), levels={0: 3, 2: 2}, search=qtt.Search(digits=digits)
    )
    assert fit.level == (3, 0, 2)
    assert rms(fit(query) - f(query)) < 2e-3


@pytest.mark.parametrize("smoothing", [True, False])
def test_the_root_rank_is_selected(smoothing):
    def f(x):
        return np.c_[np.exp(x[:, 0]), x[:, 0] * x[:, 1]] @ [[1, 2, 0, 1, -1], [0, 1, 3, 1, 2]]

    x, _, query = draw(300, 2)
    y = f(x) + np.random.default_rng(1).normal(0, 1e-3, (300, 5))
    fit = qtt.fit_select(x, y, domain=(0, 1), search=qtt.Search(smoothing=smoothing))
    assert fit.ranks[0, 1] in ((3, 4) if smoothing else (2,))  # The mean of y takes a rank.
    assert rms(fit(query) - f(query)).max() < 5e-4


@pytest.mark.parametrize("variables", [1, 3])
def test_outputs_on_different_scales(variables):
    def f(x):
        return np.c_[np.sin(9 * x[:, 0]), 1e9 * np.exp(x.sum(axis=1)), 1e-9 / (1 + x[:, -1])]

    x, _, query = draw(300, variables)
    noise = np.array([0.1, 1e4, 1e-12])
    y = f(x) + noise * np.random.default_rng(1).normal(size=(300, 3))
    fit = qtt.fit_select(x, y, domain=(0, 1))
    assert (rms(fit(query) - f(query)) < 0.7 * noise).all()
    assert_allclose(fit.noise, noise, rtol=0.2)


def test_exact_outputs_keep_their_precision_beside_a_constant():
    x = np.linspace(0, 1, 200)
    y = np.c_[np.exp(x), 1e9 * np.cos(x), np.full(200, 2.0)]
    assert_allclose(qtt.fit_select(x, y)(x), y, rtol=1e-12)


def test_many_outputs_share_their_samples():
    def f(x):
        return np.exp(-np.outer(1 + x[:, 0], np.linspace(0, 2, 40))) * (1 + x[:, 1:])

    x, _, query = draw(200, 2)
    fit = qtt.fit_select(
        x, f(x) + np.random.default_rng(1).normal(0, 1e-3, (200, 40)), domain=(0, 1)
    )
    low, high = fit.interval(query)
    assert rms(fit(query) - f(query)).max() < 4e-4
    assert np.mean((low < f(query)) & (f(query) < high)) > 0.85


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"load": rng.lognormal(size=200), "alloy": rng.choice(["a", "b"], 200)})
    frame = frame.assign(twice=2 * frame.load, still=3, gear=rng.integers(3, size=200))
    y = np.log(frame.load) + (frame.alloy == "b") * frame.gear
    return frame, y, qtt.fit_select(frame, (y + rng.normal(0, 0.05, 200)).rename("wear"))


def test_awkward_columns_are_ordinary(table):
    frame, y, fit = table
    assert rms(fit(frame) - y) < 0.04


def test_columns_are_matched_and_shown_by_name(table):
    frame, _, fit = table
    assert_allclose(fit(frame[frame.columns[::-1]].assign(extra=1)), fit(frame))
    assert "wear" in str(fit) and "alloy in 2 categories" in str(fit)
    assert fit.plot().get_xlabel() == "observed wear"
    assert {tick.get_text() for tick in fit.plot_tree().get_xticklabels()} == set(frame)
    with pytest.raises(ValueError, match="lacks the columns .'gear'"):
        fit(frame.drop(columns="gear"))
    with pytest.raises(ValueError, match="load = -5 is outside"):
        fit(frame.assign(load=-5))


def test_two_variables_plot_as_a_surface():
    x, noise, _ = draw(100, 2)
    ax = qtt.fit_select({"u": x[:, 0], "v": x[:, 1]}, x.prod(axis=1) + 0.01 * noise).plot()
    assert (ax.get_xlabel(), ax.get_ylabel(), len(ax.collections)) == ("u", "v", 1)


def test_a_node_with_too_many_children_is_refused():
    with pytest.raises(ValueError, match="limit is 20 children"):
        qtt.fit_select(np.eye(30), np.arange(30), tree=qtt.Tree.trivial(30))


def test_many_constant_columns():
    x = np.ones((30, 73))
    x[:, 0] = np.arange(30)
    y = np.random.default_rng(0).normal(size=30)
    assert rms(qtt.fit_select(x, y)(x) - y.mean()) < 0.5


@pytest.mark.parametrize("seed", range(4))
def test_plain_fits_do_not_explode_in_the_gaps_of_skewed_inputs(seed):
    rng = np.random.default_rng(seed)
    x = np.exp(rng.normal(size=(150, 1)) + 0.5 * rng.normal(size=(150, 3)))
    y = np.sqrt(x.prod(axis=1)) * rng.normal(1, 0.2, 150)
    fit = qtt.fit_select(x, y, search=qtt.Search(smoothing=False))
    ordered = x[np.argsort(x[:, 0])]
    assert np.abs(fit((ordered[1:] + ordered[:-1]) / 2)).max() < 3 * y.max()


@pytest.mark.parametrize("seed", range(6))
def test_exact_data_with_one_far_sample_does_not_explode(seed):
    rng = np.random.default_rng(seed)
    x = np.c_[rng.random(40), np.r_[rng.random(39), 10], rng.normal(size=40)]
    y = x[:, 0] / (1 + x[:, 1]) + x[:, 2]
    query = x.min(axis=0) + np.ptp(x, axis=0) * rng.random((300, 3))
    assert np.abs(qtt.fit_select(x, y)(query) - y.mean()).max() < 10 * np.ptp(y)


@pytest.mark.parametrize("method", ["auto", "tensor"])
@pytest.mark.parametrize("levels", [(20, 20), (26, 31), (14, 12, 13)])
def test_a_kink_on_a_grid_makes_no_swing_between_its_levels(levels, method):
    def kinked(x):
        return np.abs(x[:, 0] - 0.37) * np.abs(x[:, 1] - 0.55) * (1 + x[:, -1])

    axes = np.meshgrid(*[np.linspace(0, 1, count) for count in levels])
    x = np.reshape(axes, (len(levels), -1)).T
    new = np.random.default_rng(0).random((2000, len(levels)))
    fit = qtt.fit_select(x, kinked(x), method=method, workers=1)
    assert np.std(fit(new) - kinked(new)) < 0.2 * kinked(new).std()


def test_a_smooth_function_on_a_grid_keeps_its_high_degree():
    x = np.reshape(np.meshgrid(*[np.linspace(0, 1, 20)] * 2), (2, -1)).T
    new = np.random.default_rng(0).random((2000, 2))
    fit = qtt.fit_select(x, np.sin(4 * x.sum(axis=1)), method="tensor", workers=1)
    assert np.abs(fit(new) - np.sin(4 * new.sum(axis=1))).max() < 1e-10


@pytest.mark.parametrize("seed", range(3))
def test_a_few_uneven_levels_show_no_fast_period(seed):
    rng = np.random.default_rng([seed, 75])
    axes = [np.r_[0, np.sort(rng.random(count)), 1] for count in (30, 28)]
    x = np.reshape(np.meshgrid(*axes), (2, -1)).T
    fit = qtt.fit_select(x, np.abs(x[:, 0] - 0.4) * np.exp(x[:, 1]), workers=1)
    assert not fit.periods


@pytest.mark.parametrize("levels", [4, 10])
def test_the_band_between_few_levels_holds_the_truth_and_is_tight_at_them(levels):
    rng = np.random.default_rng(0)
    u, v = np.repeat(np.linspace(0, 1, levels), 40), rng.random(40 * levels)
    fit = qtt.fit_select(np.c_[u, v], np.sin(5 * u) * np.exp(v))
    between = rng.uniform(0.02, 0.98, (500, 2))
    low, high = fit.interval(between)
    truth = np.sin(5 * between[:, 0]) * np.exp(between[:, 1])
    assert np.mean((low <= truth) & (truth <= high)) > 0.85
    assert np.ptp(fit.interval(np.c_[u, v]), axis=0).max() < 1e-4
