"""Periods, the cells aligned with them, and the networks on those cells."""

from datetime import timedelta

import numpy as np
import pytest
from scipy.interpolate import PchipInterpolator
from scipy.stats import qmc

import qtt
from qtt.data.reading import read_samples
from qtt.models import periodic
from qtt.models.periodic import spectrum, train
from qtt.models.periodic.atoms import BUMP, JUMP, POLYNOMIAL, WAVE, Coordinate
from qtt.models.periodic.expansion import PINNED, Expansion
from qtt.models.periodic.spectrum import _sparse_power
from qtt.spaces.variables import Variable

TAU = 2 * np.pi


def sampled(f, rows, noise, seed=0, count=1):
    rng = np.random.default_rng(seed)
    x = rng.random((rows, count))
    return x, f(*x.T) + noise * rng.normal(size=rows)


def found(f, rows, noise, count=1):
    """The periodic network alone, and its excess risk over the noise variance."""
    x, y = sampled(f, rows, noise, count=count)
    samples = read_samples(x, y, (0, 1), True, None, None, None)[0]
    estimate = periodic.estimate(samples, samples.y[:, 0], []).whole
    points = np.random.default_rng(1).random((20_000, count))
    values = estimate.function().values(points) * samples.scale + samples.offset
    return estimate, np.mean((values - f(*points.T)) ** 2) / noise**2


@pytest.fixture(scope="module")
def expansion():
    """Every kind of atom, on two unrelated phases of u and on an oblique one."""
    zero, ones, jumps = np.zeros(2), np.ones(2), np.array([[0.3, 0.01, 1.0]])
    coordinates = (
        *(Coordinate(row, zero, ones) for row in np.eye(2)),
        Coordinate(np.array([11.3, 0]), zero + 0.4, ones, True, 0.4, jumps=jumps),
        Coordinate(np.array([4.1, 0]), zero, ones, True, 0.4),
        Coordinate(np.array([5.2, -3.7]), zero + 0.5, ones, True, 0.4),
    )
    atoms = [(0, 0, POLYNOMIAL, 2), (0, 0, WAVE, 6), (1, 1, BUMP, 19), (5, 2, BUMP, 35)]
    atoms += [(5, 2, JUMP, order) for order in range(3)]
    atoms += [(5, 1, POLYNOMIAL, 0), (5, 1, POLYNOMIAL, 1), (6, 3, WAVE, 2), (6, 3, WAVE, 3)]
    atoms += [(7, 4, POLYNOMIAL, 0), (7, 4, WAVE, 4), (7, 4, WAVE, 5)]
    coefficients, logs = np.random.default_rng(0).normal(size=len(atoms)), np.zeros(len(atoms))
    coefficients[7], logs[7] = 1, PINNED
    return Expansion(coordinates, np.array(atoms), coefficients, logs)


def test_the_train_equals_the_expansion(expansion):
    axes = train.aligned_axes(expansion, (Variable("u"), Variable("v")))
    assert axes[0].grid.domain == pytest.approx((0, 16 / 11.3))
    points = np.random.default_rng(0).random((2000, 2))
    values = train.as_function(expansion, axes, 1e-7).values(points)
    assert values == pytest.approx(expansion(points), abs=1e-4)


def test_the_jacobian_matches_differences(expansion):
    smooth = expansion.keeping(~expansion.steps(np.arange(len(expansion.logs))))
    points = np.random.default_rng(0).random((200, 2))
    jacobian = smooth.jacobian(points, smooth.factors(points)[1])
    for row, step in zip(jacobian, 1e-6 * np.eye(len(jacobian)), strict=True):
        difference = (smooth.moved(step)(points) - smooth.moved(-step)(points)) / 2e-6
        assert row == pytest.approx(difference, abs=1e-3)


def test_the_spectrum_matches_direct_sums():
    x, y = sampled(lambda x: np.sin(TAU * 40.5 * x), 200, 0.3)
    direct = np.abs(np.exp(-1j * TAU * np.arange(201)[:, None] / 2 * x.T) @ y) ** 2
    assert spectrum._power(x, y, [100]) == pytest.approx(direct, abs=0.02 * direct.max())


