"""Checked samples of any size. They stay in their blocks, and some or all are held in memory."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from operator import add
from typing import Any, TypeVar

import numpy as np

from qtt.data.inputs import Inputs
from qtt.data.samples import Samples
from qtt.data.source import Layout, Source
from qtt.data.survey import surveyed
from qtt.execution.executor import one_blas_thread
from qtt.kernels.compiler import Array

Total = TypeVar("Total")

DRAWN_ROWS, DRAWN_NUMBERS = 2**18, 2**23  # The memory that a subsample may take.


@dataclass(frozen=True, eq=False)
class Reader:
    """Turns a surveyed block into unsorted `Samples`, in the units that all blocks share."""

    layout: Layout
    inputs: Inputs
    scale: Array
    offset: Array
    weight_unit: float
    count_unit: float

    def __call__(self, rows: Array) -> Samples:
        x, y, weights, counts = self.layout.split(rows)
        y /= self.scale
        y -= self.offset / self.scale
        if self.layout.factors:
            weights = weights / self.weight_unit * (counts / self.count_unit)
            counts = np.maximum(counts, 1)
        variables, points = self.inputs.variables, self.inputs.points(x)
        scatter = np.broadcast_to(0.0, y.shape)
        return Samples(variables, points, y, weights, counts, scatter, self.scale, self.offset)


@dataclass(frozen=True, eq=False)
class Dataset:
    """All the samples of a fit.

    Attributes
    ----------
    samples
        All of them if `is_whole`, and otherwise a uniform draw.
    rows
        The number of rows that count.
    """

    source: Source
    reader: Reader
    samples: Samples
    rows: int
    is_whole: bool

    @staticmethod
    def read(source: Source, most: float = np.inf, draws: int = DRAWN_ROWS) -> Dataset:
        """Check every row. Up to `most` rows are all held, and of more, about `draws`."""
        layout = source.layout
        found = surveyed(
            source, np.inf if source.rows <= most else min(draws, DRAWN_NUMBERS // layout.width)
        )
        drawn = found.drawn[0] if len(found.drawn) == 1 else np.concatenate(found.drawn)
        x, y, weights, counts = layout.split(drawn)
        inputs = Inputs.of(source, found, x)
        samples = Samples.merge(inputs.variables, inputs.points(x), y, weights, counts)
        if len(inputs.variables) > 1:
            inputs = inputs.tightened(source, samples.x)
            samples = replace(samples, variables=inputs.variables)
        sizes = np.maximum(-found.low, found.high)
        # A rare value that the draw missed must not overflow when it is squared.
        scale, units = np.maximum(samples.scale, 1e-100 * layout.split(sizes[None])[1][0]), (1, 1)
        if layout.factors:
            # The draw tells what makes the mean weight of an observation about 1.
            (weight,), (count,) = layout.split(sizes[None])[2:]
            units = weight * ((weights / weight) @ (counts / count) / samples.n), count
        reader = Reader(layout, inputs, scale, samples.offset, *units)
        return Dataset(source, reader, samples, found.rows, len(drawn) == found.rows)

    @property
    def layout(self) -> Layout:
        return self.source.layout

    @property
    def ends(self) -> Array:
        """The least and the greatest value of each variable: shape (2, variables)."""
        return self.reader.inputs.ends

    @property
    def bases(self) -> list[Any]:
        """The basis that was given for each variable, or None."""
        return [*self.layout.bases, *[None] * len(self.reader.inputs.flagged)]

    def in_units(self, scale: Array, offset: Array) -> Dataset:
        """With its blocks standardised by this scale and offset."""
        return replace(self, reader=replace(self.reader, scale=scale, offset=offset))

    def drawn(self, rows: int) -> Samples:
        """At most so many rows of `samples`, in the units of the blocks."""
        return self.samples.thinned(rows).in_units(self.reader.scale, self.reader.offset)

    def total(self, job: Callable[[Samples], Total], merge: Callable[[Any, Any], Total]) -> Total:
        """One pass: the job's results on all blocks, merged."""
        return self.source.total(partial(_on_block, self.reader, job), partial(_merge_some, merge))

    def by_row(self, job: Callable[[Array, Array, Array, Array], Array]) -> Array:
        """One pass: `job(points, y, weights, counts)` for every row, in the user's order and units.

        A row that does not count has weight 0, and its y may be NaN. The job does not see a row
        that has no point in the domain: its result is NaN.
        """
        return np.concatenate(self.source.total(partial(_on_rows, self.reader, job), add))


def finished(reduced: Samples) -> Samples:
    """Rows that stand for all blocks, as clean samples."""
    factor = reduced.n / reduced.weights.sum()
    scaled = replace(reduced, weights=factor * reduced.weights, scatter=factor * reduced.scatter)
    return scaled.tidied().standardised()


def _on_block(reader: Reader, job: Callable[[Samples], Total], _: int, block: Array) -> Any:
    counted = reader.layout.counted(block)
    samples = reader(block if counted.all() else block[counted])
    with one_blas_thread():  # This may be another process than the fit's.
        return job(samples) if len(samples.x) else None


def _merge_some(merge: Callable[[Total, Total], Total], first: Any, second: Any) -> Any:
    return second if first is None else first if second is None else merge(first, second)


def _on_rows(reader: Reader, job: Callable[..., Array], _: int, block: Array) -> list[Array]:
    layout, inputs, counted = reader.layout, reader.inputs, reader.layout.counted(block)
    x, y, weights, counts = layout.split(block)
    low, high = np.transpose([variable.domain for variable in inputs.variables[: x.shape[1]]])
    low[[*inputs.codes]], high[[*inputs.codes]] = 0, np.inf
    is_inside = (np.isfinite(x) & (low <= x) & (x <= high)) | np.isnan(x) & (
        layout.missing == "learn"
    )
    rows = np.flatnonzero(counted | is_inside.all(axis=1))
    points = inputs.points(x[rows])
    is_known = ~np.isnan(points).any(axis=1)
    rows, points = rows[is_known], points[is_known]
    with one_blas_thread():
        found = job(points, y[rows], np.where(counted, weights, 0)[rows], counts[rows])
    values = np.full((len(block), *found.shape[1:]), np.nan)
    values[rows] = found
    return [values]
