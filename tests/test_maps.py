"""NumPy's ufuncs, division and powers of functions, against the same on their values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import qtt
from qtt import bases
from qtt.spaces.space import Axis
from qtt.spaces.variables import Variable
from tests.networks import random_function
from tests.test_calculus import KINDS
from tests.test_compression import relative_error

pytestmark = pytest.mark.filterwarnings("error")

X = np.random.default_rng(0).random(2000)
GRID = np.linspace(0, 1, 3000)
OPERANDS = {
    "interpolated": lambda: qtt.interpolate(lambda x: np.sin(9 * x)),
    "staircase": lambda: qtt.compress(np.random.default_rng(0).normal(size=3000)),
    "cubic grid": lambda: qtt.compress(np.sin(9 * GRID), degree=3),
    "outputs": lambda: qtt.interpolate(lambda x: np.c_[np.sqrt(x), np.cos(4 * x)]),
}
RULES = {
    "exp": np.exp,
    "abs": abs,
    "phase": lambda f: np.exp(3j * f),
    "angle": lambda f: np.angle(f + 2j, deg=True),
    "clip": lambda f: np.clip(f, None, 0.7),
    "reciprocal": lambda f: 1 / (2 + f * f),
    "quotient": lambda f: f / (5 + f),
    "powers": lambda f: (5 + f) ** -1.5 + 2**f,
    "maximum": lambda f: np.maximum(f, 0.1),
    "exact": lambda f: np.float64(2) - np.square(f),
}


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("operand", OPERANDS)
def test_maps_keep_the_operands_precision(operand, rule):
    f = OPERANDS[operand]()
    assert relative_error(RULES[rule](f)(X), RULES[rule](f(X))) < max(10 * f.precision, 1e-10)


def test_a_root_of_a_square_survives_errors_below_zero():
    f = qtt.interpolate(lambda x: (x - 0.3) ** 2 * np.exp(2 * x), tol=1e-6)
    assert_allclose(np.sqrt(f)(X), abs(X - 0.3) * np.exp(X), atol=1e-3)
    with pytest.raises(ValueError, match="nan in some cells"):
        np.log(qtt.compress([1, -1]))


def test_a_narrow_peak_of_the_operand_is_kept():
    def g(x):
        return np.sin(x) - 3 * np.exp(-(((x - 0.37) / 1e-7) ** 2))

    f = qtt.interpolate(g, points=[0.37])
    for each in (f, qtt.Function.from_cores(f.round(1e-9).to_cores(level=30))):
        assert_allclose(np.exp(each)([0.37, 0.5]), np.exp(each([0.37, 0.5])), rtol=1e-5)


def test_operands_broadcast_by_name():
    u, v = (qtt.interpolate(np.exp, {name: (0, 1)}) for name in "uv")
    assert_allclose(np.hypot(u, v)(X, X[::-1]), np.hypot(np.exp(X), np.exp(X[::-1])), rtol=1e-8)


def test_a_table_with_categories():
    kind = Variable("kind", (-0.5, 2.5), categories=("a", "b", "c"))
    axes = [
        KINDS["knots"]("u"),
        Axis(kind, qtt.Tensorization(0, 2, kind.domain), bases.Categories(3)),
    ]
    f = random_function(axes, np.random.default_rng(0))
    f, table = (f / f.norm()).round(1e-5), {"u": X, "kind": np.resize([*"abc"], len(X))}
    assert relative_error(expit(f)(table), expit(f(table))) < 1e-4


@pytest.mark.parametrize(
    ("counts", "outputs"), [((3,), 1), ((4,), 2), ((3, 40), 1), ((2, 3, 4), 1)]
)
def test_categories_alone(counts, outputs):
    axes = []
    for name, count in zip("abc", counts, strict=False):
        kind = Variable(name, (-0.5, count - 0.5), categories=tuple(map(str, range(count))))
        axes.append(Axis(kind, qtt.Tensorization(0, 2, kind.domain), bases.Categories(count)))
    f = random_function(axes, np.random.default_rng(0), outputs)
    codes = np.indices(counts).reshape(len(counts), -1).T.astype(float)
    assert_allclose(np.sin(f).values(codes), np.sin(f.values(codes)), atol=1e-6)
