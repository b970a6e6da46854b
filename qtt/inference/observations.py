"""Single observations, before those at equal inputs are merged: what a likelihood is about."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from qtt.data.samples import LEAST_WEIGHT, Samples, is_increasing, lexical_order
from qtt.kernels.compiler import Array
from qtt.spaces.variables import Variable

ALIKE = 1e-6  # Of a column's range. Rows this close, and equal in single precision, are copies.
CONTINUOUS = 0.9  # With this share of distinct outputs, two measurements do not agree by chance.
DISAGREEING = 0.1  # If fewer repeated inputs have unequal outputs, no repeat is a measurement.
CHANCE = 0.01  # Among many counts, a smaller share of rows can agree in single precision.
FEWEST_COPIED = 6
FEWEST_MULTIPLES = 10  # Fewer counts can share a divisor by chance.


@dataclass(frozen=True, eq=False)
class Observations:
    """Distinct pairs (x, y) in the user's units, in the lexical order of x.

    Attributes
    ----------
    y
        The outputs: (observations, outputs).
    weights
        The precision of one measurement of each, with a mean of 1.
    counts
        How often each was measured.
    sigma
        The noise's standard deviation at weight 1, if error bars were given; else 0.
    """

    variables: tuple[Variable, ...]
    x: Array
    y: Array
    weights: Array
    counts: Array
    sigma: float = 0.0

    @staticmethod
    def distinct(
        variables: tuple[Variable, ...],
        x: Array,
        y: Array,
        weights: Array,
        counts: Array,
        has_sigma: bool = False,
    ) -> tuple[Observations, Array]:
        """From checked rows with positive weights and counts; and the observation of each row.

        If the rows have error bars σ, their weights are 1/σ².
        """
        order, is_first = _alike(np.column_stack([x, y]))
        if is_first.all() and is_increasing(x):  # Then nothing is left to sort.
            order = np.arange(len(x))
        sigma = float(weights.max() ** -0.5) * has_sigma
        starts, weights = (
            np.flatnonzero(is_first),
            np.maximum(weights / weights.max() * counts, LEAST_WEIGHT),
        )
        counts = np.add.reduceat(counts[order], starts)
        weights = np.add.reduceat(weights[order], starts) / np.maximum(counts, 1)
        rows = order[starts]
        found = Observations(variables, x[rows], y[rows], weights, np.maximum(counts, 1), sigma)
        by_x, places = lexical_order(found.x), np.empty(len(x), int)
        places[order] = np.argsort(by_x)[np.cumsum(is_first) - 1]
        return found.taken(by_x)._normalised(), places

    def __len__(self) -> int:
        return len(self.x)

    @cached_property
    def n(self) -> float:
        return float(self.counts.sum())

    @cached_property
    def rows(self) -> Array:
        """The row of `samples` that each is merged into."""
        return np.r_[0, np.cumsum((self.x[1:] != self.x[:-1]).any(axis=1))]

    def taken(self, kept: Array) -> Observations:
        """Some of them, with their weights unchanged."""
        if kept.dtype == bool and kept.all():
            return self
        x, y, weights, counts = (own[kept] for own in (self.x, self.y, self.weights, self.counts))
        return replace(self, x=x, y=y, weights=weights, counts=counts)

    def without_copies(self) -> Observations:
        """With copies counted once: they are not independent, and would prove the noise to be 0.

        A row that was copied more often than others keeps a larger weight.
        """
        # A few rows, or a table of categories, that repeat exactly are a lookup table.
        is_lookup = len(self) < FEWEST_COPIED or all(own.categories for own in self.variables)
        if np.mean(self.counts > 1) < CHANCE or (is_lookup and self.rows[-1] + 1 == len(self)):
            return self
        sizes, totals = np.bincount(self.rows), np.bincount(self.rows, self.counts)
        never_differ = np.sum(sizes > 1) <= DISAGREEING * np.sum(totals > 1)
        if never_differ or len(np.unique(self.y, axis=0)) >= CONTINUOUS * len(self):
            weights = self.weights * (self.counts / self.counts.mean())
            return replace(self, weights=weights, counts=np.ones(len(self)))._normalised()
        if len(self) < FEWEST_MULTIPLES or (self.counts % 1).any():
            return self
        return replace(self, counts=self.counts / np.gcd.reduce(self.counts.astype(np.int64)))

    def samples(self, targets: Array, precisions: Array, sigma: float) -> Samples:
        """A least-squares problem, with `sigma` the deviation at precision 1 if it is known."""
        samples = Samples.merge(self.variables, self.x, targets, precisions, self.counts)
        if not sigma or samples.outputs > 1:  # Each output is standardised by its own scale.
            return samples
        mean = np.average(precisions, weights=self.counts)
        return replace(samples, noise=float((sigma / samples.scale[0]) ** 2 / mean))

    def _normalised(self) -> Observations:
        mean = float(np.average(self.weights, weights=self.counts))
        return replace(self, weights=self.weights / mean, sigma=self.sigma / np.sqrt(mean))


def _alike(table: Array) -> tuple[Array, Array]:
    """An order that depends on the rows' content alone, and which rows differ from the last."""
    with np.errstate(over="ignore"):
        bits = (table + 0.0).astype(np.float32).view(np.uint32)
    hashes = bits @ np.random.default_rng(0).integers(2**63, size=bits.shape[1], dtype=np.uint64)
    order = np.argsort(hashes)
    is_first = np.r_[True, np.diff(hashes[order]) != 0]
    if not is_first.all():
        order = np.lexsort([*table.T[::-1], hashes])
        steps = np.abs(np.diff(table[order] / 2, axis=0))
        is_first[1:] |= (steps > ALIKE * np.ptp(table / 2, axis=0)).any(axis=1)
    return order, is_first
