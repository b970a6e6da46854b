"""A user's callable as a checked function of an array of points."""

from collections.abc import Callable
from inspect import Parameter, signature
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
    variables = variables_on(domain, None if arguments in (0, 1, None) else arguments)
    separate = arguments not in (0, 1) or len(variables) == 1
    has_dates = any(variable.dates for variable in variables)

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


def _required_arguments(f: Callable[..., Any]) -> int | None:
    """None for ``f(*x)``, which takes as many as there are variables."""
    if isinstance(f, np.ufunc):
        return f.nin
    try:
        parameters = signature(f).parameters.values()
    except ValueError:  # Some compiled callables have no signature.
        return 1
    if [p.kind for p in parameters if p.kind != p.KEYWORD_ONLY] == [Parameter.VAR_POSITIONAL]:
        return None
    return sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters)
