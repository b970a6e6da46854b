"""Linear operators that couple several leaves of a network."""

from collections.abc import Sequence

import numpy as np

from qtt.kernels.compiler import Array
from qtt.network.algebra import multiply
from qtt.network.network import Network
from qtt.network.regraft import regraft
from qtt.spaces.tree import Nested, Tree


def operate(network: Network, leaves: range, cores: Sequence[Array]) -> Network:
    """Apply an operator on some leaves, given as a train of cores (left, output, input, right).

    The leaves may lie anywhere in the tree. Ranks multiply by the operator's.
    """
    if len(leaves) == 1:
        return network.transformed({leaves[0]: cores[0][0, :, :, 0]})
    # Each leaf is spread over the pairs (output, input) that occur, multiplied, and summed back.
    spread, weights, gathered = {}, [], {}
    for leaf, core in zip(leaves, cores, strict=True):
        outputs, inputs = np.nonzero(core.any(axis=(0, 3)) + np.eye(core.shape[1], core.shape[2]))
        spread[leaf] = np.eye(core.shape[2])[inputs]
        weights.append(core[:, outputs, inputs] / np.sqrt(len(inputs)))
        gathered[leaf] = np.eye(core.shape[1])[:, outputs]
    network = network.transformed(spread)
    factor = _extended(Network.from_cores(weights), leaves, network)
    return multiply(network, factor).transformed(gathered)


def _extended(part: Network, leaves: range, like: Network) -> Network:
    """A network over some leaves on the tree of `like`, neutral in products along the others."""

    def join(subtrees: list[Nested]) -> Nested:
        present = tuple(subtree for subtree in subtrees if subtree is not None)
        return present if len(present) > 1 else next(iter(present), None)

    tree = like.tree
    induced = tree.fold(lambda leaf: leaves.index(leaf) if leaf in leaves else None, join)
    own = iter(regraft(part, Tree(induced[-1])).tensors)
    tensors: list[Array] = []
    for leaf, family in zip(tree.leaf_at, tree.children, strict=True):
        if not family:
            size = like.sizes[leaf]
            tensors.append(next(own) if leaf in leaves else np.full((size, 1), size**-0.5))
            continue
        ranks = [tensors[child].shape[-1] for child in family]
        joins = sum(induced[child] is not None for child in family) > 1
        tensors.append((next(own) if joins else np.eye(max(ranks))).reshape(*ranks, -1))
    return Network(tree, tuple(tensors))
