"""Trees and networks as flat lists of numbers."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from qtt.kernels.compiler import Array
from qtt.network.network import Network
from qtt.spaces.tree import Tree

MOST_IDENTITY_ENTRIES = 2**28  # Bare leaves take memory, and no room in the file.


def postfix(tree: Tree) -> dict[str, Any]:
    """Children before parents: a leaf as its number, and another node as minus its children's."""
    pairs = zip(tree.leaf_at, tree.children, strict=True)
    return {"postfix": [-len(family) or leaf for leaf, family in pairs]}


def tree(postfix: Sequence[int]) -> Tree:
    stack: list[Any] = []
    for entry in postfix:
        if entry < 0:
            stack[entry:] = [tuple(stack[entry:])]
        else:
            stack.append(entry)
    (nested,) = stack
    return Tree(nested)


def flattened(network: Network) -> dict[str, Any]:
    kept = [tensor for node, tensor in enumerate(network.tensors) if node not in network.bare]
    return {
        "tree": network.tree,
        "sizes": network.sizes,
        "ranks": [tensor.shape[-1] for tensor in network.tensors],
        "bare": network.bare,
        "entries": np.concatenate(kept, None),
    }


def network(
    tree: Tree, sizes: Sequence[int], ranks: Sequence[int], bare: frozenset[int], entries: Array
) -> Network:
    identities = sum(sizes[tree.leaf_at[node]] ** 2 for node in bare)
    if min(*sizes, *ranks) < 1 or identities > MOST_IDENTITY_ENTRIES or entries.ndim != 1:
        raise ValueError("a network's sizes are out of range")
    tensors, start = [], 0
    for node, (leaf, family, rank) in enumerate(
        zip(tree.leaf_at, tree.children, ranks, strict=True)
    ):
        if node in bare:
            tensors.append(np.eye(sizes[leaf]))
        else:
            shape = (*([ranks[child] for child in family] or [sizes[leaf]]), rank)
            tensors.append(entries[start : (start := start + prod(shape))].reshape(shape))
    if start != entries.size:
        raise ValueError("a network has entries left over")
    return checked(tree, tuple(tensors), bare)


def checked(tree: Tree, tensors: tuple[Array, ...], bare: frozenset[int]) -> Network:
    """A network that is safe to hand to the kernels, which check nothing."""
    ranks = [tensor.shape[-1] for tensor in tensors]
    for tensor, family in zip(tensors, tree.children, strict=True):
        legs = tuple([ranks[child] for child in family]) or tensor.shape[:1]
        if tensor.shape[:-1] != legs or not tensor.size or tensor.dtype not in (float, complex):
            raise ValueError("a tensor does not fit its neighbours")
    if ranks[-1] != 1:
        raise ValueError("a network's last rank is not 1")
    leaves = set(tree.leaf_nodes) - {tree.root}
    if type(bare) is not frozenset or not all(
        node in leaves and _is_identity(tensors[node]) for node in bare
    ):
        raise ValueError("a node is marked bare but is not")
    return Network(tree, tensors, bare)


def _is_identity(matrix: Array) -> bool:
    rows, columns = matrix.shape
    return rows == columns == np.count_nonzero(matrix) == matrix.diagonal().tolist().count(1)
