"""The posteriors of networks against dense NumPy, and their draws against the posteriors."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose

import qtt
from qtt.data.reading import read_samples
from qtt.inference import sums
from qtt.models.network import cells, pruning
from qtt.models.network.learner import Learner
from qtt.models.network.newton import Penalty
from qtt.models.network.tangent import Tangent
from qtt.spaces.space import Axis, Space


def samples_of(x, y, weights=None):
    return read_samples(x, y, (0, 1), True, weights, None, None)[0]


@pytest.fixture(scope="module", params=[(0, 0), (2, 1)], ids=["plain", "digits"])
def fitted(request):
    rng = np.random.default_rng(0)
    x = rng.random((200, 2))
    y = np.sin(3 * x.sum(axis=1)) + 0.05 * rng.normal(size=200)
    samples = samples_of(x, y, 0.5 + rng.random(200))
    pairs = zip(samples.variables, request.param, strict=True)
    space = Space(tuple(Axis.polynomial(variable, level, 3) for variable, level in pairs))
    learner = Learner(samples, space, [False, False], True, 0)
    first = learner.first(space.grouped(qtt.Tree.linear(2)))
    return learner, learner.fitted(learner.grown(first, True), 20)


def test_the_variance_and_freedom_of_a_shrunk_network_are_the_dense_ones(fitted):
    learner, model = fitted
    problem, tangent, samples = learner.problem, Tangent(model.network), learner.samples

    def jacobian(points):
        def values(step):
            return learner.function(tangent.moved(step)).values(points)

        rows = [(values(step) - values(-step)) / 2e-6 for step in 1e-6 * np.eye(tangent.size)]
        return np.array([*rows, np.ones(len(points))])

    query = np.random.default_rng(1).random((9, 2))
    known, new = jacobian(samples.x), jacobian(query)
    gram = known * samples.weights @ known.T
    inverse = np.linalg.inv(gram + Penalty(tangent, problem.shrinkage(model), len(gram)).matrix)
    estimate = learner.estimate(model, 0.0)
    expected = problem.noise(model) * np.einsum("ki,kl,li->i", new, inverse, new)
    assert_allclose(estimate.variance()(query), expected, rtol=1e-4)
    assert estimate.dof == pytest.approx(np.trace(inverse @ gram), rel=0.02)


class UnitVectors:
    """In place of a generator: draw k is the k-th unit vector, so their squares add up exactly."""

    def __init__(self, place):
        self.place = place

    def normal(self, size):
        return (np.arange(np.prod(size)) == self.place).reshape(size) * 1.0


def test_draws_have_the_stated_variance(fitted):
    variance = fitted[0].estimate(fitted[1], 0.0).variance()
    query = np.random.default_rng(1).random((9, 2))
    draws = [variance.draw(UnitVectors(k)).values(query) for k in range(40)]
    assert_allclose(np.square(draws).sum(axis=0), variance(query), rtol=1e-8)


def test_a_pruned_network_is_least_squares_in_each_cell():
    rng = np.random.default_rng(0)
    samples = samples_of(rng.random(90), rng.normal(size=90), 0.5 + rng.random(90))
    edges, degrees = np.array([0, 0.125, 0.25, 0.5, 1]), np.array([0, 2, 1, 3])
    found = cells.estimate(Axis.polynomial(samples.variables[0], 3, 3), edges, degrees, 0, samples)

    def columns(x):
        cell = np.searchsorted(edges, x) - 1
        return np.array(
            [(cell == k) * (x - edges[k]) ** p for k in range(4) for p in range(degrees[k] + 1)]
        )

    query, known = rng.random((30, 1)), columns(samples.x[:, 0])
    new, inverse = columns(query[:, 0]), np.linalg.inv(known * samples.weights @ known.T)
    mean = new.T @ inverse @ known @ (samples.weights * samples.y[:, 0])
    variance = found.risk * 90 / 80 * np.einsum("ki,kl,li->i", new, inverse, new)
    draws = [found.variance().draw(UnitVectors(k)).values(query) for k in range(16)]
    assert found.dof == 10
    assert_allclose(found.function().values(query), mean, atol=1e-8)
    assert_allclose(found.variance()(query), variance, rtol=1e-7)
    assert_allclose(np.square(draws).sum(axis=0), variance, rtol=1e-7)


def test_pruning_finds_the_best_of_all_trees():
    rng = np.random.default_rng(0)
    x = rng.random(120)
    samples = samples_of(x, np.sqrt(x) + (x > 0.75) + 0.02 * rng.normal(size=120))
    layers = list(pruning._layers(samples, 3, 3))
    costs = [layer.squares + 1e-3 * layer.prices for layer in layers]

    def totals(level, cell):
        yield costs[level][cell].min()
        if level < 3:
            yield from map(sum, product(*(totals(level + 1, 2 * cell + k) for k in (0, 1))))

    leaves = zip(*pruning._best_leaves(layers, 1e-3), strict=True)
    found = sum(costs[level][int(start * 2**level), degree] for start, level, degree in leaves)
    assert found == pytest.approx(min(totals(0, 0)))


def test_backfitting_reaches_the_joint_least_squares():
    rng = np.random.default_rng(0)
    samples = samples_of(rng.random(300), rng.normal(size=300))
    variable, x = samples.variables[0], samples.x[:, 0]
    edges = {"trend": np.array([0, 1.0]), "steps": np.array([0, 0.5, 1])}
    terms = {
        name: cells.estimate(Axis.polynomial(variable, 1, 2), own, degrees, 0, samples)
        for (name, own), degrees in zip(
            edges.items(), (np.array([2]), np.array([0, 0])), strict=True
        )
    }
    total = sums.backfitted(samples, terms)
    least = np.linalg.lstsq(np.c_[np.vander(x, 3), x < 0.5], samples.y[:, 0])[1][0]
    assert 0 <= 300 * total.risk - least < 4
    assert_allclose(
        sum(part.function(x) for part in total.parts()), total.function()(x), atol=1e-12
    )
