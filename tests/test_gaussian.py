"""The shared posteriors, against dense NumPy and SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

from qtt.inference.gaussian import FunctionSpace, WeightSpace
from qtt.inference.leave_one_out import left_out_squares


@pytest.fixture(params=range(3))
def problem(request):
    rng = np.random.default_rng(request.param)
    features, y = rng.normal(size=(7, 20)), rng.normal(size=20)
    return features, y, rng.uniform(0.5, 2, 20), rng.uniform(0.1, 3, 7)


def test_the_two_forms_give_the_posterior_of_ridge_regression(problem):
    features, y, weights, ridge = problem
    covariance = np.linalg.inv(features * weights @ features.T + np.diag(ridge))
    hat = features.T @ covariance @ features * weights
    primal = WeightSpace(features * weights @ features.T, features @ (weights * y), ridge)
    prior = features.T / ridge @ features
    dual = FunctionSpace(prior.copy(), y, 1 / weights)

    assert_allclose(primal.solution @ features, hat @ y)
    assert_allclose(dual.residuals, y - hat @ y)
    assert_allclose(dual.leverages, hat.diagonal())
    assert_allclose(primal.forms(features), prior.diagonal() - dual.forms(prior))
    assert primal.dofs.sum() == pytest.approx(hat.trace())
    density = multivariate_normal(cov=prior + np.diag(1 / weights)).logpdf(y)
    assert dual.cost == pytest.approx(-density - 10 * np.log(2 * np.pi))
    rng = np.random.default_rng(0)
    draws = np.array([primal.draw(rng) for _ in range(4000)])
    assert_allclose(np.cov(draws.T), covariance, atol=0.1 * covariance.max())


def test_leaving_out_matches_refits(problem):
    features, y, weights, ridge = problem
    prior = features.T / ridge @ features
    fit = FunctionSpace(prior.copy(), y, 1 / weights)
    errors = []
    for row in range(len(y)):
        rest = np.arange(len(y)) != row
        observed = prior[rest][:, rest] + np.diag(1 / weights[rest])
        errors.append(y[row] - prior[row, rest] @ np.linalg.solve(observed, y[rest]))
    assert_allclose(left_out_squares(fit.residuals**2, fit.leverages), np.square(errors))
