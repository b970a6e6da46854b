"""Reading the arguments that the operations on functions share."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from qtt.spaces.checks import interval, whole_number
from qtt.spaces.columns import as_array, named_columns, real_numbers
from qtt.spaces.variables import Variable, default_names


def tolerance(tol: Any) -> float:
    if isinstance(tol, bool) or not isinstance(tol, Real) or not 0 <= float(tol) < 1:
        raise ValueError(f"tol is a relative error, at least 0 and below 1, not {tol!r}.")
    return float(tol)


def variables_on(domain: Any, count: int | None = None) -> list[Variable]:
    """Variables from a pair that all `count` share, a pair for each, or a dict of named pairs."""
    named = named_columns(domain)
    if named is not None:
        pairs = list(named.values())
    elif np.iterable(domain) and all(map(np.iterable, domain)):
        pairs = list(domain)
    else:
        pairs = [domain] * (count or 1)
    if not pairs or count not in (None, len(pairs)):
        raise ValueError(
            f"domain has {len(pairs)} pairs (a, b): give one for each of the "
            f"{count or 'one or more'} variables."
        )
    return [
        Variable(
            name,
            interval(real_numbers(pair, "domain").tolist()),
            dates=as_array(pair, "domain").dtype.kind == "M",
        )
        for name, pair in zip(named or default_names(len(pairs)), pairs, strict=True)
    ]


def column_of(variables: Sequence[Variable], which: Any) -> int:
    """The position of a variable given by name or position. A lone one need not be given."""
    names = [variable.name for variable in variables]
    if which is None and len(names) == 1:
        return 0
    if which is not None and not isinstance(which, str):
        return whole_number(which, "A variable's position", most=len(names) - 1)
    if which not in names:
        raise ValueError(f"Choose a variable by position, or by name from {names}, not {which!r}.")
    return names.index(which)


def columns_of(variables: Sequence[Variable], which: Any) -> list[int]:
    """The positions of one variable or several. None stands for all."""
    if which is None:
        return list(range(len(variables)))
    several = np.iterable(which) and not isinstance(which, str)
    columns = [column_of(variables, each) for each in (which if several else [which])]
    if len(set(columns)) < len(columns):
        raise ValueError(f"A variable repeats in {which!r}: give each once.")
    return columns
