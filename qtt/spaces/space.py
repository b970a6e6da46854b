"""The leaves of a function, and their features."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qtt.kernels.compiler import Array
from qtt.spaces.bases import Basis, Legendre
from qtt.spaces.tensorization import Tensorization
from qtt.spaces.tree import Tree, chained
from qtt.spaces.variables import Variable


@dataclass(frozen=True)
class Axis:
    """A variable, the box of cells laid over it, and the basis within each cell.

    The box, `grid.domain`, may be wider than the variable's domain. At level 0 it only sets the
    origin and unit of the basis's local coordinate.
    """

    variable: Variable
    grid: Tensorization
    basis: Basis

    @staticmethod
    def polynomial(variable: Variable, level: int, degree: int, base: int = 2) -> Axis:
        """Piecewise polynomials on cells that fill the variable's domain."""
        return Axis(variable, Tensorization(level, base, variable.domain), Legendre(degree))

    def features(self, x: Array, place: int) -> Array:
        """The features of one leaf, with shape (features, points): a digit's, or the local ones."""
        cells, local = self.grid.locate(x)
        if place == self.grid.level:
            return self.basis(local)
        # The factor makes a digit's indicators orthonormal, like all other features.
        values = np.arange(self.grid.base)[:, None]
        return np.sqrt(self.grid.base) * (self.grid.digit(cells, place) == values)


@dataclass(frozen=True)
class Space:
    """The axes of a function and its number of outputs.

    Leaves are numbered axis by axis: the digits from the most significant, then the local leaf.
    Several outputs add one last leaf, whose features pick an output.
    """

    axes: tuple[Axis, ...]
    outputs: int = 1

    @property
    def variables(self) -> tuple[Variable, ...]:
        return tuple(axis.variable for axis in self.axes)

    @cached_property
    def places(self) -> tuple[tuple[int, int], ...]:
        """For each leaf but the outputs': its axis, and its place among that axis's leaves."""
        return tuple(
            (column, place)
            for column, axis in enumerate(self.axes)
            for place in range(axis.grid.level + 1)
        )

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        """The number of features of each leaf."""
        sizes = [
            size
            for axis in self.axes
            for size in [axis.grid.base] * axis.grid.level + [axis.basis.size]
        ]
        return (*sizes, self.outputs) if self.outputs > 1 else tuple(sizes)

    @cached_property
    def leaves(self) -> tuple[range, ...]:
        """The leaves of each axis."""
        ends = np.cumsum([axis.grid.level + 1 for axis in self.axes]).tolist()
        return tuple(range(start, end) for start, end in zip([0, *ends], ends, strict=False))

    @property
    def is_tensorized(self) -> bool:
        return len(self.places) > len(self.axes)

    def is_digit(self, leaf: int) -> bool:
        return leaf < len(self.places) and leaf != self.leaves[self.places[leaf][0]][-1]

    def gain(self, leaf: int) -> float:
        """A digit's features are its indicators times this. Any other leaf has 1."""
        return float(self.sizes[leaf] ** 0.5) if self.is_digit(leaf) else 1.0

    def features(self, points: Array, leaf: int) -> Array:
        """A leaf's features at points (n, variables), with shape (features, n)."""
        column, place = self.places[leaf]
        return self.axes[column].features(points[:, column], place)

    def constant(self) -> list[Array]:
        """For each leaf, the coefficients of the constant 1."""
        vectors = [np.eye(1, size)[0] for size in self.sizes[: len(self.places)]]
        for leaf, vector in enumerate(vectors):
            if self.is_digit(leaf):
                vector[:] = len(vector) ** -0.5
        return [*vectors, np.ones(self.outputs)] if self.outputs > 1 else vectors

    def tree(self, over_leaves: Tree) -> Tree:
        """The network's tree, given one over the variables' leaves: the outputs join at the top."""
        return Tree((over_leaves.nested, len(self.places))) if self.outputs > 1 else over_leaves

    def grouped(self, over_variables: Tree) -> Tree:
        """The network's tree with a train of each variable's leaves in place of the variable."""
        return self.tree(Tree(over_variables.grafted([chained(leaves) for leaves in self.leaves])))

    def interleaved(self) -> list[int]:
        """The variables' leaves from coarse to fine, with the local leaves last."""
        return sorted(
            range(len(self.places)),
            key=lambda leaf: self.places[leaf][1] if self.is_digit(leaf) else np.inf,
        )

    def leaf_names(self) -> list[str]:
        return [
            self.axes[column].variable.name + (f" digit {place + 1}" if self.is_digit(leaf) else "")
            for leaf, (column, place) in enumerate(self.places)
        ]
