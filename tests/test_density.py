import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

import qtt
from qtt.data.reading import read_samples
from qtt.fits.density import suited_bins
from qtt.models.density.gaussians import GaussianMixture
from qtt.models.density.histogram import Histogram
from qtt.spaces.variables import Variable


def draw(law, n, seed=0):
    return law.rvs(n, random_state=np.random.default_rng(seed))


def relative_error(fit, law):
    """The integrated squared error over the truth's squared norm, between extreme quantiles."""
    x = law.ppf(np.linspace(1e-4, 1 - 1e-4, 20_000))
    return np.trapezoid((fit(x) - law.pdf(x)) ** 2, x) / np.trapezoid(law.pdf(x) ** 2, x)


def modes(values):
    rises = np.diff(values[values > 0.02 * values.max()]) > 0
    return np.count_nonzero(rises[:-1] & ~rises[1:])


@pytest.fixture(scope="module")
def clusters():
    rng = np.random.default_rng(0)
    far = rng.random((1500, 1)) < 0.3
    x = rng.normal(size=(1500, 3)) * np.where(far, 0.5, 1) + far * [3, 2, 0]
    return x, qtt.fit_density(x)


@pytest.mark.parametrize(
    "law",
    [
        stats.norm(1e9, 1e-2),
        stats.uniform(0.237, 1.5),
        stats.expon(scale=1e-30),
        stats.cauchy(),
        stats.pareto(0.7),
        stats.lognorm(2),
        stats.laplace(),
    ],
    ids=lambda law: law.dist.name,
)
def test_tails_and_edges_are_ordinary(law):
    x = draw(law, 3000)
    fit = qtt.fit_density(x)
    assert relative_error(fit, law) < 0.015
    assert np.abs(fit.cdf(x) - law.cdf(x)).max() < 0.03
    assert fit(x).min() > 0
    assert fit.function.integrate() == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize(
    "options", [{}, {"levels": 2, "degrees": 5}, {"levels": 0}, {"degrees": 0}]
)
def test_values_cdf_and_samples_are_one_density(options):
    x = np.r_[draw(stats.norm(0.3, 0.02), 300), draw(stats.beta(9, 2), 300)]
    fit = qtt.fit_density(x, domain=(0, 1), **options)
    values = fit((np.arange(2**16) + 0.5) / 2**16)
    assert values.min() >= 0
    assert fit.cdf(np.arange(1, 2**16 + 1) / 2**16) == pytest.approx(
        values.cumsum() / 2**16, abs=1e-6
    )
    assert fit.cdf([-np.inf, -1, 0, 1, 2]) == pytest.approx([0, 0, 0, 1, 1])
    assert fit([-0.1, 1.1, np.inf]).tolist() == [0, 0, 0]
    assert stats.kstest(fit.sample(20_000, rng=0), fit.cdf).pvalue > 0.001
    assert (fit.sample(5, rng=1) == fit.sample(5, rng=1)).all()


def test_projections_minimise_the_contrast():
    x, grid = draw(stats.beta(2, 5), 2000), np.arange(8) / 8 + 0.01
    fit = qtt.fit_density(x, domain=(0, 1), levels=3, degrees=0)
    assert fit.candidates[-1].function(grid) == pytest.approx(np.histogram(x, 8, (0, 1))[0] / 250)
    for fit in (qtt.fit_density(5 * x), qtt.fit_density(5 * x, levels=[0, 3], degrees=2)):
        for candidate in fit.candidates:
            f = candidate.function
            assert candidate.empirical_risk == pytest.approx(f.inner(f) - 2 * f(5 * x).mean(), 1e-3)


def test_a_comb_is_found_at_rank_one():
    rng = np.random.default_rng(0)
    x = (rng.integers(128, size=500) + rng.random(500) / 2) / 128
    fit = qtt.fit_density(x, domain=(0, 1))
    assert (fit.level, max(fit.ranks.values())) == (8, 1)
    assert np.mean((fit((np.arange(256) + 0.5) / 256) - [2, 0] * 128) ** 2) < 0.1


@pytest.mark.parametrize(("n", "step"), [(300, 0.1), (3000, 0.25), (100_000, 0.5), (100_000, 0.01)])
def test_rounded_samples_give_a_smooth_density(n, step):
    fit = qtt.fit_density(np.round(draw(stats.norm(), n) / step) * step)
    assert modes(fit(np.linspace(-3, 3, 5000))) == 1
    assert relative_error(fit, stats.norm()) < 8 / n + 1e-3


