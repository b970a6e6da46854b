"""From the arguments of a fit to a `Source`: names, kinds and shapes are read here, not values."""

from dataclasses import replace
from typing import Any

import numpy as np

from qtt.data.dataset import Dataset
from qtt.data.grids import Ticks, unpack
from qtt.data.parts import (
    factor_column,
    flat,
    name_of,
    numbers,
    output_columns,
    real_and_imaginary,
    sliceable,
)
from qtt.data.samples import Samples
from qtt.data.source import Layout, Source
from qtt.functions.arguments import MAX_VARIABLES
from qtt.spaces.bases import Basis, Categories, Hermite
from qtt.spaces.categories import ABSENT, categorised, is_declared, refuse_numbers_as_text
from qtt.spaces.checks import one_of
from qtt.spaces.columns import (
    as_array,
    as_series,
    holds_text,
    is_lazy,
    named_columns,
    time_zone,
)
from qtt.spaces.domains import per_variable, read_domain, read_domains
from qtt.spaces.laws import Law, is_distribution
from qtt.spaces.variables import Variable, default_names

MISSING = ("raise", "drop", "learn")
UNBOUNDED = (-np.inf, np.inf)


def read_samples(
    x: Any, y: Any, domain: Any, endpoint: bool, weights: Any, counts: Any, bases: Any
) -> tuple[Samples, Layout]:
    """All the samples in memory, for a fit that cannot sum over blocks."""
    source = read_source(
        x, y, domain=domain, endpoint=endpoint, weights=weights, counts=counts, bases=bases
    )
    return Dataset.read(source).samples, source.layout


def read_source(
    x: Any,
    y: Any = None,
    *,
    domain: Any = None,
    endpoint: bool = True,
    weights: Any = None,
    sigma: Any = None,
    counts: Any = None,
    bases: Any = None,
    missing: str = "raise",
    has_outputs: bool = True,
    may_be_complex: bool = False,
) -> Source:
    """The samples in any of the forms that `qtt.fit_select` takes."""
    one_of(missing, "missing", MISSING)
    if weights is not None and sigma is not None:
        raise ValueError("Pass either sigma, for error bars, or weights, for relative precisions.")
    if y is None and has_outputs:
        x, y, domain = unpack(x, domain, endpoint)
    blanks, columns, tabular = _input_columns(x)
    names = [blank.name for blank in blanks]
    bases, pairs = read_bases(bases, names), read_domains(domain, names)
    if not has_outputs and any(map(is_distribution, pairs)):
        raise ValueError("The domain of a density is a pair (a, b), not a distribution.")
    if len(columns) < len(names) and not any(isinstance(basis, Categories) for basis in bases):
        # A table of numbers stays in one piece, which is quicker to slice.
        parts, kinds = columns, [(blank, columns[0]) for blank in blanks]
    else:
        columns = columns if len(columns) == len(names) else _split(columns[0])
        kinds = [_input(*each, missing) for each in zip(blanks, columns, bases, strict=True)]
        parts = [part for _, part in kinds]
    variables = [
        _bounded(variable, pair, basis)
        for (variable, _), pair, basis in zip(kinds, pairs, bases, strict=True)
    ]
    outputs, values = output_columns(y) if has_outputs else ([], [])
    if is_complex := any(part.dtype.kind == "c" for part in values):
        outputs, values = real_and_imaginary(outputs, values, may_be_complex)
    given, rows = {"weights": weights, "sigma": sigma, "counts": counts}, len(parts[0])
    factors = {
        name: factor_column(own, name, rows) for name, own in given.items() if own is not None
    }
    layout = Layout(
        tuple(variables),
        tuple(outputs),
        tuple(factors),
        tuple(bases),
        np.array([_limits(v, part) for v, (_, part) in zip(variables, kinds, strict=True)]).T,
        tabular,
        missing,
        is_complex,
    )
    labelled = [*zip(names, parts, strict=False), *factors.items()]
    _check_lengths([*zip(outputs, values, strict=False), *labelled], has_outputs)
    return Source(layout, (*parts, *values, *factors.values()))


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


