"""The lone argument of a fit: a pair, a series on its index, or values on a grid."""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np

from qtt.kernels.compiler import Array
from qtt.spaces.columns import as_array, named_columns
from qtt.spaces.domains import is_pair, variable_on
from qtt.spaces.laws import is_distribution
from qtt.spaces.variables import Variable, default_names

MAX_GRID = 2**26


@dataclass(frozen=True)
class Ticks:
    """One coordinate of some rows of a grid in C order. It is made only when it is read."""

    variable: Variable
    rows: range
    length: int
    stride: int
    endpoint: bool

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: slice) -> Ticks:
        return replace(self, rows=self.rows[rows])

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        (low, high), steps = self.variable.domain, max(self.length - self.endpoint, 1)
        places = np.arange(self.rows.start, self.rows.stop) // self.stride % self.length
        return np.where(places == steps, high, places * ((high - low) / steps) + low)


def unpack(samples: Any, domain: Any, endpoint: bool) -> tuple[Any, Any, Any]:
    """x, y and the domain."""
    if isinstance(samples, tuple) and len(samples) == 2 and np.ndim(samples[1]):
        return *samples, domain
    if domain is None and getattr(samples, "indexes", None) and hasattr(samples, "dtype"):
        if samples.ndim == 1:  # An xarray, on its coordinates.
            return _index_columns(samples.get_index(samples.dims[0])), samples, domain
        samples = samples.to_series()
    if hasattr(samples, "index") and hasattr(samples, "dtype"):
        return _index_columns(samples.index), samples, domain
    if named_columns(samples) is not None:
        raise ValueError(
            'Say which column is the output: fit_select(table[["a", "b"]], table["y"]).'
        )
    if callable(samples):
        raise TypeError("Pass samples of the function, or approximate it with qtt.interpolate.")
    shape = getattr(samples, "shape", ())
    if len(shape) > 1 and prod(shape) > MAX_GRID:
        raise ValueError(
            f"The grid has {prod(shape)} values, and the limit is {MAX_GRID}. Average "
            "neighbouring values, or pass the points and the values as x and y."
        )
    is_flat = len(shape) == 1 and np.isfinite(prod(shape))
    return _gridded(samples if is_flat else as_array(samples, "y"), domain, endpoint)


def _index_columns(index: Any) -> Any:
    return index.to_frame() if getattr(index, "nlevels", 1) > 1 else index


def _gridded(values: Any, domain: Any, endpoint: bool) -> tuple[Any, Any, Any]:
    shape = values.shape
    if domain is None and len(shape) > 1:
        raise ValueError(
            f"An array of shape {shape} could be a table or a grid. For a table, write "
            "fit_select(table[:, :-1], table[:, -1]); for a grid, write "
            f"fit_select(values, domain={[(0, 1)] * len(shape)})."
        )
    domain = (0, 1) if domain is None else domain
    pairs = [domain] if is_pair(domain) or is_distribution(domain) else domain
    given = named_columns(pairs)
    named = given or dict(zip(default_names(len(pairs)), pairs, strict=True))
    if any(map(is_distribution, named.values())):
        raise ValueError("Gridded values need pairs (a, b) as their domain. Pass x beside y.")
    if len(shape) - len(named) not in (0, 1) or (is_pair(domain) and len(shape) > 1):
        raise ValueError(
            f"Gridded values of shape {shape} need a list with a pair (a, b) for each axis "
            f"as their domain, not {domain!r}. A last axis without a pair holds the outputs."
        )
    if not prod(shape):
        raise ValueError("There are no samples: pass at least one.")
    lengths = shape[: len(named)]
    rows = range(prod(lengths))
    x = {}
    for axis, (name, pair) in enumerate(named.items()):
        variable = replace(variable_on(pair, name), named=bool(given))
        x[name] = Ticks(variable, rows, lengths[axis], prod(lengths[axis + 1 :]), endpoint)
    y = values if len(shape) == 1 else values.reshape(len(rows), -1)
    return x["x"] if is_pair(domain) else x, y, domain
