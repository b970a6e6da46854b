"""Curves from few, exact or unevenly placed samples, and what is asked of their posterior."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.interpolate import PchipInterpolator
from scipy.optimize import lsq_linear
from scipy.special import expit

import qtt
from qtt.data.reading import read_samples
from qtt.models import spline
from qtt.models.plan import read_plan
from tests.test_curves import POINTS, covered, excess, family, learn, noisy, smooth, uniform


def best(x, y, weights=None, noise=0.0, shape=None):
    """The leading curve in the units of y, with its samples. `noise` is that at a weight of 1."""
    samples = read_samples(x, y, (0, 1), True, weights, None, None)[0].in_units(
        np.ones(1), np.zeros(1)
    )
    samples = replace(samples, noise=noise / (1 if weights is None else weights.mean()))
    plan = read_plan(samples, None, None, None, "auto", None, None)
    return next(spline.estimates(samples, plan, shape)), samples


@pytest.mark.parametrize("seed", range(4))
def test_eleven_samples_give_a_concentration_curve(seed):
    def dose(t):
        return 11 * (np.exp(-0.08 * t) - np.exp(-1.8 * t))

    t = np.array([0, 0.25, 0.5, 1, 2, 3.5, 5, 7, 9, 12, 24])
    fit = qtt.fit_select(t, noisy(dose, t, 0.4, seed))
    assert excess(fit, dose, 24 * POINTS) < 0.6**2


def test_ten_samples_of_noise_give_about_the_mean():
    fits = [learn(np.zeros_like, uniform(10, seed), 1, seed) for seed in range(12)]
    assert np.median([fit(POINTS).std() for fit in fits]) < 0.1
    assert np.mean([covered(0, fit.interval(POINTS)) for fit in fits]) > 0.88


def test_inputs_that_span_decades_keep_their_calculus():
    x = np.logspace(0, 6, 100)
    function = qtt.fit_select(x, 1 / x).function
    assert function.integrate(domain=(1, 1e6)) == pytest.approx(np.log(1e6), rel=1e-5)
    assert function.derivative()(30) == pytest.approx(-1 / 900, rel=1e-5)


@pytest.mark.parametrize(
    "x", [np.logspace(0, 6, 30), -np.logspace(0, 6, 30), np.sinh(np.linspace(-9, 9, 41))]
)
def test_a_wave_in_the_logarithm_is_followed_between_samples(x):
    middles = (x[1:] + x[:-1]) / 2
    fit = qtt.fit_select(x, np.sin(np.arcsinh(x)))
    assert fit(middles) == pytest.approx(np.sin(np.arcsinh(middles)), abs=0.01)


def test_even_samples_of_a_logarithm_get_a_warp():
    fit = learn(lambda x: np.log(x + 0.003), uniform(1000), 0.01)
    assert "warped" in family(fit)
    assert excess(fit, lambda x: np.log(x + 0.003)) < 15 * 0.01**2 / 1000


@pytest.mark.parametrize("seed", range(4))
def test_exact_samples_do_not_swing_in_a_sparse_tail(seed):
    def target(x):
        return np.sin(4 * x) + (x > 0.3) - 1.5 * (x > 0.6)

    x = np.sort(np.random.default_rng(seed).lognormal(size=80))
    x /= x[-1]
    points = np.interp(POINTS, np.linspace(0, 1, 80), x)
    limit = 1.5**2 * excess(PchipInterpolator(x, target(x)), target, points)
    assert excess(qtt.fit_select(x, target(x), noise="normal"), target, points) < limit


EXACT = {
    "line": lambda x: 2 * x - 1,
    "kink": lambda x: np.abs(x - 0.37),
    "clipped": lambda x: np.clip(1.4 * np.sin(7 * x), -1, 1),
    "saturated": lambda x: np.minimum(3 * x**2, 1),
    "wave": lambda x: np.sin(11 * x) * np.exp(-x),
}


@pytest.mark.parametrize("name", ["kink", "clipped", "saturated"])
@pytest.mark.parametrize("n", [100, 300])
def test_exact_samples_of_a_kink_give_no_jump_or_dip(name, n):
    x, target = np.linspace(0, 1, n), EXACT[name]
    fit = qtt.fit_select(x, target(x))
    assert excess(fit, target) < 1.5**2 * excess(PchipInterpolator(x, target(x)), target)


@pytest.mark.parametrize("name", EXACT)
@pytest.mark.parametrize("size", [1, -10, 1e4])
def test_gross_errors_among_exact_samples_are_set_aside(name, size):
    x = np.sort(np.random.default_rng(0).random(100))
    y = EXACT[name](x)
    y[[22, 83]] += size * np.ptp(y)
    assert np.flatnonzero(qtt.fit_select(x, y).outliers).tolist() == [22, 83]


@pytest.mark.parametrize(
    "target",
    [
        lambda x: 1 / (x + 0.003),
        lambda x: np.log(np.abs(x - 0.4321)),
        lambda x: x + 1 / (1 + ((x - 0.3) / 0.004) ** 2),
    ],
)
def test_the_tip_of_an_exact_peak_is_no_gross_error(target):
    x = np.linspace(0, 1, 100)
    assert not qtt.fit_select(x, target(x)).outliers.any()


def test_an_exact_step_states_the_risk_of_its_gap():
    fit = learn(lambda x: 1.0 * (x > 0.4013), np.linspace(0, 1, 200), 0)
    assert fit.risk == pytest.approx(1 / 6 / 199, rel=0.3)


@pytest.mark.parametrize("seed", range(5, 10))
def test_a_peak_of_low_weight_is_not_taken_for_noise(seed):
    x = np.arange(256) / 255
    rate = 0.5 + 40 * np.exp(-0.5 * ((x - x[120]) * 85) ** 2)
    fit = best(x, np.random.default_rng(seed).poisson(rate), 1 / rate)[0]
    assert fit.function()(x[120]) == pytest.approx(40.5, abs=11)


def test_few_precise_samples_are_followed_if_their_noise_is_known():
    x, y = np.linspace(0, 1, 12), np.random.default_rng(0).normal(size=12)
    assert best(x, y, noise=0.01**2)[0].function()(x) == pytest.approx(y, abs=0.03)


def test_refits_solve_a_logistic_regression():
    x = np.sort(uniform(500))
    chance = expit(25 * (x - 0.5))
    y = uniform(500, 1) < chance
    latent, (fit, samples) = np.zeros(500), best(x, 4 * y - 2.0, np.full(500, 0.25), 1.0)
    for _ in range(10):
        latent, last = fit.function()(x), latent
        weights = np.maximum(expit(latent) * expit(-latent), 1e-12)
        working = (latent + (y - expit(latent)) / weights)[:, None]
        unit = weights.mean()
        fit = fit.refit(replace(samples, y=working, weights=weights / unit, noise=1 / unit))
    assert expit(latent) == pytest.approx(expit(last), abs=0.01)
    assert np.mean((expit(latent) - chance) ** 2) < 0.025**2


def stepped(x):
    return smooth(x) + (x > 0.37)


def test_parts_add_up_and_jumps_are_placed():
    fit = learn(stepped, uniform(300), 0.05)
    trend, steps = fit.parts
    assert (trend.name, steps.name) == ("trend", "steps")
    assert trend.function(POINTS) + steps.function(POINTS) == pytest.approx(fit(POINTS), abs=1e-6)
    assert steps.function([0.2, 0.9]) == pytest.approx([0, 1], abs=0.05)
    assert fit.jumps == pytest.approx([0.37], abs=0.01)


def test_draws_have_the_stated_variance_with_the_place_of_a_jump():
    x = np.r_[np.linspace(0, 0.35, 40), np.linspace(0.39, 1, 60)]
    posterior = best(x, noisy(stepped, x, 0.05))[0].variance()
    points, rng = np.array([0.1, 0.36, 0.37, 0.8, 1]), np.random.default_rng(0)
    draws = np.array([posterior.draw(rng)(points) for _ in range(150)])
    draws /= np.sqrt(posterior(points[:, None]))
    assert draws.mean(axis=0) == pytest.approx(0, abs=0.3)
    assert draws.std(axis=0) == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("seed", range(4))
def test_the_derivative_of_a_smooth_curve_has_no_jumps(seed):
    x = uniform(100, seed)
    slopes = best(x, noisy(smooth, x, 0.2, seed))[0].function().derivative()(POINTS)
    assert np.abs(np.diff(slopes)).max() < 3 * 49 / len(POINTS)


@pytest.mark.parametrize(("monotone", "way"), [("increasing", 1), ("decreasing", -1)])
def test_a_shape_holds_for_the_fit_its_bands_and_its_draws(monotone, way):
    x, shape = uniform(150), spline.Shape.read(monotone, (-1, 1))
    fit, samples = best(x, noisy(lambda x: way * np.tanh(20 * x - 10), x, 0.2), shape=shape)
    for each in (fit, fit.refit(samples)):
        values, posterior = each.function(), each.variance()

        def band(points, values=values, posterior=posterior):
            return values(points[:, 0]) + [[-2], [2]] * np.sqrt(posterior(points))

        draws = [
            values(POINTS) + posterior.draw(np.random.default_rng(s))(POINTS) for s in range(5)
        ]
        curves = np.array([values(POINTS), *posterior.held(band, POINTS[:, None]), *draws])
        assert np.abs(curves).max() <= 1
        assert (way * np.diff(curves)).min() > -1e-10
        assert excess(values, lambda x: way * np.tanh(20 * x - 10)) < 0.06**2


def test_the_nearest_curve_within_bounds_matches_dense_least_squares():
    x = uniform(80)
    member = best(x, noisy(smooth, x, 0.2))[0].variance().members[0]
    curve, (size, width) = member.mean, member.factor.shape
    factor = sum(np.diag(member.factor[: size - k, k], k) for k in range(width))
    low, high = np.full((2, size), np.inf) * [[-1], [1]]
    low[curve.splines.inside], high[curve.splines.inside] = np.array([-0.5, 0.7]) - curve.dense[0]
    dense = lsq_linear(factor, factor @ curve.spline[:, 0], (low, high), "bvls")
    found, cost = spline.Shape(0, -0.5, 0.7).nearest(curve, member.factor)
    assert cost == pytest.approx(2 * dense.cost, rel=1e-4)
    assert found(POINTS) == pytest.approx(replace(curve, spline=dense.x[:, None])(POINTS), abs=1e-3)


@pytest.mark.parametrize("bounds", [(1, 0), 3, (0, 1, 2), ("a", 1), (np.nan, 1), "01"])
def test_bad_bounds_are_refused(bounds):
    with pytest.raises(ValueError, match="bounds must be a pair"):
        spline.Shape.read(None, bounds)


@pytest.mark.parametrize("place", [0.2, 0.8])
def test_a_narrow_peak_is_found_in_uneven_noise(place):
    x = np.linspace(0, 1, 1000)
    sigma, peak = 5**x, 8 * 5**place * np.exp(-0.5 * ((x - place) / 0.003) ** 2)
    fit = best(x, peak + noisy(smooth, x, sigma))[0]
    assert fit.function()(place) - smooth(place) == pytest.approx(peak.max(), rel=0.3)


def test_spikes_that_recur_are_no_gross_errors():
    x = np.arange(512)
    y = 0.3 * np.sin(3 * x / 512) + (x % 16 == 0)
    fit = qtt.fit_select(x, y)
    assert not fit.outliers.any()
    assert fit(x) == pytest.approx(y, abs=1e-3)


@pytest.mark.parametrize("n", [700, 1500])
def test_gross_errors_are_found_in_single_precision(n):
    x, wild = np.linspace(0, 1, n), [97, 340, 601]
    truth = np.exp(-x) * np.sin(40 * x)
    y = truth + 30 * np.isin(np.arange(n), wild)
    fit = qtt.fit_select(x.astype(np.float32), y.astype(np.float32))
    assert np.flatnonzero(fit.outliers).tolist() == wild
    assert fit(x) == pytest.approx(truth, abs=1e-4)


@pytest.mark.parametrize("wild", [2, 150, 297])
def test_a_gross_error_is_found_among_rounded_values(wild):
    x = np.sort(np.random.default_rng(301).random(300))
    y = np.sqrt(x).round(4) + 30 * (np.arange(300) == wild)
    assert np.flatnonzero(qtt.fit_select(x, y).outliers).tolist() == [wild]


def test_a_root_keeps_its_bend_in_a_wide_first_gap():
    x = np.r_[0.0002, np.linspace(0.02, 1, 200)]
    fit = qtt.fit_select(x, noisy(np.sqrt, x, 7e-4), domain=(0, 1))
    gap = np.linspace(0.0002, 0.02)
    assert fit(gap) == pytest.approx(np.sqrt(gap), abs=2e-3)
