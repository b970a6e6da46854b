"""Peers in any number of variables: ridge, a Gaussian process, additive models and CatBoost."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks.survey.peers import process
from benchmarks.survey.peers.preparation import features
from benchmarks.survey.problems import Split

# The likelihood that a user who knew the noise would give mgcv.
FAMILIES = {
    "counts": {"family": "poisson"},
    "binary": {"family": "binomial"},
    "multiplicative": {"family": "gamma", "link": "log"},
    "heavy-tailed": {"family": "t-dist", "df": 4},
}
MOST_ADDITIVE_ROWS = 50_000
MOST_ADDITIVE_TERMS = 120


def mean(split: Split) -> np.ndarray:
    return np.full(len(split.points), split.y.mean())


def ridge(degree: int, split: Split) -> np.ndarray:
    from sklearn.linear_model import RidgeCV
    from sklearn.preprocessing import PolynomialFeatures

    x, points = features(split)
    if degree > 1 and x.shape[1] > 20:
        raise ValueError("too many products")
    x, points = map(PolynomialFeatures(degree, include_bias=False).fit_transform, (x, points))
    return RidgeCV(np.geomspace(1e-8, 1e4, 25)).fit(x, split.y).predict(points)


def gaussian_process(split: Split) -> np.ndarray:
    x, points = features(split)
    return process.predict(x, split.y, points)


def boosting_options(n: int) -> dict[str, Any]:
    """Fewer trees than CatBoost's 1000, with its usual learning rate raised to match."""
    rate = float(np.clip(0.1 * (n / 1000) ** 0.16, 0.05, 0.25))
    quiet = {"thread_count": 1, "verbose": False, "allow_writing_files": False}
    return quiet | {"iterations": 400, "learning_rate": rate, "random_seed": 0}


def boosting(split: Split) -> np.ndarray:
    from catboost import CatBoostRegressor

    x, points = features(split)
    if not split.y.any():
        raise ValueError("the output is constant")
    return CatBoostRegressor(**boosting_options(len(x))).fit(x, split.y).predict(points)


def additive(size: int, likelihood: dict[str, Any], split: Split) -> np.ndarray:
    """mgcv's model, with `size` terms for each input. One with few values enters linearly."""
    from mgcv_rust import Gam

    x, points = features(split)
    rows = np.random.default_rng(0).permutation(len(x))[:MOST_ADDITIVE_ROWS]
    x, independent = x[rows], np.ones((len(rows), 1))
    used = []
    for k, column in enumerate(x.T):  # The indicators of a category sum to the intercept.
        if np.linalg.matrix_rank(wider := np.c_[independent, column]) == wider.shape[1]:
            independent, used = wider, [*used, k]
    x, points = x[:, used], points[:, used]
    size = min(size, (len(x) - 2) // len(used), MOST_ADDITIVE_TERMS // len(used))
    if size < 3:
        raise ValueError("too few rows")
    distinct = {f"x{k}": len(np.unique(column)) for k, column in enumerate(x.T)}
    terms = {
        "predictors": list(distinct),
        "term_k_mapping": {name: min(size, count) for name, count in distinct.items()},
        "predictor_basis_map": {name: "linear" for name, count in distinct.items() if count < 4},
    }
    columns = []
    for y in split.y[rows].T:
        plain = likelihood.get("family") not in ("poisson", "binomial")
        scale = y.std() if plain and y.std() else 1
        columns.append(scale * Gam(**terms, **likelihood).fit(x, y / scale).predict(points))
    return np.column_stack(columns)


def additive_models(variables: int, noise: str | None) -> dict[str, Callable[[Split], np.ndarray]]:
    sizes = (10, 40) if variables == 1 else (10,)
    models = {f"mgcv k={size}": partial(additive, size, {}) for size in sizes}
    if likelihood := FAMILIES.get(noise):
        family = likelihood["family"]
        models |= {f"mgcv k={k} {family}": partial(additive, k, likelihood) for k in sizes}
    return models


PEERS = {
    "ridge": partial(ridge, 1),
    "quadratic ridge": partial(ridge, 2),
    "process": gaussian_process,
}
