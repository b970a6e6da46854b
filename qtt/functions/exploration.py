"""Searching the unit cube for where a score is large, and for how much of its square lies there.

The score is a function's size or an approximation's error. Only its order guides the search, so
the faintest tail of a peak leads to its top.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import scipy.linalg

from qtt.functions.sampler import BudgetError
from qtt.kernels.compiler import Array

Score = Callable[[Array], Array]
Generator = np.random.Generator

INSIDE = 1e-15  # No point is tried on the boundary, where a function may have no value.
MOST_MOVES, MOST_LEVELS = 16, 300
FLAT = 0.1  # A level whose mean square is this share of its top needs no level above it.
TRIALS, PATIENCE, MOST_STEPS = 8, 3, 100
GAIN = 1.3  # A step that gains less counts against a climber's patience.


class Rule(NamedTuple):
    """Points, each with its score and the share of the cube that it stands for."""

    x: Array
    scores: Array
    volumes: Array

    @property
    def parts(self) -> Array:
        return np.sqrt(self.volumes) * self.scores

    @property
    def norm(self) -> float:
        """The root of the integral of the squared score."""
        return float(scipy.linalg.norm(self.parts, check_finite=False))

    def take(self, rows: Array) -> "Rule":
        return Rule(*(field[rows] for field in self))


def joined(rules: list[Rule]) -> Rule:
    return Rule(*map(np.concatenate, zip(*rules, strict=True)))


def spread(count: int, variables: int, rng: Generator) -> Array:
    """Random points, one in each cell of a grid. In many variables, in each slice of each one."""
    if variables > 3:
        side, cells = count, rng.permuted(np.arange(count)[:, None].repeat(variables, 1), axis=0)
    else:
        side = int(count ** (1 / variables) + 1e-9)
        cells = np.indices([side] * variables).reshape(variables, -1).T
    return (cells + rng.random(cells.shape)) / side


def largest(scores: Array, count: int) -> Array:
    """The rows of the `count` largest scores, in no order."""
    rest = len(scores) - count
    return np.argpartition(scores, rest - 1)[rest:] if rest > 0 else np.arange(len(scores))


def nested(score: Score, even: Rule, negligible: float, count: int, rng: Generator) -> Rule:
    """A rule whose points crowd where the score is large, by subset simulation (Au and Beck, 2001).

    The best quarter of `count` points sets a threshold, and random walks spread them over the set
    above that. This goes on until what is left cannot hold a norm above `negligible`, or until the
    budget is spent.
    """
    done, (x, scores, volumes), step = list[Rule](), even, 0.5
    count = min(count, len(x) // 4)
    with suppress(BudgetError):
        for level in range(MOST_LEVELS):
            threshold = scores[largest(scores, 1 + (count // 4 if level else count))].min()
            above, top = np.flatnonzero(scores > threshold), scores.max()
            volume, total = volumes[above].sum(), np.hypot.reduce([0, *(r.norm for r in done)])
            is_flat = len(above) == 0 or np.mean((scores / top) ** 2) > FLAT
            if is_flat or top * volume**0.5 <= max(negligible, total / 4):
                break
            done.append(Rule(x, scores, volumes).take(scores <= threshold))
            parents = np.resize(rng.permutation(above), count)
            x, scores, volumes = x[parents], scores[parents], np.full(count, volume / count)
            for _ in range(min(3 + x.shape[1], MOST_MOVES)):
                trials = _proposals(x, step, rng)
                inside = np.flatnonzero(((trials > INSIDE) & (trials < 1 - INSIDE)).all(axis=1))
                found = score(trials[inside]) if len(inside) else scores[:0]
                taken = inside[found > threshold]
                x[taken], scores[taken] = trials[taken], found[found > threshold]
                step = min(step * np.exp(3 * (len(taken) / count - 0.3)), 1.0)
    return joined([*done, Rule(x, scores, volumes)])


def _proposals(x: Array, step: float, rng: Generator) -> Array:
    """Symmetric moves: along one variable, along all, or along the gap between two points."""
    count, variables = x.shape
    kinds, sizes = rng.integers(3, size=(count, 1)), step * 4.0 ** rng.uniform(-2, 1, (count, 1))
    moves = sizes * rng.normal(size=x.shape)
    one = np.arange(variables) == rng.integers(variables, size=(count, 1))
    gaps = (x[rng.permutation(count)] - x[rng.permutation(count)]) * rng.random((count, 1))
    return x + np.choose(kinds, [moves * one, moves / variables**0.5, gaps / variables**0.5])


def climbed(
    score: Score, x: Array, scores: Array, step: float, rng: Generator
) -> tuple[Array, Array]:
    """Each point moved uphill on its own, by an evolution strategy, and the scores reached."""
    x, scores, variables = x.copy(), scores.copy(), x.shape[1]
    steps, idle = np.full(len(x), step), np.zeros(len(x), int)
    for _ in range(MOST_STEPS):
        if not len(rows := np.flatnonzero(idle < PATIENCE + variables // 3)):
            break
        sizes = steps[rows, None] * 4.0 ** rng.uniform(-2, 1, (len(rows), TRIALS))
        moves = rng.normal(size=(*sizes.shape, variables))
        moves[:, ::2] *= np.arange(variables) == rng.integers(
            variables, size=(len(rows), TRIALS // 2, 1)
        )
        moves[:, 1::2] /= variables**0.5
        trials = reflected(x[rows, None] + sizes[..., None] * moves)
        try:
            found = score(trials.reshape(-1, variables)).reshape(sizes.shape)
        except BudgetError:
            break
        best = np.arange(len(rows)), found.argmax(axis=1)
        idle[rows] = np.where(found[best] > GAIN * scores[rows], 0, idle[rows] + 1)
        is_up = found[best] > scores[rows]
        steps[rows] = np.where(is_up, np.minimum(2 * sizes[best], 0.25), steps[rows] / 4)
        x[rows[is_up]], scores[rows[is_up]] = trials[best][is_up], found[best][is_up]
    return x, scores


def reflected(x: Array) -> Array:
    return (1 - np.abs(1 - np.abs(x) % 2)).clip(INSIDE, 1 - INSIDE)


def zoomed(
    score: Score, centres: Array, least: Array, boxes: int, even: int, rng: Generator
) -> list[Rule]:
    """Around each centre, a rule of one point in each of nested `boxes`, down to a `least` volume.

    What `even` points over the whole cube would measure better is left to them (Veach's balance).
    """
    variables, depths = centres.shape[1], (np.arange(boxes) + 0.5) / boxes
    halves = (least[:, None] ** (depths / variables) / 2).clip(INSIDE)
    low, high = (
        (centres[:, None] + s * halves[..., None]).clip(INSIDE, 1 - INSIDE) for s in (-1, 1)
    )
    x = rng.uniform(low, high)
    holds = np.abs(x - centres[:, None]).max(axis=2)[..., None] <= (1 + 1e-9) * halves[:, None]
    holds |= np.eye(boxes, dtype=bool)
    densities = holds @ np.exp(-np.log(high - low).sum(axis=2).clip(-690))[..., None]
    scores = score(x.reshape(-1, variables)).reshape(halves.shape)
    return [*map(Rule, x, scores, 1 / (even + densities[..., 0]))]
