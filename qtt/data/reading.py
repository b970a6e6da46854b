"""From the arguments of a fit to checked `Samples`."""

from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np

from qtt.data.samples import Samples
from qtt.functions.arguments import MAX_VARIABLES
from qtt.kernels.compiler import Array
from qtt.spaces.bases import Basis, Categories, Hermite
from qtt.spaces.columns import (
    RowError,
    as_array,
    holds_text,
    labels,
    named_columns,
    real_numbers,
    refuse_merged,
    refuse_numbers_as_text,
)
from qtt.spaces.domains import check_resolved, is_pair, natural_domain, per_variable, read_domain
from qtt.spaces.variables import Variable, default_names

MAX_OUTPUTS, MAX_GRID = 100_000, 2**26
WALL = 5


@dataclass(frozen=True)
class Labels:
    """How the user's data were laid out."""

    outputs: tuple[str, ...]
    tabular: bool


@dataclass(frozen=True, eq=False)
class Rows:
    """Samples whose outputs, weights and counts are checked. `kept` are those that count."""

    columns: dict[str, Any]
    y: Array
    weights: Array
    counts: Array
    kept: Array | slice
    labels: Labels


def read_samples(
    x: Any, y: Any, domain: Any, endpoint: bool, weights: Any, counts: Any, bases: Any
) -> tuple[Samples, Labels]:
    """Check and clean samples in any of the forms that `qtt.fit_select` takes."""
    if y is None:
        x, y, domain = unpack(x, domain, endpoint)
    rows = read_rows(x, y, weights, counts)
    y, weights, counts = (values[rows.kept] for values in (rows.y, rows.weights, rows.counts))
    check_some(len(y))
    variables, points = read_variables(rows.columns, domain, bases, rows.kept)
    samples = Samples.merge(variables, points, y, weights, counts)
    return replace(samples, variables=tightened(variables, samples.x, domain)), rows.labels


def tightened(variables: tuple[Variable, ...], rows: Array, domain: Any) -> tuple[Variable, ...]:
    """With no room past an end that several distinct `rows` reach: that is a level someone set."""
    ends = np.array([rows.min(axis=0), rows.max(axis=0)])
    is_wall = ((rows == ends[:, None]).sum(axis=1) >= WALL) & (ends[0] < ends[1])
    found, given = list(variables), read_domains(domain, [own.name for own in variables])
    for column in np.flatnonzero(is_wall.any(axis=0)):
        own = found[column]
        if given[column] is None and not own.categories and np.isfinite(own.domain[0]):
            low, high = np.where(is_wall[:, column], ends[:, column], own.domain).tolist()
            found[column] = replace(own, domain=(low, high))
    return tuple(found)


def read_rows(x: Any, y: Any, weights: Any, counts: Any) -> Rows:
    columns, tabular = input_columns(x)
    outputs, y = _output_columns(y)
    for name, column in columns.items():
        check_length(name, len(column), len(y))
    if not len(y):
        raise ValueError("There are no samples: pass at least one.")
    weights = _multipliers(weights, "weights", len(y))
    counts = _multipliers(counts, "counts", len(y))
    if counts.max() > 2**53:
        raise ValueError("counts go past 2^53. For relative precisions, pass weights.")
    kept = (weights > 0) & (counts > 0)
    chosen = slice(None) if kept.all() else kept
    return Rows(columns, y, weights, counts, chosen, Labels(outputs, tabular))


def check_length(name: str, length: int, rows: int) -> None:
    if length != rows:
        raise ValueError(
            f"The lengths differ: {name} has {length} samples and y has {rows}. "
            f"Give {name} one entry for each row of y."
        )


def check_some(kept: int) -> None:
    if not kept:
        raise ValueError("There are no samples: every weight or count is zero.")


def input_columns(x: Any) -> tuple[dict[str, Any], bool]:
    """The inputs by name, and whether they came as a table."""
    columns = named_columns(x)
    if columns is None:
        array = as_array(x, "x")
        if array.ndim == 1:
            return {_name(x, "x"): x if hasattr(x, "dtype") else array}, False
        if array.ndim != 2:
            raise ValueError(f"x must have shape (n,) or (n, variables), not {array.shape}.")
        _check_variables(array.shape[1])
        columns = dict(zip(default_names(array.shape[1]), array.T, strict=True))
    _check_variables(len(columns))
    _check_flat(columns)
    return columns, True


