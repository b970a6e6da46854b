import numpy as np
import pytest
from numpy.testing import assert_allclose

import qtt
from qtt.network.decomposition import decompose
from qtt.network.network import Network


def on_grid(f, shape, domains, endpoint=True):
    lines = [
        np.linspace(*pair, n, endpoint=endpoint) for pair, n in zip(domains, shape, strict=True)
    ]
    return f(*np.meshgrid(*lines, indexing="ij"))


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("shape", [(1,), (2,), (3,), (64,), (1000,), (1025,), (37, 50), (5, 1, 12)])
@pytest.mark.parametrize("degree", [0, 1, 3])
@pytest.mark.parametrize("endpoint", [True, False])
@pytest.mark.parametrize("tol", [1e-12, 0.3])
def test_noise_keeps_the_tolerance_at_the_given_points(shape, degree, endpoint, tol):
    values = np.random.default_rng(0).normal(size=shape)
    domains = [(-0.3, 1.7), (1e3, 1e3 + 0.1), (0, 1)][: len(shape)]
    f = qtt.compress(values, tol, domain=domains, endpoint=endpoint, degree=degree)
    # Far from 0, the rounding of a point's position moves a steep polynomial's value.
    slack = 1e-8 if degree and len(shape) > 1 else 1e-10 if degree else 0
    assert relative_error(on_grid(f, shape, domains, endpoint), values) <= tol + slack


@pytest.mark.parametrize("count", [1000, 4097, 77_777, 100_000])
@pytest.mark.parametrize(
    ("target", "rank"),
    [(np.ones_like, 1), (np.exp, 1), (lambda x: np.sin(20 * x), 2), (lambda x: x**2 - x, 3)],
)
def test_padding_adds_no_rank_to_waves_exponentials_and_polynomials(count, target, rank):
    assert max(qtt.compress(target(np.linspace(0, 1, count))).ranks.values()) == rank


def test_padding_adds_no_rank_to_a_plane_wave():
    values = on_grid(lambda x, y: np.sin(9 * x + 14 * y), (300, 77), [(0, 1)] * 2)
    assert max(qtt.compress(values).ranks.values()) == 2


@pytest.mark.parametrize("count", [1000, 1001, 1002, 1003])
def test_polynomial_cells_are_accurate_between_the_points(count):
    f = qtt.compress(np.sin(np.linspace(0, 5, count)), 1e-13, domain=(0, 5), degree=3)
    x = np.linspace(0, 5, 7919)
    assert_allclose(f(x), np.sin(x), atol=1e-10)


@pytest.mark.parametrize("scale", [0, 1e-305, 1e-200, 1e200])
def test_any_scale(scale):
    x = np.linspace(0, 1, 999)
    assert_allclose(qtt.compress(scale * np.sqrt(x))(x), scale * np.sqrt(x), atol=1e-6 * scale)


def test_named_and_dated_domains_and_columns():
    days = np.arange("2020-01-01", "2020-01-11", dtype="datetime64[D]")
    f = qtt.compress(np.arange(10)[:, None], domain={"day": (days[0], days[-1])})
    assert_allclose(f({"day": days}), np.arange(10), atol=1e-12)


def test_digits_in_any_order():
    image = np.random.default_rng(0).normal(size=(7, 6))
    cores = decompose(image, [(0, 2), (1, 2)] * 3, 0.0)
    padded = Network.from_cores(cores).dense().transpose(0, 2, 4, 1, 3, 5).reshape(8, 8)
    assert_allclose(padded[:7, :6], image, atol=1e-12)


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([1, np.nan], {}, "NaN in row 1"),
        ([], {}, "with entries"),
        (3.0, {}, "with entries"),
        ([1, 2], {"tol": -1}, "relative error"),
        ([1, 2], {"domain": (1, 0)}, "a < b"),
        ([1, 2], {"domain": [(0, 1), (0, 1)]}, "one for each"),
        ([1, 2], {"degree": 30}, "at most"),
    ],
)
def test_bad_input_is_named(values, options, message):
    with pytest.raises(ValueError, match=message):
        qtt.compress(values, **options)


def test_values_whose_norm_overflows_are_refused():
    with pytest.raises(OverflowError, match="Divide"):
        qtt.compress(np.full(1000, 1e307))
