"""The survey benchmark: its problems, its measures and its command."""

import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import check_grad

import qtt
from benchmarks.survey import cache, errors, records, summary
from benchmarks.survey.__main__ import main
from benchmarks.survey.measure import measure
from benchmarks.survey.peers import grids, preparation, process
from benchmarks.survey.problems import HALVES, Split, catalogue, chosen, designs, noises, targets
from benchmarks.survey.problems.synthetic import Recipe, make
from benchmarks.survey.records import Row

CURVE = chosen("tuning", ["curve", "smooth", "normal", "small"], ["copied"])[0]


def test_the_halves_share_no_problem_and_are_those_of_the_baseline():
    tuning, confirmation = (set(catalogue(half)) for half in HALVES)
    assert not tuning & confirmation
    assert tuning | confirmation == set(records.load(records.BASELINE))


@pytest.mark.parametrize("half", HALVES)
def test_each_kind_appears_ten_times(half):
    counts = Counter(kind for problem in chosen(half) for kind in problem.kinds.values())
    assert min(counts[kind] for kind in (*targets.PROFILES, *designs.DESIGNS, *noises.NOISES)) >= 10
    assert min(counts.values()) >= 10


def test_synthetic_problems_are_finite_and_repeatable():
    for problem in chosen("tuning", ["synthetic"], ["large", "medium"])[::3]:
        (first,), (second,) = problem.splits(), problem.splits()
        assert np.array_equal(first.y, second.y) and np.array_equal(first.points, second.points)
        assert all(np.isfinite(each).all() for each in (first.x, first.y, first.truth))
        assert len(first.truth) == len(first.points) > 300


def test_words_choose_problems():
    assert all(
        "/outliers/" in p.name and "/1d/" in p.name for p in chosen("tuning", ["1d", "outliers"])
    )
    assert {p.task for p in chosen("tuning", ["density,classes"])} == {"density", "classes"}
    assert chosen("tuning", [CURVE.name]) == [CURVE]
    assert not chosen("tuning", ["n=40"]) and not chosen("tuning", ["real"], ["real"])


@pytest.mark.parametrize("noise", [kind for kind in noises.NOISES if kind != "rounded"])
def test_the_truth_is_the_mean_of_the_observations(noise):
    t = np.linspace(0, 1, 40_000)
    truth, values = noises.NOISES[noise](np.sin(6 * t), t, 1000, 0.5, np.random.default_rng(0))
    residuals = (values - truth).reshape(10, -1)
    assert (np.abs(residuals.mean(axis=1)) <= 4 * stats.sem(residuals, axis=1)).all()


def test_errors_have_their_known_values():
    rng, nothing = np.random.default_rng(0), np.empty(0)
    truth = rng.normal(size=(100_000, 1))
    split = Split(nothing, nothing, nothing, truth, new=truth)
    assert errors.error("regression", [split], [truth + 0.1]) == pytest.approx(0.1, rel=0.01)
    assert errors.error("regression", [split], [truth]) == errors.FLOOR
    assert errors.error("regression", [split], [truth * np.nan]) == np.inf
    split = Split(nothing, nothing, truth, stats.norm.pdf(truth))
    distance = errors.error("density", [split], [stats.norm.pdf(truth, 1)])
    assert distance == pytest.approx(2 * stats.norm.cdf(0.5) - 1, rel=0.01)
    split = Split(nothing, nothing, nothing, np.eye(2))
    assert errors.error("classes", [split], [np.full((2, 2), 0.5)]) ** 2 == pytest.approx(np.log(2))


def test_peers_get_neither_copies_nor_gross_errors():
    (split,) = make(Recipe("smooth", 1, "copied", "outliers", 200), np.random.default_rng(0))
    assert len(split.x) == 200 and len(preparation.cleaned(split).x) == 98


def test_the_grid_peer_reproduces_a_cubic():
    (split,) = make(Recipe("flat", 2, "gridded", "normal", 81), np.random.default_rng(0))
    values, truth = (x[:, 0] ** 3 * x[:, 1] for x in (split.x, split.points))
    cubic = Split(split.x, values, split.points, truth, grid=split.grid)
    assert np.allclose(grids.interpolant(3, cubic), truth, atol=1e-9 * np.ptp(truth))


@pytest.mark.parametrize("kernel", [process.matern, process.squared_exponential])
def test_the_process_has_the_right_gradient(kernel):
    rng = np.random.default_rng(0)
    data = kernel, rng.normal(size=(30, 2)), rng.normal(size=30)
    value, gradient = (lambda logs, k=k: process.deviance(logs, *data)[k] for k in (0, 1))
    assert check_grad(value, gradient, [0.2, -0.3, -1.0]) < 1e-5


def test_a_plain_curve_gets_plain_figures():
    row = measure(CURVE)
    assert row.error < 0.3 and 0.7 < row.stated < 1.4 and row.prediction > 0.85
    assert row.seconds > 0 and row.family and not row.failure


def test_a_fit_that_raises_is_the_worst_row(monkeypatch, capsys):
    good = measure(CURVE)
    monkeypatch.setattr(qtt, "fit_select", lambda *data, **options: 1 / 0)
    bad = measure(CURVE)
    assert bad.error == np.inf and bad.failure.startswith("ZeroDivisionError")
    summary.print_rows([good, bad], {}, 1)
    summary.print_kinds([CURVE] * 2, [good, bad], {good.name: good})
    printed = capsys.readouterr().out
    assert "ZeroDivisionError" in printed and "1 of 2 problems raised" in printed


def test_rows_survive_a_file(tmp_path):
    rows = [Row("a", 0.5, 0.25, "ridge, log x"), Row("b", np.inf, failure='a "message"')]
    records.save(tmp_path / "run.csv", rows)
    assert repr(list(records.load(tmp_path / "run.csv").values())) == repr(rows)


def test_the_command_saves_and_compares(tmp_path, capsys):
    path, common = str(tmp_path / "run.csv"), ["--no-peers", "--cache", str(tmp_path)]
    cache.add(tmp_path, CURVE.name, {"worse": 2.0, "better": 1.0})
    main([*common, "--only", CURVE.name, "--save", path])
    assert records.load(Path(path))[CURVE.name].peer == "better"
    capsys.readouterr()
    main([*common, "--show", path, "--against", path])
    printed = capsys.readouterr().out
    assert CURVE.name in printed and "| better | 1 | 1 |" in printed


def test_the_confirmation_half_prints_no_rows(tmp_path, capsys):
    main(["--half", "confirmation", "--show", str(records.BASELINE), "--cache", str(tmp_path)])
    printed = capsys.readouterr().out
    assert "noise: counts" in printed and "ninth decile" in printed and "/" not in printed


def test_another_checkout_can_be_measured(tmp_path):
    (tmp_path / "qtt").mkdir()
    (tmp_path / "qtt" / "__init__.py").write_text("raise SystemExit('the other qtt')")
    command = [sys.executable, "-m", "benchmarks.survey", "--list", "--source", tmp_path]
    done = subprocess.run(command, cwd=Path(__file__).parent.parent, capture_output=True, text=True)
    assert "the other qtt" in done.stderr
