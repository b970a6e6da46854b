"""The user's samples as one table of unchecked numbers, read a block of rows at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np

from qtt.data.grids import Ticks
from qtt.execution.executor import report, threaded
from qtt.kernels.compiler import Array
from qtt.spaces.bases import Basis
from qtt.spaces.columns import is_lazy, real_numbers
from qtt.spaces.variables import Variable

Total = TypeVar("Total")

BLOCK_ROWS, BLOCK_NUMBERS = 2**18, 2**21
MERGED_AT_ONCE = 4


@dataclass(frozen=True, eq=False)
class Layout:
    """The columns of the table: the inputs, the outputs, and then any weights and counts.

    Attributes
    ----------
    variables
        The inputs, with the domains that were given and all the categories that they hold.
    factors
        Which of "weights", "sigma" and "counts" were given.
    limits
        The least and the greatest value that each input may have: shape (2, variables).
    tabular
        Whether the inputs came as a table.
    is_complex
        Whether each pair of outputs is the real and the imaginary part of one.
    """

    variables: tuple[Variable, ...]
    outputs: tuple[str, ...]
    factors: tuple[str, ...]
    bases: tuple[Basis | None, ...]
    limits: Array
    tabular: bool
    missing: str
    is_complex: bool

    @property
    def names(self) -> list[str]:
        return [*(variable.name for variable in self.variables), *self.outputs, *self.factors]

    @property
    def width(self) -> int:
        return len(self.variables) + len(self.outputs) + len(self.factors)

    @property
    def has_sigma(self) -> bool:
        """Whether the weights are 1/σ², from error bars."""
        return "sigma" in self.factors

    def split(self, block: Array) -> tuple[Array, Array, Array, Array]:
        """x, y, weights and counts. With no outputs, y is a column of zeros."""
        inputs, last = len(self.variables), self.width - len(self.factors)
        given, ones = dict(zip(self.factors, block.T[last:], strict=True)), np.ones(len(block))
        y = np.array(block[:, inputs:last], order="C") if self.outputs else 0 * ones[:, None]
        weights = given["sigma"] ** -2 if self.has_sigma else given.get("weights", ones)
        return block[:, :inputs], y, weights, given.get("counts", ones)

    def counted(self, block: Array) -> Array:
        """Which rows count: those with weight, and without a missing value that drops them."""
        last = self.width - len(self.factors)
        counted: Array = np.all(block[:, last:] > 0, axis=1)
        if self.missing != "raise":
            first = len(self.variables) if self.missing == "learn" else 0
            counted &= ~np.isnan(block[:, first:last]).any(axis=1)
        return counted


@dataclass(frozen=True, eq=False)
class Source:
    """Arrays of numbers or dates that can be sliced. Side by side, they hold the columns."""

    layout: Layout
    parts: tuple[Any, ...]

    @property
    def rows(self) -> int:
        return len(self.parts[0])

    @property
    def is_grid(self) -> bool:
        """Whether the values came as a grid of several variables."""
        return len(self.layout.variables) > 1 and isinstance(self.parts[0], Ticks)

    def column(self, place: int) -> Any:
        """One column as the user holds it."""
        for part in self.parts:
            if place < (width := _width(part)):
                break
            place -= width
        return part[:, place] if len(getattr(part, "shape", ())) == 2 else part

    def kind(self, place: int) -> str:
        """NumPy's letter for the type of a column."""
        return getattr(self.column(place), "dtype", np.dtype(float)).kind

    def total(
        self, job: Callable[[int, Array], Total], merge: Callable[[Total, Total], Total]
    ) -> Total:
        """Merge `job(first row, block)` over the blocks, keeping their order."""
        step = min(max(BLOCK_NUMBERS // self.layout.width, 1), BLOCK_ROWS)
        starts, task = range(0, self.rows, step), partial(_on_parts, job)
        blocks = zip(starts, *(_blocks(part, starts) for part in self.parts), strict=True)
        if any(map(is_lazy, self.parts)):
            found = _on_dask(task, merge, blocks)
        elif len(starts) == 1:
            found = task(*next(blocks))
        else:
            found = reduce(merge, threaded(lambda block: task(*block), blocks))
        report(1)
        return found


def _on_parts(job: Callable[[int, Array], Total], start: int, *parts: Any) -> Total:
    # In Fortran order, so that work on columns is quick even if they are few.
    columns = [np.atleast_2d(real_numbers(part, "A column", finite=False).T) for part in parts]
    block = np.empty((sum(map(len, columns)), columns[0].shape[1]))
    return job(start, np.concatenate(columns, out=block).T)


def _on_dask(
    job: Callable[..., Total], merge: Callable[..., Total], blocks: Iterable[Any]
) -> Total:
    """Run on the user's own client or scheduler."""
    from dask import delayed

    shared = delayed(partial(partial, job))()  # One task holds the job, for all to use.
    parts = [shared(*block) for block in blocks]
    while len(parts) > 1:
        groups = (parts[i : i + MERGED_AT_ONCE] for i in range(0, len(parts), MERGED_AT_ONCE))
        parts = [delayed(reduce)(merge, group) for group in groups]
    return parts[0].compute()


def _blocks(part: Any, starts: range) -> Iterator[Any]:
    if is_lazy(part):
        even = part.rechunk((starts.step, *part.shape[1:]))
        return iter(even.to_delayed(optimize_graph=False).ravel())
    return (part[start : start + starts.step] for start in starts)


def _width(part: Any) -> int:
    return part.shape[1] if len(getattr(part, "shape", ())) == 2 else 1
