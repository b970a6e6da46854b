"""Orthogonalisation, singular values and truncation, on any tree."""

from collections.abc import Sequence
from functools import lru_cache
from math import prod

import numpy as np
import scipy.linalg

from qtt.kernels.compiler import Array
from qtt.kernels.shift import orthogonalise_pair
from qtt.network.factors import exceeds, gram_basis, qr, singular_basis, unfolded
from qtt.network.limits import check_finite
from qtt.network.network import Network, apply, around, numeric
from qtt.network.pivoting import graded_basis, row_basis
from qtt.network.waiting import stoppable
from qtt.spaces.tree import Tree

REDUNDANT = 2e-14  # A slice with less than this share outside the others' span adds only noise.
ROUNDING_ERROR = 1e-15  # A tolerance that cuts only what rounding errors have added.
NARROW = 16  # Up to this rank, an SVD is as quick as anything.
TIGHT = 1e-5
GRAM_PRECISION = 1e-7  # Gram matrices cannot tell smaller singular values from zero.

_orthogonalise_pair = stoppable(orthogonalise_pair)


def shift(tensors: list[Array], tree: Tree, source: int, target: int, noise: float = 0.0) -> None:
    """In place, make a node's tensor orthonormal towards a neighbour, which takes up the rest.

    The rank may lose directions that hold less than a share `noise` of every slice. With no
    noise, the directions keep their order.
    """
    near, shape = _edge_shapes(tensors[source].shape, tree.leg(source, target))
    far, other_shape = _edge_shapes(tensors[target].shape, tree.leg(target, source))
    view, other = tensors[source].reshape(near), tensors[target].reshape(far)
    if noise or "c" in (view.dtype.kind, other.dtype.kind):
        basis, mixing = row_basis(_rows(view), noise) if noise else _in_order(view)
        new = np.ascontiguousarray(basis.reshape(len(basis), len(view), -1).transpose(1, 0, 2))
        moved = apply(mixing, tensors[target], tree.leg(target, source))
    else:
        new, moved = _orthogonalise_pair(view, other)
    tensors[source], tensors[target] = new.reshape(shape), moved.reshape(other_shape)


def _in_order(view: Array) -> tuple[Array, Array]:
    columns, mixing = qr(unfolded(view))
    return columns.T, mixing


