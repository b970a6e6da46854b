"""From a sum of kernels, of rank in the thousands, to a tree network of low ranks.

Ranks are cut where the samples lie, and not over the whole domain: what the function does far from
all samples would take far more rank, and matters to nobody.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from qtt.functions.function import Function
from qtt.kernels.compiler import Array
from qtt.models.additive import sum_of_curves
from qtt.models.gaussian_process.kernel import Kernel, Terms
from qtt.network.algebra import add
from qtt.network.factors import svd
from qtt.network.network import Network, products
from qtt.network.rounding import admissible
from qtt.spaces.tree import Tree

MOST_RANK = 96
PROBES = 400


class Part(NamedTuple):
    """Every term's factor in the inputs below a node.

    Attributes
    ----------
    coordinates
        In the node's basis: (rank, terms).
    values
        At the probes: (probes, terms). None where no input interacts, and the factor is 1.
    """

    coordinates: Array
    values: Array | None


def summed(
    kernel: Kernel, terms: Terms, probes: Array, error: float, tree: Tree | None = None
) -> Function:
    """A sum of terms, to an `error` at `probes`."""
    curves, weights, factors = terms
    space, tree = replace(kernel.space, outputs=weights.shape[1]), tree or _suited_train(kernel)
    starts = np.cumsum([1, *(root.shape[1] for root in kernel.curves[:-1])])
    constants, *parts = np.split(curves, starts)
    additive = sum_of_curves(tree, list(map(np.matmul, kernel.curves, parts)), constants)

    leaves, amplitudes = _leaf_parts(kernel, factors, probes, len(weights)), weights[:, 0]
    if space.outputs > 1:  # Each probe stands for one output, as for one value of every input.
        weights, amplitudes = np.where(weights == 0, 1e-100, weights).T, np.ones(len(weights))
        leaves.append(Part(weights, weights[np.arange(len(probes)) % len(weights)]))
    error /= np.sqrt(2 * len(factors) + 1)
    product = _sum_of_products(additive.tree, leaves, amplitudes, error)
    return Function(space, admissible(add(product, additive)))


def _leaf_parts(kernel: Kernel, factors: list[Array], probes: Array, terms: int) -> list[Part]:
    """Each input's part, given the terms' `factors`."""
    leaves = [Part(np.eye(size, 1) * np.ones(terms), None) for size in kernel.space.sizes]
    for column, root, factor in zip(kernel.interacting, kernel.factors, factors, strict=True):
        values = kernel.space.features(probes, column).T @ root @ factor.T
        leaves[column] = Part(root @ factor.T, values)
    return leaves


def _suited_train(kernel: Kernel) -> Tree:
    """The inputs that interact most meet in the middle, so that the rest see low ranks."""
    widths = np.zeros(len(kernel.curves))
    widths[list(kernel.interacting)] = [root.shape[1] for root in kernel.factors]
    widest = np.argsort(-widths, kind="stable")
    strong, idle = np.split(widest, [len(kernel.interacting)])
    order = np.r_[idle, strong[::2][::-1], strong[1::2]]
    return Tree(Tree.linear(len(order)).grafted(order.tolist()))


def _sum_of_products(tree: Tree, leaves: list[Part], weights: Array, error: float) -> Network:
    """A network for the weighted sum over terms of the product of their leaves' factors."""
    whole = weights[None]
    for _, values in leaves:
        whole = whole if values is None else whole * values
    tensors: list[Array] = []
    orphans: list[Part] = []
    for node, leaf in enumerate(tree.leaf_at):
        parts = [leaves[leaf]] if leaf >= 0 else [orphans.pop(-2), orphans.pop()]
        spanned = products([part.coordinates for part in parts])
        varying = [part.values for part in parts if part.values is not None]
        inside = varying[0] * varying[1] if len(varying) == 2 else next(iter(varying), None)
        if node == tree.root:
            tensor = spanned @ weights[:, None]
        elif inside is None:
            tensor = np.eye(len(spanned), 1)
            orphans.append(Part(spanned[:1], None))
        else:
            mixing, coordinates = _dominant(inside, whole / inside, error)
            tensor = spanned @ mixing
            orphans.append(Part(coordinates, inside))
        tensors.append(tensor.reshape(*(len(part.coordinates) for part in parts), -1))
    return Network(tree, tuple(tensors))


def _dominant(inside: Array, outside: Array, error: float) -> tuple[Array, Array]:
    """Truncate ``inside @ outside.T``, the function at every pairing of two probes' halves.

    Returns the combinations of terms that span what is kept, and the terms' coordinates in them.
    """
    rng = np.random.default_rng(0)
    for size in (32, MOST_RANK + 16):
        sketch = inside @ (outside.T @ rng.normal(size=(len(outside), size)))
        projected = np.linalg.qr(sketch)[0].T @ inside
        right, values, left = svd(outside @ projected.T)
        tails = np.sqrt(np.cumsum(values[::-1] ** 2))[::-1]
        rank = int(np.count_nonzero(tails > max(error * len(inside), 1e-14 * tails[0])))
        if rank <= 0.8 * size:
            break
    rank = min(max(rank, 1), MOST_RANK)
    mixing = outside.T @ right[:, :rank] / np.maximum(values[:rank], 1e-300)
    return mixing, left[:rank] @ projected
