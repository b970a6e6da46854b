"""Draws from the posterior, and the answers that rest on them."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import qtt
from qtt.inference.draws import central, reach
from qtt.inference.next_points import most_informative

RNG = np.random.default_rng(0)
X, AT = RNG.random(150), np.linspace(0.1, 0.9, 9)
Y = np.sin(3 * X) + 0.05 * RNG.normal(size=150)


@pytest.fixture(scope="module")
def curve():
    return qtt.fit_select(X, 100 + 10 * Y, domain=(0, 1))


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"u": rng.random(120), "v": rng.random(120), "kind": list("abc") * 40})
    y = np.sin(4 * frame.u) * frame.v + (frame.kind == "b") + 0.05 * rng.normal(size=120)
    return qtt.fit_select(frame, y), frame


def test_draws_spread_as_the_bands_say(curve):
    values = np.array([f(AT) for f in curve.draws(150, rng=0)])
    low, high = curve.interval(AT, 0.6827)
    assert_allclose(np.sqrt(np.mean((values - curve(AT)) ** 2, 0)), (high - low) / 2, rtol=0.2)


def test_draws_repeat_with_a_seed_and_after_pickling(curve):
    (first,), (again,) = curve.draws(1, rng=3), pickle.loads(pickle.dumps(curve)).draws(1, rng=3)
    assert_array_equal(first(AT), again(AT))
    assert first(0.5) != curve.draws(1)[0](0.5)


def test_an_estimate_keeps_the_form_of_its_quantity(curve):
    value, low, high = curve.estimate(lambda f: (f.integrate(), f(AT)))
    assert low[0] < 100 + 10 * (1 - np.cos(3)) / 3 < high[0] and value[1].shape == low[1].shape
    # The mean of n samples has the standard error σ/√n.
    assert high[0] - low[0] == pytest.approx(2 * 1.96 * 0.5 / np.sqrt(150), rel=0.25)


def test_a_band_for_the_slope_holds_it_and_widens_to_hold_it_everywhere(curve):
    low, high = curve.interval(AT, derivative=1)
    wide = curve.interval(AT, derivative=1, simultaneous=True)
    assert_allclose((low + high) / 2, curve.function.derivative()(AT))
    assert (wide[0] < 30 * np.cos(3 * AT)).all() and (30 * np.cos(3 * AT) < wide[1]).all()
    ratios = (wide[1] - wide[0]) / (high - low)
    assert (ratios > 1.15).all() and (ratios < stats.norm.isf(0.025 / 9) / 1.96 * 1.1).all()


def test_draws_and_slopes_keep_a_monotone_shape():
    fit = qtt.fit_select(
        X[:30],
        np.maximum(X - 0.5, 0)[:30] + 0.05 * np.sin(1e4 * X[:30]),
        domain=(0, 1),
        monotone="increasing",
    )
    assert min(np.diff(f(AT)).min() for f in fit.draws(30, rng=0)) > -1e-6
    assert fit.interval(AT, derivative=1)[0].min() == 0


def test_a_complex_slope_has_a_band_for_each_part():
    fit = qtt.fit_select(X[:40], np.exp(2j * X[:40]) + 0.01 * np.exp(1e4j * X[:40]))
    low, high = fit.interval(0.5, 0.99, derivative=1)
    assert low.real < -2 * np.sin(1) < high.real and low.imag < 2 * np.cos(1) < high.imag


def test_the_joint_reach_of_independent_errors_is_sidaks():
    largest = np.abs(np.random.default_rng(0).normal(size=(4000, 10))).max(axis=1)
    assert reach(0.95, 1e6, largest) == pytest.approx(stats.norm.isf((1 - 0.95**0.1) / 2), 0.02)


def test_order_statistics_hold_a_further_draw_with_the_stated_chance():
    assert central(np.arange(1, 200), 0.95) == (5, 195)


def test_an_effect_is_the_mean_over_the_samples(table):
    fit, frame = table
    for name, at in (("u", [0.2, 0.7]), ("kind", ["c", "b"])):
        x, value, low, high = fit.effect(name, at)
        assert_allclose(value, [fit(frame.assign(**{name: each})).mean() for each in at])
        assert list(x) == at and (low < value).all() and (value < high).all()
    assert_allclose(high - low, 2 * 1.96 * 0.05 / np.sqrt(40), rtol=0.6)


def test_an_effect_follows_interleaved_digits_and_any_output():
    x = np.random.default_rng(0).random((80, 2))
    search = qtt.Search(digits="interleaved", smoothing=False, steps=2)
    y = np.c_[x.sum(axis=1), x.prod(axis=1)] + 0.1 * np.sin(1e4 * x)
    for options in ({"levels": 0}, {"levels": 1, "tree": "linear"}):
        fit = qtt.fit_select(x, y, degrees=1, search=search, **options)
        expected = fit(x[:, 0], 0.3)[:, 1].mean()
        assert fit.effect(1, 0.3, output=1).value == pytest.approx([expected])


def test_effects_are_drawn_with_the_names_of_categories(table):
    axes = {ax.get_xlabel(): ax for ax in table[0].plot_effects()}
    assert [label.get_text() for label in axes["kind"].get_xticklabels()] == ["a", "b", "c"]
    assert axes["u"].get_ylim() == axes["v"].get_ylim()


def test_the_greedy_choice_matches_dense_conditioning():
    deviations = np.random.default_rng(0).normal(size=(8, 30))
    covariance, expected = deviations.T @ deviations, []
    for _ in range(5):
        totals = covariance.diagonal() + 0.5
        expected.append(best := np.argmax(np.square(covariance).sum(axis=0) / totals))
        covariance = covariance - np.outer(covariance[best], covariance[best]) / totals[best]
    process = deviations.T @ deviations, np.full(30, 0.5)
    assert most_informative([process], np.ones(30), 5) == expected


def test_suggestions_gather_where_the_samples_show_detail():
    x = np.linspace(0, 1, 25)
    fit = qtt.fit_select(x, np.sin(3 * x) + np.exp(-(((x - 0.7) / 0.03) ** 2)))
    assert np.median(np.abs(fit.suggest(4) - 0.7)) < 0.1


def test_suggestions_reach_a_rare_failure():
    x = np.random.default_rng(0).normal(size=(30, 2))
    fit = qtt.fit_select(x, x.sum(axis=1) + 0.01 * np.sin(1e4 * x[:, 0]), domain=stats.norm())
    assert np.abs(fit.suggest(4, threshold=6.5).sum(axis=1) - 6.5).mean() < 0.5


def test_suggestions_find_a_threshold_and_come_like_x(curve, table):
    points = curve.suggest(3, threshold=105)
    assert len(set(points)) == 3 and np.abs(np.sin(3 * points) - 0.5).max() < 0.3
    assert table[0](table[0].suggest(4)).shape == (4,)


def test_suggestions_follow_a_given_distribution():
    x = np.random.default_rng(0).normal(5, 0.1, (30, 2))
    fit = qtt.fit_select(
        x, np.hypot(*x.T) + 0.01 * np.sin(1e4 * x[:, 0]), domain=[stats.norm(5, 0.1)] * 2
    )
    assert np.abs(fit.suggest(5) - 5).max() < 0.4


def test_a_first_version_file_says_why_it_has_no_draws():
    with pytest.raises(ValueError, match="Fit the samples again"):
        qtt.load(Path(__file__).parent / "saved" / "v1-table.qtt").draws(1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.estimate(3), "must be a function"),
        (lambda fit: fit.estimate(lambda f: f), "real numbers or dates"),
        (lambda fit: fit.estimate(lambda f: f(0.5), 95), "between 0 and 1"),
        (lambda fit: fit.effect("z"), "Choose a variable"),
        (lambda fit: fit.suggest(0), "k"),
        (lambda fit: fit.interval(0.5, kind="prediction", derivative=1), "no derivative"),
    ],
)
def test_bad_requests(curve, call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(curve)


def bars(ax):
    (lines,) = ax.containers[0].lines[2]
    return np.array([np.ptp(segment[:, 1]) / 2 for segment in lines.get_segments()])


def test_plots_show_given_error_bars_also_after_loading(tmp_path):
    x, sigma = np.linspace(0, 1, 30), np.linspace(0.5, 3, 30)
    qtt.fit_select(x, 50 * x + 3 * sigma * np.sin(1e4 * x), sigma=sigma).save(tmp_path / "fit")
    fit = qtt.load(tmp_path / "fit")
    assert_allclose([bars(fit.plot()), bars(fit.plot_residuals())], [sigma, sigma])


def test_plots_show_the_scatter_of_repeats():
    x, y = np.arange(6.0).repeat(5), 7 * np.random.default_rng(0).normal(size=30)
    assert_allclose(bars(qtt.fit_select(x, y).plot()), y.reshape(6, 5).std(axis=1, ddof=1))


def test_a_plot_leaves_out_the_far_tails_of_a_distribution():
    x = np.exp(np.random.default_rng(0).normal(size=30))
    assert qtt.fit_select(x, np.log(x), domain=stats.lognorm(1)).plot().get_xlim()[1] < 20
