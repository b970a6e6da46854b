import numpy as np
import pytest
import teneva
from numpy import cos, exp, pi, sin, sqrt
from numpy.testing import assert_allclose

import qtt
from benchmarks.features import outcome, problem
from qtt import Function

X = np.random.default_rng(1).random(20_000)

CURVES = {
    "root": sqrt,
    "logarithm": np.log,
    "kink": lambda x: abs(x - 0.3),
    "jump": lambda x: sin(3 * x) + (x > 0.3),
    "fast wave": lambda x: exp(-x) * sin(1e5 * x),
    "jumps in a wave": lambda x: 4 * sin(28928.92 * x) + np.sign(sin(26.0113 * x)),
    "chirp": lambda x: sin(80 * pi * x**2),
    "zero at all dyadic points": lambda x: sin(2**12 * pi * x),
    "tiny": lambda x: 1e-200 * sqrt(x),
    "outputs": lambda x: np.c_[sqrt(x), sin(x), x > 0.3],
}
SURFACES = {
    "wave": (12, lambda x: sin(x.sum(1))),
    "corner": (10, lambda x: 1 / (1 + x @ np.arange(1.0, 11) ** -2)),
    "two peaks": (5, lambda x: sum(exp(-40 * ((x - c) ** 2).sum(1)) for c in (0.25, 0.75))),
    "front": (2, lambda x: np.tanh(25 * (x[:, 0] - x[:, 1] ** 2))),
    "singular": (2, lambda x: sqrt(x.sum(1))),
    "jump": (2, lambda x: (x[:, 0] > 0.3) * x[:, 1] + abs(x[:, 1] - 0.7)),
    "outputs": (3, lambda x: np.c_[exp(x.prod(1)), x[:, 0]]),
}


def error(found, expected):
    scale = np.abs(expected).max()
    return np.linalg.norm((found - expected) / scale) / np.linalg.norm(expected / scale)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("tol", [1e-4, 1e-10])
@pytest.mark.parametrize("name", CURVES)
def test_curves_meet_the_tolerance(name, tol):
    assert error(qtt.interpolate(CURVES[name], tol=tol)(X), CURVES[name](X)) < tol


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", SURFACES)
def test_surfaces_meet_the_tolerance(name):
    count, f = SURFACES[name]
    x = np.random.default_rng(1).random((5000, count))
    assert error(qtt.interpolate(f, [(0, 1)] * count, tol=1e-8)(x), f(x)) < 1e-8


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("count", "corner"), [(2, 0), (3, 1), (5, 0)])
def test_an_error_that_gathers_in_a_corner_is_found(count, corner):
    def f(x):
        return np.linalg.norm(x - corner, axis=1)

    found, rng = qtt.interpolate(f, [(0, 1)] * count, tol=1e-9), np.random.default_rng(1)
    for side in 0.5 ** np.arange(20):
        x = abs(corner - side * rng.random((2000, count)))
        assert np.mean((found(x) - f(x)) ** 2) * side**count < 1e-18 * count / 3


@pytest.mark.filterwarnings("error")
def test_a_lone_point_with_no_value_is_stepped_over():
    f = qtt.interpolate(lambda x: np.log(abs(x - 0.3)), tol=1e-7)
    assert_allclose(f.integrate(), 0.3 * np.log(0.3) + 0.7 * np.log(0.7) - 1, rtol=1e-7)
    assert_allclose(qtt.interpolate(lambda x: sin(x) / x, (-1, 1), points=[0])(0), 1)


@pytest.mark.parametrize(
    ("options", "outputs", "message"),
    [
        ({"domain": [(0, 1)] * 1001}, 1, "1001 variables"),
        ({"domain": [(0, 1)] * 1000, "checks": 2**20}, 1, "checks must be at most"),
        ({"domain": [(0, 1)] * 2, "points": np.zeros((1001, 2))}, 1, "1001 rows"),
        ({}, 2049, "2049 outputs"),
    ],
)
def test_limits_are_enforced_before_any_search(options, outputs, message):
    sizes = []
    with pytest.raises(ValueError, match=message):
        qtt.interpolate(lambda x: sizes.append(len(x)) or np.ones((len(x), outputs)), **options)
    assert sum(sizes) < 20