def _check_flat(table: dict[str, Any]) -> None:
    for name, column in table.items():
        if len(shape := getattr(column, "shape", None) or as_array(column, name).shape) != 1:
            raise ValueError(f"The column {name} must have shape (n,), not {shape}.")


def _check_variables(count: int) -> None:
    if not 1 <= count <= MAX_VARIABLES:
        raise ValueError(
            f"x has {count} variables, and the limit is from 1 to {MAX_VARIABLES}. "
            "Put the samples in rows and the variables in columns."
        )


def read_bases(bases: Any, names: list[str]) -> list[Basis | None]:
    shared = isinstance(bases, str) or not np.iterable(bases)
    entries = [bases] * len(names) if shared else per_variable(bases, names, "bases")
    for name, basis in zip(names, entries, strict=True):
        if basis is not None and not isinstance(basis, Basis):
            raise TypeError(
                f"The basis of {name} must be one like qtt.bases.Splines(), not {basis!r}. "
                "Wrap a feature map of your own in qtt.bases.Custom."
            )
    return entries


def read_variables(
    columns: dict[str, Any], domain: Any, bases: Any, rows: Array | slice
) -> tuple[tuple[Variable, ...], Array]:
    """The variables, and the chosen rows of their values."""
    names = list(columns)
    options = zip(names, read_domains(domain, names), read_bases(bases, names), strict=True)
    read = [read_variable(name, columns[name], pair, basis, rows) for name, pair, basis in options]
    for variable, values in read:
        check_resolved(values, variable.domain, variable.name)
    return tuple(variable for variable, _ in read), np.stack([values for _, values in read], axis=1)


def read_domains(domain: Any, names: list[str]) -> list[Any]:
    shared = domain is None or is_pair(domain)
    return [domain] * len(names) if shared else per_variable(domain, names, "domain")


def is_categorical(column: Any, array: Array, basis: Basis | None) -> bool:
    return _is_declared(column, basis) or holds_text(array)


def _is_declared(column: Any, basis: Basis | None) -> bool:
    kind = type(getattr(column, "dtype", None)).__name__
    return kind.startswith(("Categorical", "Enum")) or isinstance(basis, Categories)


def read_variable(
    name: str, column: Any, domain: Any, basis: Basis | None, rows: Array | slice
) -> tuple[Variable, Array]:
    array = as_array(column, name)
    if is_categorical(column, array, basis):
        categories, codes = np.unique(labels(column, name)[rows], return_inverse=True)
        if not _is_declared(column, basis):
            refuse_numbers_as_text(categories, name)
        span = (-0.5, len(categories) - 0.5)
        return Variable(name, span, categories=tuple(categories.tolist())), codes.astype(float)

    numbers, dates = real_numbers(array, name), array.dtype.kind == "M"
    refuse_merged(array, numbers, name)
    if isinstance(basis, Hermite):
        return Variable(name, (-np.inf, np.inf), dates), numbers[rows]
    if domain is None:
        return Variable(name, natural_domain(numbers[rows]), dates), numbers[rows]
    low, high = read_domain(domain, name)
    variable = Variable(name, (low, high), dates)
    # A float32 sample at an end of the domain may have been rounded past it.
    ends = np.array([low, high], array.dtype if array.dtype.kind == "f" else float)
    beyond = ((numbers < min(low, float(ends[0]))) | (numbers > max(high, float(ends[1]))))[rows]
    if beyond.any():
        row = np.arange(len(numbers))[rows][beyond.argmax()]
        raise RowError(
            f"{name} = {variable.text(numbers[row])}",
            int(row),
            f" is outside the domain, {variable.describe()}. "
            "Widen the domain, or drop such samples.",
        )
    return variable, np.clip(numbers[rows], low, high)


