"""A callable's values: checked, counted and remembered."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from qtt.functions.memory import Memory
from qtt.functions.tracing import traced_axes
from qtt.kernels.compiler import Array
from qtt.spaces.bases import Legendre
from qtt.spaces.columns import real_or_complex
from qtt.spaces.space import Axis
from qtt.spaces.variables import Variable

MOST_POINTS, MOST_NUMBERS = 2**16, 2**22  # In one call of f, whose arguments and results count.
MAX_OUTPUTS = 2048
FIRST_POINTS = 7
AMPLE = 400_000  # Evaluations for each variable that pay for a few attempts at full effort.
GOLDEN = 0.382  # A place in the domain that is unlikely to be singular.


class BudgetError(Exception):
    """The evaluations that were asked for would pass the budget."""


class Sampler:
    """Calls `f` on arrays (points, variables), at most `budget` of them, and reports their count.

    Attributes
    ----------
    units
        What each output is divided by, so that all have a size near 1.
    boxes
        For each variable, the interval whose halves, quarters and so on suit the function.
    staircase
        The axes on whose cells the function is likely to be constant, if there are such.
    visited
        Under a small budget, all the points so far. Each is evidence, at no further cost.
    """

    def __init__(
        self,
        f: Callable[[Array], Any],
        variables: Sequence[Variable],
        budget: float = np.inf,
        report: Callable[[int], object] = int,
    ) -> None:
        self.f, self.variables, self.budget, self.report = f, variables, budget, report
        self.boxes, self.staircase = [v.domain for v in variables], list[Axis]()
        self.low, self.high = np.transpose(self.boxes)
        self.evaluations, self.outputs, self.is_spent = 0, 1, False
        self.resolution = 0.0  # That of the floats which f returns.
        self.memory, self.units, self.visited = Memory(self._called), np.ones(1), list[Array]()

    def __call__(self, points: Array) -> Array:
        """The values (n, outputs) at points (n, variables), in their `units`."""
        return self.values(points) / self.units

    def at(self, shares: Array) -> Array:
        """The callable's own values, at places between each variable's ends."""
        return self.values(self.placed(shares))

    def entries(self, points: Array) -> Array:
        """One value for each point along the last axis, whose last coordinate picks an output."""
        values = []
        for part in self.batches(points.reshape(-1, points.shape[-1])):
            found = self(part[:, :-1])
            picks = (
                (np.arange(len(part)), part[:, -1].astype(int)) if self.outputs > 1 else (..., 0)
            )
            values.append(found[picks])
        return np.concatenate(values).reshape(points.shape[:-1])

    def set_units(self, sizes: Array) -> None:
        """Powers of 2, which round nothing."""
        self.units = np.ldexp(1.0, np.frexp(sizes)[1].clip(-1000, 1000))

    def prepare(self, rng: np.random.Generator) -> None:
        """A first call shows the outputs, and the cells of any function that `f` is made of."""
        axes = traced_axes(self, self.placed(rng.random((FIRST_POINTS, len(self.variables)))))
        followed = []
        for column, (variable, axis) in enumerate(zip(self.variables, axes, strict=True)):
            if axis is not None and axis.grid.level and axis.grid.base == 2:
                low, high = axis.grid.domain
                is_snug = axis.basis.size == 1 or high - low <= 4 * np.ptp(variable.domain)
                if is_snug and low <= variable.domain[0] and variable.domain[1] <= high:
                    self.boxes[column] = low, high
                    followed.append(Axis(variable, axis.grid, axis.basis))
        if [axis.basis for axis in followed] == [Legendre(0)] * len(axes):
            self.staircase = followed

    @contextmanager
    def sparing(self, share: float) -> Iterator[None]:
        """Keep a share of the remaining budget back, and stop the work where the rest runs out."""
        whole, self.budget = self.budget, (1 - share) * self.budget + share * self.evaluations
        with suppress(BudgetError):
            yield
        self.budget = whole

    def scaled(self, count: int, least: int = 1, power: float = 1 / 2) -> int:
        """Fewer under a small budget. The cost that it sets grows as the count to 1 / `power`."""
        return max(int(count * min(1, self.budget / AMPLE / len(self.variables)) ** power), least)

    def affordable(self, count: int, share: float) -> int:
        """As many of `count` points as a share of the remaining budget pays for."""
        return int(min(count, share * (self.budget - self.evaluations)))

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
        bends = np.median(np.abs(below - 2 * at + above), axis=0)
        return max(float((bends / np.abs(at).max(axis=0).clip(0.5)).max()), self.resolution / 2)

    def placed(self, shares: Array) -> Array:
        """Points from their places between each variable's ends."""
        return np.minimum(self.low + (self.high - self.low) * shares, self.high)

    def shares(self, points: Array) -> Array:
        """The inverse of `placed`."""
        return (points - self.low) / (self.high - self.low)

    def values(self, points: Array) -> Array:
        """The callable's own values (n, outputs) at points (n, variables)."""
        parts = [self._finite(part) for part in self.batches(points)]
        return parts[0] if len(parts) == 1 else np.vstack([np.empty((0, self.outputs)), *parts])

    def _finite(self, points: Array) -> Array:
        """A point that is a lone singularity, as 0 is of sin(x) / x, takes a neighbour's value."""
        values = self.memory(points)
        if np.isfinite(values).all():
            return values
        rows = np.flatnonzero(~np.isfinite(values).all(axis=1))
        # Unequal steps also leave a singular line, such as that of log|x − y|.
        steps = np.nextafter(points[rows], self.placed(np.array(GOLDEN))) - points[rows]
        nearby = self.memory(points[rows] + steps * (1 + np.arange(len(self.variables))))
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
        if self.evaluations + len(points) > self.budget:
            self.is_spent = True
            raise BudgetError
        self.evaluations += len(points)
        if self.budget * len(self.variables) <= MOST_NUMBERS:
            self.visited.append(self.shares(points))
        with np.errstate(divide="ignore", invalid="ignore"):
            result = self.f(points)
        self.report(len(points))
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
