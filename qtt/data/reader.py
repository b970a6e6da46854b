"""From a block that has been surveyed to its samples."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qtt.data.inputs import Inputs
from qtt.data.samples import Samples
from qtt.data.source import Layout
from qtt.kernels.compiler import Array

# From points, y and weights to new y and weights, in the user's units. Weight 0 drops a row.
Adjustment = Callable[[Array, Array, Array], tuple[Array, Array]]


class Rows(NamedTuple):
    """Checked rows, in the user's order and units."""

    points: Array
    y: Array
    weights: Array
    counts: Array

    def adjusted(self, job: Adjustment) -> tuple[Rows, Array]:
        """With the job's y and weights, less the rows that it drops; and which are kept."""
        y, weights = job(self.points, self.y, self.weights)
        kept = weights > 0
        return Rows(self.points[kept], y[kept], weights[kept], self.counts[kept]), kept


@dataclass(frozen=True, eq=False)
class Reader:
    """Turns a surveyed block into unsorted `Samples`, in the units that all blocks share."""

    layout: Layout
    inputs: Inputs
    adjustments: tuple[Adjustment, ...]
    scale: Array
    offset: Array
    weight_unit: float
    count_unit: float

    @staticmethod
    def suited(
        layout: Layout,
        inputs: Inputs,
        adjustments: tuple[Adjustment, ...],
        held: Rows,
        samples: Samples,
        extremes: Array,
    ) -> Reader:
        """In the units of the `samples` made of the rows `held`, so that the mean weight is 1."""
        _, y, weights, counts = layout.split(extremes)
        if adjustments:
            y, weights = held.y, held.weights
        # A rare value that the draw missed must not overflow when it is squared.
        scale = np.maximum(samples.scale, 1e-100 * np.abs(y).max(axis=0))
        weight, count = weights.max(), counts[1]
        weight *= (held.weights / weight) @ (held.counts / count) / samples.n
        return Reader(layout, inputs, adjustments, scale, samples.offset, weight, count)

    def __call__(self, block: Array) -> Samples:
        counted = self.layout.counted(block)
        x, y, weights, counts = self.layout.split(block if counted.all() else block[counted])
        rows = Rows(self.inputs.points(x), y, weights, counts)
        for job in self.adjustments:
            rows = rows.adjusted(job)[0] if len(rows.y) else rows
        points, y, weights, counts = rows
        y /= self.scale
        y -= self.offset / self.scale
        if self.layout.factors or self.adjustments:
            weights = weights / self.weight_unit * (counts / self.count_unit)
            counts = np.maximum(counts, 1)
        variables, scatter = self.inputs.variables, np.broadcast_to(0.0, y.shape)
        return Samples(variables, points, y, weights, counts, scatter, self.scale, self.offset)

    def placed(self, block: Array) -> tuple[Array, Rows]:
        """The rows that have a point in the domain, by number. Those that do not count weigh 0."""
        counted, (x, y, weights, counts) = self.layout.counted(block), self.layout.split(block)
        low, high = np.transpose([own.domain for own in self.inputs.variables[: x.shape[1]]])
        high[[*self.inputs.codes]] = np.inf  # These codes still count the unused categories.
        is_inside = np.isfinite(x) & (low <= x) & (x <= high)
        if self.layout.missing == "learn":
            is_inside |= np.isnan(x)
        rows = np.flatnonzero(counted | is_inside.all(axis=1))
        points = self.inputs.points(x[rows])
        rows = rows[is_known := ~np.isnan(points).any(axis=1)]
        return rows, Rows(
            points[is_known], y[rows], np.where(counted, weights, 0)[rows], counts[rows]
        )
