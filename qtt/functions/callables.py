"""A user's callable as a checked function of an array of points."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from qtt.functions.arguments import variables_on
from qtt.kernels.compiler import Array
from qtt.spaces.variables import Variable


def as_array_call(f: Any, domain: Any) -> tuple[Callable[[Array], Any], list[Variable]]:
    """A call that takes numbers (points, variables), and those variables."""
    if not callable(f):
        raise TypeError("f must be callable. For values on a grid, use qtt.compress.")
    arguments = _required_arguments(f)
    variables = variables_on(domain, arguments if arguments > 1 else None)
    separate, has_dates = arguments > 1 or len(variables) == 1, any(v.dates for v in variables)

    def call(points: Array) -> Any:
        columns: Any = points.T.copy()
        if has_dates:
            columns = [v.shown(x) for v, x in zip(variables, columns, strict=True)]
        try:
            return f(*columns) if separate else f(np.transpose(columns).copy())
        except (TypeError, ValueError) as error:
            error.add_note("f is called on arrays. If it takes only numbers, pass np.vectorize(f).")
            raise

    return call, variables


def _required_arguments(f: Callable[..., Any]) -> int:
    if isinstance(f, np.ufunc):
        return f.nin
    try:
        parameters = inspect.signature(f).parameters.values()
    except ValueError:  # Some compiled callables have no signature.
        return 1
    return sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters)