def test_the_code_for_cycles_is_summable():
    assert np.exp(-spectrum.naming_cost(np.arange(2, 10**6))).sum() + 1 / np.log(2e6) < 1


@pytest.mark.parametrize("kind", ["white", "red", "outliers", "grid"])
def test_noise_seldom_shows_a_peak(kind):
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(50):
        x, y = np.sort(rng.random(300)), rng.normal(size=300)
        x = np.arange(300.0) if kind == "grid" else x
        y = np.cumsum(y) if kind == "red" else y
        y[rng.integers(300, size=5)] += 30 * (kind == "outliers")
        alarms += spectrum.Probe(x[:, None]).strongest(y) is not None
    assert alarms <= 2


@pytest.mark.parametrize(
    ("f", "cycles", "most"),
    [
        (lambda x: np.sin(TAU * 30_000.4 * x), 30_000.4, 0.05),
        (lambda x: (2 - x) * np.exp(6 * np.sin(TAU * 71.9 * x) - 6), 71.9, 0.1),
        (lambda x: x**2 + (64 * x % 1 < 0.25), 64, 0.05),
        (lambda x: (1 + x) * (57.7 * x % 1), 57.7, 5),
        (lambda x: np.cos(2 * x) - 0.2 * (np.abs(41.3 * x % 1 - 0.4) < 0.02), 41.3, 0.2),
    ],
    ids=["fast", "pulses", "jumps on the grid", "jumps off it", "transits"],
)
def test_a_period_is_found_with_its_shape(f, cycles, most):
    estimate, excess = found(f, 1000, 0.03)
    assert 1 / np.array(estimate.periods) == pytest.approx([cycles], abs=0.02)
    assert excess < most


def test_aligned_cells_give_a_low_rank():
    estimate, _ = found(lambda x: (1 + x) * np.abs(np.sin(np.pi * 100.3 * x)), 1000, 0.03)
    function = estimate.function()
    assert function.space.axes[0].grid.domain[1] == pytest.approx(128 * estimate.periods[0])
    assert function.ranks[tuple(range(7))] <= 4


def test_unrelated_periods_are_told_apart():
    estimate, excess = found(
        lambda x: np.sin(TAU * 17.3 * x) + (123.4 * x % 1 - 0.5) ** 2, 1000, 0.03
    )
    assert 1 / np.array(estimate.periods) == pytest.approx([123.4, 17.3], abs=0.03)
    assert excess < 0.1


@pytest.mark.parametrize(
    "f",
    [
        lambda u, v: np.cos(TAU * (11.3 * u - 23.6 * v)),
        lambda u, v: (1 + v) * np.sin(TAU * 20 * u) * np.sin(TAU * 13.5 * v),
    ],
    ids=["oblique", "product"],
)
def test_periods_in_two_variables(f):
    assert found(f, 800, 0.05, count=2)[1] < 0.1


@pytest.fixture(scope="module")
def teeth():
    x, y = sampled(lambda x: np.sin(3 * x) + 32 * x % 1, 400, 0.02)
    return qtt.fit_select(x[:, 0], y, domain=(0, 1))


def test_a_fit_shows_its_periods_jumps_and_parts(teeth):
    assert teeth.periods == pytest.approx([1 / 32])
    assert teeth.jumps == pytest.approx(np.arange(1, 32) / 32)
    x, (trend, cycle) = np.linspace(0.001, 0.999, 300), teeth.parts
    assert (trend.name, cycle.name) == ("trend", "period 0.03125")
    assert trend.function(x) == pytest.approx(np.sin(3 * x) + 0.5, abs=0.02)
    assert trend.function(x) + cycle.function(x) == pytest.approx(teeth(x), abs=1e-9)


def test_a_saved_fit_keeps_its_periods_and_bands(teeth, tmp_path):
    teeth.save(tmp_path / "fit.qtt")
    loaded, x = qtt.load(tmp_path / "fit.qtt"), np.linspace(0, 1, 50)
    assert (loaded.periods, loaded.jumps) == (teeth.periods, teeth.jumps)
    assert np.array(loaded.interval(x)) == pytest.approx(np.array(teeth.interval(x)))
    assert loaded.parts[1].function(x) == pytest.approx(teeth.parts[1].function(x))


