"""A user's callable, behind one checked interface."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from qtt.functions.arguments import variables_on
from qtt.kernels.compiler import Array
from qtt.spaces.columns import real_or_complex

MOST_POINTS, MOST_NUMBERS = 2**16, 2**22  # In one call of f, whose arguments and results count.
MAX_OUTPUTS = 2048
GOLDEN = 0.382  # A place in the domain that is unlikely to be singular.


class Sampler:
    """Calls `f` on arrays of points, and counts them."""

    def __init__(self, f: Callable[..., Any], domain: Any) -> None:
        if not callable(f):
            raise TypeError("f must be callable. For values on a grid, use qtt.compress.")
        self.f, self.arguments = f, _required_arguments(f)
        self.variables = variables_on(domain, self.arguments if self.arguments > 1 else None)
        self.low, self.high = np.transpose([variable.domain for variable in self.variables])
        self.has_dates = any(variable.dates for variable in self.variables)
        self.evaluations, self.outputs = 0, 1
        self.resolution = 0.0  # That of the floats which f returns.

    def __call__(self, points: Array) -> Array:
        """The values (n, outputs) at points (n, variables)."""
        return np.vstack([self._finite(part) for part in self.batches(points)])

    def entries(self, points: Array) -> Array:
        """One value for each point along the last axis, whose last coordinate picks an output."""
        values = [
            self._finite(part[:, :-1])[np.arange(len(part)), part[:, -1].astype(int)]
            for part in self.batches(points.reshape(-1, points.shape[-1]))
        ]
        return np.concatenate(values).reshape(points.shape[:-1])

    def batches(self, rows: Array, points_each: int = 1) -> list[Array]:
        """Runs of rows, each of which stands for so many points, that suit one call of `f`."""
        points = min(MOST_POINTS, MOST_NUMBERS // (len(self.variables) + self.outputs))
        step = max(1, points // points_each)
        return [rows[start : start + step] for start in range(0, len(rows), step)]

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

    def shares(self, points: Array) -> Array:
        """The inverse of `placed`."""
        return (points - self.low) / (self.high - self.low)

    def _finite(self, points: Array) -> Array:
        """A point that is a lone singularity, as 0 is of sin(x) / x, takes a neighbour's value."""
        values = self._called(points)
        if np.isfinite(values).all():
            return values
        rows, values = np.flatnonzero(~np.isfinite(values).all(axis=1)), values.copy()
        nearby = self._called(np.nextafter(points[rows], self.placed(np.array(GOLDEN))))
        if np.isfinite(nearby).all():
            values[rows] = nearby
            return values
        row = rows[np.isfinite(nearby).all(axis=1).argmin()]
        pairs = zip(self.variables, points[row], strict=True)
        where = ", ".join(f"{variable.name} = {variable.text(x)}" for variable, x in pairs)
        raise ValueError(
            f"f is {values[row, np.isfinite(values[row]).argmin()]} at {where}. Narrow the domain "
            "to where f is defined, or give it a value there with np.where."
        )

    def _called(self, points: Array) -> Array:
        self.evaluations += len(points)
        separate = self.arguments > 1 or len(self.variables) == 1
        columns: Any = points.T.copy()
        if self.has_dates:
            columns = [v.shown(x) for v, x in zip(self.variables, columns, strict=True)]
        try:
            with np.errstate(divide="ignore", invalid="ignore"):
                result = self.f(*columns) if separate else self.f(np.transpose(columns).copy())
        except (TypeError, ValueError) as error:
            error.add_note("f is called on arrays. If it takes only numbers, pass np.vectorize(f).")
            raise
        values = real_or_complex(result, "The result of f", finite=False)
        if values.ndim > 2 or values.shape[:1] not in ((), (len(points),)) or not values.size:
            raise ValueError(
                f"f turned {len(points)} points into an array of shape {values.shape}. It must "
                "give a value, or a row of outputs, for each point. Several variables come as one "
                "argument each, or as the columns of one array."
            )
        if (dtype := np.asarray(result).dtype).kind in "fc":
            self.resolution = float(np.finfo(dtype).eps)
        self.outputs = values.shape[1] if values.ndim == 2 else 1
        if self.outputs > MAX_OUTPUTS:
            raise ValueError(
                f"f has {self.outputs} outputs, and the limit is {MAX_OUTPUTS}. "
                "If they run along a grid, make that one more variable."
            )
        return np.broadcast_to(values.reshape(-1, self.outputs), (len(points), self.outputs))


def _required_arguments(f: Callable[..., Any]) -> int:
    if isinstance(f, np.ufunc):
        return f.nin
    try:
        parameters = inspect.signature(f).parameters.values()
    except ValueError:  # Some compiled callables have no signature.
        return 1
    return sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters)
