"""A function's inputs: their names, domains and kinds, and how points are read against them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from qtt.kernels.compiler import Array
from qtt.spaces.columns import as_array, as_dates, labels, named_columns, real_numbers

OUTSIDE = ("raise", "clip", "nan")


@dataclass(frozen=True)
class Variable:
    """One input. Inside the library, dates are seconds since 1970 and categories 0, 1, 2, ..."""

    name: str = "x"
    domain: tuple[float, float] = (0.0, 1.0)
    dates: bool = False
    categories: tuple[str, ...] = ()

    def read(self, values: Any, finite: bool = True) -> Array:
        """A user's values as numbers. An unknown category is NaN unless they must be `finite`."""
        if self.categories:
            found, inverse = np.unique(labels(values, self.name), return_inverse=True)
            codes = {label: code for code, label in enumerate(self.categories)}
            if finite and (unknown := set(found.tolist()) - set(codes)):
                raise ValueError(
                    f"{self.name} = {min(unknown)!r} is none of the categories "
                    f'{self.categories}. Pass outside="nan", or fit with samples of it.'
                )
            return np.array([codes.get(label, np.nan) for label in found.tolist()], float)[inverse]
        array = as_array(values, self.name)
        if array.size and (array.dtype.kind == "M") != self.dates:
            kind = "dates" if self.dates else "numbers"
            raise ValueError(f"{self.name} holds {kind}, so pass {kind}, not {array.dtype}.")
        return real_numbers(array, self.name, finite)

    def shown(self, numbers: Any) -> Array:
        """The inverse of `read`."""
        if self.categories:
            codes = np.clip(np.round(numbers).astype(int), 0, len(self.categories) - 1)
            return np.array(self.categories)[codes]
        return as_dates(numbers) if self.dates else np.asarray(numbers)

    def describe(self) -> str:
        if self.categories:
            return f"{self.name} in {len(self.categories)} categories"
        return f"{self.name} in [{self.text(self.domain[0])}, {self.text(self.domain[1])}]"

    def text(self, number: float) -> str:
        if self.dates:
            return str(np.datetime_as_string(as_dates(number), unit="auto"))
        return repr(float(number)).removesuffix(".0")

    def confine(self, numbers: Array, outside: str) -> Array:
        """Points past the domain moved to its ends or made NaN, if `outside` allows either."""
        low, high = self.domain
        if not numbers.size or (low <= numbers.min() and numbers.max() <= high):
            return numbers
        if outside == "clip":
            return np.clip(numbers, low, high)
        beyond = (numbers < low) | (numbers > high)
        if outside == "raise":
            raise ValueError(
                f"{self.name} = {self.text(numbers[beyond][0])} is outside the domain, "
                f'{self.describe()}. Pass outside="clip" or outside="nan", or use a wider domain.'
            )
        return np.where(beyond, np.nan, numbers)


def read_points(
    variables: Sequence[Variable], arguments: Sequence[Any], outside: str, tabular: bool
) -> tuple[Array, tuple[int, ...]]:
    """The arguments of a call as an array (points, variables), and the shape of the result.

    With `tabular`, a column of shape (n, 1) counts as n rows of one variable.
    """
    columns = arguments if len(arguments) != 1 else _columns(variables, arguments[0], tabular)
    if len(columns) != len(variables):
        raise ValueError(
            f"Expected {len(variables)} variables ({', '.join(v.name for v in variables)}) but "
            f"got {len(columns)}. Pass an array with a column for each, or an argument for each."
        )
    numbers = np.broadcast_arrays(
        *(
            variable.confine(variable.read(column, finite=outside != "nan"), outside)
            for variable, column in zip(variables, columns, strict=True)
        )
    )
    stacked = numbers[0] if len(numbers) == 1 else np.stack(numbers)
    return stacked.reshape(len(numbers), numbers[0].size).T, numbers[0].shape


def _columns(variables: Sequence[Variable], x: Any, tabular: bool) -> Sequence[Any]:
    names, table = [variable.name for variable in variables], named_columns(x)
    if table is None and len(names) > 1 and hasattr(x, "keys") and set(names) <= set(x.keys()):
        return [x[name] for name in names]  # One row of a pandas table.
    if table is None:
        if len(variables) == 1 and not (tabular and np.shape(x)[1:] == (1,)):
            return [x]
        array = np.atleast_1d(as_array(x, "x"))
        return [array[..., column] for column in range(array.shape[-1])]
    if missing := [name for name in names if name not in table]:
        if names == default_names(len(names)):
            return list(table.values())
        raise ValueError(f"The table lacks the columns {missing}; it has {list(table)}.")
    return [table[name] for name in names]


def default_names(count: int) -> list[str]:
    return ["x"] if count == 1 else [f"x{column}" for column in range(count)]
