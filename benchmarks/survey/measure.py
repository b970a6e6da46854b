"""qtt's figures on one problem, by its public names and with its defaults."""

import warnings
from collections import Counter
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import qtt
from benchmarks.survey import errors
from benchmarks.survey.clock import timed
from benchmarks.survey.problems import Problem, Split
from benchmarks.survey.records import Row

BAND_POINTS = 400
QUIET = {"workers": 1, "progress": False}


def _inputs(x: np.ndarray, split: Split) -> Any:
    if not split.categories:
        return x[:, 0] if x.shape[1] == 1 else x
    return {
        f"x{k}": np.char.add("c", column.astype(int).astype(str))
        if k in split.categories
        else column
        for k, column in enumerate(x.T)
    }


def _learner(task: str, split: Split, options: dict[str, Any]) -> partial:
    x = _inputs(split.x, split)
    if task == "density":
        return partial(qtt.fit_density, x, **QUIET | options)
    options = QUIET | {"outside": "clip"} | options
    if task == "classes":
        return partial(qtt.fit_classifier, x, split.y, **options)
    if split.grid:
        domain = list(zip(split.x[0], split.x[-1], strict=True))
        return partial(qtt.fit_select, split.y.reshape(split.grid), domain=domain, **options)
    return partial(
        qtt.fit_select, x, split.y[:, 0] if split.y.shape[1] == 1 else split.y, **options
    )


def _predict(task: str, fit: Any, split: Split) -> np.ndarray:
    points = _inputs(split.points, split)
    values = fit.probabilities(points) if task == "classes" else fit(points)
    return np.reshape(values, split.truth.shape)


def _stated(task: str, fits: Sequence, splits: Sequence[Split], values: np.ndarray) -> float:
    """The root of the stated risk over that of the risk on new samples."""
    new = np.concatenate([split.new for split in splits])
    risk = np.mean([fit.risk for fit in fits], axis=0)
    if task == "classes":
        return errors.root_mean(risk) / errors.root_mean(errors.divergences(new, values))
    unit = errors.spread(splits) ** 2
    return errors.root_mean(risk / unit) / errors.root_mean((values - new) ** 2 / unit)


def _coverage(kind: str, fits: Sequence, splits: Sequence[Split]) -> float:
    slack, covered = errors.FLOOR * errors.spread(splits), []
    for fit, split in zip(fits, splits, strict=True):
        values = split.function if kind == "function" else split.new
        if values is None:
            return np.nan
        values, points = values[:BAND_POINTS], _inputs(split.points[:BAND_POINTS], split)
        low, high = (np.reshape(end, values.shape) for end in fit.interval(points, kind=kind))
        covered.append((low - slack <= values) & (values <= high + slack))
    return float(np.mean(np.concatenate(covered)))


def _figures(task: str, splits: Sequence[Split], options: dict[str, Any]) -> dict[str, Any]:
    fits, times = zip(*(timed(_learner(task, split, options)) for split in splits), strict=True)
    values = [_predict(task, fit, split) for fit, split in zip(fits, splits, strict=True)]
    families = Counter(fit.candidates[fit.index].family for fit in fits)
    figures = {
        "error": errors.error(task, splits, values),
        "seconds": sum(times),
        "family": families.most_common(1)[0][0],
        "level": max(float(np.max(fit.candidates[fit.index].level)) for fit in fits),
        "periods": max(float(len(getattr(fit, "periods", ()))) for fit in fits),
    }
    if task != "density":
        figures["stated"] = _stated(task, fits, splits, np.concatenate(values))
    if task == "regression":
        figures |= {kind: _coverage(kind, fits, splits) for kind in ("function", "prediction")}
    return figures


@cache
def _warm_up() -> None:
    """The first fit imports modules, which the clock would count."""
    x = np.linspace(0, 1, 50)
    qtt.fit_select(x, np.sin(5 * x) + 0.1 * np.cos(997 * x), **QUIET)


def measure(problem: Problem, options: dict[str, Any] | None = None) -> Row:
    """`options` are further keywords of the fit. If qtt raises, the error is infinite."""
    splits = problem.splits()
    _warm_up()
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        try:
            return Row(problem.name, **_figures(problem.task, splits, options or {}))
        except Exception as raised:
            message = " ".join(f"{type(raised).__name__}: {raised}".split())
            return Row(problem.name, error=np.inf, failure=message[:200])