def test_a_grid_is_flat_and_significant_digits_leave_no_spike():
    assert qtt.fit_density(np.arange(100))(np.linspace(0, 99, 999)) == pytest.approx(0.01, 0.01)
    law = stats.lognorm(1)
    assert (
        relative_error(qtt.fit_density([float(f"{x:.2g}") for x in draw(law, 20_000)]), law) < 0.003
    )


@pytest.mark.parametrize("far", [[999.0], [1e9], draw(stats.norm(1e4), 500, seed=1)])
def test_far_samples_leave_the_rest_alone(far):
    fit = qtt.fit_density(np.r_[draw(stats.norm(), 500), far])
    assert relative_error(lambda x: fit(x) * (1 + len(far) / 500), stats.norm()) < 0.02


def test_copies_are_not_spikes_and_equal_counts():
    x, grid = draw(stats.norm(), 300), np.linspace(-3, 3, 1000)
    counts = np.random.default_rng(0).poisson(4, 300)
    fit = qtt.fit_density(x, counts=counts)
    assert modes(fit(grid)) == 1
    assert qtt.fit_density(x.repeat(counts)[::-1].tolist())(grid) == pytest.approx(fit(grid))


@pytest.mark.parametrize(
    "x", [[3.0], [0, 0, 0], [1, 2], [1, 1, 5], [0.1, 0.4, 0.45, 2], [[1, 2], [1, 3]]]
)
def test_a_few_samples_give_a_density(x):
    fit = qtt.fit_density(x)
    assert (fit(x) > 0).all() and np.isfinite(fit(x)).all()
    assert fit.function.integrate() == pytest.approx(1)


def test_several_variables(clusters):
    x, fit = clusters
    truth = 0.7 * stats.norm.pdf(x).prod(axis=1) + 0.3 * stats.norm.pdf(x, [3, 2, 0], 0.5).prod(
        axis=1
    )
    assert np.mean((fit(x) - truth) ** 2 / truth) < 0.03 * truth.mean()
    assert fit.function(x) == pytest.approx(fit(x), abs=1e-3 * truth.max())
    assert fit.function.integrate() == pytest.approx(1, abs=1e-3)
    for candidate in fit.candidates:
        f = candidate.function
        assert candidate.empirical_risk == pytest.approx(f.inner(f) - 2 * f(x).mean(), 0.01)


def test_marginals_and_samples_agree_with_the_values(clusters):
    _, fit = clusters
    grid = np.linspace(*fit.domain[1], 20_001)
    assert np.trapezoid(fit(2.5, grid, 0.1), grid) == pytest.approx(
        fit.marginal([2, 0])(0.1, 2.5), 1e-5
    )
    new = fit.sample(20_000, rng=0)
    assert stats.kstest(new[:, 0], fit.marginal("x0").cdf).pvalue > 0.001
    assert (new < [1.5, 2, 0]).all(axis=1).mean() == pytest.approx(fit.cdf([1.5, 2, 0]), abs=0.01)
    assert fit.marginal(1).function(grid) == pytest.approx(fit.marginal(1)(grid), abs=1e-3)


def test_levels_hold_several_variables_to_their_cells(clusters):
    fit = qtt.fit_density(clusters[0][:, :2], domain=(-8, 8), levels=4, degrees=0, tree="linear")
    assert (fit.level, fit.degree) == ((4, 4), (0, 0))
    assert fit(2.1, 1.1) == pytest.approx(fit(2.9, 1.9)) == fit.function(2.5, 1.5)


def test_dates_and_categories():
    rng = np.random.default_rng(0)
    late = rng.random(600) < 0.25
    days = pd.to_timedelta(rng.normal(100 * late, 10), "D")
    table = pd.DataFrame(
        {"when": pd.Timestamp("2020-01-01") + days, "kind": np.where(late, "b", "a")}
    )
    fit = qtt.fit_density(table)
    assert fit.marginal("kind")(["a", "b", "c"]) == pytest.approx([0.75, 0.25, 0], abs=0.04)
    assert fit.function(table) == pytest.approx(fit(table), rel=0.01)
    new = pd.DataFrame(fit.sample(1000, rng=0))
    assert ((new.when > "2020-02-20") == (new.kind == "b")).mean() > 0.98


def test_many_categories_depend_in_any_pattern():
    rng = np.random.default_rng(0)
    kind, shifted = rng.integers(40, size=4000), np.arange(40) % 7 == 5
    fit = qtt.fit_density({"kind": [f"{k:02}" for k in kind], "x": rng.normal(5 * shifted[kind])})
    below = fit([f"{k:02}" for k in range(40)], 0.0) > fit([f"{k:02}" for k in range(40)], 5.0)
    assert np.array_equal(below, ~shifted)


