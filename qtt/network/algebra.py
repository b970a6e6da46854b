"""Arithmetic on networks that share a tree."""

import numpy as np

from qtt.network.network import Network


def add(first: Network, second: Network) -> Network:
    """The sum. Ranks add."""
    first, second = first.baring(second.bare), second.baring(first.bare)
    tree, tensors = first.tree, []
    for node, (one, other) in enumerate(zip(first.tensors, second.tensors, strict=True)):
        if node in first.bare:
            tensors.append(one)
            continue
        # The terms share an axis that runs over features, and the root's rank.
        shared = [child in first.bare for child in tree.children[node]] or [True]
        shared.append(node == tree.root)
        starts = [0 if common else size for common, size in zip(shared, one.shape, strict=True)]
        total = np.zeros([start + size for start, size in zip(starts, other.shape, strict=True)])
        total[tuple(map(slice, one.shape))] = one
        total[tuple(slice(start, None) for start in starts)] += other
        tensors.append(total)
    return first.with_tensors(tensors)
