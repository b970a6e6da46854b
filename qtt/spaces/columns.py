"""Reading users' arrays, tables and dates."""

import re
from collections.abc import Callable, Iterator, Mapping, MappingView, Set
from datetime import UTC, date, datetime, timedelta
from numbers import Number
from typing import Any, cast

import numpy as np

from qtt.kernels.compiler import Array

EPOCH, SECOND = np.datetime64("1970-01-01"), np.timedelta64(1, "s")
ISO_DATE = re.compile(r"\d{4}-(0[1-9]|1[0-2])(-[0-3]\d([T ]\d\d:[\d:.+Z-]+)?)?")
DECIMAL = re.compile(r" *[-+]?\d*[.,]\d+([eE][-+]?\d+)? *")
OTHER_DATE = re.compile(r"(\d+/\d+/\d+|\d\d?-\w{1,3}-\d{2,4}|\d\d?\.\d\d?\.\d{4})([T ].*)?")
INTEGER = re.compile(r" *[-+]?\d+ *")
NO_ENTRY = frozenset(["", "-", "?", "na", "n/a", "nan", "none", "null"])
LARGEST = 1e305  # Sums of inputs, and reciprocals of their gaps, must stay within floating point.
FEW_LABELS = 20  # So many may look like numbers, as versions and sizes do.
MISSING = ("NoneType", "NAType", "NaTType")  # By name, since pandas need not be installed.


class RowError(ValueError):
    """A bad value, by its row. It stays in parts, so that a block's row can be renumbered."""

    def __init__(self, what: str, row: int, remedy: str, count: int = 0) -> None:
        super().__init__(what, row, remedy, count)

    def __str__(self) -> str:
        what, row, remedy, count = self.args
        return f"{what} in row {row}{f' (the first of {count} such values)' * (count > 1)}{remedy}"


def named_columns(table: Any) -> dict[str, Any] | None:
    """The columns of a DataFrame, a record array or a dict, by name; None for anything else."""
    if isinstance(table, np.ndarray):
        keys = table.dtype.names
    elif isinstance(table, Mapping):
        keys = table
    elif type(table).__name__ == "LazyFrame":
        raise TypeError("A lazy table holds no values yet: pass its .collect().")
    else:  # An Arrow table's `columns` are the values.
        keys = (
            table.column_names if hasattr(table, "to_batches") else getattr(table, "columns", None)
        )
    if keys is None:
        return None
    names = list(keys)
    if len(set(map(str, names))) < len(names):
        raise ValueError(f"Column names repeat in {names}: give each column its own.")
    return {str(name): table[name] for name in names}


def as_array(values: Any, name: str) -> Array:
    """An array with no masked entry, and with dates, also those in ISO text, as UTC datetime64."""
    array = _unparsed(values, name)
    if array.size and holds_text(array) and all(map(_reads_as_date, array.flat)):
        return _converted(array, _in_utc, "datetime64[us]")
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
        if finite:
            _refuse(np.isnat(array), f"{name} is missing (NaT)")
        array = (array - EPOCH if array.dtype.kind == "M" else array) / SECOND
    try:
        array = np.asarray(array, dtype=float)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must hold real numbers: {error}") from None
    if finite and not np.isfinite(array).all():
        first = array[~np.isfinite(array)][0]
        _refuse(~np.isfinite(array), f"{name} is {'NaN' if np.isnan(first) else 'infinite'}")
    return array


def labels(values: Any, name: str) -> Array:
    """Categories as text. Equal numbers give equal text, whatever their type."""
    array = _unparsed(values, name)
    if array.dtype.kind == "U":
        return array
    is_other = array.dtype == object and not all(isinstance(v, Number) for v in array.flat)
    if not is_other and not holds_text(array):
        return np.strings.mod("%.15g", real_numbers(array, name) + 0.0)
    missing = [*map(_is_missing, array.astype(object).flat)]
    _refuse(np.reshape(missing, array.shape), f"{name} is missing")
    return array.astype(str)


def refuse_merged(array: Array, numbers: Array, name: str) -> None:
    """Raise if an input's values are too large, or too close together, for floating point."""
    low, high = float(numbers.min()), float(numbers.max())
    if max(-low, high) > LARGEST or 0 < high - low < 1 / LARGEST:
        raise ValueError(
            f"{name} runs from {low:.3g} to {high:.3g}, at the edge of floating point. "
            "Change its unit, or drop values that stand for missing ones."
        )
    if array.dtype.kind not in "iuM":
        return
    is_crowded = np.ptp(numbers) < len(numbers) * np.spacing(np.abs(numbers).max())
    if is_crowded and len(np.unique(numbers)) < len(np.unique(array)):
        raise ValueError(
            f"Values of {name} differ by less than floating point can hold at their size. "
            "Subtract the first from all of them."
        )