def test_histograms_of_blocks_add_up(clusters):
    samples = read_samples(clusters[0], np.zeros(1500), None, True, None, None, None)[0]
    bins = suited_bins(samples, None)
    whole, first, second = (
        Histogram.of(bins, samples.x[rows], samples.weights[rows])
        for rows in (slice(None), slice(0, None, 2), slice(1, None, 2))
    )
    total = first + second
    assert np.array_equal(total.cells, whole.cells) and np.array_equal(total.counts, whole.counts)
    assert all(map(np.array_equal, total.margins, whole.margins))


@pytest.mark.parametrize("columns", [0, slice(None)])
def test_files_plots_and_other_selections(clusters, columns, tmp_path):
    x = clusters[0][:, columns]
    fit = qtt.fit_density(x)
    fit.save(tmp_path / "density", samples=False)
    for copy in (qtt.load(tmp_path / "density"), pickle.loads(pickle.dumps(fit))):
        assert np.array_equal(copy(x), fit(x)) and repr(copy) == repr(fit)
        for plot in (copy.plot, copy.plot_selection, copy.plot_tree):
            assert plot(Figure().subplots()).has_data()
    for options in ({"calibration": "jump"}, {"shape": "sqrt"}, {"complexity": "representation"}):
        other = fit.reselect(qtt.Selection(**options))
        assert other.index == np.argmin([c.empirical_risk + c.penalty for c in other.candidates])
        assert other(x).min() >= 0


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        ([], {}, "no samples"),
        ([1, np.nan], {}, "NaN in row 1"),
        ([1, 5], {"domain": (0, 2)}, "outside the domain"),
        ([1, 5], {"counts": [1]}, "lengths differ"),
        ([1, 5], {"levels": 30}, "lower the levels"),
        ([*range(20), 1e300], {}, "Drop the outliers"),
        (np.ones((2, 500)), {}, "samples in rows"),
    ],
)
def test_bad_input(x, options, message):
    with pytest.raises(ValueError, match=message):
        qtt.fit_density(x, **options)


@pytest.mark.parametrize(("n", "seed"), [(8, 2), (15, 1), (15, 2), (15, 3), (30, 5)])
def test_a_few_samples_at_a_pole_are_not_flat(n, seed):
    x = np.random.default_rng(seed).random(n) ** 4
    fit = qtt.fit_density(x)
    assert stats.kstest(x, fit.cdf).pvalue > 0.05 and fit(0.01) > 5 * fit(0.5)


def test_a_density_ends_in_a_cliff_only_where_the_samples_do():
    short_of_zero = 0.1 + draw(stats.gamma(2, scale=0.2), 300)
    for x in (draw(stats.norm(), 10), short_of_zero, 1.5 + short_of_zero):
        fit = qtt.fit_density(x)
        assert fit(fit.domain).max() < 0.01 * fit(x).max()
    assert qtt.fit_density(draw(stats.uniform(), 1000))([0, 1]) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(("n", "share", "digits"), [(30, 0.5, 9), (300, 0.9, 9), (3000, 0.4, 1)])
@pytest.mark.parametrize("law", [stats.gamma(3), stats.norm(0.5)], ids=["end", "middle"])
def test_an_atom_holds_its_mass(law, n, share, digits):
    x = np.r_[np.zeros(int(share * n)), draw(law, n - int(share * n)).round(digits)]
    fit, places = qtt.fit_density(x), np.array([-0.05, 0.05, 0.95, 2.95])
    assert fit.cdf(places) == pytest.approx((x[:, None] < places).mean(axis=0), abs=0.4 / n**0.5)
    assert fit.function(0) == pytest.approx(fit(0), 1e-3)


@pytest.mark.parametrize("counts", [[791, 72, 4, 1414], [181, 15, 1, 3], [14, 11, 0, 36]])
def test_a_few_whole_numbers_and_a_far_code_keep_their_shares(counts):
    fit = qtt.fit_density(np.repeat([0, 1, 2, 99], counts))
    assert fit.cdf([1.5, 40]) == pytest.approx(np.cumsum(counts)[1:3] / sum(counts), abs=0.02)


@pytest.mark.parametrize("domain", [None, (-1e7, 1e7)])
def test_far_apart_clusters_are_each_resolved(domain):
    laws = [stats.norm(-3e4), stats.norm(0, 1e-2), stats.expon(50), stats.uniform(1e6, 30)]
    fit = qtt.fit_density(np.r_[*(draw(law, 500) for law in laws), 4e5], domain=domain)
    for law in laws:
        assert relative_error(lambda x: 4 * fit(x), law) < 0.05
    assert fit(4e5) > 0 and fit.function.integrate() == pytest.approx(1, abs=1e-4)


