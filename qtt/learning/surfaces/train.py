"""From a sum over centres, of rank in the thousands, to a tensor train of low ranks.

Ranks are cut where the samples lie, and not over the whole domain: what the function does far from
all samples would take far more rank, and matters to nobody.
"""

import numpy as np

from qtt.functions.function import Function
from qtt.kernels.compiler import Array
from qtt.learning.surfaces.posterior import Centres
from qtt.network.algebra import add
from qtt.network.network import Network, products
from qtt.spaces.tree import Tree

MOST_RANK = 96


def as_function(centres: Centres, coefficients: Array, probes: Array, error: float) -> Function:
    """The sum of the centres' terms, within about a root mean square `error` near the `probes`."""
    kernel, space = centres.kernel, centres.kernel.space
    curves, *factors = kernel.embed(centres.points)
    features = [space.features(probes, column).T for column in range(len(factors))]
    error /= np.sqrt(2 * len(factors))

    constant, *parts = np.split(
        coefficients @ curves, np.cumsum([1, *(root.shape[1] for root in kernel.curves[:-1])])
    )
    additive = [root @ part for root, part in zip(kernel.curves, parts, strict=True)]
    terms = [root @ factor.T for root, factor in zip(kernel.factors, factors, strict=True)]
    # The inputs that interact most meet in the middle, so that the rest see low ranks.
    strongest = np.argsort([-root.shape[1] for root in kernel.factors], kind="stable")
    order = [*strongest[::2][::-1].tolist(), *strongest[1::2].tolist()]
    tree = Tree(Tree.linear(len(order)).grafted(order))
    product = _products(tree, terms, features, kernel.amplitude * coefficients, error)
    return Function(space, add(product, _sum_of_curves(tree, additive, constant[0])))


def _products(
    tree: Tree, terms: list[Array], features: list[Array], weights: Array, error: float
) -> Network:
    """A network for the weighted sum over j of the product over inputs v of ``terms[v][:, j]``."""
    whole = np.tile(weights, (len(features[0]), 1))
    for term, values in zip(terms, features, strict=True):
        whole *= values @ term
    tensors: list[Array] = []
    # For each node still without a parent: every term's part in that node's inputs, as coordinates
    # in the node's basis, and its exact values at the probes.
    pending: list[tuple[Array, Array]] = []
    for node, leaf in enumerate(tree.leaf_at):
        if leaf >= 0:
            shape, spanned = terms[leaf].shape[:1], terms[leaf]
            inside = features[leaf] @ spanned
        else:
            (second, second_values), (first, inside) = pending.pop(), pending.pop()
            shape, spanned = (len(first), len(second)), products([first, second])
            inside *= second_values
        if node == tree.root:
            mixing = weights[:, None]
        else:
            mixing, coordinates = _dominant(inside, whole / inside, error)
            pending.append((coordinates, inside))
        tensors.append((spanned @ mixing).reshape(*shape, -1))
    return Network(tree, tuple(tensors))


def _dominant(inside: Array, outside: Array, error: float) -> tuple[Array, Array]:
    """Truncate ``inside @ outside.T``, the function at every pairing of two probes' halves.

    Returns the combinations of terms that span what is kept, and the terms' coordinates in them.
    """
    rng, size = np.random.default_rng(0), 12
    while True:
        sketch = inside @ (outside.T @ rng.normal(size=(len(outside), size)))
        projected = np.linalg.qr(sketch)[0].T @ inside
        left, values, right = np.linalg.svd(projected @ outside.T, full_matrices=False)
        tails = np.sqrt(np.cumsum(values[::-1] ** 2))[::-1]
        rank = int(np.count_nonzero(tails > max(error * len(inside), 1e-14 * tails[0])))
        if rank <= 0.7 * size or size > MOST_RANK:
            break
        size *= 3
    rank = min(max(rank, 1), MOST_RANK)
    mixing = outside.T @ right[:rank].T / np.maximum(values[:rank], 1e-300)
    return mixing, left[:, :rank].T @ projected


def _sum_of_curves(tree: Tree, curves: list[Array], constant: float) -> Network:
    """Each node passes on two functions: 1, and the sum of its inputs' curves."""
    join = np.array([[[1.0, 0], [0, 1]], [[0, 1], [0, 0]]])
    tensors = [
        join if leaf < 0 else np.c_[np.eye(len(curves[leaf]), 1), curves[leaf]]
        for leaf in tree.leaf_at
    ]
    tensors[-1] = tensors[-1] @ np.array([[constant], [1]])
    return Network(tree, tuple(tensors))
