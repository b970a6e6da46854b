"""A variable's domain: the one given, or one that suits its samples."""

from collections.abc import Sequence
from math import ceil, log10
from typing import Any

import numpy as np

from qtt.kernels.compiler import Array
from qtt.spaces.checks import interval
from qtt.spaces.columns import as_array, named_columns, real_numbers, time_zone
from qtt.spaces.variables import Variable

ROOM = 10  # Fewer than one sample in 20,000 leaves this many mean gaps empty at an end.


def is_pair(domain: Any) -> bool:
    """Whether `domain` is one pair (a, b) and not one for each variable."""
    return (
        named_columns(domain) is None
        and np.iterable(domain)
        and all(end is not None and np.ndim(end) == 0 for end in domain)
    )


def read_domain(pair: Any, name: str) -> tuple[float, float]:
    """A pair of numbers or dates, as numbers."""
    what = f"The domain of {name}"
    return interval(real_numbers(pair, what, finite=False).tolist(), what)


def read_domains(domain: Any, names: Sequence[str]) -> list[Any]:
    """The entry of `domain` for each variable, or None."""
    shared = domain is None or is_pair(domain)
    return [domain] * len(names) if shared else per_variable(domain, names, "domain")


def variable_on(pair: Any, name: str) -> Variable:
    """The variable that runs between a pair of numbers or dates."""
    dates = as_array(pair, name).dtype.kind == "M"
    return Variable(name, read_domain(pair, name), dates, zone=dates and time_zone(pair) or "")


def per_variable(option: Any, names: Sequence[str], what: str) -> list[Any]:
    """An entry for each variable, from a list of them or a dict by name or by position."""
    if not isinstance(option, dict):
        if not np.iterable(option) or len(list(option)) != len(names):
            raise ValueError(f"{what} needs an entry for each of {list(names)}, not {option!r}.")
        return list(option)
    entries = [None] * len(names)
    for key, entry in option.items():
        if str(key) not in names and key not in range(len(names)):
            raise ValueError(f"{what} names {key!r}, which is none of the columns {list(names)}.")
        entries[names.index(str(key)) if str(key) in names else key] = entry
    return entries


def natural_domain(values: Array) -> tuple[float, float]:
    """The samples' range, widened to round numbers where they leave room. A grid leaves none."""
    distinct = np.unique(values)
    low, high = float(distinct[0]), float(distinct[-1])
    if low == high:
        return low - max(abs(low), 1) / 2, high + max(abs(high), 1) / 2
    interval((low, high), "The range of the samples")
    gaps = distinct[1:] - distinct[:-1]
    if gaps.max() < 1.001 * gaps.min():
        return low, high
    # Where the samples thin out, as in the tails of a normal input, their own spacing counts.
    mean_gap, last = (high - low) / len(distinct), min(ROOM, len(distinct) - 1)
    below = min(max(ROOM * mean_gap, float(distinct[last]) - low), (high - low) / 2)
    above = min(max(ROOM * mean_gap, high - float(distinct[-1 - last])), (high - low) / 2)
    return 0.0 - roundest(-low, below), roundest(high, above)


def roundest(least: float, room: float) -> float:
    """The number with the fewest digits from `least` to `least + room`."""
    top = int(log10(max(abs(least), room))) + 1
    for exponent in range(min(top, 307), max(top - 15, -307), -1):
        for unit in (10, 5, 2):
            multiple = ceil(least / (unit * 10.0**exponent))
            rounded = float(f"{multiple * unit}e{exponent}")
            if least <= rounded <= least + room:
                return rounded
    return least
