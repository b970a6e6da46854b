"""Where a function of several variables is likely to be largest."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from qtt.functions.windows import window_of
from qtt.kernels.compiler import Array
from qtt.network import rounding
from qtt.network.decomposition import row_skeleton
from qtt.network.network import Network
from qtt.network.regraft import regraft
from qtt.spaces.space import Axis
from qtt.spaces.tree import Tree, chained

if TYPE_CHECKING:
    from qtt.functions.function import Function

RANDOM_POINTS = 8192
WALKERS, STEPS = 48, 24
BEAM = 512
MOST_CHOICES = 4096  # At a step, where every leaf has many. More would seldom find a higher peak.
SEARCH_RANK = 32
# How many standard deviations above its mean a region may reach, and whether the beam stays spread.
SEARCHES = ((1.0, False), (3.0, False), (30.0, False), (30.0, True))


class _Step(NamedTuple):
    """A leaf's choices: how each `moves` the point, and their `matrices` side by side.

    The `mean` and `covariance` are those over all choices that are still to come.
    """

    leaf: int
    moves: Array
    matrices: Array
    mean: Array
    covariance: Array


def likely_peaks(f: Function, count: int) -> Array:
    """Good points, from beam searches through the network and from random ones."""
    leaves, network = _as_train(f)
    steps = _steps(f, leaves, network.cores())
    ends = [_beam_search(f, steps, *search) for search in SEARCHES]
    low, high = np.transpose([variable.domain for variable in f.variables])
    drawn = np.random.default_rng(0).uniform(low, high, (RANDOM_POINTS, len(low)))
    best = [points[f.values(points).argmax()] for points in ends]
    walkers = np.vstack([*best, drawn[np.argsort(-f.values(drawn))[:WALKERS]]])
    for column in [*range(len(low))] * 2:
        walkers = _moved(f, walkers, column)
    walkers = np.unique(walkers, axis=0)
    return walkers[np.argsort(-f.values(walkers))[:count]]


def landmarks(f: Function) -> Array:
    """Points in every kind of cell that the function has, however rare.

    They are the pivots of its train at each edge, each followed on to its most unusual subcell.
    """
    count = len(f.variables)
    if not f.space.is_tensorized:
        return np.empty((0, count))
    leaves, network = _as_train(f)
    states, places = np.ones((1, 1)), np.zeros((1, count))
    for leaf, core in zip(leaves, rounding.orthogonalise(network).cores(), strict=True):
        (moves, features), column = _choices(f, leaf), f.space.places[leaf][0]
        states = np.tensordot(states, features.T @ core, 1).reshape(-1, core.shape[2])
        reached = (places[:, column, None] + moves).ravel()
        states[_is_outside(f, leaf, reached, moves)] = 0.0
        sizes = np.linalg.norm(states, axis=1).reshape(-1, len(moves))
        followed = len(moves) * np.arange(len(sizes)) + sizes.argmax(axis=1)
        rows = np.union1d(row_skeleton(states, 0.0)[0], followed[:: 1 + len(followed) // BEAM])
        states, places = states[rows], places[rows // len(moves)]
        places[:, column] = reached[rows]
    return _points(f, places)


def _as_train(f: Function) -> tuple[list[int], Network]:
    """An order of the leaves for a search, and nearly the same network as a train over them."""
    leaves = sorted(range(len(f.space.places)), key=_first_visits(f).__getitem__)
    if f.network.tree == (chain := Tree(chained(leaves))):
        return leaves, f.network
    return leaves, regraft(rounding.truncate(f.network, 1e-8, SEARCH_RANK), chain)


def _is_outside(f: Function, leaf: int, reached: Array, moves: Array) -> Array:
    """Which of the places that a leaf's choices have reached lie wholly past the domain."""
    if not f.space.is_digit(leaf):
        return np.zeros(len(reached), bool)
    window = window_of(f.space.axes[f.space.places[leaf][0]])
    return (reached > window.last) | (reached + moves[1] <= window.first)


