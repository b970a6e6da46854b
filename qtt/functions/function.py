"""A function stored as a tree tensor network."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from qtt.functions.tables import merge_cores
from qtt.kernels.cells import look_up
from qtt.kernels.compiler import Array, plain
from qtt.network import rounding
from qtt.network.algebra import add
from qtt.network.network import Network
from qtt.selection import complexities
from qtt.spaces.bases import Legendre
from qtt.spaces.checks import one_of
from qtt.spaces.space import Axis, Space
from qtt.spaces.tree import Tree
from qtt.spaces.variables import OUTSIDE, Variable, read_points

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BLOCK_NUMBERS = 2**21  # How many numbers the messages of a block of points may hold.
SMALL_TABLE, LARGE_TABLE = 2**10, 2**17
ROUNDING_ERROR = 1e-15


@dataclass(frozen=True, eq=False, repr=False)
class Function:
    """An immutable function of one or more variables.

    Get one from `qtt.fit_select`, `qtt.fit_fixed` or `qtt.load`.

    Attributes
    ----------
    space
        Its variables, their cells and features, and its number of outputs.
    network
        Its coefficients in those features.
    outside
        What it does past its domain: ``"raise"``, ``"clip"`` or ``"nan"``.
    tabular
        Whether it was learned from a table, so that an array (n, 1) is n points and gives n values.
    """

    space: Space
    network: Network
    outside: str = "raise"
    tabular: bool = False

    def __post_init__(self) -> None:
        one_of(self.outside, "outside", OUTSIDE)
        if self.network.sizes != self.space.sizes:
            raise ValueError(
                f"The network's leaves have sizes {self.network.sizes}, not {self.space.sizes}."
            )

    @staticmethod
    def from_train(
        axes: Sequence[Axis], cores: Sequence[Array], order: Sequence[int] | None = None
    ) -> Function:
        """A function from unchecked cores on the leaves in `order`, digits indexed plainly."""
        space = Space(tuple(axes))
        scaled = [
            core / np.sqrt(core.shape[1]) if space.is_digit(leaf) else core
            for leaf, core in zip(order or range(len(cores)), cores, strict=True)
        ]
        return Function(space, Network.from_cores(scaled, order))

    def __call__(self, *x: Any, outside: str | None = None) -> Any:
        """The values at some points.

        Parameters
        ----------
        *x
            For one variable, a number or an array of any shape. For several, an array with the
            variables along its last axis, a table with their names, or one argument for each.
        outside
            Overrides the function's own rule for points past the domain.

        Returns
        -------
        float or ndarray
            A value for each point. Several outputs add a last axis.
        """
        if len(x) == 1 and isinstance(x[0], float) and outside is None:
            low, high, look = self._scalar_path
            if low <= x[0] <= high:
                return look(np.array(x))[0]
        return self.at_points(self.values, x, outside)

    def at_points(
        self, compute: Callable[[Array], Array], x: Sequence[Any], outside: str | None
    ) -> Any:
        """Read the arguments of a call, `compute` on clean points, and shape the result."""
        outside = one_of(self.outside if outside is None else outside, "outside", OUTSIDE)
        points, shape = read_points(self.variables, x, outside, self.tabular)
        if outside == "nan":
            known = np.isfinite(points).all(axis=1)
            found = compute(points[known])
            values = np.full((len(points), *found.shape[1:]), np.nan)
            values[known] = found
        else:
            values = compute(points)
        return values.reshape(shape + values.shape[1:])[()]

    def values(self, points: Array) -> Array:
        """The values at an unchecked float array (n, variables): shape (n,) or (n, outputs)."""
        if self._is_train:
            look = self._large_tables if len(points) > 4096 else self._small_tables
            return look(plain(points[:, 0]))
        values = np.empty((len(points), self.outputs))
        step = max(64, BLOCK_NUMBERS // (sum(self.network.ranks) + max(self.space.sizes)))
        for start in range(0, len(points), step):
            features = partial(self.space.features, points[start : start + step])
            top = self.network.messages(features, last=self.tree.root)[-1]
            values[start : start + step] = top.T @ self._output_matrix
        return values if self.outputs > 1 else values[:, 0]

    @property
    def variables(self) -> tuple[Variable, ...]:
        """Each input's name and domain."""
        return self.space.variables

    @property
    def outputs(self) -> int:
        """The number of outputs."""
        return self.space.outputs

    @property
    def domain(self) -> Any:
        """The pair (a, b), or one for each variable."""
        return self._each(
            [tuple(v.shown(v.domain)) if v.dates else v.domain for v in self.variables]
        )

    @property
    def level(self) -> Any:
        """The number of digits, or a tuple with one for each variable."""
        return self._each([axis.grid.level for axis in self.space.axes])

    @property
    def degree(self) -> Any:
        """The degree within a cell (None for a basis without one), or a tuple of them."""
        return self._each([getattr(axis.basis, "degree", None) for axis in self.space.axes])

    @cached_property
    def tree(self) -> Tree:
        """The tree over the leaves: variable by variable, its digits and then its local leaf."""
        return Tree(self.network.tree.nested[0]) if self.outputs > 1 else self.network.tree

    @property
    def ranks(self) -> dict[tuple[int, ...], int]:
        """The rank of each node of `tree`."""
        return dict(zip(self.tree.nodes, self.network.ranks, strict=False))

    @property
    def shapes(self) -> complexities.Shapes:
        """The shapes of the tensors of `tree`, and of the matrix that mixes outputs if needed."""
        shapes = self.network.shapes[: self.tree.root + 1]
        rank = shapes[-1][-1]
        return shapes if rank == self.outputs else (*shapes, (rank, self.outputs))

    @property
    def complexity(self) -> int:
        """The representation complexity: the number of entries in all tensors."""
        return complexities.representation(self.shapes)

    def rescaled(self, scale: Array, offset: Array) -> Function:
        """``scale * f + offset``, with an entry of each for each output."""
        network, constant = self.network, self.space.constant()
        if offset.any():
            # Shifting first rounds every output relative to its own scale.
            constant[-1] = constant[-1] * offset / scale
            shifted = add(network, Network.rank_one(network.tree, constant))
            network = rounding.truncate(shifted, ROUNDING_ERROR)
        if self.outputs > 1:
            return replace(self, network=network.transformed({len(constant) - 1: np.diag(scale)}))
        return replace(self, network=network.scaled(scale[0]))

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw a curve for one variable, or a surface for two. Returns the axes."""
        from qtt.functions.drawing import draw_function

        return draw_function(self, ax)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a file that `qtt.load` reads. A failed save leaves an older file whole."""
        from qtt.files import save

        save(self, path)

    def __repr__(self) -> str:
        return (
            f"<qtt.Function of {', '.join(v.describe() for v in self.variables)}: "
            f"level {self.level}, degree {self.degree}, ranks up to {max(self.ranks.values())}, "
            f"complexity {self.complexity}>"
        )

    def _each(self, values: list[Any]) -> Any:
        return values[0] if len(values) == 1 else tuple(values)

    @cached_property
    def _output_matrix(self) -> Array:
        if self.outputs == 1:
            return np.ones((1, 1))
        leaf, root = self.network.tensors[-2:]
        return root[:, :, 0] @ leaf.T

    @cached_property
    def _is_train(self) -> bool:
        axis, *others = self.space.axes
        linear = self.network.tree == Tree.linear(axis.grid.level + 1)
        return linear and not others and isinstance(axis.basis, Legendre)

    @cached_property
    def _small_tables(self) -> Callable[[Array], Array]:
        return self._tables(SMALL_TABLE)

    @cached_property
    def _large_tables(self) -> Callable[[Array], Array]:
        return self._tables(LARGE_TABLE)

    def _tables(self, budget: int) -> Callable[[Array], Array]:
        grid = self.space.axes[0].grid
        return partial(
            look_up, *grid.domain, grid.count, *merge_cores(self.network.cores(), budget)
        )

    @cached_property
    def _scalar_path(self) -> tuple[float, float, Callable[[Array], Array]]:
        """The range of plain floats that can skip all checks, and what evaluates them."""
        if not self._is_train or self.variables[0].dates:
            return np.inf, -np.inf, self.values
        return *self.variables[0].domain, self._large_tables
