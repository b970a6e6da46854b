"""Each likelihood against SciPy, and fits under each."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, signal, special, stats

import qtt
from qtt.inference.likelihoods import Bernoulli, Gamma, Normal, Poisson, Student
from qtt.inference.tails import Tails

T = np.linspace(0.02, 0.98, 200)
PEERS = [
    (Normal(), stats.norm(2, 0.5)),
    (Student(4, 0.5**0.5), stats.t(4, 2, 0.5)),
    (Gamma(), stats.gamma(6, scale=0.4)),
    (Poisson(), stats.poisson(3.3)),
    (Poisson(), stats.nbinom(4, 0.3)),
    (Bernoulli(), stats.bernoulli(0.3)),
]


def rmse(fit, truth, points=T):
    return np.sqrt(np.mean((fit(points) - truth(points)) ** 2))


def coverage(band, values):
    return np.mean((band[0] <= values) & (values <= band[1]))


@pytest.mark.parametrize(("likelihood", "peer"), PEERS, ids=lambda each: getattr(each, "name", ""))
def test_densities_and_quantiles_are_scipys(likelihood, peer):
    y, mean, deviation = peer.rvs(20, random_state=0), *np.array([[peer.mean()], [peer.std()]])
    expected = peer.logpmf(y) if hasattr(peer, "pmf") else peer.logpdf(y)
    assert_allclose(likelihood.log_density(y, mean, deviation), expected, atol=2e-3)
    for chance in (0.025, 0.6, 0.975):
        assert_allclose(likelihood.quantile(chance, mean, deviation, 1e9), peer.ppf(chance), 1e-6)


@pytest.mark.parametrize("likelihood", [Poisson(), Gamma(), Bernoulli()], ids=repr)
def test_steps_end_at_the_maximum_of_the_likelihood(likelihood):
    rng = np.random.default_rng(0)
    design = np.c_[np.ones(200), rng.normal(size=200)]
    mean = likelihood.mean(design @ [0.3, 0.8])
    draws = rng.poisson(mean), mean * rng.gamma(5, 0.2, 200), rng.random(200) < mean
    y = draws[["poisson", "gamma", "bernoulli"].index(likelihood.name)] * 1.0
    latent = likelihood.start(y)
    for _ in range(30):
        targets, weights = likelihood.working(y, latent, 1.0)
        found = np.linalg.solve(design.T * weights @ design, design.T @ (weights * targets))
        latent = design @ found
    loss = {
        "poisson": lambda eta: np.exp(eta) - y * eta,
        "gamma": lambda eta: y * np.exp(-eta) + eta,
        "bernoulli": lambda eta: np.logaddexp(0, eta) - y * eta,
    }[likelihood.name]
    assert_allclose(found, optimize.minimize(lambda b: loss(design @ b).sum(), [0, 0]).x, 1e-4)


def rate(x):
    return 0.3 + 20 * np.exp(-(((x - 0.5) / 0.08) ** 2))


def chance(x):
    return special.expit(12 * (x - 0.4))


def growth(x):
    return np.exp(5 * x + np.sin(6 * x))


def wave(x):
    return np.sin(6 * x)


KINDS = {
    "normal": (wave, lambda rng, f: f + 0.1 * rng.normal(size=len(f))),
    "student": (wave, lambda rng, f: f + 0.1 * rng.standard_t(2.5, len(f))),
    "poisson": (rate, lambda rng, f: rng.poisson(f)),
    "bernoulli": (chance, lambda rng, f: rng.random(len(f)) < f),
    "gamma": (growth, lambda rng, f: f * rng.gamma(20, 0.05, len(f))),
}


@pytest.mark.parametrize("name", KINDS)
def test_the_default_finds_the_likelihood_and_its_bands_cover(name):
    rng, (truth, draw) = np.random.default_rng(1), KINDS[name]
    x, new = rng.random(600), rng.uniform(0.01, 0.99, 4000)
    y = draw(rng, truth(x))
    fit, fresh = qtt.fit_select(x, y), draw(rng, truth(new))
    assert fit.likelihood == name and name in str(fit)
    assert rmse(fit, truth) <= 1.1 * rmse(qtt.fit_select(x, y, noise="normal"), truth)
    assert coverage(fit.interval(T), truth(T)) > 0.7  # The survey measures the mean coverage.
    assert coverage(fit.interval(new, kind="prediction"), fresh) > 0.92
    assert 0.5 < fit.risk / np.mean((fit(new) - fresh) ** 2) < 2
    assert_allclose(fit.function(T), fit(T), atol=1e-4 * np.ptp(truth(T)))
    assert_allclose(fit.residuals, y - fit(x), atol=1e-9)
    if name in ("poisson", "bernoulli", "gamma"):
        bands = np.array([fit.interval(T, kind=kind) for kind in ("function", "prediction")])
        assert bands.min() >= 0 and (name != "bernoulli" or bands.max() <= 1)
    loaded = pickle.loads(pickle.dumps(fit))
    assert str(loaded) == str(fit) and np.array_equal(loaded.residuals, fit.residuals)
    assert_allclose(loaded.interval(T, kind="prediction"), fit.interval(T, kind="prediction"))


def test_counts_in_a_table_stay_positive():
    rng = np.random.default_rng(0)
    x, new = rng.random((2, 400, 3))

    def truth(x):
        return np.exp(4 * x[:, 0] - 3 * x[:, 1])

    fit = qtt.fit_select(x, rng.poisson(truth(x)), domain=(0, 1))
    assert fit.likelihood == "poisson" and fit.interval(new)[0].min() > 0
    assert rmse(fit, truth, new) < 0.15 * truth(new).std()
    assert rmse(fit.function, fit, new) < 0.01 * truth(new).std()


def test_skewed_noise_keeps_the_mean():
    rng = np.random.default_rng(0)
    x = rng.random(3000)
    fit = qtt.fit_select(x, wave(x) + 0.2 * (rng.exponential(size=3000) - 1))
    assert abs(np.mean(fit(T) - wave(T))) < 0.01 and not fit.outliers.any()


def test_error_bars_set_the_bands_and_give_chi_square():
    rng = np.random.default_rng(0)
    x, sigma = np.linspace(0, 1, 200), rng.uniform(0.05, 0.2, 200)
    y = 2 * x + sigma * rng.normal(size=200)
    fit, wider = (qtt.fit_select(x, y, sigma=factor * sigma) for factor in (1, 3))
    assert f"χ² = {np.sum((fit.residuals / sigma) ** 2):.4g}" in str(fit)
    assert wider.noise == pytest.approx(3 * np.mean(sigma**-2) ** -0.5)
    assert 2 < np.ptp(wider.interval(0.5)) / np.ptp(fit.interval(0.5)) < 4.5


def test_small_error_bars_are_followed_by_a_few_points():
    y = np.array([1.0, 3.0, 2.0, 5.0, 1.5])
    assert_allclose(qtt.fit_select(np.arange(5), y, sigma=0.01)(np.arange(5)), y, atol=0.03)


@pytest.mark.parametrize("rho", [0.6, 0.9])
def test_correlated_noise_is_followed_and_can_be_removed(rho):
    rng, x = np.random.default_rng(0), np.linspace(0, 1, 1000)
    y = wave(x) + 0.2 * signal.lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.normal(size=1000))
    fit, trend = qtt.fit_select(x, y), qtt.fit_select(x, y, noise="correlated")
    assert "correlat" in str(fit) and coverage(fit.interval(x), wave(x)) > 0.9
    assert rmse(trend, wave) < 0.6 * rmse(fit, wave) and trend.noise == pytest.approx(0.2, rel=0.2)
    assert coverage(trend.interval(x), wave(x)) > 0.8


@pytest.mark.parametrize("seed", range(3))
def test_replicates_that_share_correlated_noise_do_not_narrow_the_band(seed):
    rng, sites = np.random.default_rng(seed), np.linspace(0, 1, 100)
    shared = signal.lfilter([0.15], [1, -0.7], rng.normal(size=100))
    fit = qtt.fit_select(np.tile(sites, 5), rng.normal(np.tile(wave(sites) + shared, 5), 0.03))
    assert coverage(fit.interval(sites), wave(sites)) > 0.85


def test_the_band_of_equal_steps_covers_the_curve_that_would_round_to_them():
    x = np.linspace(0, 1, 300)
    fit = qtt.fit_select(x, 0.37 * np.round(np.exp(2.5 * x)))
    assert coverage(fit.interval(T), 0.37 * np.exp(2.5 * T)) > 0.9


def test_noise_may_follow_an_input_that_the_mean_does_not():
    rng = np.random.default_rng(0)
    x = rng.random((1000, 2))
    fit = qtt.fit_select(x, x[:, 1] + 0.03 * 30 ** x[:, 0] * rng.normal(size=1000))
    widths = np.ptp(fit.interval([[0.1, 0.5], [0.9, 0.5]], kind="prediction"), axis=0)
    assert_allclose(widths, 3.92 * 0.03 * 30 ** np.array([0.1, 0.9]), rtol=0.3)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (np.arange(20) - 1, {"noise": "poisson"}, "0 or more"),
        (np.arange(20), {"noise": "gamma"}, "above 0"),
        (np.arange(20), {"noise": "bernoulli"}, "from 0 to 1"),
        (np.ones((20, 9)), {"noise": "student"}, "one output"),
        (np.arange(20), {"noise": "poisson", "sigma": 1}, "pass weights"),
        (np.arange(20), {"noise": "cauchy"}, "must be one of"),
    ],
)
def test_a_likelihood_that_cannot_hold_is_refused(y, options, message):
    with pytest.raises(ValueError, match=message):
        qtt.fit_select(np.arange(20), y, **options)


def test_the_long_tail_of_skewed_noise_raises_no_spikes():
    rng, ratios = np.random.default_rng(0), []
    for x in rng.random((3, 2000)):
        y = wave(x) - 2 + 0.2 * (rng.lognormal(size=2000) - np.exp(0.5))
        fit, plain = qtt.fit_select(x, y), qtt.fit_select(x, y, noise="normal")
        ratios.append(rmse(fit, lambda t: wave(t) - 2) / rmse(plain, lambda t: wave(t) - 2))
        assert abs(np.mean(fit(x) - y)) < 0.01
    assert max(ratios) < 1.1 and np.mean(ratios) < 0.7


def test_symmetric_tails_end_equally_far_out():
    scores = np.random.default_rng(0).standard_t(3, (500, 1))
    low, high = Tails.of(scores, scores).limits[:, 0] - np.median(scores)
    assert -low == pytest.approx(high) and high > stats.t(3).isf(0.005)


def test_the_risk_of_a_trend_is_that_of_one_sample():
    rng, x = np.random.default_rng(0), np.linspace(0, 1, 4000)
    y = wave(x) + 0.2 * signal.lfilter([0.6], [1, -0.8], rng.normal(size=4000))
    assert qtt.fit_select(x, y, noise="correlated").risk == pytest.approx(0.04, rel=0.2)


def test_the_stated_error_allows_for_a_peak_in_an_empty_corner():
    def peak(x):
        return (1 + x @ np.linspace(0.3, 0.9, 4)) ** -5

    rng, ratios = np.random.default_rng(0), []
    query = rng.random((20_000, 4))
    for x in rng.random((3, 80, 4)):
        fit = qtt.fit_select(x, peak(x), domain=[(0, 1)] * 4)
        ratios.append(rmse(fit, peak, query) / np.sqrt(fit.risk))
    assert 0.3 < np.median(ratios) < 3


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("n", [40, 300])
def test_shares_of_few_trials_are_not_taken_as_exact(seed, n):
    rng, at = np.random.default_rng(seed), np.linspace(0.02, 0.98, 200)

    def truth(x):
        return 0.01 + 0.8 * np.exp(-(((x - 0.4) / 0.1) ** 2))

    fit = qtt.fit_select(x := rng.random(n), rng.binomial(3, truth(x)) / 3, domain=(0, 1))
    low, high = fit.interval(at)
    assert fit.likelihood == "bernoulli" and np.std(fit(at) - truth(at)) < 1.2 / np.sqrt(n)
    assert np.mean((low < truth(at)) & (truth(at) < high)) > 0.7


def test_shares_with_no_link_stay_from_0_to_1():
    rng, at = np.random.default_rng(1), np.linspace(0, 1, 500)
    x = rng.random(300)
    fit = qtt.fit_select(x, rng.binomial(20, 0.5 + 0.499 * np.sin(7 * x)) / 20, domain=(0, 1))
    fit = pickle.loads(pickle.dumps(fit))
    values = np.array([fit(at), *fit.interval(at), *fit.interval(at, kind="prediction")])
    assert fit.likelihood == "normal" and (values.min(), values.max()) == (0, 1)
    assert np.allclose(fit.function(at), fit(at), 0, 1e-4)
    assert np.allclose(sum(part.function(at) for part in fit.parts), fit(at), 0, 1e-4)
    assert all(-1e-4 < f(at).min() < f(at).max() < 1 + 1e-4 for f in fit.draws(5, rng=0))


def test_exact_fractions_of_the_digits_are_no_shares():
    def mean_digit(x):
        return sum(np.floor(x * 2**k) % 2 for k in range(1, 5)) / 4

    x = np.random.default_rng(0).random(300)
    fit = qtt.fit_select(x, mean_digit(x), domain=(0, 1))
    assert fit.likelihood == "normal" and np.allclose(fit(x), mean_digit(x))


def test_a_log_link_does_not_give_up_the_large_values_for_the_tiny_ones():
    rng = np.random.default_rng(0)
    mean = 0.01 + 0.8 * np.exp(-((((x := rng.random(40)) - 0.4) / 0.1) ** 2))
    fit = qtt.fit_select(x, rng.beta(20 * mean + 1e-3, 20 * (1 - mean) + 1e-3), domain=(0, 1))
    assert np.abs(fit(x) - mean).max() < 0.2


@pytest.mark.parametrize("seed", range(3))
def test_an_exact_ramp_from_zero_is_no_share(seed):
    def ramp(x):
        return np.maximum(x - np.random.default_rng(seed).uniform(0.3, 0.7), 0) ** 1.5

    x, at = np.linspace(0, 1, 15), np.linspace(0, 1, 500)
    assert np.abs(qtt.fit_select(x, ramp(x))(at) - ramp(at)).max() < 0.02


def test_rounding_of_small_values_does_not_swell_the_stated_error_under_a_link():
    def drag(x):
        return np.exp(7 * x[:, 0] - 3 + 0.3 * np.sin(3 * x[:, 1]) * x[:, 2])

    x, at = np.random.default_rng(0).random((2, 250, 3))
    fit = qtt.fit_select(x, drag(x).round(2), domain=(0, 1), noise="gamma")
    assert 0.5 < np.sqrt(np.mean((fit(at) - drag(at).round(2)) ** 2) / fit.risk) < 2


def test_the_stated_error_allows_for_what_the_best_candidates_dispute():
    def bump(x):
        return np.exp(-6 * ((x - 0.9) ** 2).sum(axis=1)) - 0.5

    ratios = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        x, at = rng.random((120, 4)), rng.random((20_000, 4))
        fit = qtt.fit_select(x, bump(x), domain=(0, 1))
        ratios.append(np.sqrt(np.mean((fit(at) - bump(at)) ** 2) / fit.risk))
    assert 0.5 < np.median(ratios) < 2 and np.quantile(ratios, 0.8) < 3
