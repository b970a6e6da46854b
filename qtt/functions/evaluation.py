"""Evaluation at many points: look-up tables laid out as a program for one kernel."""

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any

import numpy as np

from qtt.functions.complex_values import as_pairs
from qtt.functions.tables import CELLWISE, Table, merged_tables
from qtt.kernels import cells
from qtt.kernels.compiler import Array, plain
from qtt.network.network import Network
from qtt.spaces.bases import Legendre
from qtt.spaces.cellwise import cellwise
from qtt.spaces.space import Axis, Space

# From so many points on, tables of so many numbers repay the time to build them.
SOME, MANY = 2**12, 2**18
BUDGETS = {0: 2**11, SOME: 2**16, MANY: 2**19}
CACHED_NUMBERS = 2**15  # The widest result for a block of points should stay in the cache.
GROUPED_BLOCK = 1024  # Enough points that many look up the same large entry.
MOST_NUMBERS = 2**21  # In any one array for a block of points.
BATCH_WORK = 2**33  # Points times entries in one call of the kernel, which Ctrl-C cannot stop.


def computed_at(
    compute: Callable[[Array], Array], points: Array, shape: tuple[int, ...], outside: str
) -> Any:
    """Values in the `shape` of a query, with NaN at points marked as past the domain."""
    if outside == "nan":
        known = np.isfinite(points).all(axis=1)
        found = compute(points[known])
        values = np.full((len(points), *found.shape[1:]), np.nan, np.result_type(found, float))
        values[known] = found
    else:
        values = compute(points)
    return values.reshape(shape + values.shape[1:])[()]


