"""A user's columns as arrays of numbers that can be sliced."""

from math import prod
from typing import Any

import numpy as np

from qtt.spaces.columns import (
    as_series,
    is_lazy,
    named_columns,
    real_numbers,
    real_or_complex,
    unparsed,
)

MAX_OUTPUTS = 100_000


def sliceable(values: Any, name: str) -> Any:
    """Numbers and dates stay where they are, on disk or in Dask. All else is read into memory."""
    if type(values) is np.ndarray:
        return unparsed(values, name)
    dtype = getattr(values, "dtype", None)
    is_numeric = isinstance(dtype, np.dtype) and dtype.kind in "biufmM" and np.ndim(values)
    if not is_numeric or hasattr(values, "toarray"):
        return unparsed(values, name)
    if isinstance(values, np.matrix) or as_series(values) is not None:
        return np.asarray(values)
    if not is_lazy(values):
        return values
    from dask.array import asarray

    array = values.to_dask_array() if hasattr(values, "to_dask_array") else asarray(values)
    return array.copy().compute_chunk_sizes() if np.isnan(array.size) else array


def output_columns(y: Any) -> tuple[list[str], list[Any]]:
    """The names of the outputs, and arrays that hold them side by side."""
    if table := named_columns(y):
        parts = [_outputs(flat(sliceable(own, name), name), name) for name, own in table.items()]
        return list(table), parts
    name = name_of(y) or "y"
    values = sliceable(y, name)
    if values.ndim not in (1, 2) or values.shape[1:] == (0,):
        raise ValueError(f"y must have shape (n,) or (n, outputs), not {values.shape}.")
    if (count := values.shape[1] if values.ndim == 2 else 1) > MAX_OUTPUTS:
        raise ValueError(
            f"y has {count} outputs, and the limit is {MAX_OUTPUTS}. "
            "Put the samples in rows and the outputs in columns."
        )
    return [name] if count == 1 else [f"y{k}" for k in range(count)], [_outputs(values, name)]


def real_and_imaginary(
    names: list[str], values: list[Any], allowed: bool
) -> tuple[list[str], list[Any]]:
    """The real and the imaginary part of each output, in turn."""
    if not allowed:
        raise ValueError("y is complex: pass its real and imaginary parts separately.")
    pairs = [
        np.stack([own.real, own.imag], -1)
        for own in (real_or_complex(v, "y", False) for v in values)
    ]
    parts = [f"{part} {name}" for name in names for part in ("Re", "Im")]
    return parts, [pair.reshape(len(pair), prod(pair.shape[1:])) for pair in pairs]


def factor_column(values: Any, name: str, rows: int) -> Any:
    """Weights, error bars or counts: one number for all, or one for each row or grid point."""
    if table := named_columns(values):
        values = np.column_stack([unparsed(column, name) for column in table.values()])
    values = numbers(sliceable(values, name), name)
    if not values.ndim:
        return np.broadcast_to(values, rows)
    return values if values.ndim == 1 else np.ravel(values)


def numbers(values: Any, name: str) -> Any:
    return values if values.dtype.kind in "biufmM" else real_numbers(values, name, finite=False)


def _outputs(values: Any, name: str) -> Any:
    return values if values.dtype.kind in "biufmM" else real_or_complex(values, name, finite=False)


def flat(values: Any, name: str) -> Any:
    if values.ndim != 1:
        raise ValueError(f"The column {name} must have shape (n,), not {values.shape}.")
    return values


def name_of(series: Any) -> str:
    # The name of a Dask array is a hash, and that of an HDF5 dataset a path.
    name = getattr(series, "name", None) if hasattr(series, "rename") else None
    return "" if name is None else str(name)