def _moved(f: Function, points: Array, column: int) -> Array:
    """Each point at the best of a few places along one variable, or where it was."""
    variable, trials = f.variables[column], points[:, None].repeat(STEPS + 1, axis=1)
    trials[:, 1:, column] = np.linspace(*variable.domain, STEPS)
    values = f.values(trials.reshape(-1, points.shape[1])).reshape(len(points), -1)
    return trials[np.arange(len(points)), values.argmax(axis=1)]


def _first_visits(f: Function) -> list[int]:
    """Each leaf's turn: the tree's own order, but each variable's leaves from coarse to fine."""
    turns = np.argsort(f.network.tree.leaves)
    return [turn for leaves in f.space.leaves for turn in sorted(turns[leaves])]


def _choices(f: Function, leaf: int) -> tuple[Array, Array]:
    """What a leaf can add to a place counted in cells, and its features there."""
    column, place = f.space.places[leaf]
    axis = f.space.axes[column]
    if f.space.is_digit(leaf):
        base = axis.grid.base
        return np.arange(base) * base ** (axis.grid.level - 1.0 - place), base**0.5 * np.eye(base)
    places = _local_places(axis)
    return places, axis.basis(places)


def _local_places(axis: Axis) -> Array:
    if categories := axis.variable.categories:
        return axis.grid.locate(np.arange(len(categories), dtype=float))[1]
    if axis.basis.size == 1:
        return np.array([0.5])
    _, start, _, stop = window_of(axis)
    if axis.grid.level:
        start, stop = 0, 1 - 1e-9
    return np.linspace(start, stop, min(3 * axis.basis.size, 128))


def _steps(f: Function, leaves: list[int], cores: list[Array]) -> list[_Step]:
    steps, mean, covariance = [], np.ones(1), np.zeros((1, 1))
    for leaf, core in zip(leaves[::-1], cores[::-1], strict=True):
        moves, features = _choices(f, leaf)
        matrices = features.T @ core
        steps.append(_Step(leaf, moves, matrices.reshape(len(core), -1), mean, covariance))
        means = matrices @ mean
        mean, within = means.mean(axis=1), (matrices @ covariance).reshape(len(core), -1)
        between = means - mean[:, None]
        covariance = (within @ steps[-1].matrices.T + between @ between.T) / len(moves)
    return steps[::-1]


def _beam_search(f: Function, steps: list[_Step], reach: float, spread: bool) -> Array:
    states, places = np.ones((1, 1)), np.zeros((1, len(f.variables)))
    width = min(BEAM, MOST_CHOICES // min(len(step.moves) for step in steps))
    for leaf, moves, matrices, mean, covariance in steps:
        column, states = f.space.places[leaf][0], (states @ matrices).reshape(-1, len(mean))
        variances = np.einsum("ia,ia->i", states @ covariance, states)
        scores = states @ mean + reach * np.sqrt(np.abs(variances))
        reached = (places[:, column, None] + moves).ravel()
        scores[_is_outside(f, leaf, reached, moves)] = -np.inf
        rows = _leaders(scores, spread, width)
        states, places = states[rows], places[rows // len(moves)]
        places[:, column] = reached[rows]
    return _points(f, places)


def _points(f: Function, places: Array) -> Array:
    low, high = np.transpose([axis.grid.domain for axis in f.space.axes])
    points = low + (high - low) * places / [axis.grid.count for axis in f.space.axes]
    return np.clip(points, *np.transpose([variable.domain for variable in f.variables]))


def _leaders(scores: Array, spread: bool, width: int) -> Array:
    """In order, the rows of the best finite scores: of all, or of each run of neighbours."""
    rows = np.isfinite(scores).nonzero()[0]
    if len(rows) <= width:
        return rows
    if not spread:
        return np.sort(np.argpartition(scores, -width)[-width:])
    runs = np.arange(len(scores)) * width // len(scores)
    tops = np.maximum.reduceat(scores, runs.searchsorted(np.arange(width)))
    rows = rows[scores[rows] == tops[runs[rows]]]
    return rows[np.diff(runs[rows], prepend=-1) > 0]
