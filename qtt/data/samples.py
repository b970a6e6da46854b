"""Clean samples: sorted, merged and standardised, so that only their content affects a fit."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

import numpy as np

from qtt.data import rarity
from qtt.data.lots import lots
from qtt.kernels.compiler import Array
from qtt.spaces.variables import Variable

BY_ROW = ("x", "y", "weights", "counts", "scatter")
LARGE_GRID = 3000  # Up to so many rows, a grid is tried as a table too.
KEPT_SAMPLES = 5000  # The rows that a fit keeps for its plots.
LEAST_WEIGHT = 1e-60  # Relative to the largest. Less would underflow in products.


@dataclass(frozen=True, eq=False)
class Samples:
    """Observations with equal inputs merged into one row, and the rows in lexical order.

    Attributes
    ----------
    x
        The inputs, (rows, variables), in the user's units.
    y
        The weighted mean outputs, (rows, outputs). The user's are ``scale * y + offset``.
    weights
        Each row's total precision. The mean over observations is 1.
    counts
        Each row's number of observations.
    scatter
        The weighted squares about `y` within each row, (rows, outputs).
    noise
        The variance of an observation of weight 1 if it is known, as from error bars; else 0.
    """

    variables: tuple[Variable, ...]
    x: Array
    y: Array
    weights: Array
    counts: Array
    scatter: Array
    scale: Array
    offset: Array
    noise: float = 0.0

    @staticmethod
    def merge(
        variables: tuple[Variable, ...], x: Array, y: Array, weights: Array, counts: Array
    ) -> Samples:
        """Samples from checked rows, each with a positive weight and count."""
        weights = np.maximum(weights / weights.max() * (counts / counts.max()), LEAST_WEIGHT)
        counts = np.maximum(counts, 1)  # A fractional count lowers a weight; its row still exists.
        weights *= counts.sum() / weights.sum()
        y, scale, offset = _standardise(y, weights)
        return Samples(variables, x, y, weights, counts, np.zeros(y.shape), scale, offset).tidied()

    def tidied(self) -> Samples:
        """With the rows put in order, and those of equal inputs merged."""
        rows = self.taken(lexical_order(self.x))
        first = np.r_[True, (rows.x[1:] != rows.x[:-1]).any(axis=1)]
        if first.all():
            return rows
        starts, row, weights = np.flatnonzero(first), np.cumsum(first) - 1, rows.weights[:, None]
        totals = np.add.reduceat(rows.weights, starts)
        means = np.add.reduceat(weights * rows.y, starts) / totals[:, None]
        scatter = np.add.reduceat(rows.scatter + weights * (rows.y - means[row]) ** 2, starts)
        counts = np.add.reduceat(rows.counts, starts)
        return replace(
            self, x=rows.x[starts], y=means, weights=totals, counts=counts, scatter=scatter
        )

    def standardised(self) -> Samples:
        """In the units that give the observations mean 0 and variance 1."""
        mean = self.weights @ self.y / self.n
        deviation = np.sqrt(self.risk(np.broadcast_to(mean, self.y.shape)))
        deviation[deviation == 0] = 1
        return self.in_units(self.scale * deviation, self.offset + self.scale * mean)

    def joined(self, other: Samples) -> Samples:
        """These rows and then others in the same units, not in order."""
        x, y, weights, counts, scatter = (
            np.concatenate([getattr(self, name), getattr(other, name)]) for name in BY_ROW
        )
        return replace(self, x=x, y=y, weights=weights, counts=counts, scatter=scatter)

    @cached_property
    def n(self) -> float:
        """The number of observations."""
        return float(self.counts.sum())

    @property
    def outputs(self) -> int:
        return int(self.y.shape[1])

    @property
    def observed(self) -> Array:
        """`y` in the user's units."""
        return self.scale * self.y + self.offset

    @cached_property
    def grid(self) -> tuple[Array, ...] | None:
        """Each variable's values, if the rows are all their combinations, and so in C order."""
        axes: list[Array] = []
        for column in self.x.T:
            axes.append(np.unique(column))
            if prod(map(len, axes)) > len(self.x):
                return None
        return tuple(axes)

    @cached_property
    def is_image(self) -> bool:
        """Whether the rows all but fill a large grid of two or three variables."""
        if not 1 < len(self.variables) <= 3 or len(self.x) <= LARGE_GRID:
            return False
        return prod(len(np.unique(column)) for column in self.x.T) < 1.1 * len(self.x)

    def risk(self, fitted: Array) -> Array:
        """The empirical risk of each output, given fitted values at the rows."""
        residuals = self.y - fitted.reshape(self.y.shape)
        return (self.weights @ residuals**2 + self.scatter.sum(axis=0)) / self.n

    def in_units(self, scale: Array, offset: Array) -> Samples:
        """The same samples, standardised by another scale and offset."""
        ratio = self.scale / scale
        y = self.y * ratio + (self.offset - offset) / scale
        scatter, noise = self.scatter * ratio**2, self.noise * float(ratio[0]) ** 2
        return replace(self, y=y, scatter=scatter, scale=scale, offset=offset, noise=noise)

    def as_counts(self) -> Samples:
        """With weights that equal the counts exactly, if they do so up to rounding."""
        is_close = np.allclose(self.weights, self.counts, 1e-9)
        return replace(self, weights=self.counts) if is_close else self

    def uncentred(self) -> Samples:
        """The same samples with no offset, for models that need not hold the constant."""
        return self.in_units(np.hypot(self.scale, self.offset), np.zeros(self.outputs))

    def thinned(self, rows: int) -> Samples:
        """At most so many rows, drawn the same way each time. Their weights are unchanged."""
        if len(self.x) <= rows:
            return self
        kept = np.sort(np.random.default_rng(0).choice(len(self.x), rows, replace=False))
        return self.taken(kept)

    def varied(self, rows: int, reweighted: bool = False) -> Samples:
        """Like `thinned`, and with the rows of rare categories and levels besides.

        If `reweighted`, those count no more than their share in sums over the rows.
        """
        if len(self.x) <= rows:
            return self
        rng, share = np.random.default_rng(0), rows / len(self.x)
        drawn = rng.choice(len(self.x), rows, replace=False)
        chances = rarity.chances(self.x[:, rarity.discrete_columns(self.variables, self.x)], rows)
        kept = np.union1d(drawn, np.flatnonzero(lots(0, len(self.x)) < chances))
        some, factors = self.taken(kept), share / (share + (1 - share) * chances[kept])
        if not reweighted:
            return some
        return replace(
            some, weights=factors * some.weights, scatter=factors[:, None] * some.scatter
        )

    def taken(self, rows: Array) -> Samples:
        """Some of the rows, with their weights unchanged."""
        return replace(self, **{name: getattr(self, name)[rows] for name in BY_ROW})


def _standardise(y: Array, weights: Array) -> tuple[Array, Array, Array]:
    # Dividing by a power of two is exact, and keeps squares in range at any magnitude.
    unit = np.ldexp(0.5, np.frexp(np.abs(y).max(axis=0))[1])
    y, shares = y / unit, weights / weights.sum()
    mean = y[0] + shares @ (y - y[0])  # Exact for a constant.
    y -= mean
    deviation = np.sqrt(shares @ y**2)
    deviation[deviation == 0] = 1e-3
    return y / deviation, unit * deviation, unit * mean


def is_increasing(x: Array) -> bool:
    """Whether the rows are distinct and in lexical order, as those of a grid come."""
    is_tied = np.ones(len(x[1:]), bool)
    for column in x.T:
        if (is_tied & (column[1:] < column[:-1])).any():
            return False
        is_tied &= column[1:] == column[:-1]
    return not is_tied.any()


def lexical_order(x: Array) -> Array:
    if is_increasing(x):
        return np.arange(len(x))
    order = np.argsort(x[:, 0])
    if x.shape[1] > 1 and not np.diff(x[order, 0]).all():
        return np.lexsort(x.T[::-1])
    return order