DISCRETE = {
    "counts": lambda rng, n: rng.poisson(3, n),
    "steep counts": lambda rng, n: rng.geometric(0.5, n),
    "tens": lambda rng, n: 5 + 10 * rng.poisson(30, n),
    "extra zeros": lambda rng, n: rng.poisson(20, n) * (rng.random(n) < 0.5),
    "a few prices": lambda rng, n: rng.choice([0.5, 1, 1.5, 2.5, 7.25], n),
    "a constant": lambda rng, n: np.full(n, 2.5),
}


@pytest.mark.parametrize("name", DISCRETE)
def test_discrete_samples_stay_discrete(name):
    x = DISCRETE[name](np.random.default_rng(0), 5000)
    fit, values = qtt.fit_density(x), np.unique(x)
    new = fit.sample(20_000, rng=0)
    for at in (values, values - 0.01):
        assert fit.cdf(at) == pytest.approx((x[:, None] <= at).mean(axis=0), abs=0.02)
        assert fit.cdf(at) == pytest.approx((new[:, None] <= at).mean(axis=0), abs=0.015)
    assert np.isin(new, values).mean() > 0.995 and new.min() >= 0
    assert np.array_equal(fit.quantile(fit.cdf(values)), values)


def test_atoms_are_exact_in_marginals_and_files(tmp_path):
    rng = np.random.default_rng(0)
    x = np.c_[rng.normal(size=1000).clip(-1, 0.7), rng.poisson(2, 1000), np.full(1000, 0.1)]
    qtt.fit_density(x).save(tmp_path / "density")
    fit = qtt.load(tmp_path / "density")
    new, clipped = fit.sample(5000, rng=0), fit.marginal(0)
    assert (new[:, 1] % 1 == 0).all() and (new[:, 2] == 0.1).all() and new[:, 0].max() == 0.7
    assert clipped.cdf([-1, 0.69, 0.7]) == pytest.approx([0.159, 0.755, 1], abs=0.03)
    assert clipped.quantile([0.1, 0.9]).tolist() == [-1, 0.7]
    assert fit.cdf(-1, 2, 0.1) == pytest.approx(0.159 * 0.677, abs=0.02)


def test_quantiles_invert_the_cdf(clusters):
    fit, p = clusters[1], np.linspace(0, 1, 12).reshape(3, 4)
    margin = fit.marginal(0)
    assert margin.cdf(margin.quantile(p)) == pytest.approx(p, abs=1e-9)
    assert qtt.fit_density(list("abbc")).quantile([0, 0.25, 0.3, 1]).tolist() == list("aabc")
    days = np.datetime64("2020-01-01") + np.arange(101)
    assert qtt.fit_density(days).quantile(0.5) == days[50]
    for density, wrong, message in [(fit, 0.5, "marginal"), (margin, 95, "from 0 to 1")]:
        with pytest.raises(ValueError, match=message):
            density.quantile(wrong)


@pytest.mark.parametrize("shape", ["straight", "crossed", "plane"])
def test_a_thin_ridge_beats_a_kernel_estimate(shape):
    rng = np.random.default_rng(0)
    t, s, noise = rng.normal(size=(3, 1600))
    columns = {"straight": [t, -3 * t], "crossed": [t, t * np.sign(s)], "plane": [t, s, t + s]}
    x = np.transpose(columns[shape])
    x[:, -1] += 0.01 * noise
    fit, kernel = qtt.fit_density(x[:800]), stats.gaussian_kde(x[:800].T)
    assert "Gaussian" in repr(fit)
    assert np.log((fit(x[800:]) + 1e-6) / (kernel(x[800:].T) + 1e-6)).mean() > 0


