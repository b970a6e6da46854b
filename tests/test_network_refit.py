"""A network's candidate fitted again, to other weights, targets or rows."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from qtt.data.reading import read_samples
from qtt.models import network
from qtt.models.plan import read_plan


def samples_of(x, y, weights=None):
    return read_samples(x, y, (0, 1), True, weights, None, None)[0]


def best_network(samples, levels=None, degrees=None):
    plan = read_plan(samples, levels, degrees, None, "auto", None, None)
    found = [estimate for job in network.jobs(samples, plan, None) for estimate in job]
    return min(found, key=lambda estimate: estimate.score(samples.n * samples.outputs))


def test_a_polynomial_refitted_with_weights_is_weighted_least_squares():
    rng = np.random.default_rng(0)
    x, weights = rng.random(100), rng.random(100)
    first = best_network(samples_of(x, np.sin(3 * x)), 0, 3)
    other = samples_of(x, y := 50 + 7 * rng.normal(size=100), weights)
    found = first.refit(other).function().rescaled(other.scale, other.offset)
    assert_allclose(found(x), np.polyval(np.polyfit(x, y, 3, w=np.sqrt(weights)), x), rtol=1e-8)


@pytest.mark.parametrize("outputs", [1, 2])
def test_a_refit_on_other_rows_keeps_the_model_and_takes_their_units(outputs):
    rng = np.random.default_rng(0)

    def target(x):
        return np.c_[np.exp(x[:, 0]) * (1 + x[:, 1] * x[:, 2]), 9 * x[:, 0]][:, :outputs]

    x, new = rng.random((2, 300, 3))
    first = best_network(samples_of(x, target(x) + 1e-3 * rng.normal(size=(300, outputs))))
    other = samples_of(new, target(new) + 1e-3 * rng.normal(size=(300, outputs)))
    other = other.in_units(3 * other.scale, other.offset + (outputs == 1))
    again = first.refit(replace(other, weights=other.weights * rng.uniform(0.5, 1.5, 300)))
    found = again.function().rescaled(other.scale, other.offset)
    assert again.function().space == first.function().space
    assert np.std(found(x).reshape(300, -1) - target(x)) < 1e-3