def _input_columns(x: Any) -> tuple[list[Variable], list[Any], bool]:
    """The variables, a column for each or one array of numbers, and whether x was a table."""
    if (table := named_columns(x)) is not None:
        _check_variables(len(table))
        return [*map(Variable, table)], [*table.values()], True
    if isinstance(x, Ticks) or len(getattr(x, "shape", ())) == 1 or as_series(x) is not None:
        return [Variable(name_of(x) or "x", named=bool(name_of(x)))], [x], False
    array = sliceable(x, "x")
    if array.ndim not in (1, 2):
        raise ValueError(f"x must have shape (n,) or (n, variables), not {array.shape}.")
    if array.dtype.kind == "M" and time_zone(x) is not None:
        array = np.asarray(x, object)
    if array.ndim == 1:
        return [Variable(named=False)], [array], False
    _check_variables(count := array.shape[1])
    is_plain = count > 1 and array.dtype.kind in "biuf"
    blanks = [Variable(name, named=False) for name in default_names(count)]
    return blanks, [array] if is_plain else _split(array), True


def _split(table: Any) -> list[Any]:
    return [table[:, column] for column in range(table.shape[1])]


def _check_variables(count: int) -> None:
    if not 1 <= count <= MAX_VARIABLES:
        raise ValueError(
            f"x has {count} variables, and the limit is from 1 to {MAX_VARIABLES}. "
            "Put the samples in rows and the variables in columns."
        )


def _input(blank: Variable, column: Any, basis: Basis | None, missing: str) -> tuple[Variable, Any]:
    """A variable of the column's kind, and its values as numbers or dates."""
    if isinstance(column, Ticks):
        return column.variable, column
    if is_lazy(column) and not isinstance(column.dtype, np.dtype):
        column = column.compute()
    name = blank.name
    values = flat(sliceable(column, name), name)
    is_categorical = isinstance(basis, Categories) or is_declared(column)
    if not is_categorical and values.dtype.kind in "OUST":
        values = as_array(values, name)
    if is_categorical or holds_text(values):
        labels, places = categorised(values, name)
        if not is_categorical:
            refuse_numbers_as_text(labels, name)
        hole = len(labels) if missing == "learn" else np.nan
        return replace(blank, categories=(*labels, ABSENT)), np.where(places < 0, hole, places)
    if values.dtype.kind == "M":
        return replace(blank, dates=True, zone=time_zone(column) or ""), values
    return blank, numbers(values, name)


def _bounded(variable: Variable, pair: Any, basis: Basis | None) -> Variable:
    """With the domain that was given, or a distribution's support, and otherwise unbounded."""
    if is_distribution(pair):
        if variable.categories or variable.dates:
            raise ValueError(
                f"{variable.name} holds {'dates' if variable.dates else 'categories'}, and only "
                "numbers can follow a distribution. Give domain as a dict that leaves it out."
            )
        variable = replace(variable, law=Law.of(pair, variable.name))
        low, high = map(float, pair.support())
        return replace(variable, domain=UNBOUNDED if isinstance(basis, Hermite) else (low, high))
    if pair is None or variable.categories or isinstance(basis, Hermite):
        return replace(variable, domain=UNBOUNDED)
    if variable.zone and (ends := as_array(pair, variable.name)).dtype.kind == "M":
        variable.check_kind(pair, ends)
    return replace(variable, domain=read_domain(pair, variable.name))


def _limits(variable: Variable, values: Any) -> tuple[float, float]:
    """A float32 sample at an end of the domain may have been rounded past it."""
    (low, high), dtype = variable.domain, getattr(values, "dtype", np.dtype(float))
    ends = np.array([low, high], dtype if dtype.kind == "f" else float).tolist()
    return min(low, ends[0]), max(high, ends[1])


def _check_lengths(parts: list[tuple[str, Any]], has_outputs: bool) -> None:
    first, rows = "y" if has_outputs else parts[0][0], len(parts[0][1])
    for name, part in parts:
        if len(part) != rows:
            raise ValueError(
                f"The lengths differ: {name} has {len(part)} samples and {first} has {rows}. "
                f"Give {name} one entry for each row of {first}."
            )
    if not rows:
        raise ValueError("There are no samples: pass at least one.")
