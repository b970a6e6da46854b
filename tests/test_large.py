"""Samples that are read in blocks. The limits are lowered, so that thousands of rows are many."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

import qtt
from qtt.data import source
from qtt.data.dataset import Dataset
from qtt.data.lots import lots
from qtt.data.reading import read_source
from qtt.data.summaries import curve
from qtt.data.summaries.gauss import Partition, merged_sums
from qtt.models.plan import read_plan
from qtt.search import series
from qtt.search.large import regression


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(regression, "MANY_ROWS", 5000)
    monkeypatch.setattr(regression, "SEARCHED_ROWS", 1000)
    monkeypatch.setattr(source, "BLOCK_ROWS", 4096)
    monkeypatch.setattr("qtt.search.large.density.MANY_ROWS", 5000)


def noisy(f, n, noise, *width):
    rng = np.random.default_rng(0)
    x = rng.random((n, *width))
    return x, f(x) + noise * rng.normal(size=f(x).shape)


def reduced(x, y, weights=None, counts=None):
    blocks = read_source(x, y, weights=weights, counts=counts)
    return curve.reduced(Dataset.read(blocks, 0, 1000), merges=True)


def squares(samples, f):
    """The mean weighted square about a function, in the user's units."""
    fitted = (f(samples.x[:, 0]) - samples.offset) / samples.scale
    return samples.risk(fitted)[0] * samples.scale[0] ** 2


@pytest.mark.parametrize("seed", range(5))
def test_a_cells_rows_give_every_cubic_the_squares_of_its_samples(seed):
    rng = np.random.default_rng(seed)
    x = np.r_[rng.random(40) / 4, [0.3] * 5, 0.6, 0.7, rng.choice([0.8, 0.85, 1], 30)]
    y, weights = rng.normal(size=(len(x), 2)), rng.exponential(size=len(x))
    partition = Partition(np.linspace(0, 1, 5), np.array([0.0, 1]), rng.normal(size=(2, 2)))
    halves = (
        partition.sums(x[i::2], y[i::2], weights[i::2], np.ones(len(x))[i::2]) for i in (0, 1)
    )
    cells = partition.cells(merged_sums(*halves))
    nodes, values, masses = cells.rows()
    cubic = np.polynomial.Polynomial(rng.normal(size=4))
    found = masses @ (values - cubic(nodes)[:, None]) ** 2 + cells.scatter.sum(axis=0)
    assert cells.sizes.tolist() == [4, 1, 2, 3]
    np.testing.assert_allclose(found, weights @ (y - cubic(x)[:, None]) ** 2, 1e-9)


@pytest.mark.parametrize(
    "spread",
    [
        lambda u: u,
        lambda u: u**12,
        lambda u: np.where(u < 0.9, 0.4 + 1e-9 * u, u),
        lambda u: np.round(u, 2),
        np.sort,
    ],
)
def test_reduced_rows_keep_the_weighted_squares_however_x_lies(spread):
    rng = np.random.default_rng(1)
    x = spread(rng.random(40_000))
    y = 1e6 + np.exp(x) + 1e-3 * rng.normal(size=len(x))
    weights, counts = rng.integers(0, 3, len(x)), rng.integers(1, 4, len(x))
    samples = reduced(x, y, 1e200 * weights, counts)
    assert len(samples.x) < 12_000 and samples.counts.min() >= 1
    assert samples.n == pytest.approx(counts[weights > 0].sum())
    for f in (lambda x: 1e6 + np.exp(x), lambda x: 1e6 + np.cos(9 * x)):
        expected = np.average((y - f(x)) ** 2, weights=weights * counts)
        assert squares(samples, f) == pytest.approx(expected, 1e-5)


def test_a_jump_and_a_spike_keep_their_own_samples():
    def f(x):
        return (x > 0.3217) + (abs(x - 0.7123) < 2e-5)

    x, y = noisy(f, 100_000, 1e-3)
    samples = reduced(x, y)
    assert len(samples.x) < 5000
    assert squares(samples, f) == pytest.approx(np.mean((y - f(x)) ** 2), 1e-3)


def test_a_wave_finer_than_the_cells_is_not_taken_for_noise():
    assert reduced(*noisy(lambda x: np.sin(4e4 * x), 100_000, 0.1)) is None


