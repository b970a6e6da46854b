"""The periods that a user gave."""

from datetime import timedelta
from numbers import Real
from typing import Any

import numpy as np

from qtt.kernels.compiler import Array
from qtt.spaces.domains import per_variable
from qtt.spaces.variables import Variable

MOST_KNOWN = 8
MOST_CYCLES = 1e9  # Over the domain. Floating-point numbers must resolve the phase.


def known_frequencies(periods: Any, variables: tuple[Variable, ...]) -> list[Array]:
    """A frequency vector for each of `periods`: one, several, or a dict from column to either."""
    names = [variable.name for variable in variables]
    if isinstance(periods, dict):
        entries = per_variable(periods, names, "periods")
    else:
        dated = [variable.dates for variable in variables]
        if len(variables) > 1 and sum(dated) != 1 and _listed(periods):
            raise ValueError(
                f"Say which of the columns {names} has each period, as in "
                f"periods={{{names[0]!r}: {periods!r}}}."
            )
        entries = [periods if is_dated or len(dated) == 1 else None for is_dated in dated]
    frequencies = [
        unit / period
        for unit, variable, entry in zip(np.eye(len(names)), variables, entries, strict=True)
        for period in sorted({_read(each, variable) for each in _listed(entry)})
    ]
    if len(frequencies) > MOST_KNOWN:
        raise ValueError(
            f"periods has {len(frequencies)} values, and the limit is {MOST_KNOWN}. Leave out the "
            "harmonics of a period: its shape holds them."
        )
    return frequencies


def _listed(entry: Any) -> list[Any]:
    if entry is None:
        return []
    return list(entry) if np.iterable(entry) and not isinstance(entry, str) else [entry]


def _read(period: Any, variable: Variable) -> float:
    """A period in the variable's own numbers."""
    if variable.categories:
        raise ValueError(f"{variable.name} holds categories, which have no period.")
    is_duration = isinstance(period, timedelta | np.timedelta64)
    is_number = isinstance(period, Real) and not isinstance(period, bool) and not is_duration
    if not (is_duration if variable.dates else is_number):
        kind = "dates" if variable.dates else "numbers"
        example = 'a duration such as np.timedelta64(7, "D")' if variable.dates else "a number"
        raise TypeError(f"{variable.name} holds {kind}, so a period is {example}, not {period!r}.")
    if isinstance(period, np.timedelta64):  # A month or a year becomes its mean length.
        is_calendar = np.datetime_data(period.dtype)[0] in "MY"
        period = (period.astype("m8[s]") if is_calendar else period) / np.timedelta64(1, "s")
    length = period.total_seconds() if isinstance(period, timedelta) else float(period)
    if not np.ptp(variable.domain) / MOST_CYCLES < length < np.inf:
        raise ValueError(
            f"A period must be positive, finite and over {1 / MOST_CYCLES:g} of the domain, "
            f"{variable.describe()}, not {period!r}."
        )
    return length
