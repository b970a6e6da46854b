import enum
import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

import qtt
from qtt.inference.multinomial import Multinomial

Colour = enum.Enum("Colour", "RED GREEN BLUE")


def chances(x):
    return softmax(np.c_[4 * x[:, 0], 8 * x[:, 0] * x[:, 1], 3 * np.cos(3 * x[:, 1]) - 1], axis=1)


def problem(n, columns=2, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (n, columns))
    return x, rng.multinomial(1, chances(x)).argmax(axis=1)


def divergence(fit, x):
    truth = chances(x)
    return np.mean(np.sum(truth * np.log(truth / fit.probabilities(x)), axis=1))


@pytest.fixture(scope="module")
def fit():
    return qtt.fit_classifier(*problem(800, 3), domain=(-1, 1))


def test_probabilities_are_near_the_truth(fit):
    x, labels = problem(5000, 3, seed=1)
    found = fit.probabilities(x)
    assert divergence(fit, x) < 0.025
    assert found == pytest.approx(softmax(fit.function(x), axis=1), abs=1e-12)
    assert np.array_equal(fit(x), found.argmax(axis=1))
    assert fit.risk == pytest.approx(-np.log(found[np.arange(5000), labels]).mean(), abs=0.07)


def test_candidates_report_their_log_loss(fit):
    x, labels = problem(800, 3)
    for candidate in fit.candidates:
        loss = -log_softmax(candidate.function(x), axis=1)[np.arange(800), labels].mean()
        assert candidate.empirical_risk == pytest.approx(loss, abs=0.01)
    for options in ({"shape": "sqrt"}, {"calibration": "jump"}, {"calibration": 1e9}):
        other = fit.reselect(qtt.Selection(**options))
        assert other.index == np.argmin([c.empirical_risk + c.penalty for c in other.candidates])
    assert other.probabilities(x[0]) == pytest.approx(np.bincount(labels) / 800)


@pytest.mark.parametrize("classes", [2, 4])
def test_solver_and_optimism_against_refits(classes):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(150, 6))
    counts = rng.multinomial(1, softmax(features @ rng.normal(size=(6, classes)), axis=1)) * 1.0

    def cost(flat):
        return flat @ flat / 4 - np.vdot(
            counts, log_softmax(features @ flat.reshape(6, -1), axis=1)
        )

    def solved(rows):
        [*_, fit] = Multinomial.path(features[rows].astype("f4"), counts[rows].T, [8, 2, 0.5])
        return fit

    fit, left_out = solved(slice(None)), 0.0
    assert fit.cost == pytest.approx(minimize(cost, np.zeros(6 * classes)).fun, abs=5e-3)
    for row in range(150):
        rest = solved(np.arange(150) != row)
        left_out -= counts[row] @ log_softmax(rest.coefficients @ features[row])
    assert fit.optimism() == pytest.approx(left_out - fit.loss, rel=0.3)


def test_many_rows_are_fitted_through_the_surprising_ones():
    fit = qtt.fit_classifier(*problem(60_000), domain=(-1, 1))
    x, labels = problem(50_000, seed=1)
    assert divergence(fit, x) < 0.002
    loss = -np.log(fit.probabilities(x)[np.arange(50_000), labels]).mean()
    assert fit.risk == pytest.approx(loss, abs=0.015)


@pytest.mark.parametrize("common", [["a", "a"], ["a", "b"]])
def test_a_rare_class_is_found_where_it_lives(common):
    rng = np.random.default_rng(0)
    x = rng.random((15_000, 3))
    labels = np.where(x[:, 0] + rng.normal(0, 0.1, 15_000) < 0.5, *common)
    labels[np.hypot(x[:, 1] - 0.3, x[:, 2] - 0.6) < 0.04] = "r"
    found = qtt.fit_classifier(x, labels)([[0.5, 0.3, 0.6], [0.1, 0.38, 0.6], [0.9, 0.3, 0.2]])
    assert found.tolist() == ["r", *common]


def test_a_few_wrong_labels_do_not_make_a_fit_overconfident():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(12_000, 4))
    labels = (x[:, 0] + x[:, 1] ** 2 > 1) ^ (rng.random(12_000) < 0.01)
    fit = qtt.fit_classifier(x[:2000], labels[:2000], outside="clip")
    right = fit.probabilities(x[2000:])[np.arange(10_000), 1 * labels[2000:]]
    assert fit.risk == pytest.approx(-np.log(right).mean(), abs=0.025)


