"""Where the tails of some noise end, from quantiles that a few wild values cannot move."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from qtt.kernels.compiler import Array

FEWEST = 8  # Fewer values show no tail.
SHARES, NEAR, FAR = (0.75, 0.9), 0.674, 1.282  # Two quantiles, and their normal scores.
FARTHEST = 6.5  # In deviations of normal noise. Lower would cost the tails of other noise.
SKEWED = 9.0  # Over √n, three standard errors of the relative gap between two heavy tails.
SHAPES = np.linspace(0.05, 2.5, 50)  # Of lognormal tails.
SURPLUS = 4.0  # How many times its share a lognormal tail may hold. More would hide gross errors.


class Tails(NamedTuple):
    """Arrays of shape (2, columns), with the lower tail first.

    Attributes
    ----------
    limits
        Where the tails end, were they a power of the normal scores.
    ends, shares
        Where the long tail of skewed values ends if it is lognormal, and its mass past the limit.
    """

    limits: Array
    ends: Array
    shares: Array

    @staticmethod
    def of(scores: Array, y: Array) -> Tails:
        """Those of the `scores` of some values `y`."""
        each = []
        for column, values in zip(scores.T, y.T, strict=True):
            distinct, counts = np.unique(values, return_counts=True)
            # A value that most samples share, such as 0, says nothing of how far the others stray.
            if counts.max() > len(values) / 4:
                column = column[values != distinct[counts.argmax()]]
            each.append(_of_column(column))
        return Tails(*np.stack(each, axis=-1))

    def within(self, reach: float) -> Tails:
        limits = self.limits.clip(-reach, reach)
        return Tails(limits, limits, self.shares)

    def passed(self, scores: Array) -> Array:
        """Which are past the limits."""
        return (scores < self.limits[0]) | (scores > self.limits[1])

    def unexplained(self, scores: Array, among: int) -> Array:
        """The same for suspects `among` so many rows, unless a long tail accounts for them."""
        counts = np.sum([scores < self.limits[0], scores > self.limits[1]], axis=1)
        are_tail = counts <= SURPLUS * self.shares * among + 2
        return self._replace(limits=np.where(are_tail, self.ends, self.limits)).passed(scores)


def _median(ordered: Array) -> float:
    return (ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2


def _of_column(values: Array) -> Array:
    signs = np.array([-1.0, 1.0])
    endless = np.array([np.inf * signs, np.inf * signs, 0 * signs])
    if (count := len(values)) < FEWEST:
        return endless
    ordered = np.sort(values)
    middle, ranks = _median(ordered), (np.array(SHARES) * (count - 1)).astype(int)
    sides = np.column_stack([middle - ordered[-1 - ranks], ordered[ranks] - middle])
    # A few values can crowd one side by chance, so the spread of both counts too.
    least = _median(np.sort(np.abs(values - middle))) * np.array([[1], [FAR / NEAR]])
    near, far = np.maximum(sides, least)
    if not near.all():
        return endless
    if np.ptp(far) < SKEWED * far.mean() / np.sqrt(count):  # Uneven cuts would move the mean.
        near, far = (np.full(2, own.mean()) for own in (near, far))
    power = np.clip(np.log(far / near) / np.log(FAR / NEAR), 1, 2)
    limits = far * (FARTHEST / FAR) ** power * (1 + 8 / count)

    # A lognormal quantile is unit·(exp(shape·z) − 1) past the median, at the normal score z.
    shapes = np.interp(far / near, np.expm1(FAR * SHAPES) / np.expm1(NEAR * SHAPES), SHAPES)
    units = far / np.expm1(FAR * shapes)
    ends = np.maximum(limits, units * np.expm1(FARTHEST * shapes) * (far > far.min()))
    shares = ndtr(-np.log1p(limits / units) / shapes)
    return np.array([middle + signs * limits, middle + signs * ends, shares])