def test_a_curve_is_as_accurate_as_from_all_rows(monkeypatch):
    def f(x):
        return np.sin(30 * x**2)

    (x, y), points = noisy(f, 20_000, 0.1), np.linspace(0, 1, 999)
    fit = qtt.fit_select(x, y)
    monkeypatch.undo()
    whole = qtt.fit_select(x, y)
    assert np.std(fit(points) - f(points)) < 1.2 * np.std(whole(points) - f(points))
    assert fit.noise == pytest.approx(whole.noise, 1e-3)
    assert "20000 samples" in str(fit)
    assert np.isin(fit.samples.x, x).all()


def test_every_container_gives_the_same_curve(tmp_path):
    x = np.linspace(2, 7.13, 9000)
    y = np.sin(x) + 0.1 * np.random.default_rng(0).normal(size=len(x))
    np.save(tmp_path / "y.npy", y)
    expected = qtt.fit_select(x, y)(x)
    for fit in (
        qtt.fit_select(np.load(tmp_path / "y.npy", mmap_mode="r"), domain=(2, 7.13)),
        qtt.fit_select(pd.Series(y, x)),
        qtt.fit_select(x[::-1].tolist(), y[::-1].tolist(), workers=1),
    ):
        np.testing.assert_allclose(fit(x), expected, atol=1e-6)


@pytest.mark.parametrize("fault", ["nan", "outside", "negative", "length", "zero"])
def test_bad_input_gets_the_error_that_a_few_rows_would(fault, monkeypatch):
    x, y = noisy(np.sin, 20_000, 0.1)
    weights, rows = np.ones(len(x)), [9001, 9002, 17_000]
    if fault == "nan":
        y[rows] = np.nan
    x[rows] += fault == "outside"
    weights[rows] -= 2 * (fault == "negative")
    weights = weights[: len(x) - (fault == "length")] * (fault != "zero")
    with pytest.raises(ValueError) as in_blocks:
        qtt.fit_select(x, y, weights=weights, domain=(0, 1))
    monkeypatch.undo()
    with pytest.raises(ValueError) as whole:
        qtt.fit_select(x, y, weights=weights, domain=(0, 1))
    assert str(in_blocks.value) == str(whole.value)


def product(x):
    return np.exp(x[:, 0] * x[:, 1]) + x[:, -1] ** 2


@pytest.mark.parametrize("variables", [2, 5])
def test_several_variables_gain_from_all_the_rows(variables):
    x, y = noisy(product, 30_000, 0.1, variables)
    fit, few = qtt.fit_select(x, y), qtt.fit_select(x[:1000], y[:1000], domain=(0, 1))
    errors = fit(x) - product(x)
    assert np.std(errors) < 0.5 * np.std(few(x) - product(x))
    assert fit.noise == pytest.approx(0.1, 0.02)
    low, high = fit.interval(x[:500])
    assert np.mean(np.abs(errors[:500]) < (high - low) / 2) > 0.8


@pytest.mark.parametrize("kinds", [["a", "b", "rare"], [0, 0, 1]])
def test_a_rare_category_or_flag_keeps_its_effect(kinds):
    x, y = noisy(product, 12_000, 0.1, 2)
    codes = np.where(np.arange(len(x)) % 1500 == 7, 2, np.arange(len(x)) % 2)
    table = {"u": x[:, 0], "v": x[:, 1], "kind": np.array(kinds)[codes]}
    fit = qtt.fit_select(table, y + 5 * (codes == 2))
    assert fit(0.5, 0.5, kinds[2]) == pytest.approx(np.exp(0.25) + 5.25, abs=0.2)


def test_each_output_of_a_table_is_fitted_as_it_is_alone():
    x, y = noisy(lambda x: np.c_[product(x), 100 * x[:, 2]], 8000, 0.1, 4)
    fit, alone = qtt.fit_select(x, y), qtt.fit_select(x, y[:, 0])
    np.testing.assert_allclose(fit(x[:99])[:, 0], alone(x[:99]), atol=1e-3)
    np.testing.assert_allclose(fit(x[:99])[:, 1], 100 * x[:99, 2], atol=0.03)
    np.testing.assert_allclose(fit.noise, 0.1, 0.05)
    low, high = pickle.loads(pickle.dumps(fit)).interval(x[:99])
    assert 0 < (high - low).min() < (high - low).max() < 0.1


def test_a_burst_finer_than_the_cells_is_not_taken_for_noise():
    def burst(x):
        return np.sin(4e4 * x) * (np.abs(x - 0.4035) < 0.005)

    assert reduced(*noisy(burst, 100_000, 0.1)) is None


