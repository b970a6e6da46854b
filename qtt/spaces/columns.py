"""Reading users' arrays and tables."""

from collections.abc import Iterable, Iterator, Mapping, MappingView, Set
from typing import Any, cast

import narwhals as nw
import numpy as np
from narwhals import dependencies

from qtt.kernels.compiler import Array
from qtt.spaces import dates

COMPLEX = (complex, np.complexfloating)
PLAIN = (np.ndarray, list, tuple, float, int)  # Asking narwhals about these would slow each call.


def named_columns(table: Any) -> dict[str, Any] | None:
    """The columns of a DataFrame, a record array or a dict, by name; None for anything else."""
    names = getattr(getattr(table, "dtype", None), "names", None)
    if isinstance(table, Mapping):
        names = table
    elif names is None and not isinstance(table, PLAIN):
        names = _frame_columns(table)
    if names is None:
        return None
    if len(set(map(str, names))) < len(names):
        raise ValueError(f"Column names repeat in {list(names)}: give each column its own.")
    return {str(name): table[name] for name in names}


def as_series(values: Any) -> Any:
    """A column of pandas, polars or Arrow as a narwhals Series; None for anything else."""
    if isinstance(values, PLAIN) or is_lazy(values):
        return None
    pandas, arrow = dependencies.get_pandas(), dependencies.get_pyarrow()
    if pandas and isinstance(values, pandas.Index | pandas.api.extensions.ExtensionArray):
        values = pandas.Series(values, copy=False)
    elif arrow and isinstance(values, arrow.Array):
        values = arrow.chunked_array([values])
    series = nw.from_native(values, series_only=True, pass_through=True)
    return series if isinstance(series, nw.Series) else None


def is_lazy(values: Any) -> bool:
    """Whether Dask has yet to compute the values."""
    return hasattr(values, "__dask_graph__") and values.__dask_graph__() is not None


def unparsed(values: Any, name: str) -> Array:
    """An array in memory. A masked or null entry is NaN, NaT or None, and dates are in UTC."""
    if type(values) is np.ndarray and values.dtype != object:
        return values
    if isinstance(values, MappingView):
        values = [*cast(Any, values)]
    elif isinstance(values, Iterator | Set) or hasattr(values, "toarray"):
        raise TypeError(f"{name} is a {type(values).__name__}: make it a list or a dense array.")
    elif is_lazy(values):
        values = values.compute()
    if (series := as_series(values)) is not None:
        values = np.ma.array(series.to_numpy(), mask=series.is_null().to_numpy())
    elif isinstance(values, list | tuple) and _holds(values, np.ma.MaskedArray):
        values = [_filled(each) if np.ma.isMaskedArray(each) else each for each in values]
    try:
        array = _filled(values) if np.ma.is_masked(values) else np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} has rows of different lengths: {error}") from None
    if array.dtype.kind in "US" and isinstance(values, list | tuple):
        return np.array(values, dtype=object)  # NumPy would turn numbers beside text into text.
    return dates.typed(array) if array.dtype == object else array


def as_array(values: Any, name: str) -> Array:
    """Like `unparsed`, with ISO text read as dates."""
    array = unparsed(values, name)
    if array.size and holds_text(array) and all(map(dates.reads_as_date, array.flat)):
        return dates.in_utc(array)
    return array


def holds_text(array: Array) -> bool:
    return array.dtype.kind in "UST" or (
        array.dtype == object and any(isinstance(value, str) for value in array.flat)
    )


def real_numbers(values: Any, name: str, finite: bool = True) -> Array:
    """Values as float64, with dates and durations in seconds. May share the input's memory."""
    array = real_or_complex(values, name, finite)
    if array.dtype.kind == "c":
        raise ValueError(f"{name} is complex: pass its real and imaginary parts separately.")
    return array


def real_or_complex(values: Any, name: str, finite: bool = True) -> Array:
    """Like `real_numbers`, but complex values come back as complex128."""
    array = as_array(values, name)
    if holds_text(array):
        raise ValueError(f"{name} holds text: convert it to numbers.")
    if array.dtype.kind in "mM":
        array = (array - dates.EPOCH if array.dtype.kind == "M" else array) / dates.SECOND
    is_complex = array.dtype.kind == "c" or array.dtype == object and _holds(array.flat, COMPLEX)
    try:
        array = np.asarray(array, dtype=complex if is_complex else float)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must hold real numbers: {error}") from None
    if finite and not np.isfinite(array).all():
        refuse_masked(values, name)
        bad = ~np.isfinite(array)
        refuse(bad, f"{name} is {'NaN' if np.isnan(array[bad][0]) else 'infinite'}")
    return array


def time_zone(values: Any) -> str | None:
    """The zone of some dates, as `dates.zone_of` gives it."""
    if isinstance(dtype := getattr(values, "dtype", None), np.dtype) and dtype.kind == "M":
        return None
    series = as_series(values.compute() if is_lazy(values) else values)
    entries = np.asarray(values, object).flat if series is None else series.drop_nulls().head(1)
    return dates.zone_of(next((each for each in entries if not dates.is_missing(each)), None))


def refuse_masked(values: Any, name: str) -> None:
    """Raise if an array is masked anywhere. NumPy would drop the mask."""
    if np.ma.is_masked(values):
        refuse(np.ma.getmaskarray(values), f"{name} is masked")


def refuse(bad: Array, what: str) -> None:
    if bad.any():
        row = np.nonzero(np.atleast_1d(bad))[0][0]
        raise ValueError(f"{what} in {first_of(int(row), int(bad.sum()))}: drop or fill them.")


def first_of(row: int, count: int) -> str:
    return f"row {row}" + f" (the first of {count} such values)" * (count > 1)


def _frame_columns(table: Any) -> list[Any] | None:
    if is_lazy(table):  # narwhals leaves Dask to a plugin.
        return None if hasattr(table, "dtype") else list(table.columns)
    try:
        frame = nw.from_native(table, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise ValueError(f"Column names repeat: give each column its own. {error}") from None
    if isinstance(frame, nw.LazyFrame):
        raise TypeError("A lazy table holds no values yet: pass its .collect().")
    return frame.columns if isinstance(frame, nw.DataFrame) else None


def _holds(values: Iterable[Any], kind: Any) -> bool:
    return any(issubclass(own, kind) for own in set(map(type, values)))


def _filled(masked: Any) -> Array:
    kind, mask, data = masked.dtype.kind, np.ma.getmaskarray(masked), np.ma.getdata(masked)
    hole = np.array("NaT", data.dtype) if kind in "mM" else np.nan if kind in "biufc" else None
    return np.where(mask, cast(Any, hole), data)
