"""Networks to start fitting from."""

from collections.abc import Sequence
from functools import lru_cache
from math import prod

import numpy as np

from qtt.kernels.compiler import Array
from qtt.models.network.design import Design
from qtt.network.network import Network
from qtt.spaces.bases import refinement
from qtt.spaces.tree import Tree


def product(design: Design, tree: Tree, sizes: Sequence[int], features: dict[int, int]) -> Network:
    """The product of one feature from each of some leaves, in a space of these `sizes`."""
    return Network.rank_one(tree, design.product(sizes, features), design.bare_nodes(tree))


def smooth_train(ranks: Sequence[int], base: int, size: int) -> Network:
    """A train whose later digits reproduce polynomials, so that deep levels start out smooth."""
    halving = refinement(max([*ranks, size]), base) / np.sqrt(base)
    cores = [halving[:left, :, :right] for left, right in zip([1, *ranks], ranks, strict=False)]
    return Network.from_cores([*cores, np.eye([1, *ranks][-1], size)[:, :, None]])


def nearly_additive(
    design: Design, tree: Tree, ranks: Sequence[int], rng: np.random.Generator, variation: float
) -> Network:
    """A random network dominated by the constant and by terms in one leaf.

    A plainly random one is a product of many random factors, and so huge at a few samples only.
    `variation` is the share of the targets that is not constant.
    """
    tensors, constants = [], design.space.constant()
    for node, family in enumerate(tree.children):
        if family:
            shape = (*(ranks[child] for child in family), ranks[node])
            tensor = rng.normal(size=shape) * _damping(shape[:-1])
            tensor[..., 0] *= 0.3 * variation / np.sqrt(len(tree.leaves) * tensor.size)
            tensor[(0,) * len(family)] = np.eye(1, ranks[node])
        else:
            size = design.sizes[tree.leaf_at[node]]
            tensor = np.eye(size, ranks[node])
            tensor[:, 0] = constants[tree.leaf_at[node]][:size]
        tensors.append(tensor)
    return Network(tree, tuple(tensors)).baring(design.bare_nodes(tree))


@lru_cache(maxsize=64)
def _damping(ranks: tuple[int, ...]) -> Array:
    """A tenth for each child beyond the first that an entry does not take the constant from."""
    order = (np.indices(ranks) > 0).sum(axis=0)
    return 0.1 ** np.maximum(order - 1, 0)[..., None]


def deepened(train: Network, base: int) -> Network:
    """The same function of one variable at the next level."""
    *digits, local = train.cores()
    size = local.shape[1]
    digit = np.tensordot(local[:, :, 0], refinement(size, base), 1) / np.sqrt(base)
    return Network.from_cores([*digits, digit, np.eye(size)[:, :, None]])


def admissible_ranks(tree: Tree, wanted: Sequence[int], sizes: Sequence[int]) -> list[int]:
    """The largest ranks up to `wanted` with none above the product of the others at a node."""
    ranks, before = [*wanted[:-1], 1], None
    while ranks != before:
        before = list(ranks)
        for node, family in enumerate(tree.children):
            below = prod(ranks[child] for child in family) if family else sizes[tree.leaf_at[node]]
            ranks[node] = min(ranks[node], below)
        for node in range(tree.root, -1, -1):
            total = ranks[node] * prod(ranks[child] for child in tree.children[node])
            for child in tree.children[node]:
                ranks[child] = min(ranks[child], total // ranks[child])
    return ranks