def test_a_series_keeps_detail_as_fine_as_its_sampling():
    rng = np.random.default_rng(0)
    truth = gaussian_filter1d(rng.normal(size=40_000), 2) * 2.7
    fit = qtt.fit_select(truth + 0.01 * rng.normal(size=len(truth)))
    assert np.std(fit(np.linspace(0, 1, len(truth))) - truth) < 0.009


def test_a_category_that_the_draw_missed_is_known():
    x, y = noisy(np.sin, 8000, 0.1)
    kinds = np.where(x < 0.5, "a", "b")
    kinds[7777] = "c"
    table = pd.DataFrame({"x": x, "kind": pd.Categorical(kinds)})
    assert np.std(qtt.fit_select(table, y)(table) - np.sin(x)) < 0.01


@pytest.mark.parametrize("variables", [1, 3])
def test_a_density_counts_every_row(variables):
    x = np.random.default_rng(0).exponential(size=(20_000, variables))
    fit, points = qtt.fit_density(x), x[:500]
    assert fit.table.n == len(x)
    assert np.median(np.abs(np.log(fit(points)) + points.sum(axis=1))) < 0.05


def test_only_a_series_with_fine_detail_all_along_is_left_to_the_filter():
    noise, steps = np.random.default_rng(0).normal(size=(2, 2**15))
    x = np.linspace(0, 1, len(noise))
    for y, expected in [
        (steps.cumsum() + 0.3 * noise, True),
        (np.sin(9 * x) + 0.01 * noise, False),
        ((x > 0.3) + 1e-3 * noise, False),
        (np.sin(1e4 * x**2), False),
    ]:
        samples = Dataset.read(read_source(y)).samples
        plan = read_plan(samples, None, None, None, "auto", None, None)
        assert series.is_fine_throughout(samples, plan) == expected


@pytest.mark.parametrize("seed", range(3))
def test_held_rows_cover_inputs_made_with_a_common_seed(seed):
    x = np.random.default_rng(seed).random(50_000)
    assert x[lots(0, len(x)) < 0.02].mean() == pytest.approx(0.5, abs=0.04)
    fit = qtt.fit_select(x, np.sin(6 * x) + 0.05 * np.random.default_rng(9).normal(size=len(x)))
    assert not np.any(fit.outliers)


def test_many_copies_do_not_prove_that_there_is_no_noise():
    x, y = noisy(lambda x: np.sin(5 * x), 200, 0.1)
    fit, once = qtt.fit_select(np.tile(x, 100), np.tile(y, 100)), qtt.fit_select(x, y)
    np.testing.assert_allclose(fit(x), once(x), atol=1e-6)
    assert fit.noise == pytest.approx(0.1, rel=0.2)


def test_a_long_rounded_curve_is_no_staircase():
    x = np.random.default_rng(0).random(20_000)
    fit = qtt.fit_select(x, np.sin(3 * x).round(2))
    assert np.std(fit(x) - np.sin(3 * x)) < 1e-3 and not fit.jumps


def test_the_band_of_a_long_series_covers_the_trend_under_correlated_noise():
    x = np.linspace(0, 1, 8000)
    noise = lfilter([0.05], [1, -0.9], np.random.default_rng(0).normal(size=8000))
    low, high = qtt.fit_select(x, np.sin(5 * x) + noise).interval(x)
    assert np.mean((low < np.sin(5 * x)) & (np.sin(5 * x) < high)) > 0.88


def test_heavy_tails_are_found_among_many_rows():
    rng = np.random.default_rng(0)
    x = rng.random(30_000)
    fit = qtt.fit_select(x, np.sin(6 * x) + 0.1 * rng.standard_t(2.5, len(x)))
    assert "student" in str(fit) and np.mean((fit(x) - np.sin(6 * x)) ** 2) < 2e-5


def test_correlated_noise_can_be_removed_from_many_rows():
    x, noise = np.linspace(0, 1, 30_000), np.random.default_rng(0).normal(size=30_000)
    y = np.sin(6 * x) + 0.2 * lfilter([np.sqrt(0.19)], [1, -0.9], noise)
    fit = qtt.fit_select(x, y, noise="correlated")
    assert np.mean((fit(x) - np.sin(6 * x)) ** 2) < 6e-4
    assert fit.risk == pytest.approx(0.04, rel=0.15)
