"""A table's Gaussian process against dense NumPy."""

from dataclasses import replace

import numpy as np
import pytest

from qtt.data.reading import read_samples
from qtt.models import constant, gaussian_process
from qtt.models.gaussian_process import regression
from qtt.spaces.space import Axis, Space
from qtt.spaces.tree import Tree


def table(n, seed=0, noise=0.1):
    rng = np.random.default_rng(seed)
    x, weights = rng.random((n, 3)), rng.uniform(0.5, 2, n)
    y = np.sin(4 * x[:, 0]) + x[:, 1] * x[:, 2] + noise * rng.normal(size=n) / np.sqrt(weights)
    return read_samples(x, y, (0, 1), True, weights, None, None)[0]


def covariance(prior, first, second):
    """From the covariances at each input's nodes, by spline interpolation."""
    additive, product = 1.0, prior.amplitude
    for position, feature in enumerate(prior.inputs):
        left, right = (
            np.linalg.solve(feature.axis.basis(feature.nodes), feature.axis.basis(x[:, position]))
            for x in (first, second)
        )
        curve, factor = left.T @ prior.covariances[position] @ right
        additive = additive + curve
        product = product * factor if position in prior.interacting else product
    return additive + product


@pytest.fixture(scope="module")
def dense():
    """Samples, their prior and new points; the mean and covariance there; and the hat matrix."""
    samples, new = table(400), np.random.default_rng(1).random((60, 3))
    prior = gaussian_process.tune(samples)[0]
    own, between = covariance(prior, samples.x, samples.x), covariance(prior, new, samples.x)
    noises = prior.noise * prior.noise_scale(prior.trends(samples.x)) / samples.weights
    inverse = np.linalg.inv(own + np.diag(noises))
    left = covariance(prior, new, new) - between @ inverse @ between.T
    return samples, prior, new, between @ inverse @ samples.y[:, 0], left, own @ inverse


@pytest.mark.parametrize("is_exact", [True, False])
def test_posterior_matches_dense_algebra(dense, is_exact):
    samples, prior, new, mean, left, hat = dense
    if is_exact:
        found = regression.solve_exactly(prior, samples)
    else:
        found = regression.solve_sparsely(prior, samples, 400, lambda job: job(samples))
        assert len(found.points) < 200
    slack, deviation = 0.05 if is_exact else 0.2, np.sqrt(left.diagonal())
    assert np.abs((found.function(1e-6, None).values(new) - mean) / deviation).mean() < slack
    assert np.abs(np.sqrt(found.posterior()(new)) / deviation - 1).mean() < slack
    assert np.abs(found.leverages / hat.diagonal() - 1).mean() < slack
    assert found.dof == pytest.approx(hat.trace(), rel=slack)
    residuals = samples.y[:, 0] - hat @ samples.y[:, 0]
    assert found.residuals == pytest.approx(residuals, abs=4 * slack * deviation.mean())


def test_refit_follows_other_values_and_known_noise():
    first, second = table(150), table(200, seed=1)
    fitted = gaussian_process.estimate(first, None)
    again = fitted.refit(second)
    assert again.risk == pytest.approx(second.risk(again.function().values(second.x)), rel=0.03)
    assert np.sqrt(again.risk) * second.scale == pytest.approx(0.1, rel=0.2)
    assert fitted.refit(replace(second, noise=30 * again.risk)).dof < 0.7 * again.dof


@pytest.mark.parametrize("is_reduced", [True, False])
def test_draws_have_the_posterior_covariance(dense, is_reduced):
    samples, prior, new, _, left, _ = dense
    posterior = regression.solve_exactly(prior, samples).posterior()
    assert len(posterior.points) < 100
    if not is_reduced:
        noises = prior.noise * prior.noise_scale(prior.trends(samples.x)) / samples.weights
        posterior = gaussian_process.Posterior(posterior.kernel, samples.x, noises)
    rng = np.random.default_rng(0)
    draws = np.array([posterior.draw(rng).values(new) for _ in range(120)])
    assert np.mean(draws**2 / left.diagonal()) == pytest.approx(1, abs=0.15)
    assert np.mean(draws.mean(axis=1) ** 2) == pytest.approx(left.mean(), rel=0.35)
    assert np.mean(np.diff(draws) ** 2) == pytest.approx(
        np.diff(np.diff(left), axis=0).trace() / 59, rel=0.2
    )


def test_draws_about_the_mean_have_its_variance():
    samples = table(40)
    space = Space(tuple(Axis.polynomial(variable, 0, 0) for variable in samples.variables))
    variance = constant.estimate(samples, space, Tree.linear(3)).variance()
    rng = np.random.default_rng(0)
    squares = [variance.draw(rng).norm() ** 2 for _ in range(200)]
    assert np.mean(squares) == pytest.approx(variance(samples.x)[0], rel=0.15)


def test_inducing_points_need_not_be_rows(dense):
    samples, prior, new, _, left, _ = dense
    posterior = regression.solve_exactly(prior, samples).posterior().without_rows()
    assert not set(map(tuple, posterior.points)) & set(map(tuple, samples.x))
    assert np.sqrt(posterior(new)) == pytest.approx(np.sqrt(left.diagonal()), rel=0.15)
