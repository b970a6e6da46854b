"""Structure in the digits: the probe against dense matrices, and fits that get no hints."""

from functools import reduce

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import hadamard

import qtt
from qtt.inference.sums import _added
from qtt.models.network.levels import coarsened
from qtt.models.network.walsh import Probe, characters, transform
from qtt.spaces.space import Axis
from qtt.spaces.tensorization import Tensorization
from tests.networks import random_function


def digit(x, place, base=2):
    return np.floor(x * base**place) % base


def walsh(x, *places):
    return (-1.0) ** sum(digit(x, place) for place in places)


def excess_risk(target, x, new, **options):
    """Over the noise variance, and the selected candidate."""
    sigma = 0.05 * target(new).std()
    y = target(x) + sigma * np.random.default_rng(1).normal(size=len(x))
    fit = qtt.fit_select(x, y, periods=(), workers=1, **options)
    return np.mean((fit(new) - target(new)) ** 2) / sigma**2, fit.candidates[fit.index]


def test_the_transform_is_the_dense_one():
    values = np.random.default_rng(0).normal(size=3**5)
    assert_allclose(transform(values[:128], 2, 7), hadamard(128) @ values[:128], atol=1e-12)
    dense = reduce(np.kron, [characters(3)] * 5)
    assert_allclose(dense @ dense.T, 243 * np.eye(243), atol=1e-10)
    assert_allclose(transform(values, 3, 5), dense @ values, atol=1e-12)


def test_the_probe_names_the_walsh_functions_of_two_variables():
    rng = np.random.default_rng(0)
    x = rng.random((800, 2))
    values = 2 * walsh(x[:, 0], 2, 5) * walsh(x[:, 1], 3) + walsh(x[:, 1], 1, 9)
    probe = Probe(x, np.ones(800), dict.fromkeys((0, 1), Tensorization(12)), 2**15)
    first, second = probe.peaks(values + rng.normal(size=800))
    assert first.factors == {0: (0, 1, 0, 0, 1), 1: (0, 0, 1)}
    assert second.factors == {1: (1, 0, 0, 0, 0, 0, 0, 0, 1)}
    assert first.share == pytest.approx(4 / 6, abs=0.05)


@pytest.mark.parametrize("base", [2, 3])
def test_noise_seldom_has_a_peak_however_uneven(base):
    rng = np.random.default_rng(0)
    x = rng.random((400, 1)) ** 2
    probe = Probe(x, np.ones(400), {0: Tensorization(12, base)}, 2**12)
    noises = rng.standard_t(3, (200, 400)) * 30 ** x[:, 0]
    assert sum(bool(probe.peaks(noise)) for noise in noises) <= 2


@pytest.mark.parametrize(("base", "column"), [(2, 0), (3, 1)])
def test_coarsening_undoes_a_level_that_was_not_needed(base, column):
    x = np.random.default_rng(0).random((400, 2))
    y = (1 + x[:, 0] ** 2) * x[:, 1] + digit(x[:, 0], 1, base)
    fine = qtt.fit_fixed(x, y, level=2, degree=2, ranks=5, base=base, domain=(0, 1), sweeps=30)
    coarse = coarsened(fine, column, 4)
    assert coarse.level[column] == 1
    assert_allclose(coarse(x), y, atol=1e-4)


CURVES = {
    "Walsh sum": lambda x: walsh(x, 1, 4, 7, 11) + 0.7 * walsh(x, 2, 3, 9, 10),
    "Thue-Morse": lambda x: walsh(x, *range(1, 13)) > 0,
    "square wave": lambda x: (1 + x) * walsh(x, 10),
    "Rudin-Shapiro": lambda x: sum(digit(x, k) * digit(x, k + 1) for k in range(1, 8)) % 2,
    "Cantor set": lambda x: np.all([digit(x, k, 3) != 1 for k in range(1, 5)], axis=0),
}


@pytest.mark.parametrize("name", CURVES)
def test_digits_of_one_variable_are_found(name):
    x, new = np.random.default_rng(0).random((2, 800))
    assert excess_risk(lambda x: 1.0 * CURVES[name](x), x, new, domain=(0, 1))[0] < 0.2


def test_the_digits_of_whole_numbers_are_those_of_the_numbers():
    x = np.arange(37, 637)
    assert excess_risk(lambda k: np.bitwise_count(k) % 2 * 1.0, x, x)[0] < 0.1


def test_sierpinski_s_triangle_gets_interleaved_digits():
    def triangle(x):
        return 1.0 * (np.bitwise_and(*(16 * x.T).astype(int)) == 0)

    x, new = np.random.default_rng(0).random((2, 700, 2))
    risk, chosen = excess_risk(triangle, x, new, domain=(0, 1))
    assert risk < 0.1
    assert chosen.level == (4, 4)
    assert max(chosen.ranks.values()) <= 3


def test_one_column_of_a_table_is_tensorized_alone():
    x, new = np.random.default_rng(0).random((2, 500, 3))
    risk, chosen = excess_risk(
        lambda x: x[:, 0] * x[:, 2] + walsh(x[:, 1], 3, 8), x, new, domain=(0, 1)
    )
    assert risk < 0.2
    assert chosen.level == (0, 8, 0)


@pytest.mark.parametrize("places, rows", [((2, 7, 12), 900), ((2, 5, 8, 9), 1500)])
def test_a_rough_trend_and_a_walsh_function_are_fitted_as_parts(places, rows):
    rng = np.random.default_rng(0)
    knots, (x, new) = np.cumsum(rng.normal(size=30)), rng.random((2, rows))

    def target(x):
        return np.interp(x, np.linspace(0, 1, 30), knots) + walsh(x, *places)

    y = target(x) + 0.05 * rng.normal(size=rows)
    fit = qtt.fit_select(x, y, domain=(0, 1), periods=(), workers=1)
    trend, digits = fit.parts
    assert np.std(digits.function(new) - walsh(new, *places)) < 0.02
    assert_allclose(trend.function(new) + digits.function(new), fit(new), atol=1e-9)


def test_a_probe_may_have_too_few_digits_to_give_each_variable_one():
    x = np.random.default_rng(0).random((150, 4))
    grids = {column: Tensorization(3, 10, (0.0, 1.0)) for column in range(4)}
    probe = Probe(x, np.ones(150), grids, 1000)
    assert 0 in probe.levels[-1].values()
    assert probe.peaks(characters(10)[1, (10 * x[:, 3]).astype(int)])[0].factors == {3: (1,)}


def test_a_trend_with_knots_is_added_to_decimal_digits():
    rng = np.random.default_rng(0)
    x = rng.random((200, 2))
    trend = qtt.fit_select(
        x, np.sin(5 * x[:, 0]) * x[:, 1] + rng.normal(0, 0.1, 200), domain=(0, 1)
    )
    trend = next(each for each in trend.candidates if each.family == "Gaussian process").function
    axes = [Axis.polynomial(variable, 4, 1, base=10) for variable in trend.variables]
    digits = random_function(axes, rng, linear=True)
    total = _added([trend, digits])
    np.testing.assert_allclose(total(x), trend(x) + digits(x), atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "target",
    [
        lambda x: np.floor(8 * x) ** 2,
        lambda x: np.floor(9 * x) % 4 - 0.5,
        lambda x: 2 * (np.floor(4 * x) % 2) * (np.floor(16 * x) % 2) - np.floor(8 * x) % 2,
    ],
)
def test_exact_steps_on_the_digits_are_placed_exactly(target, seed):
    x, at = np.random.default_rng(seed).random((2, 300))
    assert np.allclose(qtt.fit_select(x, target(x), domain=(0, 1))(at), target(at))
