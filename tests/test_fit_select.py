"""The main job in one variable: its forms, its errors and what it shows."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import qtt
from benchmarks.paper import ONE_VARIABLE, published_protocol, tent
from qtt.__main__ import main

QUERY = np.linspace(0, 1, 1001)


def noisy(f, n=300, noise=0.05, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.random(n)
    return x, f(x) + noise * rng.normal(size=n)


@pytest.fixture(scope="module")
def fit():
    return qtt.fit_select(*noisy(np.sqrt))


@pytest.mark.parametrize(
    "f",
    [
        np.exp,
        lambda x: 1 / (1 + x),
        lambda x: np.sin(20 * x),
        lambda x: np.cos(6 * x - 3),
        lambda x: 1 / (1 + 25 * (2 * x - 1) ** 2),
        lambda x: np.exp(-x) * np.sin(90 * x),
    ],
)
@pytest.mark.parametrize("x", [np.random.default_rng(0).random(1000), np.linspace(0, 1, 777)])
def test_exact_analytic_samples_are_learned_to_rounding(f, x):
    error = qtt.fit_select(x, f(x), domain=(0, 1))(QUERY) - f(QUERY)
    assert np.linalg.norm(error) < 1e-12 * np.linalg.norm(f(QUERY))


def test_the_level_and_degree_of_a_piecewise_polynomial_are_found():
    fit = qtt.fit_select(*noisy(tent, 500, 1e-3))
    assert (fit.level, fit.degree) == (2, 2)
    assert fit.noise == pytest.approx(1e-3, rel=0.1)


def test_the_published_protocol_is_near_the_papers_risk():
    problem = ONE_VARIABLE[1]
    fit = published_protocol(*problem.sample(500, 0))
    assert {candidate.level for candidate in fit.candidates} == set(range(1, 13))
    assert problem.excess_risk(fit) + problem.noise_variance < 2 * problem.risks[500]


@pytest.mark.parametrize("seed", range(5))
def test_the_guard_keeps_plain_fits_from_exploding(seed):
    x, y = noisy(lambda x: np.sin(2 / (x + 0.05)) * (x > 0.3), 200, 0.01, seed)
    fit = qtt.fit_select(x, y, domain=(0, 1), search=qtt.Search(smoothing=False, sparse=False))
    assert np.abs(fit(QUERY)).max() < 5


def test_all_forms_agree():
    y = np.sin(3 * QUERY) + np.random.default_rng(0).normal(0, 0.1, len(QUERY))
    expected = qtt.fit_select(QUERY, y)(QUERY)
    for form in [(QUERY, y), y, y.tolist(), pd.Series(y, QUERY)]:
        assert_allclose(qtt.fit_select(form)(QUERY), expected, atol=1e-9)


def test_a_grid_without_its_endpoint():
    x = np.linspace(2, 5, 100, endpoint=False)
    fit = qtt.fit_select(x**2, domain=(2, 5), endpoint=False)
    assert fit(5.0) == pytest.approx(25)


@pytest.mark.parametrize("base", [2, 3])
def test_given_levels_and_degrees_bind_every_candidate(base):
    fit = qtt.fit_select(
        *noisy(np.exp), levels=[2, 4], degrees=[0, 2], search=qtt.Search(base=base)
    )
    assert {(c.level, c.degree) for c in fit.candidates} == {(2, 0), (2, 2), (4, 0), (4, 2)}


@pytest.mark.parametrize("n", [1, 2, 3, 50])
@pytest.mark.parametrize("value", [0.0, 2.0])
def test_constant_values(n, value):
    fit = qtt.fit_select(np.linspace(0, 1, n), np.full(n, value), domain=(0, 1))
    assert_allclose(fit(QUERY), value, atol=1e-14)
    assert np.isfinite(fit.interval(QUERY)).all() == (n > 1)


def test_past_the_domain(fit):
    assert fit.function.domain == (0, 1)
    with pytest.raises(ValueError, match=r'x = 1.5 .*\[0, 1\].*outside="clip"'):
        fit(1.5)
    assert fit(1.5, outside="clip") == pytest.approx(fit(1.0))
    assert np.isnan(qtt.fit_select(*noisy(np.exp), outside="nan").interval(1.5)).all()


@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        ([0, 1, 2], [1, np.nan, np.nan], {}, "y is NaN in row 1"),
        ([0, 1, np.inf], [1, 2, 3], {}, "x is infinite in row 2"),
        ([0, 1, 2], [1, 2], {}, "lengths differ"),
        ([], [], {}, "no samples"),
        ([0, 1], [1, 2], {"weights": [0, 0]}, "no samples"),
        ([0, 1], [1, 2], {"counts": [1, -1]}, "negative in row 1"),
        ([0, 2], [1, 2], {"domain": (0, 1)}, "row 1 is outside the domain"),
        ([0, 1], [1, 2], {"levels": 60}, "largest allowed level is 50"),
        ([0, 1], [1, 2], {"tree": "bushy"}, "tree must be one of"),
        (np.ones((4, 3)), None, {}, "table or a grid"),
    ],
)
def test_bad_input_names_its_cause(x, y, options, message):
    with pytest.raises(ValueError, match=message):
        qtt.fit_select(x, y, **options)


def test_a_call_repeats(fit):
    assert_array_equal(qtt.fit_select(*noisy(np.sqrt))(QUERY), fit(QUERY))


def test_progress_shows_when_asked(capsys):
    qtt.fit_select(*noisy(np.exp, 50), progress=True)
    assert "steps" in "".join(capsys.readouterr())
    qtt.fit_select(*noisy(np.exp, 50), progress=False)
    assert not any(capsys.readouterr())


def test_the_summary_says_what_was_chosen(fit):
    assert f"level {fit.level}, degree {fit.degree}" in str(fit)
    assert "300 samples" in fit._repr_html_()


def test_names_stay_text():
    x, y = noisy(np.exp, 40)
    fit = qtt.fit_select(pd.Series(x, name=r"$\bad{$"), pd.Series(y, name="<b>y"))
    assert "&lt;b&gt;y" in fit._repr_html_()
    for draw in (fit.plot, fit.plot_tree, fit.function.plot):
        draw().figure.canvas.draw()


@pytest.mark.parametrize("name", ["plot", "plot_selection", "plot_tree"])
def test_plots_draw_on_the_axes_given(fit, name):
    ax = plt.subplots()[1]
    assert getattr(fit, name)(ax=ax) is ax
    assert ax.lines
    ax.figure.canvas.draw()


def test_the_built_in_example(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["qtt"])
    main()
    assert "level" in capsys.readouterr().out
    assert plt.imread("qtt-example.png").std() > 0
