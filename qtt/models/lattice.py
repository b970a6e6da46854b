"""From values at evenly spaced points to a tensorized function that is smooth between them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from qtt.functions.function import Function
from qtt.kernels.compiler import Array
from qtt.network import rounding
from qtt.network.decomposition import decompose
from qtt.network.network import Network
from qtt.spaces.bases import Legendre, gauss_rule
from qtt.spaces.space import Axis, Space
from qtt.spaces.tensorization import Tensorization
from qtt.spaces.variables import Variable

DENSE_CUBICS = 2**22  # Interleaving holds all coefficients at once: past so many, it is linear.
LOSSLESS = 1e-14
MOST_AXES = 3  # With more, a lattice is too coarse or too large.


@dataclass(frozen=True, eq=False)
class Lattice:
    """Each variable's evenly spaced points. Its domain ends at most one step beyond them.

    `base` and `digits` are as in `qtt.Search`.
    """

    variables: tuple[Variable, ...]
    points: tuple[Array, ...]
    base: int
    digits: str

    @staticmethod
    def holds(variable: Variable, points: Array) -> bool:
        """Whether a variable's distinct values can be an axis of a lattice."""
        if variable.categories or len(points) < 2:
            return False
        even, step = np.linspace(points[0], points[-1], len(points), retstep=True)
        beyond = max(points[0] - variable.domain[0], variable.domain[1] - points[-1])
        return bool(np.abs(points - even).max() < 1e-3 * step and beyond < 1.001 * step)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.points))

    def function(self, values: Array, error: float) -> Function:
        """The spline through `values`, within a root mean square `error`."""
        error = max(error, LOSSLESS * values.std())
        build = self._interleaved if self.digits == "interleaved" else self._grouped
        cores, order = build(values, error * np.sqrt(values.size) / 2)
        function = Function.from_train(self.axes, cores, order)
        # The norm is a mean over the padded box, of which the lattice fills only a part.
        filled = prod(len(edges) - 1 for edges in self._edges) / prod(
            a.grid.count for a in self.axes
        )
        network = rounding.orthogonalise(function.network)
        tol = error / 2 * np.sqrt(filled) / (np.linalg.norm(network.tensors[-1]) or 1)
        return Function(function.space, rounding.cut(network, tol))

    def ripple(self, column: int, like: Function) -> Function:
        """sin πt, for t the steps along one variable, on the tree of a function of the lattice."""
        axis, leaves = self.axes[column], like.space.leaves[column]
        vectors, (nodes, weights) = like.space.constant(), gauss_rule(axis.basis.size)
        for power, leaf in enumerate(leaves[-2::-1]):
            vectors[leaf] *= (-1.0) ** (np.arange(self.base) * self.base**power)
        vectors[leaves[-1]] = axis.basis(nodes) @ (weights * np.sin(np.pi * nodes))
        return Function(like.space, Network.rank_one(like.network.tree, vectors))

    def indices(self, points: Array) -> Array:
        """Where some points lie, in steps from the first of the lattice: (variables, points)."""
        low, high = np.transpose([own[[0, -1]] for own in self.points])
        return ((points - low) / (high - low) * np.subtract(self.shape, 1)).T

    def read_off(self, values: Array, points: Array) -> Array:
        """The `values` at some points of the lattice."""
        return values.flat[self.places(points)]

    def places(self, points: Array) -> Array:
        """The nearest point of the lattice to each of these, numbered in C order."""
        return np.ravel_multi_index(
            tuple(np.rint(self.indices(points)).astype(int)), self.shape, "clip"
        )

    def _grouped(self, values: Array, error: float) -> tuple[list[Array], None]:
        """Split the variables first, so that only their few curves are turned into splines."""
        error /= np.sqrt(len(self.axes) + 1)
        train = Network.from_cores(decompose(values, list(enumerate(self.shape)), error))
        cores: list[Array] = []
        carried = np.ones((1, 1))
        # From the last variable back, each is cut where the rest of the train is orthonormal.
        for column, core in reversed([*enumerate(rounding.orthogonalise(train).cores())]):
            axis = self.axes[column]
            cells = self._cells(core @ carried, 1, column, axis)
            splits = [(0, len(core)), *[(1, self.base)] * axis.grid.level]
            splits += [(2, cells.shape[2]), (3, cells.shape[3])]
            (carried,), *parts, last = decompose(cells, splits, error)
            parts[-1] = parts[-1] @ last[..., 0]
            cores = parts + cores
        return [np.tensordot(carried, cores[0], 1), *cores[1:]], None

    def _interleaved(self, values: Array, error: float) -> tuple[list[Array], list[int]]:
        for column, axis in enumerate(self.axes):
            values = self._cells(values, 2 * column, column, axis)
        space = Space(tuple(self.axes))
        order = space.interleaved()
        splits = [
            (2 * space.places[leaf][0] + (not space.is_digit(leaf)), space.sizes[leaf])
            for leaf in order
        ]
        return decompose(values, splits, error), order

    @cached_property
    def _edges(self) -> list[Array]:
        """Each variable's points, and one more at an end where its domain goes on."""
        edges = []
        for variable, points in zip(self.variables, self.points, strict=True):
            step, (low, high) = (points[-1] - points[0]) / (len(points) - 1), variable.domain
            before, after = int(low < points[0]), int(high > points[-1])
            edges.append(points[0] + step * np.arange(-before, len(points) + after))
        return edges

    @cached_property
    def axes(self) -> list[Axis]:
        """Cells between the points, padded to a whole level, with the spline's pieces on them."""
        cubics = prod(self.shape) * 4 ** len(self.shape)
        degree = 1 if self.digits == "interleaved" and cubics > DENSE_CUBICS else 3
        axes, base = [], self.base
        for variable, edges, count in zip(self.variables, self._edges, self.shape, strict=True):
            level = next(level for level in range(64) if base**level >= len(edges) - 1)
            end = edges[0] + (edges[-1] - edges[0]) * base**level / (len(edges) - 1)
            box = (min(edges[0], variable.domain[0]), max(end, variable.domain[1]))
            basis = Legendre(min(degree, count - 1))
            axes.append(Axis(variable, Tensorization(level, base, box), basis))
        return axes

    def _cells(self, values: Array, along: int, column: int, axis: Axis) -> Array:
        """Replace an axis of values at a variable's points by two: cells, and their polynomials."""
        from scipy.interpolate import make_interp_spline

        size, (nodes, weights) = axis.basis.size, gauss_rule(axis.basis.size)
        # The domain's far end may lie on the edge of one more cell.
        cells = min(len(self._edges[column]), axis.grid.count)
        first = -int(axis.variable.domain[0] < self.points[column][0])
        spline = make_interp_spline(np.arange(values.shape[along]), values, size - 1, axis=along)
        at_nodes = [spline(np.arange(first, first + cells) + node) for node in nodes]
        coefficients = np.stack(at_nodes, axis=-1) @ (axis.basis(nodes) * weights).T
        return np.moveaxis(coefficients, -1, along + 1)
