"""Checks of single arguments, shared by the public names."""

from collections.abc import Collection
from numbers import Integral
from typing import Any

import numpy as np


def whole_number(value: Any, name: str, least: int = 0, most: int | None = None) -> int:
    if isinstance(value, bool) or not isinstance(value, (int, Integral)):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}, not {value}.")
    if most is not None and int(value) > most:
        raise ValueError(f"{name} must be at most {most}, not {value}.")
    return int(value)


def one_of(value: Any, name: str, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}.")
    return value


def interval(pair: Any, name: str = "domain") -> tuple[float, float]:
    if np.shape(pair) != (2,) or not 0 < float(pair[1]) - float(pair[0]) < np.inf:
        raise ValueError(f"{name} must be a finite pair (a, b) with a < b, not {pair!r}.")
    return float(pair[0]), float(pair[1])
