"""The slope heuristics on bare tables, and each option of a selection on a real one."""

from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest
from numpy.testing import assert_allclose

import qtt
from qtt.inference.estimates import CandidateTable, Estimate
from qtt.models.spline import Wave
from qtt.models.spline.steps import Steps
from qtt.selection import weights
from qtt.selection.criterion import Pilot, select
from qtt.selection.slope import path

METHODS = ["jump", "threshold", "slope"]


def nested_models(seed, n=400, true_size=12):
    """Projections of a noisy signal on its first coordinates: the minimal constant is 1."""
    values = np.random.default_rng(seed).normal(size=n) + 10 * (np.arange(n) < true_size)
    sizes = np.arange(1, n // 2)
    return np.cumsum(values[::-1] ** 2)[::-1][sizes] / n, sizes / n


@pytest.mark.parametrize("method", METHODS)
def test_calibration_finds_the_noise_and_the_true_model(method):
    choices = [qtt.slope_heuristics(*nested_models(seed), method) for seed in range(15)]
    assert np.median([choice.constant for choice in choices]) == pytest.approx(2, rel=0.2)
    assert np.median([choice.index + 1 for choice in choices]) == pytest.approx(12, abs=1)


@pytest.mark.parametrize("seed", range(10))
def test_the_path_matches_brute_force(seed):
    rng = np.random.default_rng(seed)
    shapes = rng.integers(1, 30, 40).astype(float)
    risks = 1 / shapes + 0.1 * rng.random(40)
    rows, breakpoints = path(risks, shapes)
    for constant in 10 ** rng.uniform(-5, 1, 50):
        assert rows[np.sum(breakpoints > constant)] == np.argmin(risks + constant * shapes)


@pytest.mark.parametrize("method", METHODS)
def test_awkward_tables(method):
    assert qtt.slope_heuristics([3.0], [1.0], method).index == 0
    assert qtt.slope_heuristics([1, 2, 3, 2.5], [1, 2, 3, 4], method).index == 0
    assert qtt.slope_heuristics([1, 1, 1], [3, 1, 2], method).index == 1
    assert qtt.slope_heuristics([5, 4, 3, 2, 1], [1, 2, 3, 4, 5], method).index == 0


@pytest.mark.parametrize("method", METHODS)
def test_order_and_units_do_not_matter(method):
    risks, shapes = nested_models(0)
    order = np.random.default_rng(0).permutation(len(risks))
    shuffled = qtt.slope_heuristics(1e-9 * risks[order], 7 * shapes[order], method)
    assert order[shuffled.index] == qtt.slope_heuristics(risks, shapes, method).index


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, np.nan], [1, 2]), "row 1"),
        (([1, 2], [1]), "lengths differ"),
        (([], []), "one for each model"),
        (([1], [1], "elbow"), "method must be"),
    ],
)
def test_bad_tables(arguments, message):
    with pytest.raises(ValueError, match=message):
        qtt.slope_heuristics(*arguments)


@pytest.fixture(scope="module")
def fit():
    rng = np.random.default_rng(0)
    x = rng.random(300)
    return qtt.fit_select(
        x,
        5 * np.sqrt(x) + 0.02 * rng.normal(size=300),
        levels=range(1, 10),
        degrees=0,
        search=qtt.Search(steps=15, exhaustive=True, smoothing=False, sparse=False),
    )


@pytest.mark.parametrize("complexity", ["representation", "neurons", "sparse", "effective"])
@pytest.mark.parametrize("shape", ["linear", "sqrt", "log"])
@pytest.mark.parametrize("calibration", ["auto", *METHODS, 1e-3])
def test_the_choice_minimises_risk_plus_penalty(fit, complexity, shape, calibration):
    other = fit.reselect(qtt.Selection(complexity, shape, calibration=calibration))
    criteria = [c.empirical_risk + c.penalty for c in other.candidates]
    assert criteria[other.index] == pytest.approx(min(criteria), rel=1e-12)
    query = np.linspace(0.02, 1, 200)
    assert np.abs(other(query) - 5 * np.sqrt(query)).mean() < 0.25


def test_a_given_constant_gives_the_stated_penalty(fit):
    options = {"complexity": "representation", "calibration": 0.01, "guard": False}
    other = fit.reselect(qtt.Selection(model_weights=lambda size: size / 2, **options))
    for candidate in other.candidates:
        assert candidate.complexity == candidate.function.complexity
        assert candidate.weight == candidate.complexity / 2
        assert candidate.penalty == pytest.approx(0.01 * 1.5 * candidate.complexity / 300)
    heavy = fit.reselect(qtt.Selection(model_weights=lambda size: 100 * size, **options))
    assert heavy.complexity < other.complexity


