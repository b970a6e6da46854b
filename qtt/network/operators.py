"""Linear operators that couple several leaves of a network."""

from collections.abc import Sequence
from functools import lru_cache, partial
from math import prod

import numpy as np

from qtt.kernels.compiler import Array
from qtt.network.decomposition import row_skeleton
from qtt.network.limits import check_size
from qtt.network.network import Network, apply
from qtt.network.regraft import regraft
from qtt.network.sketching import contracted
from qtt.spaces.tree import Nested, Tree

FEW_PAIRS = 64
_ONE = np.ones(())


class Operator:
    """A train of `cores` (left rank, output, input, right rank), one for each of some `leaves`."""

    def __init__(self, leaves: range, cores: Sequence[Array]) -> None:
        self.leaves, self.cores = leaves, cores
        self.parts = lru_cache(maxsize=4)(partial(_parts, leaves, cores))
        self.factors = lru_cache(maxsize=4)(partial(_factors, leaves, cores))


class _Factor:
    """An operator's part at one node: a Kronecker factor along ranks, a matrix along features.

    Its `tensor` has an axis for each leg. On a leg with several `inputs`, that runs over the
    pairs (output, input).
    """

    def __init__(self, tensor: Array, inputs: list[int]) -> None:
        self.inputs, count = inputs, len(inputs)
        self.sizes = [size // each for size, each in zip(tensor.shape, inputs, strict=True)]
        grown = [leg for leg in range(count) if self.sizes[leg] > 1]
        summed = [leg for leg in range(count) if inputs[leg] > 1]
        self.kept = [leg for leg in range(count) if inputs[leg] == 1]
        self.summed_first = summed + self.kept
        self.grown = [self.sizes[leg] for leg in grown]
        self.by_leg = _order(grown + self.kept)
        shape = [self.sizes[leg] for leg in grown] + [inputs[leg] for leg in summed]
        order = _order(grown + summed)
        pairs = tensor.reshape([shape[axis] for axis in order])
        self.matrix = pairs.transpose(_order(order)).reshape(prod(self.grown), -1)
        self.growth = prod(self.sizes) / prod(inputs)

    def applied(self, tensor: Array) -> Array:
        rows = tensor.transpose(self.summed_first).reshape(self.matrix.shape[1], -1)
        kept = [tensor.shape[leg] for leg in self.kept]
        product = self.matrix.dot(rows).reshape(self.grown + kept).transpose(self.by_leg)
        legs = zip(self.sizes, tensor.shape, self.inputs, strict=True)
        return np.ascontiguousarray(product).reshape([size * own // n for size, own, n in legs])


def _order(keys: list[int]) -> list[int]:
    return sorted(range(len(keys)), key=keys.__getitem__)


def operate(network: Network, operator: Operator) -> Network:
    """Apply an operator, whose leaves may lie anywhere in the tree. Ranks multiply by its own."""
    leaves, tree = operator.leaves, network.tree
    if len(leaves) == 1:
        return network.transformed({leaves[0]: operator.cores[0][0, :, :, 0]})
    factors, tensors = operator.factors(tree, network.bare), list(network.tensors)
    check_size(sum(tensors[node].size * factor.growth for node, factor in factors.items()))
    for node, factor in factors.items():
        tensors[node] = factor.applied(tensors[node])
    for leaf, core in zip(leaves, operator.cores, strict=True):
        if core.shape[1] != core.shape[2] and tree.leaf_nodes[leaf] in network.bare:
            tensors[tree.leaf_nodes[leaf]] = np.eye(core.shape[1])
    return network.with_tensors(tensors)


def operate_within(network: Network, operator: Operator, tol: float) -> Network:
    """As `operate`, truncated to the relative error `tol` as it goes."""
    parts = operator.parts(network.tree, network.bare)
    tensors = [
        parts[node] if node in parts else _ONE[(None,) * tensor.ndim]
        for node, tensor in enumerate(network.tensors)
    ]
    rows = {leaf: core.shape[1] for leaf, core in zip(operator.leaves, operator.cores, strict=True)}
    return contracted(tensors, network, rows, tol, guess=3 * network.largest_rank // 2)


def _parts(
    leaves: range, cores: Sequence[Array], tree: Tree, bare: frozenset[int]
) -> dict[int, Array]:
    """An operator's tensor at each node above its leaves, over the pairs (output, input)."""
    condensed, mixings = zip(*map(_condensed, cores), strict=True)
    tensors = _spread(leaves, condensed, tree)
    for leaf, mixing in zip(leaves, mixings, strict=True):
        node = tree.leaf_nodes[leaf]
        tensors[node] = mixing @ tensors[node]
        if node in bare:
            parent = tree.parents[node]
            tensors[parent] = apply(tensors.pop(node), tensors[parent], tree.leg(parent, node))
    return tensors


def _factors(
    leaves: range, cores: Sequence[Array], tree: Tree, bare: frozenset[int]
) -> dict[int, _Factor]:
    inputs = {
        tree.leaf_nodes[leaf]: core.shape[2] for leaf, core in zip(leaves, cores, strict=True)
    }
    factors = {}
    for node, tensor in _parts(leaves, cores, tree, bare).items():
        fed = [inputs.get(child, 1) if child in bare else 1 for child in tree.children[node]]
        factors[node] = _Factor(tensor, [*(fed or [inputs[node]]), 1])
    return factors


def _condensed(core: Array) -> tuple[Array, Array]:
    """A core over a few of its pairs (output, input), and how those mix into all of them.

    A network holds a square matrix for each leaf, which over all pairs could take gigabytes.
    """
    pairs = core.reshape(len(core), -1, core.shape[-1])
    if pairs.shape[1] <= FEW_PAIRS:
        return pairs, np.eye(pairs.shape[1])
    rows, mixing = row_skeleton(pairs.transpose(1, 0, 2).reshape(pairs.shape[1], -1), 0.0)
    return pairs[:, rows], mixing


def _spread(leaves: range, cores: Sequence[Array], tree: Tree) -> dict[int, Array]:
    """The tensors of a train over some leaves, at the nodes of a larger tree."""

    def join(subtrees: list[Nested]) -> Nested:
        present = tuple(subtree for subtree in subtrees if subtree is not None)
        return present if len(present) > 1 else next(iter(present), None)

    induced = tree.fold(lambda leaf: leaves.index(leaf) if leaf in leaves else None, join)
    small = Tree(induced[-1])
    if small.leaves[0] > small.leaves[-1]:  # This spares a mirrored train the regrafting.
        train = Network.from_cores([core.T for core in cores[::-1]], range(len(cores))[::-1])
    else:
        train = Network.from_cores(cores)
    own = iter(regraft(train, small).tensors)
    tensors: dict[int, Array] = {}
    for node, family in enumerate(tree.children):
        if induced[node] is None:
            continue
        present = [child for child in family if child in tensors]
        ranks = [tensors[child].shape[-1] if child in present else 1 for child in family]
        tensor = np.eye(max(ranks)) if len(present) == 1 else next(own)
        tensors[node] = tensor.reshape(*ranks or [len(tensor)], -1)
    return tensors
