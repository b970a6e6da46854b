"""Random networks and functions for property tests."""

import numpy as np

from qtt import Function, Tree
from qtt.network.network import Network
from qtt.spaces.space import Space


def random_network(tree, sizes, rng, max_rank=4):
    """Ranks are random and may be inadmissible; some leaves are bare."""
    ranks = [*rng.integers(1, max_rank + 1, tree.root), 1]
    tensors = [
        rng.normal(size=(*([ranks[child] for child in family] or [sizes[leaf]]), rank))
        for family, leaf, rank in zip(tree.children, tree.leaf_at, ranks, strict=True)
    ]
    last = [family[-1] for family in tree.children if family and not tree.children[family[-1]]]
    return Network(tree, tuple(tensors)).baring(node for node in last if rng.random() < 0.5)


def random_function(axes, rng, outputs=1, linear=False):
    space = Space(tuple(axes), outputs)
    count = len(space.places)
    tree = Tree.linear(count) if linear else Tree.random(count, arity=3, rng=rng)
    return Function(space, random_network(space.tree(tree), space.sizes, rng))


def dense_values(function, points):
    """A function's values from its dense tensor."""
    values = np.broadcast_to(function.network.dense(), (len(points), *function.space.sizes))
    for leaf in range(len(function.space.places)):
        values = np.einsum("ik...,ki->i...", values, function.space.features(points, leaf))
    return values
