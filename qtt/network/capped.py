"""Products whose ranks would exceed the number of entries on one side of an edge.

That is so for two images. Such an edge runs over those entries instead.
"""

from functools import partial
from math import prod
from typing import Any

import numpy as np

from qtt.kernels.compiler import Array
from qtt.network.network import Network, numeric
from qtt.network.rounding import edges_towards
from qtt.network.waiting import aside


def capped_entries(first: Network, second: Network) -> float:
    """How many numbers `capped_product` holds at most."""
    tree, counts = first.tree, _counts(first)
    pairs = [a.shape[-1] * b.shape[-1] for a, b in zip(first.tensors, second.tensors, strict=True)]
    ranks = [
        count if node in first.bare else min(pairs[node], count, counts[-1] // count)
        for node, count in enumerate(counts)
    ]
    return sum(
        ranks[node] * (prod(ranks[child] for child in tree.children[node]) if leaf < 0 else count)
        for node, (leaf, count) in enumerate(zip(tree.leaf_at, counts, strict=True))
    )


def capped_product(first: Network, second: Network) -> Network:
    """As `algebra.multiply`, for networks with the same bare leaves."""
    tree, tensors = first.tree, list(first.tensors)
    counts = _counts(first)
    centre = next(n for n in first.layout.nodes.tolist() if counts[n] ** 2 >= counts[-1])
    passed: dict[int, dict[int, Array]] = {node: {} for node in range(len(tensors))}
    for node, target in edges_towards(tree, centre):
        if node in first.bare:
            continue
        tensors[node], leg = _product(first, second, node, passed.pop(node)), tree.leg(node, target)
        if tensors[node].shape[leg] ** 2 > tensors[node].size:
            moved = np.moveaxis(tensors[node], leg, -1)
            rows = moved.reshape(-1, *(each.tensors[node].shape[leg] for each in (first, second)))
            passed[target][tree.leg(target, node)] = rows
            identity = np.eye(len(rows)).reshape(*moved.shape[:-1], -1)
            tensors[node] = numeric(np.moveaxis(identity, -1, leg))
    tensors[centre] = _product(first, second, centre, passed[centre])
    return first.with_tensors(tensors)


def _counts(network: Network) -> list[int]:
    """The number of entries below each node."""
    return network.tree.fold(lambda leaf: network.sizes[leaf], lambda parts: prod(parts))


def _product(first: Network, second: Network, node: int, passed: dict[int, Array]) -> Array:
    """A node's tensor, with each pair of ranks in `passed` turned into the entries beyond it."""
    one, other = first.tensors[node], second.tensors[node]
    shared = [child in first.bare for child in first.tree.children[node]] or [True]
    own, others, result, shape, gain = [], [], [], [], 1
    operands: list[Any] = []
    for leg, is_shared in enumerate([*shared, False]):
        a, b, c = 3 * leg, 3 * leg + (not is_shared), 3 * leg + 2
        own.append(a)
        others.append(b)
        if leg in passed:
            operands += [passed[leg], [c, a, b]]
            result.append(c)
            shape.append(len(passed[leg]))
        else:
            result += [a] if is_shared else [a, b]
            shape.append(one.shape[leg] * (1 if is_shared else other.shape[leg]))
            gain *= one.shape[leg] if is_shared else 1
    operands += [np.sqrt(gain) * one, own, other, others, result]
    product = aside(partial(np.einsum, optimize=("optimal", 2**30)), *operands)
    return numeric(product.reshape(shape))