def test_narrow_features_are_found():
    peak = qtt.interpolate(lambda x: 1 + exp(-(((x - 0.3137) / 2e-5) ** 2)))
    assert_allclose(peak.integrate() - 1, 2e-5 * sqrt(pi), rtol=1e-5)
    assert_allclose(peak.maximum(), (0.3137, 2), rtol=1e-7)
    lone = qtt.interpolate(lambda x: abs(x - 0.77) < 2e-6)
    assert_allclose(lone.integrate(), 4e-6, rtol=1e-8)
    told = qtt.interpolate(lambda x: 1 + (abs(x - 0.4) < 1e-9), points=[0.4])
    assert_allclose(told([0.4, 0.4 + 2e-9]), [2, 1], atol=1e-5)


def test_a_narrow_peak_in_two_variables_is_kept_once_seen():
    f = qtt.interpolate(lambda x, y: 1 + x * y + exp(-((x - 0.31) ** 2 + (y - 0.62) ** 2) / 4e-6))
    assert_allclose(f.integrate() - 1.25, 4e-6 * pi, rtol=1e-4)
    assert_allclose(f.maximum()[0], (0.31, 0.62), atol=1e-5)


@pytest.mark.parametrize(
    ("f", "message"),
    [
        (lambda x: 0 * x, "zero at all"),
        (lambda x: x**-0.5, "above tol"),
        (lambda x: sin(x.astype(np.float32)), r"about \d\.\de-08"),
        (lambda x, y: x * y + 1e-5 * np.random.default_rng(len(x)).random(len(x)), "above tol"),
    ],
)
def test_a_missed_tolerance_is_reported(f, message):
    with pytest.warns(qtt.ToleranceWarning, match=message) as caught:
        qtt.interpolate(f)
    assert caught[0].filename == __file__


def test_a_variadic_callable_gets_one_argument_for_each_variable():
    f = qtt.interpolate(lambda *x: np.exp(sum(x)), [(0, 1)] * 3, 1e-8)
    assert f.integrate() == pytest.approx((np.e - 1) ** 3, rel=1e-7)


def test_bad_callables():
    with pytest.raises(ValueError, match=r"nan at x = 0\.[0-4]"):
        qtt.interpolate(lambda x: np.where(x < 0.5, np.nan, x))
    with pytest.raises(ValueError, match="for each point"):
        qtt.interpolate(lambda x: x[0] * x[1], [(0, 1)] * 2)
    with pytest.raises(TypeError, match="compress"):
        qtt.interpolate(np.ones(3))


@pytest.mark.parametrize(
    ("f", "slope"),
    [
        (sqrt, lambda x: 0.5 / sqrt(x)),
        (lambda x: sqrt(x) + sqrt(1.0 - x), lambda x: 0.5 / sqrt(x) - 0.5 / sqrt(1 - x)),
        (CURVES["jump"], lambda x: 3 * cos(3 * x)),
        (CURVES["kink"], lambda x: np.sign(x - 0.3)),
    ],
)
def test_derivatives_survive_deep_levels(f, slope):
    x, g = np.arange(8, 1016) / 1024, qtt.interpolate(f)
    assert error(g.derivative()(x), slope(x)) < 1e-7
    assert error((g * g).derivative()(x), 2 * f(x) * slope(x)) < 1e-6


def test_closed_forms_in_the_users_units():
    f = qtt.interpolate(lambda x: sin(x) * exp(-x / 10), (0, 20))
    peak = np.arctan(10)
    assert_allclose(f.roots(), pi * np.arange(7), atol=1e-10)
    assert_allclose(f.maximum(), (peak, sin(peak) * exp(-peak / 10)), rtol=1e-10)
    assert_allclose(f.minimum()[0], peak + pi, rtol=1e-10)
    assert_allclose(f.maximum(domain=(5, 12))[0], peak + 2 * pi, rtol=1e-10)
    assert_allclose(f.integrate(), ((exp(20 * (1j - 0.1)) - 1) / (1j - 0.1)).imag, rtol=1e-10)


