"""Cutting networks apart and joining them.

A branch is a list of nodes, children before parents, whose last tensor ends in an open rank.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from qtt.kernels import algebra as kernels
from qtt.kernels.compiler import Array
from qtt.network.network import Network, apply, numeric
from qtt.spaces.tree import Nested, Tree


class Node(NamedTuple):
    """A tensor, and for a leaf a label: leaves are numbered in the order of their labels."""

    tensor: Array
    label: Any = None
    bare: bool = False


def branch_of(network: Network, label: Callable[[int], Any] = int) -> list[Node]:
    return [
        Node(tensor, None if leaf < 0 else label(leaf), node in network.bare)
        for node, (tensor, leaf) in enumerate(
            zip(network.tensors, network.tree.leaf_at, strict=True)
        )
    ]


def hanging(cores: Sequence[Array], label: Callable[[int], Any]) -> list[Node]:
    """A train as a branch whose open rank is the first core's left one."""
    network = Network.from_cores([core.T for core in reversed(cores)])
    return branch_of(network, lambda leaf: label(len(cores) - 1 - leaf))


def assembled(branch: Sequence[Node]) -> Network:
    labels = sorted(node.label for node in branch if node.label is not None)
    numbers = {label: number for number, label in enumerate(labels)}
    orphans: list[Nested] = []
    for node in branch:
        if node.label is None:
            arity = node.tensor.ndim - 1
            orphans[-arity:] = [tuple(orphans[-arity:])]
        else:
            orphans.append(numbers[node.label])
    bare = frozenset(place for place, node in enumerate(branch) if node.bare)
    return Network(Tree(orphans[0]), tuple(numeric(node.tensor) for node in branch), bare)


def span(tree: Tree, node: int) -> slice:
    """The positions of a node and all below it."""
    first = node
    while tree.children[first]:
        first = tree.children[first][0]
    return slice(first, node + 1)


def messages_from(network: Network, vectors: Array, leaves: Iterable[int] | None = None) -> Array:
    """A row for each node, padded with zeros: its output when leaves are fed a row of `vectors`.

    By default every leaf is fed; any other gets zeros.
    """
    tree, (entries, shapes) = network.tree, network.packed.like(vectors)
    messages = np.zeros((tree.root + 2, max(shapes.max(), vectors.shape[1])), entries.dtype)
    nodes = np.array(tree.leaf_nodes)
    messages[nodes if leaves is None else nodes[list(leaves)], : vectors.shape[1]] = vectors
    messages[-1, 0] = 1.0  # What the padding axes take.
    kernels.pass_up(entries, shapes, network.layout.nodes, network.layout.inputs, messages)
    return messages[:-1]


def without(network: Network, vectors: dict[int, Array]) -> Network:
    """The network left when some leaves, not all, are contracted with a vector each."""
    tree = network.tree
    messages = messages_from(network, stacked(list(vectors.values())), vectors)
    gone = tree.fold(vectors.__contains__, all)
    kept: list[Node] = []
    for place, node in enumerate(branch_of(network)):
        if gone[place]:
            continue
        tensor, family = node.tensor, tree.children[place]
        for leg in reversed(range(len(family))):
            if gone[family[leg]]:
                message = messages[None, family[leg], : tensor.shape[leg]]
                tensor = apply(message, tensor, leg).squeeze(leg)
        if family and tensor.ndim == 2:  # One child is left, the node just before this one.
            kept[-1] = Node(kept[-1].tensor @ tensor, kept[-1].label)
        else:
            kept.append(node._replace(tensor=tensor))
    return assembled(kept)


def stacked(vectors: Sequence[Array]) -> Array:
    """Vectors as rows, padded with zeros."""
    kind = complex if any(vector.dtype.kind == "c" for vector in vectors) else float
    rows = np.zeros((len(vectors), max(map(len, vectors), default=0)), kind)
    for row, vector in zip(rows, vectors, strict=True):
        row[: len(vector)] = vector
    return rows