def refuse_numbers_as_text(categories: Array, name: str) -> None:
    """Raise if text is measurements or dates that a table's reader left as they were."""
    texts = categories.tolist()
    has_hole = any(text.strip().lower() in NO_ENTRY for text in texts)
    # Whole numbers may be codes, unless a missing entry explains why they are text.
    kinds = [(DECIMAL, "numbers"), (OTHER_DATE, "dates"), *[(INTEGER, "numbers")] * has_hole]
    for pattern, kind in kinds:
        found = [*filter(pattern.fullmatch, texts)]
        if len(found) > max(FEW_LABELS, len(texts) / 2):
            raise ValueError(
                f"{name} holds {kind} as text, such as {found[0]!r}. Convert it to {kind}, or "
                "declare it categorical."
            )


def as_dates(seconds: Any) -> Array:
    """The inverse of `real_numbers` on dates. The end of an unbounded domain is NaT."""
    seconds = np.where(np.isfinite(seconds), seconds, np.nan)
    return EPOCH + np.round(np.multiply(seconds, 1e6)).astype("timedelta64[us]")


def refuse_masked(values: Any, name: str) -> None:
    """Raise if an array is masked anywhere, or one in a list is. NumPy would drop the mask."""
    if np.ma.is_masked(values):
        _refuse(np.ma.getmaskarray(values), f"{name} is masked")
    kinds = set(map(type, values)) if isinstance(values, list | tuple) else ()
    if any(issubclass(kind, np.ma.MaskedArray) for kind in kinds):
        _refuse(np.array([*map(np.ma.is_masked, values)]), f"{name} is masked")


def _unparsed(values: Any, name: str) -> Array:
    if isinstance(values, MappingView):
        values = [*cast(Any, values)]
    elif isinstance(values, Iterator | Set) or hasattr(values, "toarray"):
        raise TypeError(f"{name} is a {type(values).__name__}: make it a list or a dense array.")
    refuse_masked(values, name)
    has_zone = getattr(getattr(values, "dtype", None), "tz", None)
    try:
        array = np.asarray(values, "datetime64[us]" if has_zone else None)
    except ValueError as error:
        raise ValueError(f"{name} has rows of different lengths: {error}") from None
    if array.dtype.kind in "US" and isinstance(values, list | tuple):
        return np.array(values, dtype=object)  # NumPy would turn numbers beside text into text.
    return _typed(array) if array.dtype == object else array


def _typed(objects: Array) -> Array:
    """Dates and durations in NumPy's types, and None for any other missing value."""
    kinds = set(map(type, objects.flat))
    present = {kind for kind in kinds if kind.__name__ not in MISSING}
    if present and all(issubclass(kind, date | np.datetime64) for kind in present):
        return _converted(objects, _in_utc, "datetime64[us]")
    if present and all(hasattr(kind, "start_time") for kind in present):
        return _converted(objects, lambda period: period.start_time, "datetime64[us]")
    if present and all(issubclass(kind, timedelta) for kind in present):
        return _converted(objects, lambda duration: duration, "timedelta64[us]")
    return objects if present == kinds else _converted(objects, lambda value: value, "O")


def _converted(array: Array, convert: Callable[[Any], Any], dtype: str) -> Array:
    entries = (None if _is_missing(value) else convert(value) for value in array.flat)
    return np.fromiter(entries, dtype, array.size).reshape(array.shape)


def _is_missing(value: Any) -> bool:
    return type(value).__name__ in MISSING or value != value


def _reads_as_date(value: Any) -> bool:
    return bool(ISO_DATE.fullmatch(value)) if isinstance(value, str) else _is_missing(value)


def _in_utc(moment: Any) -> Any:
    if isinstance(moment, str):
        moment = datetime.fromisoformat(moment + "-01" * (len(moment) == len("1970-01")))
    if isinstance(moment, datetime) and moment.tzinfo:
        return moment.astimezone(UTC).replace(tzinfo=None)
    return moment


def _refuse(bad: Array, what: str) -> None:
    if bad.any():
        row = np.nonzero(np.atleast_1d(bad))[0][0]
        raise RowError(what, int(row), ": drop or fill them.", int(bad.sum()))