def test_draws_have_the_stated_variance():
    estimate, _ = found(lambda x: np.sin(TAU * 20.3 * x), 200, 0.1)
    variance, rng, points = estimate.variance(), np.random.default_rng(0), np.c_[[0.02, 0.5]]
    draws = [variance.draw(rng).values(points) for _ in range(30)]
    assert np.mean(np.square(draws) / variance(points)) == pytest.approx(1, abs=0.5)


def test_known_periods_on_dates():
    hours = np.arange(24 * 12)
    dates = np.datetime64("2024-01-01T00") + hours
    y = np.exp(np.sin(TAU * hours / 24)) + 0.1 * np.random.default_rng(0).normal(size=len(hours))
    for periods in (None, np.timedelta64(1, "D"), [timedelta(hours=24)]):
        assert qtt.fit_select(dates, y, periods=periods).periods == (np.timedelta64(1, "D"),)
    assert qtt.fit_select(dates, y, periods=()).periods == ()


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"periods": -1}, ValueError, "positive"),
        ({"periods": [np.nan]}, ValueError, "positive"),
        ({"periods": "week"}, TypeError, "a number"),
        ({"periods": timedelta(1)}, TypeError, "a number"),
        ({"periods": np.arange(1, 20)}, ValueError, "limit"),
        ({"periods": {"t": 1}}, ValueError, "none of the columns"),
        ({"periods": 0.1, "levels": 3}, ValueError, "cannot be combined"),
    ],
)
def test_bad_periods_are_refused(options, error, words):
    with pytest.raises(error, match=words):
        qtt.fit_select(np.arange(10.0), np.arange(10.0) ** 2, **options)


def test_a_season_may_differ_by_category():
    rng = np.random.default_rng(0)
    t, kinds = rng.random(500), rng.integers(3, size=500)
    truth = np.array([1, -2, 0.5])[kinds] * np.sin(TAU * 31.4 * t)
    table = {"t": t, "kind": np.array(["b", "a", "c"])[kinds]}
    y = truth + 0.1 * rng.normal(size=500)
    fit = qtt.fit_select(table, y, periods={"t": 1 / 31.4}, method="tensor")
    assert np.mean((fit(table) - truth) ** 2) < 0.05 * 0.1**2


def test_exact_samples_give_an_exact_fit():
    x, y = sampled(lambda x: (1 + x) * np.sin(TAU * 733.3 * x), 100, 0)
    fit, points = qtt.fit_select(x[:, 0], y, domain=(0, 1)), np.linspace(0.05, 0.95, 1000)
    assert fit(points) == pytest.approx((1 + points) * np.sin(TAU * 733.3 * points), abs=1e-9)


def test_a_fast_wave_is_placed_by_all_of_many_rows():
    x, y = sampled(lambda x: np.sin(TAU * 412_345.6 * x), 10_000, 1.0)
    assert spectrum.Probe(x).strongest(y).frequency == pytest.approx([412_345.6], abs=0.3)


def test_a_strong_harmonic_is_no_period_of_its_own():
    estimate, _ = found(lambda x: np.sin(TAU * 83.3 * x) + 2 * np.cos(3 * TAU * 83.3 * x), 500, 0.1)
    assert 1 / np.array(estimate.periods) == pytest.approx([83.3], abs=0.01)


def test_a_stepped_trend_is_added_to_the_season():
    x, y = sampled(lambda x: 3 * (x > 0.37) + np.sin(TAU * 90.5 * x), 400, 0.05)
    fit, points = qtt.fit_select(x[:, 0], y, domain=(0, 1)), np.array([0.1, 0.35, 0.39, 0.9])
    trend, season = fit.parts
    assert fit.jumps == pytest.approx([0.37], abs=0.01)
    assert trend.function(points) == pytest.approx([0, 0, 3, 3], abs=0.03)
    assert season.function(points) == pytest.approx(np.sin(TAU * 90.5 * points), abs=0.03)


def test_a_season_is_added_to_a_surface():
    def f(u, v):
        return np.exp(-8 * (u - v) ** 2) + np.sin(TAU * 30.3 * u)

    x, y = sampled(f, 300, 0.03, count=2)
    fit, points = qtt.fit_select(x, y, domain=(0, 1)), np.random.default_rng(1).random((2000, 2))
    assert np.mean((fit(points) - f(*points.T)) ** 2) < 0.5 * 0.03**2
    assert fit.parts[1].function(points) == pytest.approx(
        np.sin(TAU * 30.3 * points[:, 0]), abs=0.05
    )