def test_a_fit_calibrates_as_the_bare_heuristics_do(fit):
    other = fit.reselect(qtt.Selection("representation", "linear", None, "jump", guard=False))
    risks, sizes = np.transpose([(c.empirical_risk, c.complexity) for c in other.candidates])
    assert qtt.slope_heuristics(risks, sizes / 300).index == other.index


def test_empirical_risks_are_in_the_users_units(fit):
    x, y = fit.samples.x[:, 0], fit.samples.observed[:, 0]
    risks = [np.mean((c.function(x) - y) ** 2) for c in fit.candidates]
    assert_allclose([c.empirical_risk for c in fit.candidates], risks, rtol=1e-6)


@pytest.mark.parametrize("option", [{"shape": "cubic"}, {"calibration": -1}, {"model_weights": 2}])
def test_bad_options(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        qtt.Selection(**option)


def test_the_default_penalty_is_mallows_plus_terms_that_are_never_negative(fit):
    for candidate in fit.candidates:
        terms, size = candidate.terms, candidate.complexity + candidate.weight
        assert terms["complexity_term"] == pytest.approx(2 * fit.noise**2 * size / 300, rel=0.02)
        assert min(terms.values()) >= 0
        assert sum(terms.values()) == pytest.approx(candidate.penalty)


def test_an_overfitted_model_pays_for_its_size_at_the_common_noise():
    """Its own residual is smaller than the noise, and earns it no discount."""
    table = CandidateTable(1000, np.ones(1), np.zeros(1))
    for risk, dof in ((0.99, 10), (0.7, 200)):
        table.estimates.append(Estimate.without_bands("", risk, dof, 0.0, tuple))
    terms = select(table, qtt.Selection(), Pilot(0, 2.0)).terms(1)
    assert terms["complexity_term"] == pytest.approx(2 * 200 / 1000)
    assert terms["guard"] == terms["misfit"] == 0 and terms["small_sample"] < 0.003


def test_the_codes_satisfy_krafts_inequality():
    assert sum(np.exp(-weights.of_count(k)) for k in range(1000)) == pytest.approx(1 - 1 / 1001)
    triples = [counts for counts in product(range(20), repeat=3) if sum(counts) < 20]
    assert sum(np.exp(-weights.of_counts(each)) for each in triples) == pytest.approx(1 - 1 / 21)
    assert np.exp([weights.of_binary_trees(d) for d in (2, 3, 4, 5)]) == pytest.approx(
        [1, 3, 15, 105]
    )


def test_the_weights_of_a_search_over_networks_sum_to_at_most_one(fit):
    assert len(fit.candidates) > 50
    assert sum(np.exp(-candidate.weight) for candidate in fit.candidates) <= 1


def test_the_codes_of_a_splines_steps_and_waves_have_bounded_sums():
    edges = np.r_[0, np.sort(np.random.default_rng(0).random(9)), 1]
    ramps = [(edges[k : k + 2], np.array([0.0, 1.0])) for k in range(10)]
    steps = [Steps(own) for count in range(1, 11) for own in combinations(ramps, count)]
    assert np.exp(-2) < sum(np.exp(-each.model_weight) for each in steps) < 0.2
    assert sum(np.exp(-Wave(k, 1, (0, 1)).model_weight) for k in range(10_000)) < 0.14


@pytest.mark.parametrize("shape", [(12, 1), (500, 1), (20, 3), (300, 3)])
def test_the_defaults_terms_are_never_negative_and_its_weights_are_codes(shape):
    rng = np.random.default_rng(0)
    x = rng.random(shape)
    y = np.sin(3 * x.sum(axis=1)) + (x[:, 0] > 0.4) + 0.02 * rng.normal(size=len(x))
    sums = {}
    for candidate in qtt.fit_select(x, y).candidates:
        assert min(candidate.terms.values()) >= 0 and candidate.weight >= 0
        sums[candidate.family] = sums.get(candidate.family, 0) + np.exp(-candidate.weight)
    assert max(sums.values()) <= 1 + 1e-12


def test_the_sparse_complexity_counts_a_models_own_coefficients(fit):
    largest = max(fit.table.estimates, key=lambda each: each.function().complexity)
    table = replace(fit.table, estimates=[largest, replace(largest, non_zeros=7)])
    sparse = replace(fit, table=table).reselect(qtt.Selection("sparse"))
    assert sparse.index == 1 and sparse.complexity == 7 < sparse.candidates[0].complexity
