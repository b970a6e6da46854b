"""The simple methods that qtt has to match, and their errors on a problem."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.survey import errors
from benchmarks.survey.peers import classes, curves, densities, grids, preparation, tables
from benchmarks.survey.problems import Problem, Split

Peer = Callable[[Split], np.ndarray]


def _each_output(peer: Peer) -> Peer:
    """Regression peers take one output, as a vector with mean 0 and spread 1."""

    def predict(split: Split) -> np.ndarray:
        columns = []
        for y in split.y.T:
            mean, scale = y.mean(), y.std() or 1
            columns.append(mean + scale * np.ravel(peer(replace(split, y=(y - mean) / scale))))
        return np.column_stack(columns)

    return predict


def _regression_peers(problem: Problem, first: Split) -> dict[str, Peer]:
    if first.x.shape[1] == 1:
        smoothers = curves.peers(len(first.x))
    else:
        smoothers = tables.PEERS | (grids.PEERS if first.grid else {})
    peers = {name: _each_output(peer) for name, peer in smoothers.items()}
    peers |= tables.additive_models(first.x.shape[1], problem.kinds.get("noise"))
    if preparation.wide_columns(first).any():
        peers |= {f"{name}, log x": preparation.on_logarithms(p) for name, p in peers.items()}
    return peers | {"CatBoost": _each_output(tables.boosting), "mean": _each_output(tables.mean)}


def peer_errors(problem: Problem) -> dict[str, float]:
    """The error of each peer that can fit the problem."""
    splits = problem.splits()
    if problem.task == "regression":
        splits = [preparation.cleaned(split) for split in splits]
        peers = _regression_peers(problem, splits[0])
    else:
        peers = densities.PEERS if problem.task == "density" else classes.PEERS
    found = {}
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for name, peer in peers.items():
            # These are how a peer refuses too few rows, or a singular system.
            with suppress(ValueError, RuntimeError, np.linalg.LinAlgError):
                found[name] = errors.error(problem.task, splits, [*map(peer, splits)])
    return found