def test_exact_teeth_jump_on_the_edges_of_cells():
    x, y = sampled(lambda x: 64 * x % 1, 1000, 0)
    fit, points = qtt.fit_select(x[:, 0], y, domain=(0, 1)), np.random.default_rng(1).random(5000)
    assert fit(points) == pytest.approx(64 * points % 1, abs=1e-9)


def test_the_sparse_periodogram_is_the_direct_sum():
    rng = np.random.default_rng(0)
    x, values = rng.integers(65, size=40) / 64, rng.normal(size=40)
    direct = np.abs(np.exp(-1j * np.pi * np.outer(np.arange(241), x)) @ values) ** 2
    # For 120 cycles there are 1024 bins, and each of these points is the middle of one.
    np.testing.assert_allclose(_sparse_power(x, values, 120), direct, atol=1e-3)


def pulse(phase):
    return np.exp(3 * np.cos(2 * np.pi * phase) - 3)


def arch(phase):
    return np.abs(np.sin(np.pi * phase))


@pytest.mark.parametrize(
    ("shape", "period", "count", "noise"),
    [(pulse, 12.012, 360, 0.02), (pulse, 13, 390, 0.02), (pulse, 7.021, 70, 1e-3)]
    + [(arch, 12.5, 125, 0), (arch, 10, 100, 1e-3)],
)
def test_a_season_of_few_steps_does_not_swing_between_them(shape, period, count, noise):
    x, between = np.arange(count), np.linspace(0, count - 1, 3001)
    y = np.random.default_rng(0).normal(shape(x / period + 0.37), noise)
    fit, truth = qtt.fit_select(x, y), shape(between / period + 0.37)
    own, peer = (np.linalg.norm(f(between) - truth) for f in (fit, PchipInterpolator(x, y)))
    low, high = fit.interval(between)
    assert own < 1.5 * peer and np.mean((low <= truth) & (truth <= high)) > 0.7


def test_a_day_is_found_from_office_hours_alone():
    hours = np.flatnonzero(np.isin(np.arange(24 * 30) % 24, range(8, 19)))
    mean = np.sin(TAU * hours / 24) + 0.5 * np.cos(2 * TAU * hours / 24 + 1)
    fit = qtt.fit_select(hours, np.random.default_rng(0).normal(mean, 0.02))
    assert fit.periods == pytest.approx([24], rel=1e-3)
    assert np.mean((fit(hours) - mean) ** 2) < 0.1 * 0.02**2


def test_stripes_of_ten_pixels_are_no_staircase():
    rows, columns, rng = np.arange(32), np.arange(40), np.random.default_rng(0)

    def stripes(x, z):
        return arch(x / 10 + 0.3) * np.cos(TAU * z / 10)

    fit = qtt.fit_select(
        rng.normal(stripes(rows[:, None], columns), 1e-3), domain=[(0, 31), (0, 39)]
    )
    between = rng.random((1000, 2)) * [31, 39]
    assert np.std(fit(between) - stripes(*between.T)) < 0.03


@pytest.mark.parametrize("design", ["lattice rule", "Hammersley", "graded grid"])
def test_a_regular_design_shows_no_false_pattern(design):
    steps, rng = np.arange(128), np.random.default_rng(0)
    x = {
        "lattice rule": np.c_[steps / 128, steps * 0.6180339887 % 1],
        "Hammersley": np.c_[(steps + 0.5) / 128, qmc.Halton(1, scramble=False).random(128)],
        "graded grid": np.reshape(np.meshgrid(*[np.linspace(0, 1, 25) ** 2] * 2), (2, -1)).T,
    }[design]
    fit = qtt.fit_select(x, rng.normal(np.tanh(8 * (x[:, 0] - x[:, 1])), 0.003))
    u, v = rng.uniform(0.02, 0.98, (2, 1000))
    assert not fit.periods and np.std(fit(u, v) - np.tanh(8 * (u - v))) < 0.05