def test_a_truncated_gaussian_mixture_against_scipy():
    covariance, mean = 0.1 * (0.1 * np.eye(3) + np.outer([1, -1, 2], [1, -1, 2])), [0.2, 0.5, 0.7]
    law, rng = stats.multivariate_normal(mean, covariance, seed=0), np.random.default_rng(0)
    mixture = GaussianMixture((Variable(),) * 3, np.ones(1), np.array([mean]), covariance[None])
    mass, x = law.cdf(np.ones(3), lower_limit=np.zeros(3)), mixture.sample(10_000, rng)
    assert mixture.values(x) == pytest.approx(law.pdf(x) / mass, 3e-3)
    assert mixture.cdf(x[:5]) == pytest.approx(law.cdf(x[:5], lower_limit=0) / mass, abs=3e-3)
    line = np.linspace([0.3, 0, 0.8], [0.3, 1, 0.8], 500)
    assert mixture.marginal([2, 0]).values(np.array([[0.8, 0.3]])) == pytest.approx(
        np.trapezoid(mixture.values(line), line[:, 1]), 3e-3
    )
    assert stats.kstest(x[:, 1], lambda at: mixture.marginal([1]).cdf(at[:, None])).pvalue > 0.001


def test_a_ridge_has_a_network_a_plot_and_a_file():
    t, noise = np.random.default_rng(0).normal(size=(2, 300))
    x = pd.DataFrame({"a": t, "b": 5 + t + 0.1 * noise})
    fit = pickle.loads(pickle.dumps(qtt.fit_density(x)))
    assert "Gaussian" in repr(fit) and fit.plot(Figure().subplots()).has_data()
    assert fit.function(x) == pytest.approx(fit(x), abs=0.02 * fit(x).max())
    assert fit.marginal("b").quantile(0.5) == pytest.approx(5, abs=0.15)
    f = fit.function
    assert fit.candidates[fit.index].empirical_risk == pytest.approx(
        f.inner(f) - 2 * f(x).mean(), 0.02
    )


AWKWARD = {
    "atoms side by side": lambda rng: np.r_[[0, 0.001] * 300, rng.normal(size=400)],
    "an atom on a pole": lambda rng: np.r_[[0] * 300, rng.gamma(0.3, size=700)],
    "a needle": lambda rng: np.r_[rng.normal(size=500), rng.normal(0.3, 1e-7, 200)],
    "poles at both ends": lambda rng: rng.beta(0.2, 0.2, 2000),
    "sums of tenths": lambda rng: rng.integers(4, size=(1000, 3)) @ [0.1, 0.2, 0.7],
}


@pytest.mark.parametrize("name", AWKWARD)
def test_the_cdf_follows_awkward_samples(name):
    x = AWKWARD[name](np.random.default_rng(0))
    fit, at = qtt.fit_density(x), np.r_[0, x[::10] + 1e-9]
    assert fit(x).min() > 0
    assert fit.cdf(at) == pytest.approx((x[:, None] <= at).mean(axis=0), abs=0.04)


def test_many_independent_variables_get_few_products():
    fit = qtt.fit_density(np.random.default_rng(0).normal(size=(300, 15)))
    assert len(fit.mixture.weights) <= 2


def test_two_spellings_of_a_rounded_value_count_as_one():
    rng = np.random.default_rng(0)
    x = np.round(rng.normal(0, 9, 2000)) + 0.44 + 1e-4 * (rng.random(2000) < 0.9)
    density = qtt.fit_density(x)
    assert density.complexity < 12 and abs(density.cdf(5.0) - np.mean(x < 5)) < 0.02


def test_sparse_whole_numbers_keep_to_their_values():
    x = np.random.default_rng(0).poisson(14, 2000) ** 2
    density = qtt.fit_density(x)
    assert np.isin(density.sample(1000, rng=0), np.arange(60) ** 2).mean() > 0.98
    assert abs(density.cdf(196) - np.mean(x <= 196)) < 0.03


def test_heaped_scores_are_not_flattened_as_copies():
    rng = np.random.default_rng(0)
    scores = rng.normal(52, 10, 200)
    x = np.where(rng.random(200) < 0.92, 5 * np.round(scores / 5) + 1, np.round(scores))
    assert (
        abs(qtt.fit_density(x).cdf([38, 53, 63]) - np.mean(x[:, None] <= [38, 53, 63], 0)).max()
        < 0.1
    )


def test_values_that_are_mostly_round_numbers_keep_their_heaps():
    rng = np.random.default_rng(0)
    x = rng.normal(66, 4, 1500)
    x = np.where(rng.random(1500) < 0.96, x.round(), x.round(1))
    at = np.arange(60.0, 73)
    assert np.abs(qtt.fit_density(x).cdf(at) - (x[:, None] <= at).mean(axis=0)).max() < 0.025


def test_repeated_whole_numbers_with_uneven_gaps_are_no_copies():
    rng = np.random.default_rng(0)
    days = np.sort(rng.choice(90, 25, replace=False))
    found = qtt.fit_density(days.repeat(16)).cdf(days)
    assert np.abs(found - np.arange(1, 26) / 25).max() < 0.05