def test_roots_that_touch_cluster_or_abound():
    assert_allclose(qtt.interpolate(lambda x: (x - 0.3) ** 2 * exp(x)).roots(), [0.3], atol=1e-10)
    assert_allclose(qtt.interpolate(lambda x: (x - 0.3) * (x - 0.3002)).roots(), [0.3, 0.3002])
    many = qtt.interpolate(lambda x: cos(2000 * pi * x)).roots()
    assert_allclose(many, (np.arange(2000) + 0.5) / 2000, atol=1e-12)
    assert qtt.interpolate(exp).roots().shape == (0,)


@pytest.mark.parametrize("tol", [1e-4, 1e-6, 1e-10])
def test_errors_that_ripple_across_zero_add_no_roots(tol):
    def f(x):
        return sin(200 * x) * exp(-x) - 0.3 * (x > 0.21)

    x = np.linspace(0.001, 1, 10**5)
    changes = x[np.flatnonzero(np.diff(np.sign(f(x))))]
    assert_allclose(qtt.interpolate(f, tol=tol).roots(domain=(0.001, 1)), changes, atol=2e-5)


def test_extrema_in_several_variables():
    valley = qtt.interpolate(lambda x, y: (1 - x) ** 2 + 100 * (y - x**2) ** 2, (-2, 2))
    assert_allclose(valley.minimum()[0], (1, 1), atol=1e-4)
    pixels = np.random.default_rng(0).normal(size=(50, 70))
    assert_allclose(qtt.compress(pixels, 1e-13).maximum()[1], pixels.max())


def test_sobol_indices_of_the_ishigami_function():
    f = qtt.interpolate(
        lambda x, y, z: sin(x) * (1 + z**4 / 10) + 7 * sin(y) ** 2, dict.fromkeys("abc", (-pi, pi))
    )
    alone, joint = np.array([(1 + pi**4 / 50) ** 2 / 2, 49 / 8, 0]), 8 * pi**8 / 22500
    indices, variance = (1e6 + f).sobol(), alone.sum() + joint
    assert_allclose(indices.variance, variance)
    assert_allclose(indices.first, alone / variance, atol=1e-9)
    assert_allclose(indices.total, (alone + [joint, 0, joint]) / variance, atol=1e-9)
    assert [label.get_text() for label in indices.plot().get_yticklabels()] == ["c", "b", "a"]


def test_sobol_indices_of_many_variables_on_part_of_their_domain():
    slopes = np.linspace(0.1, 1, 25)
    f = qtt.interpolate(lambda x: np.prod(1 + slopes * x, axis=1), [(-1, 2)] * 25)
    indices, parts = f.sobol(domain=(-1, 1)), slopes**2 / 3
    square = np.prod(1 + parts)
    assert_allclose(indices.first, parts / (square - 1), rtol=1e-6)
    assert_allclose(indices.total, parts / (1 + parts) * square / (square - 1), rtol=1e-6)


def test_a_constant_has_sobol_indices_of_zero():
    indices = qtt.interpolate(lambda x, y: 0.1).sobol()
    assert indices.first.tolist() == indices.total.tolist() == [0, 0]
    assert "constant" in repr(indices)


@pytest.mark.parametrize("order", ["msb", "lsb"])
def test_cores_go_to_teneva_and_back(order):
    x, layout = np.arange(256) / 256, "C" if order == "msb" else "F"
    values = sqrt(x) + sin(9 * x)
    ours = qtt.compress(values, 1e-13, endpoint=False).to_cores(order)
    assert_allclose(teneva.full(ours).ravel(layout), values, atol=1e-11)
    theirs = teneva.rand([2] * 8, 3, seed=0)
    expected = teneva.full(theirs).ravel(layout)
    assert_allclose(Function.from_cores(theirs, order=order)(x), expected, atol=1e-12)


def test_tenevas_quantization_of_two_variables():
    train, x = teneva.rand([8, 8], 3, seed=0), np.arange(8) / 8
    f = Function.from_cores(teneva.tt_to_qtt(train), [(0, 1)] * 2, order="lsb", levels=3)
    assert_allclose(f(x[:, None], x), teneva.full(train), atol=1e-7)
    back = teneva.qtt_to_tt(f.to_cores("lsb"), 3)
    assert_allclose(teneva.full(back), teneva.full(train), atol=1e-7)


