"""The same tensor on any other tree."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
import scipy.linalg

from qtt.kernels.compiler import Array
from qtt.network import rounding
from qtt.network.decomposition import row_space
from qtt.network.limits import RankError, check_size
from qtt.network.network import Network, numeric
from qtt.spaces.tree import Tree

NOISE = 5e-16  # The rounding error that each tensor adds, relative to the norm.


def regraft(network: Network, tree: Tree, most: float = np.inf) -> Network:
    """The network on another tree over the same leaves, exact up to rounding.

    The new tree is built from its leaves up. The legs that a new node joins are carried to one
    tensor of what remains of the old network, and an SVD splits the node off it. A rank above
    `most` raises `RankError`.
    """
    if network.tree == tree:
        return network
    network = rounding.orthogonalise(network)
    rest = _Remainder(network, tree, most)
    tensors = [
        rest.split_off(family, node) if family else network.tensors[network.tree.leaf_nodes[leaf]]
        for node, (family, leaf) in enumerate(zip(tree.children, tree.leaf_at, strict=True))
    ]
    tensors[-1] = tensors[-1] * rest.centre.tensor.item()
    bare = frozenset(tree.leaf_nodes[network.tree.leaf_at[node]] for node in network.bare)
    return Network(tree, tuple(map(numeric, tensors)), bare)


@dataclass(eq=False)
class _Piece:
    """A tensor whose legs each lead to another piece, or to a finished node of the new tree."""

    tensor: Array
    legs: list[Hashable]

    def unfolded(self, legs: Sequence[Hashable]) -> tuple[Array, list[int], list[int]]:
        """A matrix with these legs as its columns, and the sizes of its rows' and columns' legs."""
        moved = self.tensor.transpose([*map(self.legs.index, [*self.others(legs), *legs])])
        rows, columns = list(moved.shape[: -len(legs)]), list(moved.shape[-len(legs) :])
        return moved.reshape(prod(rows), -1), rows, columns

    def others(self, legs: Sequence[Hashable]) -> list[Hashable]:
        return [leg for leg in self.legs if leg not in legs]

    def neighbours(self) -> list["_Piece"]:
        return [leg for leg in self.legs if isinstance(leg, _Piece)]


class _Remainder:
    """The old network's interior nodes, kept orthonormal towards `centre`."""

    def __init__(self, network: Network, target: Tree, most: float) -> None:
        tree, self.most = network.tree, most
        ends: list[Hashable] = []
        for tensor, family, leaf in zip(network.tensors, tree.children, tree.leaf_at, strict=True):
            if not family:
                ends.append(target.leaf_nodes[leaf])
                continue
            self.centre = _Piece(tensor, [ends[child] for child in family])
            for child in self.centre.neighbours():
                child.legs.append(self.centre)
            ends.append(self.centre)
        self.centre.tensor = self.centre.tensor[..., 0]
        self.noise = NOISE * np.sqrt(len(ends)) * scipy.linalg.norm(self.centre.tensor.ravel())

    def split_off(self, family: Sequence[int], node: int) -> Array:
        """The tensor of a new node. Its rank becomes a leg of the remainder."""
        # The smaller legs travel, as a leg multiplies the ranks on its way by up to its size.
        carried: list[Hashable] = []
        for child in sorted(family, key=self._size):
            for piece in self._path(child)[1:]:
                self._step(piece, carried)
            carried.append(child)
        matrix, rows, columns = self.centre.unfolded(family)
        basis = self._basis(matrix)
        self.centre.tensor = (matrix @ basis.conj().T).reshape(*rows, -1)
        self.centre.legs = [*self.centre.others(family), node]
        return basis.T.reshape(*columns, -1)

    def _basis(self, matrix: Array) -> Array:
        if len(basis := row_space(matrix, self.noise)) > self.most:
            raise RankError
        return basis

    def _size(self, leg: Hashable) -> int:
        holder = self._path(leg)[-1]
        return int(holder.tensor.shape[holder.legs.index(leg)])

    def _path(self, leg: Hashable) -> list[_Piece]:
        """The pieces from the centre to the one that has this leg."""
        paths = [[self.centre]]
        while leg not in (path := paths.pop(0))[-1].legs:
            paths += [[*path, piece] for piece in path[-1].neighbours() if piece not in path[-2:]]
        return path

    def _step(self, target: _Piece, carried: list[Hashable]) -> None:
        """Move the centre to a neighbour, and take some legs along."""
        source, moving = self.centre, [*carried, target]
        matrix, rows, columns = source.unfolded(moving)
        staying = source.others(moving)
        if len(staying) > 1:
            basis = self._basis(matrix.T)
            source.tensor, source.legs = basis.T.reshape(*rows, -1), [*staying, target]
            matrix, rows, staying = basis.conj() @ matrix, [len(basis)], [source]
        elif staying and isinstance(beyond := staying[0], _Piece):  # The source is absorbed whole.
            beyond.legs[beyond.legs.index(source)] = target
        other, other_rows, _ = target.unfolded([source])
        check_size(len(other) * matrix.size / columns[-1])
        merged = other @ matrix.reshape(-1, columns[-1]).T
        target.tensor = merged.reshape([*other_rows, *rows, *columns[:-1]])
        target.legs = [*target.others([source]), *staying, *carried]
        self.centre = target
