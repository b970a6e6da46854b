"""Tables and curves that are straight, beside scikit-learn and closed forms."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import qtt
from qtt.data.samples import Samples
from qtt.inference.ridge import RATIOS, likeliest_ratio
from qtt.models import linear
from qtt.search.large import regression
from qtt.spaces.variables import Variable


def family(fit):
    return fit.candidates[fit.index].family


def least_squares(x, y, query):
    return np.c_[np.ones(len(query)), query] @ np.linalg.lstsq(np.c_[np.ones(len(x)), x], y)[0]


def test_the_penalty_maximises_the_dense_marginal_likelihood():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(30, 8))
    y = x @ rng.normal(0, 0.4, 8) + rng.normal(size=30)
    covariances = np.eye(30) + RATIOS[:30, None, None] * (x @ x.T)
    costs = 30 * np.log(np.linalg.inv(covariances) @ y @ y) + np.linalg.slogdet(covariances)[1]
    assert likeliest_ratio(x.T @ x, x.T @ y, y @ y, 30)[0] == RATIOS[costs.argmin()]


def test_the_posterior_is_that_of_least_squares_plus_unseen_bends():
    rng = np.random.default_rng(0)
    x, query = rng.uniform(-1, 1, (2, 200, 2))
    y, ones = x @ [30, -20] + rng.normal(size=200), np.ones(200)
    samples = Samples.merge(
        (Variable("a", (-1, 1)), Variable("b", (-1, 1))), x, y[:, None], ones, ones
    )
    found = linear.estimate(samples)
    values = found.function().values(query) * samples.scale + samples.offset
    assert_allclose(values, least_squares(x, y, query), atol=0.01)
    design, new = np.c_[ones, x], np.c_[ones, query]
    lines = np.sum(new @ np.linalg.inv(design.T @ design) * new, axis=1)
    bends = np.sum((((query - x.mean(axis=0)) / x.std(axis=0)) ** 2 - 1) ** 2, axis=1) / 2 / 200
    assert_allclose(found.variance()(query), found.risk * 200 / 197 * (lines + bends), rtol=0.1)


@pytest.mark.parametrize("shape", [(100, 5), (200, 30)])
def test_a_straight_table_is_fitted_as_by_least_squares(shape, tmp_path):
    rng = np.random.default_rng(0)
    x, query = rng.normal(size=(2, *shape))
    slopes = 3 * rng.normal(size=shape[1])
    fit = qtt.fit_select(x, y := x @ slopes + rng.normal(size=len(x)), outside="extend")
    assert family(fit) == "linear"
    assert np.std(fit(query) - least_squares(x, y, query)) < 0.05
    low, high = fit.interval(query)
    assert np.mean((low < query @ slopes) & (query @ slopes < high)) > 0.9
    fit.save(tmp_path / "fit.qtt")
    loaded = qtt.load(tmp_path / "fit.qtt")
    assert_allclose(loaded.interval(query), (low, high), atol=1e-3)
    _, least, most = loaded.estimate(lambda f: f(np.zeros((1, shape[1])))[0])
    assert least < 0 < most


def test_categories_get_their_own_effects():
    rng = np.random.default_rng(0)
    codes, u = rng.integers(4, size=300), rng.uniform(-1, 1, 300)
    table = pd.DataFrame({"u": u, "c": np.array([*"abcd"])[codes]})
    y = 2 * u + np.array([0, 3, -1, 5])[codes] + 0.2 * rng.normal(size=300)
    fit, design = qtt.fit_select(table, y), np.c_[u, np.eye(4)[codes, 1:]]
    assert family(fit) == "linear"
    assert_allclose(fit(table), least_squares(design, y, design), atol=0.01)


def test_a_power_law_is_straight_in_logarithms():
    rng = np.random.default_rng(0)
    x, query = 10 ** rng.uniform(-1, 2, (150, 3)), 10 ** rng.uniform(-0.8, 1.8, (200, 3))
    y = np.prod(x ** np.array([0.8, 0.33, -0.5]), axis=1) * rng.lognormal(0, 0.05, 150)
    fit = qtt.fit_select(x, y)
    assert family(fit) == "linear in logarithms"
    assert_allclose(np.log(fit(query)), least_squares(*map(np.log, (x, y, query))), atol=0.01)


def test_many_rows_all_count(monkeypatch):
    monkeypatch.setattr(regression, "MANY_ROWS", 5000)
    monkeypatch.setattr(regression, "SEARCHED_ROWS", 1000)
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (20_000, 5))
    fit = qtt.fit_select(x, y := x @ np.arange(1, 6) + rng.normal(size=len(x)))
    assert_allclose(fit(x), least_squares(x, y, x), atol=0.005)


def test_straight_log_odds_give_logistic_regression():
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, (1000, 10))
    labels = rng.random(1000) < expit(x @ rng.normal(0, 0.6, 10))
    fit = qtt.fit_classifier(x, labels)
    assert family(fit) == "linear"
    assert (
        np.std(fit.probabilities(x) - LogisticRegression().fit(x, labels).predict_proba(x)) < 0.02
    )