def test_cores_of_polynomials_come_back():
    f = qtt.interpolate(sqrt, (0, 2), tol=1e-6)
    assert_allclose(Function.from_cores(f.to_cores(), (0, 2), f.degree)(X), f(X), atol=1e-13)


def recorded(f, seen):
    return lambda x: seen.append(x) or f(*x.T)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("offset", "sign", "floor"), [(0, 1, 0), (0.7, -1, 1)])
def test_a_ridge_takes_interleaved_digits(offset, sign, floor):
    def ridge(x, y):
        return floor + exp(-(((x - sign * y - offset) / 1e-3) ** 2))

    f = qtt.interpolate(ridge, tol=1e-8)
    x = np.r_[X[:2000], 0.5 + X[:500] / 500] * (offset or 1)
    y = (sign * (x - offset) + (X[-2500:] - 0.5) / 100).clip(0, 1)
    assert error(f(x, y), ridge(x, y)) < 1e-8 and f.network.largest_rank < 32
    assert_allclose(f.derivative(0)(0.35 + 5e-4, 0.35), -1000 * exp(-0.25), rtol=1e-5)


@pytest.mark.filterwarnings("error")
def test_both_wells_of_a_chain_are_found():
    def chain(x):
        return exp(-5 * (((x * x - 1) ** 2).sum(1) + (np.diff(x) ** 2).sum(1)))

    t, w = np.polynomial.legendre.leggauss(200)
    message = weights = 3 * w * exp(-5 * (9 * t * t - 1) ** 2)
    for _ in range(5):
        message = weights * (exp(-45 * (t[:, None] - t) ** 2) @ message)
    assert_allclose(qtt.interpolate(chain, [(-3, 3)] * 6, 1e-4).integrate(), message.sum(), 1e-4)


@pytest.mark.parametrize("seed", [0, 1, 2, 3, 5, 6])
def test_random_features_meet_the_tolerance(seed):
    *posed, tol = problem(seed)[1:]
    found, stated, _ = outcome(seed, *posed, tol)
    assert found < tol and stated is None


def test_peaks_are_found_from_their_faintest_tails():
    f = qtt.interpolate(lambda x: sum(exp(-(((x - c) / 1e-5) ** 2) / 2) for c in (0.2, 0.51, 0.8)))
    assert_allclose(f.integrate(), 3e-5 * sqrt(2 * pi), rtol=1e-9)


def test_a_named_peak_is_kept_though_it_adds_less_than_the_tolerance():
    f = qtt.interpolate(lambda x: 1 + exp(-(((x - 0.4) / 1e-9) ** 2)), tol=1e-3, points=[0.4])
    assert_allclose(f(0.4), 2, rtol=1e-3)


def test_each_output_has_its_own_tolerance():
    def f(x):
        return np.c_[1e12 * sin(x), abs(x - 0.3), 0 * x]

    found = qtt.interpolate(f)(X)
    assert error(found[:, 1], f(X)[:, 1]) < 1e-10 and not found[:, 2].any()


@pytest.mark.parametrize("options", [{"budget": 100}, {"budget": 3000}, {"max_rank": 3}])
def test_caps_hold_and_the_warning_gives_the_error(options):
    def f(x, y, z):
        return 1 / (1 + x + y * z)

    with pytest.warns(qtt.ToleranceWarning, match=f"Raise {[*options][0]}") as caught:
        found = qtt.interpolate(recorded(f, seen := []), [(0, 1)] * 3, **options)
    stated, x = float(str(caught[0].message).split()[5].rstrip(",")), X[:18000].reshape(3, -1)
    assert 1 / 3 < stated / error(found(*x), f(*x)) < 3
    assert (
        len(np.unique(np.vstack(seen), axis=0))
        == len(np.vstack(seen))
        <= options.get("budget", np.inf)
    )
    assert max(found.ranks.values()) <= options.get("max_rank", np.inf)


@pytest.mark.parametrize(
    ("seed", "caps"), [(0, {"budget": 9803}), (4, {"budget": 12041}), (1, {"max_rank": 5})]
)
def test_under_a_cap_a_tighter_tolerance_does_no_worse(seed, caps):
    errors = [outcome(seed, *problem(seed)[1:4], tol, **caps)[0] for tol in (1e-2, 1e-4, 1e-9)]
    assert errors[2] <= 1.01 * errors[1] <= 1.01**2 * errors[0]


