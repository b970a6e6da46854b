import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import qtt
from qtt import bases
from qtt.spaces.bases import gauss_rule
from qtt.spaces.space import Axis
from qtt.spaces.tensorization import largest_level
from qtt.spaces.variables import Variable
from tests.networks import dense_values, random_function

INTERVALS = [(0, 1), (0.1, 0.7), (-3.3, 1e-3), (1e9, 1e9 + 1), (-1e-200, 1e-200)]


@pytest.mark.parametrize("domain", INTERVALS)
@pytest.mark.parametrize("base", [2, 3, 10])
def test_digits_round_trip_at_edges_and_ends(domain, base):
    rng = np.random.default_rng(0)
    for level in (0, 1, 5, largest_level(base, domain)):
        grid = qtt.Tensorization(level, base, domain)
        digits = rng.integers(base, size=(500, level))
        for local in (0.0, 0.5, np.nextafter(1, 0)):
            assert_array_equal(grid.encode(grid.decode(digits, local))[0], digits)
        assert not grid.encode(grid.decode(digits, 0.0))[1].any()
        assert_array_equal(grid.decode(*grid.encode(domain)), domain)
        x = rng.uniform(*domain, 500)
        ulp = np.spacing(np.abs(domain, dtype=float).max())
        assert_allclose(grid.decode(*grid.encode(x)), x, rtol=0, atol=3 * ulp)


def test_too_deep_a_level_names_the_largest():
    with pytest.raises(ValueError, match="largest allowed level is 50"):
        qtt.Tensorization(51)
    with pytest.raises(ValueError, match="largest allowed level is 21"):
        qtt.Tensorization(30, domain=(1e9, 1e9 + 1))
    with pytest.raises(ValueError, match="Lower the level"):
        qtt.tensorize(np.sin, 40)


def test_tensorize_is_an_isometry_with_the_first_digit_most_significant():
    tensor = qtt.tensorize(np.exp, 3, degree=6, base=3, domain=(0.1, 0.7))
    assert tensor.shape == (3, 3, 3, 7)
    assert_allclose((tensor**2).sum(-1).mean(), (np.exp(1.4) - np.exp(0.2)) / 1.2)
    edges = np.linspace(0.1, 0.7, 28)
    assert_allclose(tensor[..., 0].ravel(), np.diff(np.exp(edges)) / np.diff(edges))


@pytest.mark.parametrize(
    "basis",
    [
        bases.Legendre(9),
        bases.Trigonometric(4),
        *(bases.Splines(4, degree) for degree in range(6)),
        bases.Wavelets(3),
        bases.Wavelets(3, 2),
        bases.Categories(4),
    ],
    ids=repr,
)
def test_bases_are_orthonormal_and_nested(basis):
    nodes, weights = gauss_rule(12)
    x = ((np.arange(16)[:, None] + nodes) / 16).ravel()
    features = basis(x)
    assert_allclose(
        features * np.tile(weights, 16) / 16 @ features.T, np.eye(basis.size), atol=1e-12
    )
    assert_allclose(features[0], 1)
    for smaller in basis.nested():
        assert_allclose(smaller(x), features[: smaller.size], atol=1e-8)


def test_hermite_is_orthonormal_for_a_normal_input():
    nodes, weights = np.polynomial.hermite_e.hermegauss(12)
    features = bases.Hermite(8)(nodes)
    assert_allclose(features * weights / weights.sum() @ features.T, np.eye(9), atol=1e-12)


def test_splines_span_the_truncated_powers():
    x = np.linspace(0, 1, 300)
    target = np.maximum(x - 5 / 32, 0) ** 3
    features = bases.Splines(5, 3)(x).T
    assert_allclose(features @ np.linalg.lstsq(features, target)[0], target, atol=1e-8)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("count", [50, 5000])
def test_the_fast_path_and_the_general_one_match_dense(seed, count):
    rng = np.random.default_rng(seed)
    axis = Axis.polynomial(Variable("x", (0.1, 0.7)), seed % 7, seed % 4, base=2 + seed % 2)
    x = np.r_[0.1, 0.7, rng.uniform(0.1, 0.7, count)]
    for linear in (True, False):
        f = random_function([axis], rng, linear=linear)
        expected = dense_values(f, x[:, None])
        assert_allclose(f(x), expected, atol=1e-12 * np.abs(expected).max())
        assert_allclose(f(x[5]), expected[5], atol=1e-12 * np.abs(expected).max())


@pytest.mark.parametrize("outputs", [1, 3])
def test_several_variables_and_outputs_match_dense(outputs):
    rng = np.random.default_rng(outputs)
    axes = [
        Axis.polynomial(Variable(name), level, 2) for name, level in [("a", 2), ("b", 0), ("c", 1)]
    ]
    f, points = random_function(axes, rng, outputs), rng.random((40, 3))
    assert_allclose(f(points), dense_values(f, points))
    assert_allclose(f(*points.T), f(points))
    assert_allclose(f({"c": points[:, 2], "a": points[:, 0], "b": points[:, 1]}), f(points))
    scale, offset = rng.random(outputs), rng.random(outputs)
    assert_allclose(f.rescaled(scale, offset)(points), scale * f(points) + offset)


def test_points_outside_the_domain():
    f = random_function([Axis.polynomial(Variable("depth"), 3, 1)], np.random.default_rng(0))
    with pytest.raises(ValueError, match=r'depth = 1.5 .* \[0, 1\].*"clip".*"nan".*wider'):
        f([0.5, 1.5])
    assert_allclose(f([-1, 2], outside="clip"), f([0, 1]))
    assert_allclose(f([[0.5, 2, np.nan]], outside="nan"), [[f(0.5), np.nan, np.nan]])
    with pytest.raises(ValueError, match="NaN in row 1"):
        f([0.5, np.nan], outside="clip")
    assert f([]).shape == (0,)
