"""A user's callable, behind one checked interface."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from qtt.functions.arguments import variables_on
from qtt.kernels.compiler import Array
from qtt.spaces.columns import real_numbers

BATCH = 2**16


class Sampler:
    """Calls `f` on arrays of points, and counts them."""

    def __init__(self, f: Callable[..., Any], domain: Any) -> None:
        if not callable(f):
            raise TypeError("f must be callable. For values on a grid, use qtt.compress.")
        self.f, self.arguments = f, _required_arguments(f)
        self.variables = variables_on(domain, self.arguments if self.arguments > 1 else None)
        self.low, self.high = np.transpose([variable.domain for variable in self.variables])
        self.evaluations = 0
        self.resolution = 0.0  # That of the floats which f returns.

    def __call__(self, points: Array) -> Array:
        """The values (n, outputs) at points (n, variables)."""
        self.evaluations += len(points)
        return np.vstack([self._batch(points[k : k + BATCH]) for k in range(0, len(points), BATCH)])

    def entries(self, points: Array) -> Array:
        """One value for each point along the last axis, whose last coordinate picks an output."""
        flat = points.reshape(-1, points.shape[-1])
        values = self(flat[:, :-1])[np.arange(len(flat)), flat[:, -1].astype(int)]
        return values.reshape(points.shape[:-1])

    def noise(self, points: Array) -> float:
        """The relative error of the values, judged by how they bend over a few steps of floats."""
        step = 16 * np.spacing(np.maximum(np.abs(self.low), np.abs(self.high)))
        shifted = np.vstack([points - step, points, points + step]).clip(self.low, self.high)
        below, at, above = np.split(self(shifted), 3)
        bends = np.median(np.abs(below - 2 * at + above).max(axis=1))
        return max(float(bends / (np.abs(at).max() or 1)), self.resolution / 2)

    def placed(self, shares: Array) -> Array:
        """Points from their places between each variable's ends."""
        return np.minimum(self.low + (self.high - self.low) * shares, self.high)

    def _batch(self, points: Array) -> Array:
        columns = [v.shown(x.copy()) for v, x in zip(self.variables, points.T, strict=True)]
        separate = self.arguments > 1 or len(columns) == 1
        try:
            result = self.f(*columns) if separate else self.f(np.column_stack(columns))
        except (TypeError, ValueError) as error:
            error.add_note("f is called on arrays. If it takes only numbers, pass np.vectorize(f).")
            raise
        values = real_numbers(result, "The result of f", finite=False)
        if values.ndim > 2 or values.shape[:1] not in ((), (len(points),)) or not values.size:
            raise ValueError(
                f"f turned {len(points)} points into an array of shape {values.shape}. It must "
                "give a value, or a row of outputs, for each point. Several variables come as one "
                "argument each, or as the columns of one array."
            )
        if (dtype := np.asarray(result).dtype).kind == "f":
            self.resolution = float(np.finfo(dtype).eps)
        values = np.broadcast_to(values, (len(points), *values.shape[1:])).reshape(len(points), -1)
        if not np.isfinite(values).all():
            row, output = np.argwhere(~np.isfinite(values))[0]
            pairs = zip(self.variables, points[row], strict=True)
            where = ", ".join(f"{variable.name} = {variable.text(x)}" for variable, x in pairs)
            raise ValueError(
                f"f is {values[row, output]} at {where}. Narrow the domain to where f is defined, "
                "or give it a value there with np.where."
            )
        return values


def _required_arguments(f: Callable[..., Any]) -> int:
    if isinstance(f, np.ufunc):
        return f.nin
    try:
        parameters = inspect.signature(f).parameters.values()
    except ValueError:  # Some compiled callables have no signature.
        return 1
    return sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters)