def unpack(samples: Any, domain: Any, endpoint: bool) -> tuple[Any, Any, Any]:
    """x, y and the domain, from the single argument: a pair, a Series or gridded values."""
    if isinstance(samples, tuple) and len(samples) == 2 and np.ndim(samples[1]):
        return *samples, domain
    if domain is None and getattr(samples, "indexes", None) and hasattr(samples, "dtype"):
        samples = samples.to_series()  # An xarray, on its coordinates.
    if hasattr(samples, "index") and hasattr(samples, "dtype"):
        index = samples.index
        return index if index.nlevels == 1 else index.to_frame(), samples, domain
    if named_columns(samples) is not None:
        raise ValueError(
            'Say which column is the output: fit_select(table[["a", "b"]], table["y"]).'
        )
    if callable(samples):
        raise TypeError("Pass samples of the function, or approximate it with qtt.interpolate.")
    if (size := prod(getattr(samples, "shape", ()))) > MAX_GRID:
        raise ValueError(
            f"The grid has {size} values, and the limit is {MAX_GRID}. Average neighbouring "
            "values, or pass the points and the values as x and y."
        )
    values = as_array(samples, "y")
    if domain is None and values.ndim > 1:
        raise ValueError(
            f"An array of shape {values.shape} could be a table or a grid. For a table, write "
            "fit_select(table[:, :-1], table[:, -1]); for a grid, write "
            f"fit_select(values, domain={[(0, 1)] * values.ndim})."
        )
    domain = (0, 1) if domain is None else domain
    pairs = [domain] if is_pair(domain) else domain
    named = named_columns(pairs) or dict(zip(default_names(len(pairs)), pairs, strict=True))
    if values.ndim - len(named) not in (0, 1) or (is_pair(domain) and values.ndim > 1):
        raise ValueError(
            f"Gridded values of shape {values.shape} need a list with a pair (a, b) for each axis "
            f"as their domain, not {domain!r}. A last axis without a pair holds the outputs."
        )
    if not values.size:
        raise ValueError("There are no samples: pass at least one.")
    axes = []
    for (name, pair), length in zip(named.items(), values.shape, strict=False):
        variable = grid_ends(name, pair)
        axes.append(variable.shown(np.linspace(*variable.domain, length, endpoint=endpoint)))
    points = [mesh.ravel() for mesh in np.meshgrid(*axes, indexing="ij")]
    x = points[0] if is_pair(domain) else dict(zip(named, points, strict=True))
    return x, real_numbers(values, "y").reshape(len(points[0]), -1), domain


def grid_ends(name: str, pair: Any) -> Variable:
    return Variable(name, read_domain(pair, name), as_array(pair, name).dtype.kind == "M")


def _output_columns(y: Any) -> tuple[tuple[str, ...], Array]:
    if (count := prod(getattr(y, "shape", ())[1:])) > MAX_OUTPUTS:
        raise ValueError(
            f"y has {count} outputs, and the limit is {MAX_OUTPUTS}. "
            "Put the samples in rows and the outputs in columns."
        )
    if table := named_columns(y):
        _check_flat(table)
        columns = [real_numbers(column, name) for name, column in table.items()]
        for name, column in zip(table, columns, strict=True):
            check_length(name, len(column), len(columns[0]))
        return tuple(table), np.stack(columns, axis=1)
    values = real_numbers(y, _name(y, "y"))
    if values.ndim == 1 or values.shape[1:] == (1,):
        return (_name(y, "y"),), values.reshape(-1, 1)
    if values.ndim != 2 or not values.shape[1]:
        raise ValueError(f"y must have shape (n,) or (n, outputs), not {values.shape}.")
    return tuple(f"y{column}" for column in range(values.shape[1])), values


def _multipliers(values: Any, name: str, rows: int) -> Array:
    if values is None:
        return np.ones(rows)
    values = real_numbers(values, name).ravel()
    check_length(name, len(values), rows)
    if (values < 0).any():
        raise RowError(f"{name} is negative", int((values < 0).argmax()), ": use 0 or more.")
    return values


def _name(series: Any, default: str) -> str:
    name = getattr(series, "name", None)
    return default if name is None or name == "" else str(name)
