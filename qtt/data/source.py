"""The user's arrays, cut into blocks of rows and never held whole."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial, reduce
from math import prod
from typing import Any, TypeVar

import numpy as np

from qtt.data.reading import check_length, grid_ends, unpack
from qtt.execution.executor import report, threaded
from qtt.kernels.compiler import Array
from qtt.spaces.domains import is_pair
from qtt.spaces.variables import Variable

Total = TypeVar("Total")

BLOCK_ROWS, BLOCK_NUMBERS = 2**18, 2**21
MERGED_AT_ONCE = 4


@dataclass(frozen=True)
class Zeros:
    """Some rows of a column that is made only when it is read."""

    rows: range

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: slice) -> Zeros:
        return replace(self, rows=self.rows[rows])

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.zeros(len(self))


@dataclass(frozen=True)
class Ticks(Zeros):
    """Some rows of an even grid of so many steps."""

    variable: Variable
    steps: int

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        low, high = self.variable.domain
        places = np.arange(self.rows.start, self.rows.stop) * ((high - low) / self.steps) + low
        return self.variable.shown(np.minimum(places, high))


@dataclass(frozen=True, eq=False)
class Source:
    """The x, y, weights and counts of a fit, in any containers that can be sliced."""

    arrays: tuple[Any, Any, Any, Any]
    domain: Any
    rows: int

    @staticmethod
    def of(
        x: Any, y: Any, domain: Any, endpoint: bool, weights: Any, counts: Any, fewest: int
    ) -> Source | None:
        """The arguments of a fit, or None if they are few enough to be read whole."""
        if y is None:
            if isinstance(x, tuple) and len(x) == 2 or hasattr(x, "iloc"):
                x, y, domain = unpack(x, domain, endpoint)
            elif (domain is None or is_pair(domain)) and len(getattr(x, "shape", ())) == 1:
                domain = (0, 1) if domain is None else domain
                x, y = Ticks(range(len(x)), grid_ends("x", domain), len(x) - endpoint), x
        if y is None or (rows := _length(y)) <= fewest:
            return None
        for name, array in (("x", x), ("weights", weights), ("counts", counts)):
            for part, column in (array if isinstance(array, Mapping) else {name: array}).items():
                check_length(part, rows if column is None else _length(column), rows)
        return Source((x, y, weights, counts), domain, rows)

    @staticmethod
    def without_outputs(x: Any, domain: Any, counts: Any, fewest: int) -> Source | None:
        return Source.of(x, Zeros(range(_length(x))), domain, True, None, counts, fewest)

    @property
    def variables(self) -> int:
        return _width(self.arrays[0])

    @property
    def width(self) -> int:
        """The number of inputs and outputs."""
        return self.variables + _width(self.arrays[1])

    def total(self, job: Callable[..., Total], merge: Callable[[Total, Total], Total]) -> Total:
        """Merge `job(first row, x, y, weights, counts)` over the blocks, keeping their order."""
        step = int(np.clip(BLOCK_NUMBERS // max(self.width, 1), 1, BLOCK_ROWS))
        starts = range(0, self.rows, step)
        blocks = zip(starts, *(_blocks(array, starts) for array in self.arrays), strict=True)
        if any(map(_is_lazy, self.arrays)):
            found = _on_dask(job, merge, blocks)
        else:
            found = reduce(merge, threaded(lambda block: job(*block), blocks))
        report(1)
        return found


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


def _blocks(array: Any, starts: range) -> Iterator[Any]:
    if array is None:
        return (None for _ in starts)
    if isinstance(array, Mapping):
        blocks = zip(*(_blocks(column, starts) for column in array.values()), strict=True)
        return (dict(zip(array, block, strict=True)) for block in blocks)
    if _is_lazy(array):
        from dask.array import asarray

        even = asarray(array).rechunk((starts.step, *array.shape[1:]))
        return iter(even.to_delayed(optimize_graph=False).ravel())
    return (getattr(array, "iloc", array)[start : start + starts.step] for start in starts)


def _is_lazy(array: Any) -> bool:
    if isinstance(array, Mapping):
        return any(map(_is_lazy, array.values()))
    return hasattr(array, "__dask_graph__") and array.__dask_graph__() is not None


def _length(array: Any) -> int:
    if isinstance(array, Mapping):
        return max(map(_length, array.values()), default=0)
    return len(array) if hasattr(array, "__len__") and getattr(array, "shape", None) != () else 0


def _width(array: Any) -> int:
    if isinstance(array, Mapping):
        return len(array)
    return prod(array.shape[1:] if hasattr(array, "shape") else np.shape(array[:1])[1:])
