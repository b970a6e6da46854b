"""The features of every leaf at a set of points."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from math import ceil

import numpy as np
from scipy.linalg import lapack

from qtt.data.margins import are_independent
from qtt.kernels import chain
from qtt.kernels.compiler import Array, plain
from qtt.models.gaps import are_shared, gap_inflation, gap_points
from qtt.models.network.walsh import characters
from qtt.network import rounding
from qtt.network.network import Network
from qtt.spaces.bases import Basis, Custom, Legendre
from qtt.spaces.space import Space
from qtt.spaces.tree import Tree

CACHED_NUMBERS = 2**24  # Beyond this, features are computed again each time.
BLOCK_NUMBERS = 2**18


class Design:
    """Features with a column for each point and output, the outputs varying slowest.

    A network may use only the first few features of a leaf.

    Attributes
    ----------
    mixing
        For some leaves, the matrix that the features are multiplied by: lower triangular,
        unless the leaf is a digit.
    sizes
        The most features that each leaf offers.
    """

    def __init__(self, space: Space, points: Array, mixing: dict[int, Array] | None = None) -> None:
        self.space, self.points, self.mixing = space, points, mixing or {}
        self.sizes = [
            len(self.mixing[leaf]) if leaf in self.mixing else size
            for leaf, size in enumerate(space.sizes)
        ]
        self.count = len(points) * space.outputs
        self._keeps_features = self.count * sum(self.sizes) <= CACHED_NUMBERS
        self._cache: dict[int, Array] = {}
        self._whole: tuple[Design, slice] | None = None  # Where a block can copy features from.

    def features(self, leaf: int, size: int) -> Array:
        """The first `size` features of a leaf, with shape (size, count)."""
        if leaf in self._cache:
            return self._cache[leaf][:size]
        if self._whole:
            whole, rows = self._whole
            return plain(whole.features(leaf, size)[:, rows])
        if leaf == len(self.space.places):
            return np.eye(size).repeat(len(self.points), axis=1)
        values = self.space.features(self.points, leaf)
        if leaf in self.mixing:
            values = self.mixing[leaf] @ values[: self.sizes[leaf]]
        if self.space.outputs > 1:
            values = np.tile(values, self.space.outputs)
        if self._keeps_features:
            self._cache[leaf] = values
        return values[:size]

    def features_for(self, network: Network) -> Callable[[int], Array]:
        sizes = network.sizes
        return lambda leaf: self.features(leaf, sizes[leaf])

    def blocks(self, width: int) -> Iterator[tuple[Array | slice, Design]]:
        """Parts that are small even with `width` numbers a column, each with its columns here."""
        parts = spans(len(self.points), width * self.space.outputs)
        if len(parts) < 2:
            yield slice(None), self
            return
        columns = np.arange(self.count).reshape(self.space.outputs, -1)
        for rows in parts:
            part = Design(self.space, self.points[rows], self.mixing)
            if self._keeps_features and self.space.outputs == 1:
                part._whole = self, rows
            yield columns[:, rows].ravel() if self.space.outputs > 1 else rows, part

    @cached_property
    def in_gaps(self) -> Design:
        """The design where a fit would first explode."""
        return Design(self.space, gap_points(self.points, self.space.variables), self.mixing)

    @cached_property
    def is_filled(self) -> bool:
        """Whether new points may fall wherever the measure of the leaves' features has mass."""
        space = self.space
        if space.is_tensorized:
            return all(axis.grid.domain == axis.variable.domain for axis in space.axes)
        return len(space.axes) == 1 or are_independent(self.points)

    @cached_property
    def swings(self) -> dict[int, Array]:
        """Runge's phenomenon, for the leaf of each variable whose values are shared by rows.

        That is each whitened feature's mean square mid-way between the values, over that at them.
        """
        found = {}
        for column, axis in enumerate(self.space.axes):
            values, leaf = np.unique(self.points[:, column]), self.space.leaves[column][-1]
            is_shared = len(values) > 1 and are_shared(len(values), len(self.points))
            if is_shared and leaf in self.mixing and not axis.variable.categories:
                at, between = (
                    np.mean((self.mixing[leaf] @ axis.features(x, 0)[: self.sizes[leaf]]) ** 2, 1)
                    for x in (values, values[:-1] / 2 + values[1:] / 2)
                )
                found[leaf] = between / at
        return found

    def gap_inflation(self, variances: Array, noise: Array | float) -> Array:
        """The mean variance at new points over the `noise`, from those in the columns `in_gaps`."""
        totals = variances.reshape(*variances.shape[:-1], self.space.outputs, -1).sum(axis=-2)
        return gap_inflation(totals, self.count, len(self.space.axes), noise)

    def values(self, network: Network) -> Array:
        """The network's value in each column."""
        if self.is_train(network):
            left = np.ones((1, 1))
            for core, branching in zip(train_cores(network), self.groups[0], strict=True):
                left = chain.descend(left, core, *branching)
            local = self.features(len(self.sizes) - 1, left.shape[1])
            return np.einsum("ik,ki->i", left[self.groups[1]], local)
        values = np.empty(self.count)
        for columns, part in self.blocks(sum(network.ranks) // 4 + 1):
            values[columns] = network.messages(part.features_for(network))[-1][0]
        return values

    def unmixed(self, network: Network) -> Network:
        """The same function in the space's own features."""
        sizes = network.sizes
        return network.transformed(
            {leaf: matrix[: sizes[leaf], : sizes[leaf]].T for leaf, matrix in self.mixing.items()}
        )

    def mixed(self, network: Network) -> Network:
        """The inverse of `unmixed`, less any features that are not offered here."""
        matrices: dict[int, Array] = {}
        for leaf, (size, most) in enumerate(zip(network.sizes, self.sizes, strict=True)):
            matrices[leaf] = np.eye(min(size, most), size)
            if leaf in self.mixing:
                matrices[leaf] = np.linalg.solve(self.mixing[leaf][:size, :size].T, matrices[leaf])
        plain = Network(network.tree, network.tensors).transformed(matrices)
        return rounding.admissible(plain.baring(self.bare_nodes(network.tree)))

    def product(self, sizes: Sequence[int], features: dict[int, int]) -> list[Array]:
        """For each leaf, the vector that picks the one of its `features`, or the constant."""
        constants = self.space.constant()
        return [
            np.eye(size)[features.get(leaf, 0)]
            if leaf in features or leaf in self.mixing
            else constants[leaf][:size]
            for leaf, size in enumerate(sizes)
        ]

    def space_of(self, network: Network) -> Space:
        """The space with each basis cut to the features that the network uses."""
        sizes, axes = network.sizes, []
        if sizes == self.space.sizes:
            return self.space
        for axis, leaves in zip(self.space.axes, self.space.leaves, strict=True):
            basis = next(b for b in axis.basis.nested() if b.size == sizes[leaves[-1]])
            axes.append(replace(axis, basis=basis))
        return Space(tuple(axes), self.space.outputs)

    def bare_nodes(self, tree: Tree) -> list[int]:
        """The leaves best read directly: digits that join a subtree, and the end of a train."""
        if self.has_train(tree):
            return list(range(1, tree.root, 2))
        last = [family[-1] for family in tree.children if len(family) == 2]
        return [n for n in last if not tree.children[n] and self.space.is_digit(tree.leaf_at[n])]

    def has_train(self, tree: Tree) -> bool:
        """Whether the kernels for a train in one variable serve this tree."""
        return self._is_curve and tree == Tree.linear(len(self.sizes))

    def is_train(self, network: Network) -> bool:
        return len(network.bare) == len(self.sizes) - 1 and self.has_train(network.tree)

    @cached_property
    def groups(self) -> tuple[list[tuple[Array, Array]], Array]:
        """For a train: the `parents` and `starts` of each core's groups, and each point's cell."""
        grid = self.space.axes[0].grid
        cells = grid.locate(self.points[:, 0])[0]
        groups, count, branchings = np.zeros(len(cells), np.int64), 1, []
        for place in range(grid.level):
            branchings.append(chain.branch(groups, grid.digit(cells, place), count, grid.base))
            count = len(branchings[-1][0])
        return [*branchings, (np.arange(count), np.array([0, count]))], groups

    @cached_property
    def _is_curve(self) -> bool:
        axis, *others = self.space.axes
        return (
            isinstance(axis.basis, Legendre)
            and self.space.outputs == 1
            and not (others or self.mixing)
        )


def whitening(space: Space, points: Array) -> dict[int, Array]:
    """The `mixing` that makes the features of untensorized variables orthonormal on the points.

    Skewed inputs are then as well conditioned as uniform ones, and an input with k distinct
    values offers at most k features. A lone variable keeps the measure of its domain.
    """
    return {
        leaves[-1]: _whitening(space.features(points, leaves[-1]), axis.basis)
        for axis, leaves in zip(space.axes, space.leaves, strict=True)
        if not axis.grid.level and (len(space.axes) > 1 or isinstance(axis.basis, Custom))
    }


def walsh_factors(space: Space) -> dict[int, Array]:
    """The `mixing` that makes each digit's features the constant and then the Walsh factors."""
    return {
        leaf: characters(size) / np.sqrt(size)
        for leaf, size in enumerate(space.sizes)
        if space.is_digit(leaf)
    }


def spans(count: int, width: int) -> list[slice]:
    """Even ranges of rows, each small enough for the processor's cache at `width` numbers a row."""
    parts = ceil(count / max(256, BLOCK_NUMBERS // width))
    return [slice(count * k // parts, count * (k + 1) // parts) for k in range(parts)]


def train_cores(network: Network) -> list[Array]:
    return [train_core(network.tensors, node) for node in range(0, len(network.tensors), 2)]


def train_core(tensors: tuple[Array, ...] | list[Array], node: int) -> Array:
    """A train's tensor as its kernels see it. The last is a digit with one value."""
    tensor = tensors[node]
    if node == len(tensors) - 1:
        return tensor.reshape(len(tensor) if node else 1, 1, -1)
    return tensor if node else tensor.reshape(1, len(tensor), -1)


def _whitening(features: Array, basis: Basis) -> Array:
    """The matrix that makes the features orthonormal, up to the first that the others explain."""
    # Householder's reflections lie below the diagonal, where dtrtri does not look.
    factored = lapack.dgeqrf(features.T)[0][: len(features)]
    lengths = np.sqrt(np.vecdot(features, features))
    is_new = abs(factored.diagonal()) > 1e-6 * lengths[: len(factored)]
    size = len(is_new) if is_new.all() else int(is_new.argmin())
    if not size:
        raise ValueError("A feature map's first feature is zero at every sample: leave it out.")
    if size < basis.size:
        size = max(smaller.size for smaller in basis.nested() if smaller.size <= size)
    inverse = np.tril(lapack.dtrtri(factored[:size, :size])[0].T)
    return inverse * np.copysign(np.sqrt(features.shape[1]), inverse.diagonal())[:, None]
