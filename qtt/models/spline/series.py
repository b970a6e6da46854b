"""The samples of one output along one variable, which is scaled to (0, 1)."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from qtt.kernels.compiler import Array
from qtt.models.spline.warp import IDENTITY, Warp

MOST_GAPS = 500  # That a spacing is read from.
UNEVEN_DESIGN = 0.3  # In nats a gap. Less would start a second search on most random designs.


@dataclass(frozen=True, eq=False)
class Series:
    """Rows in order of `x`, with the fields of `Samples`.

    Attributes
    ----------
    depth
        The deepest level to which (0, 1) may be cut.
    precisions, model_weight
        The factors in the weights that were learned from the residuals, and the nats they cost.
    noise
        The variance at weight 1 if it is known; else 0.
    evening
        The warp that spaces the rows most evenly, and the nats that it gains on each gap.
    """

    x: Array
    y: Array
    weights: Array
    counts: Array
    scatter: Array
    depth: int
    precisions: Array | float = 1.0
    model_weight: float = 0.0
    noise: float = 0.0
    evening: tuple[Warp, float] = IDENTITY, 0.0

    def __len__(self) -> int:
        return len(self.x)

    @cached_property
    def n(self) -> float:
        """The number of observations."""
        return float(self.counts.sum())

    @cached_property
    def spacing(self) -> float:
        """The distance between rows where most of them lie."""
        return self.spacing_under(IDENTITY)

    def spacing_under(self, warp: Warp) -> float:
        """The same on a warp's scale."""
        lag, stride = min(4, len(self) - 1), 1 + len(self) // MOST_GAPS
        spans = warp(self.x[lag::stride]) - warp(self.x[:-lag:stride])
        return max(
            float(np.partition(spans, len(spans) // 2)[len(spans) // 2]) / lag, 0.5**self.depth
        )

    @property
    def is_uneven(self) -> bool:
        """Whether it has learned precisions."""
        return isinstance(self.precisions, np.ndarray)

    def squares(self, residuals: Array) -> Array:
        """What each row adds to the empirical risk, under the weights that the user gave."""
        return (self.weights * residuals**2 + self.scatter) / self.precisions

    def density(self, warp: Warp) -> float:
        """The weight per unit of a warp's scale, where most rows lie."""
        return float(self.weights.mean()) / self.spacing_under(warp)

    @cached_property
    def log_precision(self) -> float:
        """What the learned precisions add to the log likelihood."""
        return float(np.sum(self.counts * np.log(self.precisions))) / 2

    def reweighted(self, precisions: Array, model_weight: float) -> Series:
        """The same rows under other learned precisions."""
        ratio = precisions / self.precisions
        weights, scatter = self.weights * ratio, self.scatter * ratio
        return replace(
            self, weights=weights, scatter=scatter, precisions=precisions, model_weight=model_weight
        )

    def binned(self, rows: int) -> Series:
        """At most so many rows, each the mean of some neighbours and counted as one observation."""
        if len(self) <= rows:
            return self
        # Bins of equal counts alone would straddle gaps.
        widest = np.argpartition(np.diff(self.x), -(rows // 16))[-(rows // 16) :] + 1
        even = np.linspace(0, len(self), rows - len(widest), endpoint=False).astype(int)
        starts = np.union1d(even, widest)
        weights = np.add.reduceat(self.weights, starts)
        x, y = (np.add.reduceat(self.weights * v, starts) / weights for v in (self.x, self.y))
        x = np.maximum.accumulate(x.clip(0, 1))  # Rounding must not undo the order.
        return replace(self, x=x, y=y, weights=weights, counts=np.ones(len(x)), scatter=0 * x)