@pytest.mark.parametrize(("seed", "budget"), [(3, 1358), (19, 5186), (17, 13_761), (26, 13_211)])
def test_under_a_budget_a_warning_gives_the_error_of_narrow_features(seed, budget):
    found, stated, _ = outcome(seed, *problem(seed)[1:4], 1e-9, budget=budget)
    assert 1 / 3 < stated / found < 3


def test_a_budget_of_a_few_thousand_pays_for_a_peak_in_three_variables():
    def f(x, y, z):
        square = (x - 0.3) ** 2 + (y - 0.6) ** 2 + (z - 0.5) ** 2
        return np.cos(x + y - z) + 3 * exp(-square / 4e-3)

    found, x = qtt.interpolate(f, [(0, 1)] * 3, 1e-9, budget=20_000), X[:18000].reshape(3, -1)
    assert error(found(*x), f(*x)) < 1e-9


def test_a_peak_that_a_budget_found_by_luck_warns_of_others():
    with pytest.warns(qtt.ToleranceWarning, match="more peaks"):
        qtt.interpolate(lambda x: exp(-(((x - 0.3) / 5e-4) ** 2)), tol=1e-3, budget=2000)


def test_a_named_peak_is_kept_under_a_cap():
    for caps in ({"budget": 50_000}, {"max_rank": 30}):
        f = qtt.interpolate(
            lambda x: 1 + exp(-(((x - 0.4) / 1e-9) ** 2)), tol=1e-3, points=[0.4], **caps
        )
        assert_allclose(f(0.4), 2, rtol=1e-3)


@pytest.mark.parametrize("budget", [1000, 5000])
def test_a_budget_holds_though_values_are_forgotten(budget, monkeypatch):
    monkeypatch.setattr("qtt.functions.memory.MOST_NUMBERS", 10)
    monkeypatch.setattr("qtt.functions.memory.FIRST_ROOM", 16)
    with pytest.warns(qtt.ToleranceWarning, match="Raise budget"):
        qtt.interpolate(lambda x, y: abs(x - y), budget=budget)


def test_what_a_budget_leaves_over_goes_to_the_search_for_peaks():
    f = qtt.interpolate(lambda x: 1 + exp(-(((x - 0.6180) / 2e-5) ** 2)), tol=1e-6, budget=12_000)
    assert_allclose(f(0.618), 2, rtol=1e-3)


def test_progress_counts_evaluations(capsys):
    qtt.interpolate(sqrt, progress=True)
    assert "evaluations" in "".join(capsys.readouterr())


@pytest.mark.filterwarnings("error")
def test_a_callable_made_of_a_grid_takes_its_cells():
    grid = qtt.compress(sin(20 * np.linspace(0, 1, 3000)))
    for f in (lambda x: exp(grid(x)), lambda x: x * exp(grid(x))):
        assert error(qtt.interpolate(f, tol=1e-6)(X), f(X)) < 1e-6


def test_roots_far_below_the_tolerance_are_found_or_said_to_be_lost():
    f = qtt.interpolate(lambda x: sin(pi * x) * exp(-x), (0, 40))
    assert_allclose(f.roots(), np.arange(41), atol=1e-6)
    with pytest.warns(qtt.ToleranceWarning, match="fade"):
        qtt.interpolate(lambda x: sin(pi * x) * exp(-x * x / 30), (0, 40)).roots()
    assert len(qtt.interpolate(lambda x: np.maximum(sin(x), 0), (0, 20)).roots()) == 4


@pytest.mark.parametrize("returns", [1, 2])
def test_a_cross_on_digits_that_runs_out_of_sweeps_gives_its_function(returns, monkeypatch):
    def ridge(x, y):
        return exp(-(((x - y) / 0.01) ** 2))

    monkeypatch.setattr("qtt.functions.digit_cross.MOST_RETURNS", returns)
    f = qtt.interpolate(ridge, tol=1e-6, digits="interleaved")
    x = np.linspace(0.1, 0.9, 50)
    assert_allclose(f(x, x + 0.005), exp(-0.25), atol=1e-4)
