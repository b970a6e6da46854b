"""Kinds of fault that libraries like this one have had, and those found by random trials."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import lapack

import qtt
from qtt import bases

pytestmark = pytest.mark.filterwarnings("error")

QUERY = np.linspace(0, 1, 401)
PLAIN = qtt.Search(smoothing=False, sparse=False)


def distance(values, truth):
    return np.sqrt(np.mean((values - truth) ** 2))


@pytest.mark.parametrize("n", [15, 16, 17, 32, 65, 127])
def test_no_seed_or_size_gives_a_constant(n):
    rng = np.random.default_rng(n)
    x, noise = rng.random((n, 2)), rng.normal(0, 0.05, n)
    x[:, 0] = (rng.permutation(n) + x[:, 0]) / n
    y, first = np.sin(6 * x[:, 0]), x[:, 0]
    for options in ({}, {"search": PLAIN}):
        assert distance(qtt.fit_select(first, y + noise, rng=n, **options)(first), y) < 0.25
        assert distance(qtt.fit_select(x, y + noise, rng=n, **options)(x), y) < 0.25
    assert np.mean(qtt.fit_classifier(x, y > 0)(x) == (y > 0)) > 0.8
    density = qtt.fit_density(first**2, domain=(0, 1))
    assert density(0.02) > 2 * density(0.8)


@pytest.mark.parametrize("options", [{}, {"levels": 4, "degrees": 0}, {"levels": 6, "degrees": 1}])
@pytest.mark.parametrize("variables", [1, 2])
def test_a_sample_with_a_cell_to_itself(variables, options):
    rng = np.random.default_rng(0)
    x = np.r_[0.4 * rng.random((40, variables)), np.full((1, variables), 0.9)]
    y, query = x.sum(axis=1) + rng.normal(0, 0.02, len(x)), rng.random((99, variables))
    fit = qtt.fit_select(x, y, domain=(0, 1), **options)
    assert np.isfinite([[c.empirical_risk, c.penalty] for c in fit.candidates]).all()
    assert np.isfinite(fit.interval(query, kind="prediction")).all()
    low, high = fit.interval(query, 0.999)  # Given cells may be empty, and the bands must say so.
    assert ((np.abs(fit(query)) < 5) | ((low < 1) & (high > 1) & bool(options))).all()
    assert np.isfinite(qtt.fit_density(x, domain=(0, 1), **options).risk)
    assert np.isfinite(qtt.fit_classifier(x, y > 0.3, domain=(0, 1), **options).risk)


@pytest.mark.parametrize("noise", [0, 0.01])
@pytest.mark.parametrize("variables", [1, 2])
def test_higher_degrees_on_offer_do_no_harm(variables, noise):
    rng = np.random.default_rng(0)
    x, query = rng.random((150, variables)), rng.random((2000, variables))
    y, truth = (1 / (1 + points.sum(axis=1)) for points in (x, query))
    y = y + noise * rng.normal(size=len(y))
    for limited in (
        lambda top: {"levels": 0, "degrees": {3, min(top, 8), top}},
        lambda top: {"bases": bases.Legendre(top)},
    ):
        fits = [qtt.fit_select(x, y, domain=(0, 1), **limited(top)) for top in (3, 8, 25)]
        errors = [distance(fit(query), truth) for fit in fits]
        assert errors[1] < 1.5 * errors[0]
        assert errors[2] < 1.5 * errors[1] + 1e-12


def test_higher_degrees_on_offer_do_no_harm_to_densities_and_classes():
    rng = np.random.default_rng(0)
    x = rng.beta(2, 2, 300)
    labels, errors = rng.random(len(x)) < x, []
    for degrees in ([2], [2, 8, 20]):
        options = {"domain": (0, 1), "levels": 0, "degrees": degrees}
        density = qtt.fit_density(x, **options)(QUERY)
        chances = qtt.fit_classifier(x, labels, **options).probabilities(QUERY)[:, 1]
        errors.append([distance(density, 6 * QUERY * (1 - QUERY)), distance(chances, QUERY)])
    assert (np.divide(errors[1], errors[0]) < 1.5).all()


@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize("n", [1, 3, 5, 8])
def test_a_constant_in_several_variables_leaves_no_nan(n, outputs):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        x = rng.integers(3, size=(n, 3)) + [0, 1e-12, 1] * rng.random((n, 3))
        fit = qtt.fit_select(x, np.full((n, outputs), 7), weights=rng.random(n))
        assert_allclose(fit.interval(x) if n > 1 else fit(x), 7)


BASES = [
    bases.Legendre(4),
    bases.Hermite(4),
    bases.Trigonometric(3),
    bases.Splines(2),
    bases.Wavelets(2, 1),
    bases.Custom(lambda t: np.vander(t, 4, increasing=True)),
]


@pytest.mark.parametrize("level", [None, 1])
@pytest.mark.parametrize("basis", BASES, ids=lambda basis: type(basis).__name__)
def test_each_basis_serves_curves_and_classes(basis, level):
    x = np.random.default_rng(0).random(60)
    y, options = np.sin(2 * np.pi * x), {"bases": basis, "levels": level, "domain": (0, 1)}
    f = qtt.fit_select(x, y, **options).function
    assert distance(f(x), y) < 0.1
    assert_allclose((f * f + f)(x), f(x) ** 2 + f(x), atol=1e-8)
    assert np.mean(qtt.fit_classifier(x, y > 0, **options)(x) == (y > 0)) > 0.9


def test_a_basis_stays_an_upper_limit_beside_given_degrees():
    x = np.random.default_rng(0).random((12, 3))
    fit = qtt.fit_select(x, x.sum(axis=1), bases={0: bases.Hermite()}, degrees=1)
    assert fit.degree[0] < 4
    assert distance(fit(x), x.sum(axis=1)) < 0.1


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_operations_refuse_what_would_become_nan(bad):
    f = qtt.interpolate(np.exp)
    for call in [
        lambda: f * bad,
        lambda: f + bad,
        lambda: f / 0,
        lambda: f(bad),
        lambda: f.integrate(domain=(0, bad)),
        lambda: f.fix({0: bad}),
        lambda: f.round(bad),
        lambda: qtt.Function.from_cores([[[[1], [bad]]]]),
        lambda: qtt.tensorize(lambda x: bad * x, 2),
        lambda: qtt.fit_density([0, 1, 3]).cdf(np.nan),
        lambda: qtt.fit_select([0, 1], [0, 1], domain=(0, bad)),
        lambda: qtt.fit_select([0, 1], [0, 1], bases=bases.Hermite(std=bad)),
        lambda: qtt.Selection(calibration=bad),
    ]:
        with pytest.raises((ValueError, ZeroDivisionError)):
            call()


def test_a_result_past_floating_point_is_refused():
    huge = qtt.interpolate(lambda x: 1e200 * np.exp(x))
    for call in (lambda: huge * huge, lambda: 1e200 * huge, lambda: huge**2):
        with pytest.raises(OverflowError, match="Divide"):
            call()


def test_every_entry_point_survives_an_svd_that_does_not_converge(monkeypatch):
    def fail(*arguments, **options):
        raise np.linalg.LinAlgError("SVD did not converge")

    monkeypatch.setattr(lapack, "dgesdd", lambda *arguments, **options: (None, None, None, 1))
    for name in ("svd", "lstsq", "pinv"):
        monkeypatch.setattr(np.linalg, name, fail)
    x = np.random.default_rng(0).random((80, 2))
    y = np.exp(x.sum(axis=1))
    assert_allclose(qtt.fit_select(x[:, 0], np.exp(x[:, 0]))(0.5), np.exp(0.5))
    assert_allclose(qtt.fit_select(x, np.c_[y, 1 / y, y])(x)[:, 0], y, rtol=1e-2)
    assert_allclose(qtt.fit_fixed(x, y, degree=5)(x), y, rtol=1e-2)
    assert qtt.fit_density(x)([0.5, 0.5]) > 0.5
    assert qtt.fit_classifier(x, y > 3)([0.9, 0.9])
    assert_allclose(qtt.compress(y)(0), y[0])
    assert_allclose((qtt.interpolate(np.exp) ** 2).round()(0.5), np.e)


def test_numbers_read_as_text_are_not_taken_for_categories():
    text = pd.Series([*map(str, np.linspace(0, 1, 49)), "?"], name="depth")
    with pytest.raises(ValueError, match=r"depth holds numbers as text, such as '0.0'"):
        qtt.fit_select(text, np.arange(50))
    assert len(qtt.fit_select(text.astype("category"), np.arange(50)).function.variables) == 1


def test_sobol_indices_show_the_domain_that_they_depend_on():
    f = qtt.interpolate(lambda a, b: a + b, {"a": (0, 1), "b": (0, 9)})
    assert "b in [0, 2]    0.8000" in repr(f.sobol(domain={"b": (0, 2)}))


def test_a_fit_points_to_its_function():
    with pytest.raises(AttributeError, match="fit.function.sobol"):
        qtt.fit_select([0, 1, 2]).sobol()


@pytest.mark.parametrize("north", [0.5, np.full(2, 0.5)])
def test_a_second_variable_is_not_taken_for_the_coverage(north):
    fit = qtt.fit_select([[0, 0], [0, 1], [1, 1]], [0, 1, 2])
    with pytest.raises(TypeError, match="points as one argument"):
        fit.interval(north, north)


def test_the_risk_counts_the_peaks_that_fall_between_samples():
    rng, grid = np.random.default_rng(0), np.linspace(0, 1, 20_000)
    peaks = (np.arange(50) + 0.5 * rng.random(50)) / 50
    y = np.exp(-(((grid[:, None] - peaks) / 6e-4) ** 2)).sum(axis=1) + 0.2 * np.sin(300 * grid)
    y += 0.003 * rng.normal(size=len(grid))
    seen = rng.choice(len(grid), 1000, replace=False)
    fit = qtt.fit_select(grid[seen], y[seen], domain=(0, 1))
    assert fit.risk == pytest.approx(distance(fit(grid), y) ** 2, rel=0.3)