class Evaluator:
    """Picks tables by the size of the call alone, so that a call always gives the same bits."""

    def __init__(self, space: Space, network: Network) -> None:
        self.given_as, self.is_complex = (space, network), network.is_complex
        if self.is_complex:
            space, network = as_pairs(space, network)
        self.space, self.network = space, network
        self.runs: dict[int, Callable[[Array, Array], Array]] = {}
        self.given = [column for column, axis in enumerate(space.axes) if not _cells_of(axis)]
        self.nothing = np.empty((0, 0))
        self.batch = max(BATCH_WORK // sum(tensor.size for tensor in network.tensors), SOME)
        if features := sum(space.axes[column].basis.size for column in self.given):
            self.batch = min(self.batch, max(64, MOST_NUMBERS // features))
        self.batch = min(self.batch, MOST_NUMBERS)
        simple = not any(v.dates or v.categories for v in space.variables)
        simple = simple and not self.given and space.outputs == 1
        self.bounds = [variable.domain for variable in space.variables] if simple else None

    def __reduce__(self) -> tuple[type, tuple[Space, Network]]:
        """A pickle leaves the tables out."""
        return Evaluator, self.given_as

    def at_plain_point(self, x: tuple[object, ...]) -> float | None:
        """The value at a number for each variable, or None if they need reading and checking."""
        if self.bounds is None or len(x) != len(self.bounds):
            return None
        for number, (low, high) in zip(x, self.bounds, strict=True):
            if not isinstance(number, (float, int)) or not low <= number <= high:
                return None
        # Single points tend to come in a long loop, which repays tables of a middling size.
        run = self.runs.get(BUDGETS[SOME]) or self.prepared(SOME)
        return run(np.array(x, float)[:, None], self.nothing)[0, 0]

    def prepared(self, count: int) -> Callable[[Array, Array], Array]:
        """The kernel, as a function of points (variables, n) and of the features it is given."""
        budget = max(budget for least, budget in BUDGETS.items() if count >= least)
        if budget not in self.runs:
            shared = budget // (1 + len(self.space.sizes) // 64)
            tables = merged_tables(self.space, self.network, shared)
            self.runs[budget] = _Program(self.space).kernel(tables)
        return self.runs[budget]

    def __call__(self, points: Array) -> Array:
        """The values (n, outputs) at points (n, variables)."""
        values = self._real(points)
        return values.view(complex) if self.is_complex else values

    def _real(self, points: Array) -> Array:
        run, axes = self.prepared(len(points)), self.space.axes
        if points.shape[1] != len(axes):
            raise ValueError(f"Expected {len(axes)} variables but got {points.shape[1]}.")
        if len(points) <= self.batch and not (self.given and len(points)):
            return run(plain(points.T), self.nothing)
        parts = []
        for start in range(0, len(points), self.batch):
            x = plain(points[start : start + self.batch].T)
            features = [axes[k].features(x[k], axes[k].grid.level) for k in self.given]
            parts.append(run(x, plain(np.vstack(features)) if features else self.nothing))
        return np.vstack(parts)


class _Program:
    """Gives each vector its place in the kernel's memory, and lists the steps that fill them."""

    def __init__(self, space: Space) -> None:
        self.space, self.used = space, 1  # The first place holds the number 1.
        self.places: dict[object, int] = {}
        self.steps: list[tuple[int, ...]] = []
        self.digits: list[tuple[int, ...]] = []

    def kernel(self, tables: list[Table]) -> Callable[[Array, Array], Array]:
        variables = []
        edges: list[float] = []
        for column, axis in enumerate(self.space.axes):
            own, size = _cells_of(axis) or ([], axis.basis.size)
            place, is_given = self._reserve(column, size), not _cells_of(axis)
            variables.append((axis.grid.count, size, place, is_given, len(edges), len(own)))
            edges += own
        tensors = [self._arranged(table) for table in tables]
        widest = max(prod(tensor.shape[2:]) for _, tensor in tensors)
        self.scratch, start = [self._reserve(None, widest) for _ in range(2)], 0
        for table, (inputs, tensor) in zip(tables, tensors, strict=True):
            self._contract(table, inputs, tensor.shape, start)
            start += tensor.size
        grouped = widest * GROUPED_BLOCK <= MOST_NUMBERS and any(
            len(tensor) > 1 and tensor[0].size >= 2 * cells.LARGE_ENTRY for _, tensor in tensors
        )
        return partial(
            cells.evaluate,
            np.concatenate([tensor for _, tensor in tensors], axis=None),
            np.array([*np.ravel([axis.grid.domain for axis in self.space.axes]), *edges]),
            np.array(variables, np.int64),
            np.array(self.steps, np.int64),
            np.array(self.digits, np.int64).reshape(-1, 4),
            self.used,
            GROUPED_BLOCK if grouped else min(max(CACHED_NUMBERS // widest, 48), 256),
        )

    def _arranged(self, table: Table) -> tuple[list[object], Array]:
        """What a table is contracted with, the longest first, and its axes in that order."""
        sizes = dict(zip(table.legs, table.tensor.shape[1:], strict=True))
        inputs = [leg for leg in table.legs if leg in self.places]
        inputs.sort(key=lambda leg: -sizes[leg])
        result = [leg for leg in table.legs if leg not in inputs]
        tensor = table.tensor.transpose(0, *(1 + table.legs.index(leg) for leg in inputs + result))
        self._reserve(table, width := prod(sizes[leg] for leg in result))
        return inputs, tensor.reshape(len(tensor), *[sizes[leg] for leg in inputs] or [1], width)

    def _contract(
        self, table: Table, inputs: list[object], shape: tuple[int, ...], at: int
    ) -> None:
        first, stride = len(self.digits), prod(shape)
        for digits in table.digits:
            stride //= digits.size
            self.digits.append((*digits, stride))
        kind = cells.LOOKED_UP if shape[0] > 1 else cells.SHARED
        vectors = [self.places[leg] for leg in inputs] or [0]
        for k, vector in enumerate(vectors):
            target = self.places[table] if k == len(vectors) - 1 else self.scratch[k % 2]
            sizes = shape[k + 1], prod(shape[k + 2 :])
            self.steps.append((kind, at, vector, target, *sizes, first, len(self.digits)))
            kind, at = cells.COMPUTED, target

    def _reserve(self, owner: object, size: int) -> int:
        self.places[owner], self.used = self.used, self.used + size
        return self.places[owner]


def _cells_of(axis: Axis) -> tuple[list[float], int] | None:
    """The edges of a basis's own cells and its polynomials in each, if the kernel can make it."""
    if isinstance(axis.basis, Legendre):
        return [], axis.basis.size
    if isinstance(axis.basis, CELLWISE) and not axis.grid.level:
        edges, coefficients = cellwise(axis.basis)
        return edges.tolist(), coefficients.shape[2]
    return None
