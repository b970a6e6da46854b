"""Checked samples that stay in their blocks."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from qtt.data import reading, survey
from qtt.data.samples import Samples
from qtt.data.source import Source
from qtt.execution.executor import one_blas_thread
from qtt.kernels.compiler import Array
from qtt.spaces.columns import RowError
from qtt.spaces.variables import Variable

Total = TypeVar("Total")

DRAWN_NUMBERS = 2**23


@dataclass(frozen=True, eq=False)
class Reader:
    """Turns a surveyed block into unsorted `Samples`, in the units that all blocks share."""

    variables: tuple[Variable, ...]
    scale: Array
    offset: Array
    weight_unit: float
    count_unit: float

    def __call__(self, *block: Any) -> Samples:
        rows = reading.read_rows(*block)
        y, weights, counts = (values[rows.kept] for values in (rows.y, rows.weights, rows.counts))
        x = np.empty((len(y), len(self.variables)))
        for own, variable, column in zip(x.T, self.variables, rows.columns.values(), strict=True):
            np.clip(variable.read(column, finite=False)[rows.kept], *variable.domain, out=own)
        y = y / self.scale
        y -= self.offset / self.scale
        if block[2] is not None or block[3] is not None:
            weights = weights / self.weight_unit * (counts / self.count_unit)
            counts = np.maximum(counts, 1)
        scatter = np.broadcast_to(0.0, y.shape)
        return Samples(self.variables, x, y, weights, counts, scatter, self.scale, self.offset)


@dataclass(frozen=True, eq=False)
class Chunks:
    """All the samples of a fit, and a random part of them in memory.

    Attributes
    ----------
    ends
        The least and the greatest value of each variable: shape (2, variables).
    rows
        The number of rows that count.
    """

    source: Source
    reader: Reader
    subsample: Samples
    ends: Array
    labels: reading.Labels
    rows: int

    @staticmethod
    def read(source: Source, bases: Any, draws: int) -> Chunks:
        """Check every row, and draw about so many."""
        draws = min(draws, DRAWN_NUMBERS // source.width)
        found = _surveyed(source, bases, draws / source.rows)
        if found.kept < source.rows / 2:
            found = _surveyed(source, bases, draws / found.kept)
        drawn = np.vstack(found.drawn)
        variables, points, ends = _variables(found, source)
        subsample = Samples.merge(variables, points, drawn[:, :-2], *drawn[:, -2:].T)
        # A rare value that the draw missed must not overflow when it is squared.
        scale = np.maximum(subsample.scale, 1e-100 * found.largest[:-2])
        weight, count = found.largest[-2:]
        # The draw tells what makes the mean weight of an observation about 1.
        mean = (drawn[:, -2] / weight) @ (drawn[:, -1] / count) / subsample.n
        reader = Reader(variables, scale, subsample.offset, weight * mean, count)
        return Chunks(source, reader, subsample, ends, found.labels, found.kept)

    def total(self, job: Callable[[Samples], Total], merge: Callable[[Any, Any], Total]) -> Total:
        """One pass: the job's results on all blocks, merged."""
        return self.source.total(partial(_on_block, self.reader, job), partial(_merge_some, merge))

    def drawn(self, rows: int) -> Samples:
        """At most so many rows of the subsample, in the units of the blocks."""
        return self.subsample.thinned(rows).in_units(self.reader.scale, self.reader.offset)


def finished(reduced: Samples) -> Samples:
    """Rows that stand for all blocks, as clean samples."""
    factor = reduced.n / reduced.weights.sum()
    scaled = replace(reduced, weights=factor * reduced.weights, scatter=factor * reduced.scatter)
    return scaled.tidied().standardised()


def _on_block(reader: Reader, job: Callable[[Samples], Total], _: int, *block: Any) -> Any:
    samples = reader(*block)
    with one_blas_thread():  # This may be another process than the fit's.
        return job(samples) if len(samples.x) else None


def _merge_some(merge: Callable[[Total, Total], Total], first: Any, second: Any) -> Any:
    return second if first is None else first if second is None else merge(first, second)


def _surveyed(source: Source, bases: Any, share: float) -> survey.Survey:
    found = source.total(partial(survey.survey, source.domain, bases, share), survey.merged)
    if isinstance(found, RowError):
        raise found
    reading.check_some(found.kept)
    return found


def _variables(found: survey.Survey, source: Source) -> tuple[tuple[Variable, ...], Array, Array]:
    """The variables of all rows, the points of the subsample, and the ends of each variable."""
    names, draws = list(found.columns), sum(map(len, found.drawn))
    variables, points, ends = [], [], []
    domains = reading.read_domains(source.domain, names)
    for name, pair, basis in zip(names, domains, found.bases, strict=True):
        column = np.concatenate(found.columns[name] + found.witnesses[name])
        variable, values = reading.read_variable(name, column, pair, basis, slice(None))
        low, high = float(values.min()), float(values.max())
        if pair is None and basis is None and _is_even(values, source.rows):
            variable = replace(variable, domain=(low, high))
        variables.append(variable)
        points.append(values[:draws])
        ends.append((low, high))
    drawn, extremes = np.stack(points, axis=1), np.transpose(ends)
    distinct = np.unique(np.vstack([drawn, extremes]), axis=0) if len(names) > 1 else extremes
    return reading.tightened(tuple(variables), distinct, source.domain), drawn, extremes


def _is_even(values: Array, rows: int) -> bool:
    """Whether the values lie on an even grid of so many points: it leaves no room at its ends."""
    steps = (values - values.min()) / (np.ptp(values) or 1) * (rows - 1)
    return bool(steps.any() and np.abs(steps - steps.round()).max() < 1e-3)
