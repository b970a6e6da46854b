"""Reading users' arrays, tables and dates."""

from collections.abc import Mapping
from datetime import UTC, date, datetime
from typing import Any

import numpy as np

from qtt.kernels.compiler import Array

EPOCH, SECOND = np.datetime64("1970-01-01"), np.timedelta64(1, "s")


class RowError(ValueError):
    """A bad value, by its row. It stays in parts, so that a block's row can be renumbered."""

    def __init__(self, what: str, row: int, remedy: str, count: int = 0) -> None:
        super().__init__(what, row, remedy, count)

    def __str__(self) -> str:
        what, row, remedy, count = self.args
        return f"{what} in row {row}{f' (the first of {count} such values)' * bool(count)}{remedy}"


def named_columns(table: Any) -> dict[str, Any] | None:
    """The columns of a DataFrame or a dict, by name; None for anything else."""
    if not isinstance(table, Mapping) and not hasattr(table, "columns"):
        return None
    names = list(table if isinstance(table, Mapping) else table.columns)
    if len(set(map(str, names))) < len(names):
        raise ValueError(f"Column names repeat in {names}: give each column its own.")
    return {str(name): table[name] for name in names}


def as_array(values: Any, name: str) -> Array:
    """An array with dates as datetime64 in UTC, and no masked entry."""
    if np.ma.is_masked(values):
        _refuse(np.ma.getmaskarray(values), f"{name} is masked")
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} has rows of different lengths: {error}") from None
    if array.dtype.kind in "US" and isinstance(values, list | tuple):
        return np.array(values, dtype=object)  # NumPy would turn numbers beside text into text.
    if array.dtype == object and array.size and all(isinstance(v, date) for v in array.flat):
        _refuse(array != array, f"{name} is missing (NaT)")
        return np.array([*map(_in_utc, array.flat)], "datetime64[us]").reshape(array.shape)
    return array


def holds_text(array: Array) -> bool:
    return array.dtype.kind in "UST" or (
        array.dtype == object and any(isinstance(value, str) for value in array.flat)
    )


def real_numbers(values: Any, name: str, finite: bool = True) -> Array:
    """Values as float64, with dates and durations in seconds. May share the input's memory."""
    array = as_array(values, name)
    if array.dtype.kind == "c":
        raise ValueError(f"{name} is complex: pass its real and imaginary parts separately.")
    if holds_text(array):
        raise ValueError(f"{name} holds text: convert it to numbers.")
    if array.dtype.kind in "mM":
        array = (array - EPOCH if array.dtype.kind == "M" else array) / SECOND
    try:
        array = np.asarray(array, dtype=float)
    except TypeError as error:
        raise ValueError(f"{name} must hold real numbers, none missing: {error}") from None
    if finite and not np.isfinite(array).all():
        first = array[~np.isfinite(array)][0]
        _refuse(~np.isfinite(array), f"{name} is {'NaN' if np.isnan(first) else 'infinite'}")
    return array


def labels(values: Any, name: str) -> Array:
    """Categories as text. Equal numbers give equal text, whatever their type."""
    array = as_array(values, name)
    if array.dtype.kind == "U":
        return array
    if not holds_text(array):
        return np.strings.mod("%.15g", real_numbers(array, name) + 0.0)
    missing = [not isinstance(value, str | bytes | int) for value in array.astype(object).flat]
    _refuse(np.reshape(missing, array.shape), f"{name} is missing")
    return array.astype(str)


def as_dates(seconds: Any) -> Array:
    """The inverse of `real_numbers` on dates."""
    return EPOCH + np.round(np.multiply(seconds, 1e6)).astype("timedelta64[us]")


def _in_utc(moment: date) -> date:
    if isinstance(moment, datetime) and moment.tzinfo:
        return moment.astimezone(UTC).replace(tzinfo=None)
    return moment


def _refuse(bad: Array, what: str) -> None:
    if bad.any():
        row = np.nonzero(np.atleast_1d(bad))[0][0]
        raise RowError(what, int(row), ": drop or fill them.", int(bad.sum()))