@pytest.mark.parametrize(
    "names",
    [
        ["z", "$a$", "m"],
        [(2, "b"), (1, "a"), (1, "c")],
        [3, "3", 2.5],
        [Colour.BLUE, Colour.RED, Colour.GREEN],
        [10**30, -1, 7],
        np.array(["2020-01-03", "2020-01-01", "2020-01-02"], "datetime64[ns]"),
    ],
    ids=repr,
)
def test_any_labels_give_the_same_fit(names):
    x, codes = problem(90)
    plain, named = qtt.fit_classifier(x, codes), qtt.fit_classifier(x, [names[c] for c in codes])
    named = pickle.loads(pickle.dumps(named))
    assert list(named(x)) == [names[code] for code in plain(x)]
    assert named(x[0]) == names[plain(x[0])]
    order = [list(named.classes).index(name) for name in names]
    assert named.probabilities(x)[:, order] == pytest.approx(plain.probabilities(x), abs=0.01)


def test_separable_rare_and_lone_classes_stay_finite():
    x = np.linspace(0, 1, 300)
    labels = np.where(x < 0.5, "left", "right")
    labels[40] = "rare"
    fit = qtt.fit_classifier(x, labels)
    assert np.mean(fit(x) == labels) > 0.99 and fit.probabilities(x).min() > 0
    assert fit.probabilities(0.9)[2] > 0.98
    assert qtt.fit_classifier(x, ["only"] * 300).probabilities([0.2]).tolist() == [[1]]
    assert qtt.fit_classifier([1, 1, 1], [0, 0, 1]).probabilities(1) == pytest.approx(
        [2 / 3, 1 / 3]
    )


def test_labels_of_pure_noise_give_the_frequencies():
    rng = np.random.default_rng(0)
    fit = qtt.fit_classifier(rng.random((300, 4)), rng.random(300) < 0.2, outside="clip")
    assert np.abs(fit.probabilities(rng.random((500, 4)))[:, 1] - 0.2).mean() < 0.05


def test_counts_equal_repeats_in_any_order():
    (x, labels), counts = problem(100), np.random.default_rng(0).integers(3, size=100)
    counted = qtt.fit_classifier(x, labels, counts=counts, outside="clip")
    repeated = qtt.fit_classifier(
        x.repeat(counts, 0)[::-1], labels.repeat(counts)[::-1], outside="clip"
    )
    assert counted.probabilities(x) == pytest.approx(repeated.probabilities(x), abs=1e-7)


def test_copies_do_not_vouch_for_each_other_but_replicates_do():
    x, labels = problem(150)
    once, often = (qtt.fit_classifier(x, labels, counts=[k] * 150) for k in (1, 20))
    assert often.probabilities(x) == pytest.approx(once.probabilities(x), abs=1e-3)
    corners, parity = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    assert qtt.fit_classifier(corners, parity, counts=[50] * 4).probabilities([1, 0])[1] > 0.97


def test_given_levels_and_degrees_are_kept():
    fit = qtt.fit_classifier(*problem(600), domain=(-1, 1), levels=1, degrees=2)
    assert (fit.level, fit.degree) == ((1, 1), (2, 2))
    assert divergence(fit, problem(2000, seed=1)[0]) < 0.08


def test_tables_and_points_outside():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"size": rng.random(200), "kind": rng.choice(["a", "b"], 200)})
    fit = qtt.fit_classifier(table, pd.Categorical((table["size"] > 0.5) ^ (table.kind == "a")))
    new = {"kind": ["a", "b", "b"], "size": [0.1, 0.1, 5]}
    assert fit(new, outside="nan").tolist() == [True, False, None]
    assert fit(new, outside="clip").tolist() == [True, False, True]
    assert fit.plot(Figure().subplots()).has_data()
    with pytest.raises(ValueError, match="size = 5 is outside"):
        fit(new)


@pytest.mark.parametrize("columns", [1, 2, 3])
def test_files_and_plots(columns, tmp_path):
    x, codes = problem(80, 3)
    x = x[:, :columns]
    fit = qtt.fit_classifier(x, np.array(["a", "$b", "_c"])[codes])
    fit.save(tmp_path / "classes")
    copy = qtt.load(tmp_path / "classes")
    assert np.array_equal(copy.probabilities(x), fit.probabilities(x))
    assert np.array_equal(copy(x), fit(x)) and repr(copy) == repr(fit)
    for plot in (copy.plot, copy.plot_selection, copy.plot_tree):
        ax = Figure().subplots()
        assert plot(ax) is ax and (ax.has_data() or ax.texts)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([0, None, 1], "missing .* row 1"),
        (np.array([0, 1, np.nan]), "missing .* row 2"),
        (pd.array(["a", pd.NA, "b"], "string"), "missing .* row 1"),
        ([0, 1], "lengths differ"),
        (np.eye(3), "one label for each"),
        (np.arange(500) / 7, "limit is 100"),
    ],
)
def test_bad_labels(labels, message):
    with pytest.raises(ValueError, match=message):
        qtt.fit_classifier([1, 2, 3], labels)
