"""Checked samples of any size. They stay in their blocks, and some or all are held in memory."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from operator import add
from typing import Any, TypeVar

import numpy as np

from qtt.data import rarity
from qtt.data.inputs import Inputs
from qtt.data.reader import Adjustment, Reader, Rows
from qtt.data.samples import Samples
from qtt.data.source import Layout, Source
from qtt.data.survey import surveyed
from qtt.execution.blas import one_blas_thread
from qtt.kernels.compiler import Array

Total = TypeVar("Total")

DRAWN_ROWS, DRAWN_NUMBERS = 2**18, 2**23  # The memory that a subsample may take.


@dataclass(frozen=True, eq=False)
class Dataset:
    """All the samples of a fit.

    Attributes
    ----------
    held, positions
        All the rows that count if `is_whole`, and otherwise a uniform draw; and their numbers.
    rows
        The number of rows that count.
    extremes
        The least and the greatest value in each column of the source.
    """

    source: Source
    inputs: Inputs
    held: Rows
    positions: Array
    samples: Samples
    rows: int
    is_whole: bool
    extremes: Array
    adjustments: tuple[Adjustment, ...] = ()

    @staticmethod
    def read(
        source: Source, most: float = np.inf, draws: int = DRAWN_ROWS, known: Inputs | None = None
    ) -> Dataset:
        """Check every row. Up to `most` rows are all held, and of more, about `draws`.

        The variables are found from the rows, unless they are `known`.
        """
        layout = source.layout
        found = surveyed(
            source, np.inf if source.rows <= most else min(draws, DRAWN_NUMBERS // layout.width)
        )
        x, *others = layout.split(np.concatenate(found.drawn))
        inputs = known or Inputs.of(source, found, x)
        held = Rows(inputs.points(x), *others)
        samples = Samples.merge(inputs.variables, *held)
        if len(inputs.variables) > 1 and not known:
            inputs = inputs.tightened(source, samples.x)
            if layout.outputs:
                inputs = inputs.with_margins(source, held.points, held.counts)
            samples = replace(samples, variables=inputs.variables)
        positions, extremes = np.concatenate(found.positions), np.array([found.low, found.high])
        is_whole = len(x) == found.rows
        return Dataset(source, inputs, held, positions, samples, found.rows, is_whole, extremes)

    @cached_property
    def reader(self) -> Reader:
        parts = self.inputs, self.adjustments, self.held, self.samples, self.extremes
        return Reader.suited(self.layout, *parts)

    @property
    def layout(self) -> Layout:
        return self.source.layout

    @property
    def output_ends(self) -> Array:
        """The least and the greatest y that the user gave: shape (2, outputs)."""
        return self.layout.split(self.extremes)[1]

    @property
    def ends(self) -> Array:
        """The least and the greatest value of each variable: shape (2, variables)."""
        return self.inputs.ends

    @property
    def bases(self) -> list[Any]:
        """The basis that was given for each variable, or None."""
        return [*self.layout.bases, *[None] * len(self.inputs.flagged)]

    def adjusted(self, job: Adjustment) -> Dataset:
        """With the job applied to the rows held, and to each block that `total` reads."""
        held, kept = self.held.adjusted(job)
        return replace(
            self,
            held=held,
            positions=self.positions[kept],
            samples=Samples.merge(self.inputs.variables, *held),
            adjustments=(*self.adjustments, job),
        )

    def reread(self, most: float, draws: int = DRAWN_ROWS) -> Dataset:
        """The same samples, with more of them held: the arguments are as for `read`."""
        if self.is_whole:
            return self
        again = Dataset.read(self.source, most, draws, self.inputs)
        return reduce(Dataset.adjusted, self.adjustments, again)

    def varied(self, rows: int) -> Samples:
        """Like `drawn`, with the rows of rare categories and levels. They may take a pass."""
        held, x = self.drawn(self.rows), self.samples.x
        if not self.is_whole and (columns := rarity.discrete_columns(held.variables, x)):
            tallies = (np.unique(x[:, column], return_counts=True) for column in columns)
            usual = {k: v[n >= rarity.ENOUGH] for k, (v, n) in zip(columns, tallies, strict=True)}
            rare = self.total(partial(_unusual, usual), partial(_together, rows))
            held = held.taken(_is_usual(usual, x)).joined(rare).tidied()
        return held.varied(rows)

    def in_units(self, scale: Array, offset: Array) -> Dataset:
        """With its samples and blocks standardised by this scale and offset."""
        return replace(self, samples=self.samples.in_units(scale, offset))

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


def _is_usual(usual: dict[int, Array], x: Array) -> Array:
    return np.all([np.isin(x[:, column], values) for column, values in usual.items()], axis=0)


def _unusual(usual: dict[int, Array], block: Samples) -> Samples:
    return block.taken(~_is_usual(usual, block.x))


def _together(rows: int, first: Samples, second: Samples) -> Samples:
    return first.joined(second).varied(rows)


def _on_block(reader: Reader, job: Callable[[Samples], Total], _: int, block: Array) -> Any:
    with one_blas_thread():  # This may be another process than the fit's.
        samples = reader(block)
        return job(samples) if len(samples.x) else None


def _merge_some(merge: Callable[[Total, Total], Total], first: Any, second: Any) -> Any:
    return second if first is None else first if second is None else merge(first, second)


def _on_rows(reader: Reader, job: Callable[..., Array], _: int, block: Array) -> list[Array]:
    rows, placed = reader.placed(block)
    with one_blas_thread():
        found = job(*placed)
    values = np.full((len(block), *found.shape[1:]), np.nan)
    values[rows] = found
    return [values]
