"""Moments, indices and chances under input distributions, and curves as SciPy's PPoly."""

import numpy as np
import pytest
from numpy import pi, sin
from numpy.testing import assert_allclose
from scipy import stats

import qtt
from tests.networks import random_function
from tests.test_calculus import HIGH, KINDS, LOW, W, X, assert_near, on_grid


@pytest.mark.parametrize("kind", KINDS)
def test_moments_and_indices_under_a_distribution(kind):
    f = random_function([KINDS[kind]("u"), KINDS["digits"]("v")], np.random.default_rng(0), 2)
    law = stats.beta(2, 4, LOW, HIGH - LOW)
    values, u, v = on_grid(f), W * law.pdf(X), W / 3
    mean = np.einsum("i,j,ijk", u, v, values)
    variance = np.einsum("i,j,ijk", u, v, (values - mean) ** 2)
    assert_near(f.mean(domain={"u": law}), mean, 1e-9)
    assert_near(f.mean("u", domain=law)(X), np.tensordot(u, values, 1), 1e-9)
    assert_near(f.variance(domain=[law, None]), variance, 1e-9)
    assert_near(
        f.sobol(domain={"u": law})["u"].first, u @ (v @ values - mean) ** 2 / variance, 1e-8
    )


def test_tails_singular_densities_and_counts():
    f = qtt.interpolate(np.square, (0, 2000))
    for law in (stats.lognorm(0.5), stats.gamma(0.3), stats.poisson(4)):
        assert_allclose(f.mean(domain=law), law.moment(2), rtol=1e-7)
    with pytest.warns(qtt.ToleranceWarning, match="50.00% of the distribution"):
        assert_allclose(f.mean(domain=stats.norm()), 1, rtol=1e-7)


def test_pairs_and_groups_of_the_ishigami_function():
    f = qtt.interpolate(
        lambda x, y, z: sin(x) * (1 + z**4 / 10) + 7 * sin(y) ** 2, dict.fromkeys("abc", (-pi, pi))
    )
    indices = f.sobol()
    joint = 8 * pi**8 / 22500 / indices.variance
    assert_allclose(indices.second, [[0, 0, joint], [0, 0, 0], [joint, 0, 0]], atol=1e-9)
    assert_allclose(indices["a", "c"], 1 - indices["b"].first)
    assert_allclose(indices["b", "c"], indices.first[1] + np.array([0, joint]))
    assert_allclose(indices["a", "b", "c"], 1)


def test_chances():
    law = stats.norm()
    square, total = qtt.interpolate(np.square, (-9, 9)), qtt.interpolate(np.add, (-9, 9))
    assert_allclose(square.probability(above=16, domain=law), 2 * law.sf(4), rtol=1e-6)
    assert_allclose(square.probability(1, 4), 1 / 9, rtol=1e-7)
    assert_allclose(total.probability(below=-1, domain=law), law.cdf(-(0.5**0.5)), rtol=1e-3)
    with pytest.raises(TypeError, match="above="):
        square.probability()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("outputs", [1, 2])
def test_ppoly_has_the_same_values(kind, outputs):
    f = random_function([KINDS[kind]("u")], np.random.default_rng(0), outputs)
    assert_near(f.to_ppoly()(X), f(X))
    assert f.to_ppoly().x[[0, -1]].tolist() == [LOW, HIGH]


def test_ppoly_has_few_pieces_or_is_refused():
    curve = qtt.interpolate(lambda x: np.sqrt(x) + (x > 0.3)).to_ppoly()
    assert len(curve.x) < 400 and curve.integrate(0, 1) == pytest.approx(2 / 3 + 0.7, 1e-9)
    with pytest.raises(ValueError, match="too many"):
        qtt.interpolate(lambda x: sin(1e9 * x), tol=1e-5).to_ppoly()
