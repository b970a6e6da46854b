"""The banded algebra behind curves, against dense NumPy and SciPy."""

import numpy as np
import pytest
from scipy.interpolate import BSpline

from qtt.functions.function import Function
from qtt.inference.fellner_schall import Penalty
from qtt.kernels.walk import smooth_walk
from qtt.models import train
from qtt.models.spline.design import Design
from qtt.models.spline.posterior import Posterior
from qtt.models.spline.series import Series
from qtt.models.spline.splines import Splines
from qtt.models.spline.waves import Wave
from qtt.spaces.space import Axis
from qtt.spaces.variables import Variable


def pruned(degree):
    return Splines.sharing(np.array([0, 0.1, 1]), np.array([0, 6, 9]), degree, 20)


def reference(splines, coefficients):
    return BSpline(np.pad(splines.edges, splines.degree, "edge"), coefficients, splines.degree)


@pytest.mark.parametrize("degree", [1, 2, 3])
def test_posterior_matches_dense_ridge_regression(degree):
    rng, n, splines = np.random.default_rng(degree), 60, pruned(degree)
    x, y, weights = np.sort(rng.random(n)), rng.normal(size=n), rng.uniform(0.5, 2, n)
    wave, roughness = Wave(7.3, 4, (0, 1)), rng.normal(-6 * degree, 1, splines.cells)
    series = Series(x, y, weights, np.ones(n), np.zeros(n), 20)
    penalties = Penalty(roughness, 1.0), Penalty(np.zeros(1)), Penalty(np.ones(4), 1.0)
    fit = Posterior(Design(series, splines, [wave]), penalties)

    basis = reference(splines, np.eye(splines.size))
    top = basis(splines.centres, nu=degree)
    prior = np.diag(np.r_[np.ones(splines.size), np.full(8, np.e), 0])
    prior[:-9, :-9] += top.T * (np.exp(roughness) * np.diff(splines.edges)) @ top
    columns = np.c_[basis(x), wave(x), np.ones(n)]
    precision = columns.T * weights @ columns + prior
    covariance = columns @ np.linalg.solve(precision, columns.T)
    fitted = covariance @ (weights * y)
    noise = weights @ (y * (y - fitted)) / (n - 1)
    volume = np.linalg.slogdet(prior[:-1, :-1])[1] - np.linalg.slogdet(precision)[1]

    np.testing.assert_allclose(fit.curve(x), fitted, atol=1e-7)
    np.testing.assert_allclose(fit.variance(x), covariance.diagonal(), rtol=1e-6)
    assert fit.dof == pytest.approx(covariance.diagonal() @ weights)
    assert fit.likelihood == pytest.approx((volume - (n - 1) * np.log(noise)) / 2, abs=1e-5)


def test_walk_matches_dense_smoothing():
    rng = np.random.default_rng(0)
    precisions, pulls, steps = rng.random(9), rng.normal(size=9), np.diff(np.eye(9), axis=0)
    covariance = np.linalg.inv(np.diag(precisions) + steps.T @ steps / 0.7)
    path, dof, _ = smooth_walk(precisions, pulls, 0.7)
    np.testing.assert_allclose(path, covariance @ pulls)
    assert dof == pytest.approx(covariance.diagonal() @ precisions - 1)


@pytest.mark.parametrize("degree", [1, 3, 8])
def test_a_spline_becomes_an_exact_train_of_small_ranks(degree):
    splines, x = pruned(degree), np.linspace(0, 1, 1001)
    curve = reference(splines, np.random.default_rng(0).normal(size=splines.size))
    cores = train.cores(curve, train.split_cells(splines.inner_edges, 1, 20), degree, 1e-13)
    function = Function.from_train([Axis.polynomial(Variable(), len(cores) - 1, degree)], cores)
    np.testing.assert_allclose(function(x), curve(x), atol=1e-11)
    assert max(len(core) for core in cores) <= degree + 4


def test_rounding_errors_do_not_raise_the_ranks_of_a_train():
    split = train.split_cells(np.zeros(0), 2.0**-10, 20)
    cores = train.cores(np.exp, split, 5, 0.0)
    assert max(core.shape[-1] for core in cores) <= 8
