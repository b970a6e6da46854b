"""What the samples of several inputs show of their distribution."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from qtt.kernels.compiler import Array
from qtt.spaces.laws import Law
from qtt.spaces.variables import Variable

NUMBERS = 2**20  # So many of the samples' values are read.
CHANCE = 2.5  # Kuiper's V√n passes this for one uniform input in 5000.
UNEVEN = 0.05  # A smaller V hardly moves a mean.
SHARES = ndtr(np.linspace(-4.5, 4.5, 257))  # The quantiles between which many values are pooled.


def with_margins(
    variables: Sequence[Variable], is_open: Sequence[bool], points: Array, counts: Array
) -> tuple[Variable, ...]:
    """The variables, with the samples' margin and dependence for those where `is_open`."""
    if points.size > NUMBERS:
        rows = np.random.default_rng(0).choice(len(points), NUMBERS // len(variables), False)
        points, counts = points[rows], counts[rows]
    laws, ranks = [], []
    for variable, column in zip(variables, points.T, strict=True):
        values, places = np.unique(column, return_inverse=True)
        masses = np.bincount(places, counts) / counts.sum()
        middles = masses.cumsum() - masses / 2
        n = max(counts.sum(), len(points))
        is_even = _is_uniform(variable, values, masses, middles, n)
        laws.append(None if is_even else _pooled(values, masses, middles))
        ranks.append(middles[places])
    return tuple(
        replace(variable, law=law, dependence=dependence) if own else variable
        for variable, own, law, dependence in zip(
            variables, is_open, laws, _dependences(np.array(ranks)), strict=True
        )
    )


def are_independent(points: Array) -> bool:
    """Whether chance explains the rank correlations between the columns."""
    ranks = [np.searchsorted(np.sort(column), column) for column in points.T]
    return not any(_dependences(np.array(ranks, float)))


def _is_uniform(variable: Variable, values: Array, masses: Array, middles: Array, n: float) -> bool:
    """By Kuiper's test. An even design of three levels or more stands for its whole range."""
    if variable.categories:
        excess = np.abs(masses * len(masses) - 1).max()
        return bool(excess < max(UNEVEN, 4 * np.sqrt((len(masses) - 1) / n)))
    if len(values) < 3:
        return False
    gap = np.ptp(values) / (len(values) - 1)
    distances = middles - (values - values[0] + gap / 2) / (gap * len(values))
    return bool(np.ptp(np.r_[0, distances]) < max(UNEVEN, CHANCE / np.sqrt(n)))


def _pooled(values: Array, masses: Array, middles: Array) -> Law:
    """Neighbours among many values are pooled at their mean, the fewer the further out."""
    if len(values) > len(SHARES):
        bins = np.unique(np.searchsorted(SHARES, middles), return_inverse=True)[1]
        sums, masses = np.bincount(bins, masses * values), np.bincount(bins, masses)
        values = np.sort(sums / masses).clip(values[0], values[-1])
    return Law(values, masses, is_given=False)


def _dependences(ranks: Array) -> list[float]:
    """Each input's multiple rank correlation with the others, or 0 if chance explains it."""
    count, n = ranks.shape
    ranks = ranks - ranks.mean(axis=1, keepdims=True)
    ranks /= np.maximum(np.linalg.norm(ranks, axis=1, keepdims=True), 1e-9)
    products = ranks @ ranks.T
    pairs = np.square(products - np.diag(products.diagonal())).max(axis=1)
    joint = 1 - 1 / np.linalg.inv(products + np.diag(1 + 1e-9 - products.diagonal())).diagonal()
    # By chance, n R² is about χ² with one degree of freedom for each regressor.
    pairs[n * pairs < 12 + 4 * np.log(count)] = 0
    joint[n * joint < count + 5 * np.sqrt(2 * count) + 6] = 0
    joint = (joint * n - count + 1) / max(n - count + 1, 1)
    return np.sqrt(np.maximum(pairs, joint).clip(0, 1)).tolist()