@lru_cache(maxsize=4096)
def _edge_shapes(shape: tuple[int, ...], leg: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """A tensor's shape as `around` gives it, and its own with the rank along `leg` left open."""
    return (prod(shape[:leg]), shape[leg], -1), (*shape[:leg], -1, *shape[leg + 1 :])


def _rows(view: Array) -> Array:
    """A new matrix with a row for each entry along the middle of three axes."""
    return view.transpose(1, 0, 2).copy().reshape(view.shape[1], -1)


@lru_cache(maxsize=256)
def edges_towards(tree: Tree, centre: int) -> tuple[tuple[int, int], ...]:
    """Every edge as (source, target), pointing at `centre`, the farthest first."""
    path = [centre]
    while path[-1] != tree.root:
        path.append(tree.parents[path[-1]])
    on_path = set(path)
    upward = [(node, tree.parents[node]) for node in range(tree.root) if node not in on_path]
    return (*upward, *((tree.parents[node], node) for node in reversed(path[:-1])))


def orthogonalise(network: Network, centre: int | None = None, noise: float = 0.0) -> Network:
    """The same tensor with every node orthonormal towards `centre`, by default the root."""
    tensors, tree = list(network.tensors), network.tree
    for source, target in edges_towards(tree, tree.root if centre is None else centre):
        if source not in network.bare:
            shift(tensors, tree, source, target, noise)
    return network.with_tensors(tensors)


def orthonormal(network: Network) -> Network:
    """For a network whose root has an open rank, an orthonormal basis of the tensors it holds."""
    *tensors, root = orthogonalise(network).tensors
    basis = np.linalg.qr(root.reshape(-1, root.shape[-1]))[0]
    return network.with_tensors([*tensors, numeric(basis).reshape(*root.shape[:-1], -1)])


def norm(network: Network) -> float:
    """The Frobenius norm."""
    return float(scipy.linalg.norm(orthogonalise(network).tensors[-1].ravel()))


def canonical(network: Network) -> tuple[Network, dict[int, Array]]:
    """The same tensor with each edge in its singular basis, and the singular values by node.

    The root and bare leaves have none. All nodes are orthonormal towards the root.
    """
    return _in_singular_bases(orthogonalise(network))


def _in_singular_bases(
    network: Network, negligible: float | None = None, is_coarse: bool = False
) -> tuple[Network, dict[int, Array]]:
    """From the root down. Given a `negligible` error, wide edges get `graded_basis` instead.

    If the cut `is_coarse`, Gram matrices are precise enough for them.
    """
    tensors, tree = list(network.tensors), network.tree
    spectra: dict[int, Array] = {}
    weights = {tree.root: np.ones(1)}  # Roots of Gram matrices, or their diagonals.
    for node in range(tree.root, -1, -1):
        for leg, child in enumerate(tree.children[node]):
            if child in network.bare:
                continue
            tensor, weight, below = tensors[node], weights[node], tensors[child]
            if weight.ndim == 1:
                weighted = around(tensor * weight, leg)
            else:
                weighted = around(apply(weight, tensor, tensor.ndim - 1), leg)
            if negligible is not None and weighted.shape[1] > NARROW and not network.is_complex:
                spectra[child], weights[child], rotation = graded_basis(_rows(weighted), negligible)
            else:
                is_quick = is_coarse and weighted.shape[1] > NARROW
                spectra[child], rotation = (gram_basis if is_quick else singular_basis)(weighted)
                weights[child] = spectra[child]
            tensors[node] = apply(rotation.conj(), tensor, leg)
            tensors[child] = apply(rotation, below, below.ndim - 1)
    return network.with_tensors(tensors), spectra


def feature_norms(network: Network, spectra: dict[int, Array], leaf: int) -> Array:
    """The norm of what each of a leaf's features carries in a canonical network."""
    node, leg = network.tree.leaf_nodes[leaf], 0
    if node in network.bare:
        parent = network.tree.parents[node]
        node, leg = parent, network.tree.leg(parent, node)
    weighted = around(network.tensors[node] * spectra.get(node, 1.0), leg)
    return np.hypot.reduce(np.abs(weighted), axis=(0, 2))


def leading(network: Network, ranks: dict[int, int]) -> Network:
    """Keep the first `ranks[node]` directions of a canonical network at each node given."""
    tensors, tree = list(network.tensors), network.tree
    for node, rank in ranks.items():
        if node != tree.root and rank < tensors[node].shape[-1]:
            parent = tree.parents[node]
            tensors[node] = tensors[node][..., :rank].copy()
            tensors[parent] = tensors[parent].take(range(rank), tree.leg(parent, node))
    return network.with_tensors(tensors)


def truncate(network: Network, tol: float = 0.0, max_rank: int | None = None) -> Network:
    """A network of lower ranks within relative error `tol`, unless `max_rank` cuts deeper."""
    network = orthogonalise(_narrowed_from_the_root(network), noise=min(REDUNDANT, tol / 100))
    return cut(network, tol, max_rank)


def cut(network: Network, tol: float, max_rank: int | None = None) -> Network:
    """As `truncate`, for a network that is orthonormal towards its root."""
    check_finite(network.tensors[-1])
    size = scipy.linalg.norm(network.tensors[-1].ravel()) or 1.0
    *others, root = network.tensors
    unit = network.with_tensors([*others, root / size])
    if max_rank is None and _all_above(unit, max(tol, GRAM_PRECISION)):
        return network
    # Only singular values that fall steeply can reach a tight tolerance.
    early = tol / 10 if tol <= TIGHT and max_rank is None else 0.0
    unit, spectra = _in_singular_bases(unit, early / len(unit.tensors) ** 0.5 or None, tol > TIGHT)
    kept = ranks_within([*spectra.values()], (tol**2 - early**2) ** 0.5)
    ranks = {node: min(rank, max_rank or rank) for node, rank in zip(spectra, kept, strict=True)}
    return admissible(leading(unit, ranks)).scaled(size)


def _narrowed_from_the_root(network: Network) -> Network:
    """As `admissible`, down to the first fork, which makes a train quicker to orthogonalise.

    At a fork, a QR would mix the terms of a sum, whose scales may sit in different branches.
    """
    tensors, tree, node = list(network.tensors), network.tree, network.tree.root
    while len(below := [child for child in tree.children[node] if child not in network.bare]) == 1:
        if 1 < tensors[below[0]].shape[-1] ** 2 <= tensors[node].size:
            break
        shift(tensors, tree, node, below[0])
        node = below[0]
    return network.with_tensors(tensors)


def ranks_within(spectra: Sequence[Array], error: float) -> list[int]:
    """How many singular values each edge keeps when the smallest of all go, up to this error."""
    optional = np.sort(np.concatenate([[0.0], *(values[1:] for values in spectra)]))
    needed = optional[np.cumsum(optional**2) > error**2]
    least = needed[0] if len(needed) else np.inf
    return [1 + int(np.count_nonzero(values[1:] >= least)) for values in spectra]


def admissible(network: Network) -> Network:
    """The same tensor with no rank above the product of the other sizes at either of its ends."""
    tensors, tree = list(network.tensors), network.tree
    for source, target, leg in _up_and_down(tree, network.bare):
        if tensors[source].shape[leg] ** 2 > tensors[source].size:
            shift(tensors, tree, source, target)
    return network.with_tensors(tensors)


@lru_cache(maxsize=256)
def _up_and_down(tree: Tree, bare: frozenset[int]) -> list[tuple[int, int, int]]:
    """Each edge towards the root, and then each away from it, with the leg that it leaves by."""
    upward = [edge for edge in edges_towards(tree, tree.root) if edge[0] not in bare]
    return [(*edge, tree.leg(*edge)) for edge in upward + [edge[::-1] for edge in upward[::-1]]]


def _all_above(network: Network, least: float) -> bool:
    """Whether every singular value of an orthogonalised network is above `least`.

    Then nothing can be cut, and Gram matrices show it far sooner than SVDs.
    """
    tree = network.tree
    grams = {tree.root: np.ones((1, 1))}
    for node in reversed(network.layout.nodes.tolist()):
        tensor = network.tensors[node]
        weighted = tensor.reshape(-1, len(grams[node])) @ grams[node].conj()
        for leg, child in enumerate(tree.children[node]):
            if child not in network.bare:
                view = around(tensor, leg)
                grams[child] = unfolded(view).conj().T @ unfolded(weighted.reshape(view.shape))
                if not exceeds(grams[child], least**2):
                    return False
    return True
