"""Outliers, copies and ties."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import qtt
from tests.test_likelihoods import T, rmse, wave


def plane(x):
    return np.sin(3 * x[:, 0]) + x[:, 1] * x[:, 2]


@pytest.mark.parametrize("size", [3, 1e3, 1e9, 1e30])
@pytest.mark.parametrize("truth", [wave, plane])
def test_gross_errors_are_set_aside(truth, size):
    rng = np.random.default_rng(0)
    x, new = rng.random((2, 300) if truth is wave else (2, 300, 3))
    y, wild = truth(x) + 0.1 * rng.normal(size=300), rng.permutation(300) < 6
    spoilt = y + wild * rng.choice([-1, 1], 300) * 3 * (size / 3) ** rng.random(300)
    fit, clean = (qtt.fit_select(x, own, domain=(0, 1)) for own in (spoilt, y))
    assert_array_equal(fit.outliers, wild)
    assert "6 set aside" in str(fit) and not clean.outliers.any()
    assert rmse(fit, truth, new) < 1.5 * rmse(clean, truth, new)


def test_outliers_keep_their_rows_through_dropped_ones_and_a_file(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.random(100)
    y = wave(x) + 0.05 * rng.normal(size=100)
    y[[3, 40]] = np.nan, 50
    fit = qtt.fit_select(x, y, missing="drop")
    fit.save(tmp_path / "fit")
    for each in (fit, qtt.load(tmp_path / "fit")):
        assert np.flatnonzero(each.outliers).tolist() == [40]
        assert_allclose(each.residuals, y - fit(x))
        for ax in (each.plot(), each.plot_residuals()):
            assert "set aside" in [line.get_label() for line in ax.lines] and ax.get_ylim()[1] < 2
    assert not qtt.fit_select(x, y, missing="drop", noise="normal").outliers.any()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("truth", "noise"),
    [
        (lambda x: 30 * np.exp(-(((x - 0.4) / 0.006) ** 2)), 0.1),
        (lambda x: abs(x - 0.3) ** 0.3, 0),
        (lambda x: 1 / (x + 0.003), 0),
        (lambda x: x + (x > 0.6), 1e-3),
    ],
    ids=["peak", "cusp", "pole", "jump"],
)
def test_sharp_features_are_no_outliers(truth, noise, seed):
    rng = np.random.default_rng(seed)
    x = rng.random(400)
    assert not qtt.fit_select(x, truth(x) + noise * rng.normal(size=400)).outliers.any()


def test_one_wild_value_among_many_rows_is_found():
    rng = np.random.default_rng(0)
    x = rng.random(300_000)
    y = wave(x) + 0.1 * rng.normal(size=len(x))
    y[[7, 299_990]] = 1e9, -40
    fit = qtt.fit_select(x, y)
    assert np.flatnonzero(fit.outliers).tolist() == [7, 299_990] and rmse(fit, wave) < 2e-3


def test_many_counts_are_fitted_as_counts():
    rng = np.random.default_rng(0)
    x = rng.random(200_000)

    def truth(x):
        return 0.05 + 4 * np.exp(-(((x - 0.5) / 0.02) ** 2))

    fit = qtt.fit_select(x, rng.poisson(truth(x)))
    assert fit.likelihood == "poisson" and rmse(fit, truth) < 0.015


@pytest.mark.parametrize("truth", [wave, plane])
def test_copies_of_a_data_set_add_nothing(truth):
    rng = np.random.default_rng(0)
    x = rng.random(150 if truth is wave else (150, 3))
    y = truth(x) + 0.2 * rng.normal(size=150)
    once = qtt.fit_select(x, y, domain=(0, 1))
    for dtype in (float, np.float32):
        twice = qtt.fit_select(*(np.r_[a, a.astype(dtype)] for a in (x, y)), domain=(0, 1))
        assert_allclose(twice.interval(x), once.interval(x), atol=1e-3)
        assert "150 copies" in str(twice)
    assert_allclose(qtt.fit_select(x, y, counts=10, domain=(0, 1))(x), once(x), atol=1e-9)


def test_repeated_outcomes_are_not_copies():
    rng = np.random.default_rng(0)
    x = np.repeat(np.arange(6), 200)
    fit = qtt.fit_select(x, rng.random(1200) < x / 6 + 0.1)
    assert "from 1200 samples" in str(fit) and np.ptp(fit.interval(2)) < 0.15


def test_a_clipped_signal_keeps_its_noise():
    rng = np.random.default_rng(0)
    x = rng.random(300)

    def day(x):
        return np.maximum(np.sin(6 * np.pi * x), 0)

    fit = qtt.fit_select(x, day(x) * (1 + 0.1 * rng.normal(size=300)))
    assert fit.noise == pytest.approx(0.05, rel=0.25) and rmse(fit, day) < 0.03


def test_a_rounded_curve_is_smooth_and_a_staircase_is_not():
    x = np.random.default_rng(0).random(3000)
    slope = qtt.fit_select(x, np.sin(3 * x).round(2)).function.derivative()
    assert_allclose(slope(T), 3 * np.cos(3 * T), atol=0.1)
    middles = (np.arange(5) + 0.3) / 5
    assert_allclose(qtt.fit_select(x, np.floor(5 * x))(middles), range(5), atol=1e-6)


def test_one_sample_states_no_error():
    fit = qtt.fit_select([1.0], [2.0])
    assert np.isnan([fit.noise, fit.risk]).all() and "unknown" in str(fit)
    assert fit.interval(1.0) == (-np.inf, np.inf)


def test_a_run_of_codes_for_missing_readings_is_set_aside():
    x = np.linspace(0, 1, 200)
    y = wave(x) + 0.1 * np.random.default_rng(0).normal(size=200)
    y[50:58] = -999
    fit = qtt.fit_select(x, y)
    assert_array_equal(fit.outliers, y == -999)
    assert rmse(fit, wave) < 0.04


def test_a_precise_output_does_not_spoil_a_noisy_one():
    rng = np.random.default_rng(0)
    x = rng.random(300)
    y = wave(x) + 0.2 * rng.normal(size=300)
    both = qtt.fit_select(x, np.c_[abs(x - 0.4), y])
    assert_allclose(both(T)[:, 1], qtt.fit_select(x, y)(T), atol=1e-4)


def test_complex_values_are_fitted(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.random(300)
    y = np.exp(5j * x) + 0.03 * rng.normal(size=600).view(complex)
    qtt.fit_select(x, y).save(tmp_path / "fit")
    fit = qtt.load(tmp_path / "fit")
    assert_allclose(fit(T), np.exp(5j * T), atol=0.03)
    assert fit.function.integrate() == pytest.approx((np.exp(5j) - 1) / 5j, abs=0.01)
    assert fit.noise == pytest.approx(0.03 * 2**0.5, rel=0.1)
    assert_allclose(fit.residuals, y - fit(x))
    low, high = fit.interval(0.5)
    assert low.real < np.cos(2.5) < high.real and low.imag < np.sin(2.5) < high.imag
    assert len(fit.plot().get_legend().texts) == 2


@pytest.mark.parametrize("outcomes", [False, True])
def test_a_known_shape_holds_for_the_fit_and_its_bands(outcomes):
    rng, t = np.random.default_rng(0), np.linspace(0, 1, 1001)
    x = rng.random(200)
    truth = np.clip(3 * x - 1, 0, 1)
    y = rng.random(200) < truth if outcomes else truth + 0.2 * rng.normal(size=200)
    bounds = None if outcomes else (0, 1)
    fit = qtt.fit_select(x, y, domain=(0, 1), monotone="increasing", bounds=bounds)
    curves = np.array([fit(t), *fit.interval(t)])
    assert curves.min() >= 0 and curves.max() <= 1 and np.diff(curves).min() > -1e-9
    assert rmse(fit, lambda x: np.clip(3 * x - 1, 0, 1)) < 0.1
    with pytest.raises(ValueError, match="one numeric variable"):
        qtt.fit_select(np.c_[x, x], y, monotone="increasing")


@pytest.mark.parametrize("inputs", [np.array([*"abc"]), np.arange(3)], ids=["text", "numbers"])
def test_a_lookup_table_is_reproduced(inputs):
    rows = np.arange(30) % 3
    assert_allclose(qtt.fit_select(inputs[rows], rows**2)(inputs), [0, 1, 4], atol=1e-6)


def test_a_sample_past_a_jump_in_a_sparse_tail_is_kept():
    x = np.sort(np.random.default_rng(2).lognormal(size=80))
    x /= x[-1]
    assert not qtt.fit_select(x, np.sin(4 * x) + (x > 0.3) - 1.5 * (x > 0.6)).outliers.any()


def test_the_band_on_a_plateau_of_rounded_values_covers_the_rounding():
    x = np.linspace(0, 1, 300)
    truth = 0.03 + np.exp(-((10 * x - 5) ** 2))
    low, high = qtt.fit_select(x, truth.round(1)).interval(x)
    assert np.mean((low < truth) & (truth < high)) > 0.9 and np.median(high - low) < 0.2


def test_counts_that_agree_by_chance_in_single_precision_are_still_counts():
    rng = np.random.default_rng(0)
    x = rng.random(20_000)
    assert qtt.fit_select(x, rng.poisson(1 + 8 * x**2)).likelihood == "poisson"


@pytest.mark.parametrize("noise", ["auto", "correlated"])
def test_a_step_is_not_taken_for_correlated_noise(noise):
    from scipy.signal import lfilter

    x = np.linspace(0, 1, 600)
    truth = x + 5.0 * (x > 0.4)
    y = truth + lfilter([0.05], [1, -0.7], np.random.default_rng(0).normal(size=600))
    low, high = qtt.fit_select(x, y, noise=noise).interval(x)
    assert np.mean((low < truth) & (truth < high)) > 0.88 and np.median(high - low) < 0.3


def test_a_peak_in_a_corner_is_fitted_on_the_scale_of_its_logarithm():
    x, new = (np.random.default_rng(seed).random((n, 5)) for seed, n in enumerate((100, 5000)))
    fit, truth = qtt.fit_select(x, (1 + x.sum(1)) ** -6, domain=(0, 1)), (1 + new.sum(1)) ** -6
    assert fit.likelihood == "gamma" and np.std(fit(new) - truth) < 0.1 * truth.std()


def test_a_run_of_failed_readings_goes_with_the_lone_ones():
    rng, x = np.random.default_rng(0), np.arange(1000.0)
    y = 20 + 3 * np.sin(x / 80) + 0.2 * rng.normal(size=1000)
    y[rng.random(1000) < 0.05] = y[500:504] = 0
    fit = qtt.fit_select(x, y)
    assert np.array_equal(fit.outliers, y == 0)
    assert abs(fit(x) - 20 - 3 * np.sin(x / 80)).max() < 0.2


@pytest.mark.parametrize("seed", range(4))
def test_a_few_values_over_many_decades_keep_their_relative_precision(seed):
    def pressure(x):
        return np.exp(18 - 4000 / (x - 40))

    x, query = np.linspace(250, 600, 15), np.linspace(250, 600, 99)
    fit = qtt.fit_select(x, pressure(x) * np.random.default_rng(seed).normal(1, 0.01, 15))
    assert np.std(fit(query) / pressure(query)) < 0.015


@pytest.mark.parametrize("n", [20, 50, 200])
def test_a_broken_line_in_whole_numbers_is_not_taken_as_rounded(n):
    x = np.arange(n)
    for y in (abs(x - n // 3), np.maximum(x - n // 3, 0)):
        assert abs(qtt.fit_select(x, y)(x) - y).max() < 0.01


def test_a_few_growing_counts_are_not_followed_one_by_one():
    rng, x = np.random.default_rng(0), np.linspace(0, 1, 15)
    rate = 3 * np.exp(6 * x)
    errors = [np.mean((qtt.fit_select(x, rng.poisson(rate))(x) - rate) ** 2 / rate) for _ in x]
    assert np.mean(errors) < 0.3  # Interpolation has 1, and the true model 2/15.


def test_a_far_input_does_not_multiply_a_mean_without_end():
    rng = np.random.default_rng(0)
    x = rng.random((300, 3))
    y = rng.poisson(np.exp(1 + 3 * x[:, 0]))
    fit = qtt.fit_select(x, y, outside="extend")
    near, far = fit([[1.05, 0.5, 0.5], [500, 0.5, 0.5]])
    assert near == pytest.approx(np.exp(4.15), rel=0.2) and near < far < 3.01 * y.max()


def test_a_precise_table_with_long_tailed_inputs_keeps_its_rows():
    rng = np.random.default_rng(0)
    x, query = np.exp(np.cumsum(rng.normal(0, [1.5, 0.1, 0.1], (2, 400, 3)), axis=2))
    fit = qtt.fit_select(x, np.sqrt(x[:, 0] * x[:, 1]) - x[:, 2] / 2, outside="clip")
    errors = fit(query) - np.sqrt(query[:, 0] * query[:, 1]) + query[:, 2] / 2
    assert not fit.outliers.any() and np.median(abs(errors)) < 1e-3


def test_inputs_that_crowd_within_rounding_of_their_range_are_fitted():
    rng = np.random.default_rng(0)
    x = np.r_[rng.normal(0, 1e-30, 150), 10.0 ** rng.uniform(-20, 40, 50), -1e12]
    for inputs in (x, np.c_[x, rng.permutation(x)]):
        fit = qtt.fit_select(inputs, rng.normal(size=201))
        assert abs(fit(inputs)).max() < 3


@pytest.mark.parametrize("size", [30, 1e6])
def test_a_network_does_not_hide_a_failed_run(size):
    def simulator(x):
        return np.sin(3 * x[:, 0] + x[:, 1]) + x[:, 2] * x[:, 3] + np.exp(x[:, 4])

    x, new = np.random.default_rng(0).random((2, 1000, 5))
    fit = qtt.fit_select(x, simulator(x) + size * (np.arange(1000) == 333), outside="clip")
    assert np.flatnonzero(fit.outliers).tolist() == [333]
    assert_allclose(fit(0.1 + 0.8 * new), simulator(0.1 + 0.8 * new), atol=1e-6)


def test_the_top_of_a_corner_peak_is_no_gross_error():
    x = np.random.default_rng(151).random((150, 8))
    assert not qtt.fit_select(x, (1 + x.sum(axis=1)) ** -9).outliers.any()


def test_failed_runs_are_found_among_few():
    x = np.random.default_rng(86).random((80, 7))
    y = np.sqrt(1 + x.sum(axis=1)) + x[:, 0] ** 2
    y[[13, 20, 75]] += [3e4, 3e4, -20]
    assert np.flatnonzero(qtt.fit_select(x, y).outliers).tolist() == [13, 20, 75]
