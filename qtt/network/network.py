"""A tensor stored as a tree of small ones."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from qtt.kernels import tree as tree_kernels
from qtt.kernels.compiler import Array, plain
from qtt.network.packing import Layout, Packed, layout_of
from qtt.spaces.tree import Tree

WIDE = 2**12  # From this many entries on, BLAS contracts a tensor sooner than the kernel.


@dataclass(frozen=True, eq=False)
class Network:
    """A tree with a C-ordered float64 or complex128 tensor at each node.

    A leaf's tensor has shape (features, rank), and another node's (*children's ranks, rank).
    The root's rank is 1. A `bare` node is a leaf whose tensor is the identity and stays so: its
    parent reads the features directly, as the cores of a tensor train do.
    """

    tree: Tree
    tensors: tuple[Array, ...]
    bare: frozenset[int] = frozenset()

    @staticmethod
    def from_cores(cores: Sequence[Array], order: Sequence[int] | None = None) -> Network:
        """A tensor train from cores (left rank, features, right rank) on the leaves in `order`."""
        tree = Tree.linear(len(cores))
        if order is not None:
            tree = Tree(tree.grafted(order))
        tensors = [numeric(cores[0][0])]
        for core in cores[1:]:
            tensors += [np.eye(core.shape[1]), numeric(core)]
        return Network(tree, tuple(tensors), frozenset(range(1, len(tensors), 2)))

    @staticmethod
    def rank_one(tree: Tree, vectors: Sequence[Array], bare: Iterable[int] = ()) -> Network:
        """The outer product of a vector for each leaf."""
        tensors = tuple(
            np.ones((1,) * (len(family) + 1)) if family else np.array(vectors[leaf][:, None], float)
            for leaf, family in zip(tree.leaf_at, tree.children, strict=True)
        )
        return Network(tree, tensors).baring(bare)

    def with_tensors(self, tensors: Iterable[Array]) -> Network:
        return Network(self.tree, tuple(tensors), self.bare)

    def with_packed(self, packed: Packed) -> Network:
        network = self.with_tensors(packed.unpacked(self.tensors, self.layout))
        # These are the cached properties, which the next operation need not compute again.
        is_complex = packed.entries.dtype.kind == "c"
        vars(network).update(packed=packed, layout=self.layout, is_complex=is_complex)
        return network

    def baring(self, nodes: Iterable[int]) -> Network:
        """The same tensor, with these leaves' matrices moved into their parents."""
        tensors, nodes = list(self.tensors), frozenset(nodes)
        for node in nodes - self.bare:
            parent = self.tree.parents[node]
            tensors[parent] = apply(tensors[node], tensors[parent], self.tree.leg(parent, node))
            tensors[node] = np.eye(len(tensors[node]))
        return Network(self.tree, tuple(tensors), self.bare | nodes)

    def conj(self) -> Network:
        return self.with_tensors(t.conj() for t in self.tensors) if self.is_complex else self

    def scaled(self, factor: complex) -> Network:
        return self.with_tensors((*self.tensors[:-1], factor * self.tensors[-1]))

    def transformed(self, matrices: dict[int, Array]) -> Network:
        """The network with the coefficients along some leaves multiplied by a matrix each.

        A vector stands for a diagonal matrix.
        """
        if not matrices:
            return self
        tensors = list(self.tensors)
        nodes = {self.tree.leaf_nodes[leaf]: matrix for leaf, matrix in matrices.items()}
        for node, matrix in nodes.items():
            own = tensors[node]
            tensors[node] = matrix @ own if matrix.ndim == 2 else matrix[:, None] * own
        return Network(self.tree, tuple(tensors), self.bare.difference(nodes)).baring(self.bare)

    @cached_property
    def is_complex(self) -> bool:
        return any(tensor.dtype.kind == "c" for tensor in self.tensors)

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        """The number of features of each leaf."""
        return tuple([len(self.tensors[node]) for node in self.tree.leaf_nodes])

    @cached_property
    def ranks(self) -> tuple[int, ...]:
        """Each node's rank. A bare leaf has the largest that its parent can use."""
        ranks = [tensor.shape[-1] for tensor in self.tensors]
        for node in self.bare:
            others = self.tensors[self.tree.parents[node]].size // ranks[node]
            ranks[node] = min(ranks[node], others)
        return tuple(ranks)

    @property
    def largest_rank(self) -> int:
        """Over the nodes that are not bare."""
        return max(t.shape[-1] for node, t in enumerate(self.tensors) if node not in self.bare)

    @cached_property
    def shapes(self) -> tuple[tuple[int, ...], ...]:
        """The shape of each tensor, were no leaf bare."""
        return tuple(
            (*([self.ranks[child] for child in family] or [len(tensor)]), rank)
            for family, tensor, rank in zip(
                self.tree.children, self.tensors, self.ranks, strict=True
            )
        )

    @cached_property
    def layout(self) -> Layout:
        return layout_of(self.tree, self.bare)

    @cached_property
    def packed(self) -> Packed:
        return Packed.of(self.tensors, self.layout)

    def cores(self) -> list[Array]:
        """The cores of a network on a linear tree, in the order of `tree.leaves`."""
        tensors = self.baring(range(1, len(self.tensors), 2)).tensors
        return [tensors[0][None], *tensors[2::2]]

    def messages(self, features: Callable[[int], Array]) -> list[Array]:
        """Each node's outputs (rank, points), given each leaf's features."""
        messages: list[Array] = []
        for node, tensor in enumerate(self.tensors):
            if family := self.tree.children[node]:
                is_small = tensor.size < WIDE and not self.is_complex
                feed = contract if is_small else _contract_by_blas
                messages.append(feed(tensor, [messages[child] for child in family]))
            else:
                values = features(self.tree.leaf_at[node])
                messages.append(values if node in self.bare else tensor.T @ values)
        return messages

    def dense(self) -> Array:
        """The whole tensor, with an axis for each leaf in order."""
        parts: list[Array] = []
        for tensor, family in zip(self.tensors, self.tree.children, strict=True):
            for leg, child in enumerate(family):
                if child not in self.bare:
                    tensor = apply(parts[child], tensor, leg)
            parts.append(tensor.reshape(-1, tensor.shape[-1]))
        leaves = self.tree.leaves
        return (
            parts[-1].reshape([self.sizes[leaf] for leaf in leaves]).transpose(np.argsort(leaves))
        )


def numeric(array: Array) -> Array:
    """As `plain`, but complex numbers stay complex."""
    return np.require(array, complex, ["C", "W"]) if array.dtype.kind == "c" else plain(array)


def around(tensor: Array, leg: int) -> Array:
    """A view with three axes: those before `leg`, `leg`, and those after."""
    return tensor.reshape(prod(tensor.shape[:leg]), tensor.shape[leg], -1)


def apply(matrix: Array, tensor: Array, leg: int) -> Array:
    """Multiply one axis of a tensor by a matrix."""
    shape = (*tensor.shape[:leg], len(matrix), *tensor.shape[leg + 1 :])
    if leg == tensor.ndim - 1:
        return (tensor.reshape(-1, tensor.shape[-1]) @ matrix.T).reshape(shape)
    if not leg:
        return matrix.dot(tensor.reshape(len(tensor), -1)).reshape(shape)
    return (matrix @ around(tensor, leg)).reshape(shape)


def products(messages: Sequence[Array]) -> Array:
    """At each point, the flattened outer product of the messages."""
    result = messages[0]
    for message in messages[1:]:
        result = tree_kernels.products(result, message, 0, message.shape[1])
    return result


def contract(tensor: Array, messages: Sequence[Array], leg: int = -1) -> Array:
    """At each point, a tensor of three or more axes fed a message on all of them but `leg`."""
    return tree_kernels.contract(around(tensor, leg), products(messages[:-1]), messages[-1])


def _contract_by_blas(tensor: Array, messages: Sequence[Array]) -> Array:
    """As `contract` towards the parent. Its kernels suit only small tensors of real numbers."""
    result = tensor.reshape(len(tensor), -1).T @ messages[0]
    for message in messages[1:]:
        result = np.einsum("abi,ai->bi", result.reshape(len(message), -1, result.shape[1]), message)
    return result
