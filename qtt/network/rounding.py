"""Orthogonalisation, singular values and truncation, on any tree."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import scipy.linalg

from qtt.kernels import gauge
from qtt.kernels.compiler import Array, plain
from qtt.network.network import Network, apply, around
from qtt.spaces.tree import Tree


def shift(tensors: list[Array], tree: Tree, source: int, target: int) -> None:
    """In place, make a node's tensor orthonormal towards a neighbour, which takes up the rest."""
    old, other = tensors[source], tensors[target]
    leg, other_leg = tree.leg(source, target), tree.leg(target, source)
    new, moved = gauge.orthogonalise(around(old, leg), around(other, other_leg))
    tensors[source] = new.reshape(old.shape[:leg] + (-1,) + old.shape[leg + 1 :])
    tensors[target] = moved.reshape(other.shape[:other_leg] + (-1,) + other.shape[other_leg + 1 :])


@lru_cache(maxsize=256)
def edges_towards(tree: Tree, centre: int) -> tuple[tuple[int, int], ...]:
    """Every edge as (source, target), pointing at `centre`, the farthest first."""
    path = [centre]
    while path[-1] != tree.root:
        path.append(tree.parents[path[-1]])
    on_path = set(path)
    upward = [(node, tree.parents[node]) for node in range(tree.root) if node not in on_path]
    return (*upward, *((tree.parents[node], node) for node in reversed(path[:-1])))


def orthogonalise(network: Network, centre: int | None = None) -> Network:
    """The same tensor with every node orthonormal towards `centre`, by default the root."""
    tensors, tree = list(network.tensors), network.tree
    for source, target in edges_towards(tree, tree.root if centre is None else centre):
        if source not in network.bare:
            shift(tensors, tree, source, target)
    return network.with_tensors(tensors)


def orthonormal(network: Network) -> Network:
    """For a network whose root has an open rank, an orthonormal basis of the tensors it holds."""
    *tensors, root = orthogonalise(network).tensors
    basis = np.linalg.qr(root.reshape(-1, root.shape[-1]))[0]
    return network.with_tensors([*tensors, plain(basis).reshape(*root.shape[:-1], -1)])


def norm(network: Network) -> float:
    """The Frobenius norm."""
    return float(scipy.linalg.norm(orthogonalise(network).tensors[-1].ravel()))


def canonical(network: Network) -> tuple[Network, dict[int, Array]]:
    """The same tensor with each edge in its singular basis, and the singular values by node.

    The root and bare leaves have none. All nodes are orthonormal towards the root.
    """
    tensors, tree = list(orthogonalise(network).tensors), network.tree
    spectra: dict[int, Array] = {}
    for node in range(tree.root, -1, -1):
        for leg, child in enumerate(tree.children[node]):
            if child not in network.bare:
                weighted = tensors[node] * spectra.get(node, 1.0)
                spectra[child], rotation = singular_basis(around(weighted, leg))
                tensors[node] = apply(rotation, tensors[node], leg)
                tensors[child] = apply(rotation, tensors[child], tensors[child].ndim - 1)
    return network.with_tensors(tensors), spectra


def singular_basis(tensor: Array) -> tuple[Array, Array]:
    """The singular values along the middle of three axes, and their vectors as rows."""
    try:
        return gauge.singular_basis(tensor)
    except (ValueError, np.linalg.LinAlgError):  # The fast driver, rarely, fails to converge.
        matrix = tensor.transpose(0, 2, 1).reshape(-1, tensor.shape[1])
        return scipy.linalg.svd(matrix, full_matrices=False, lapack_driver="gesvd")[1:]


def leading(network: Network, ranks: dict[int, int]) -> Network:
    """Keep the first `ranks[node]` directions of a canonical network at each node given."""
    tensors = []
    for node, (tensor, family) in enumerate(
        zip(network.tensors, network.tree.children, strict=True)
    ):
        kept = [slice(ranks.get(child)) for child in family] or [slice(None)]
        tensors.append(np.ascontiguousarray(tensor[*kept, : ranks.get(node)]))
    return network.with_tensors(tensors)


def truncate(network: Network, tol: float = 0.0, max_rank: int | None = None) -> Network:
    """A network of lower ranks within relative error `tol`, unless `max_rank` cuts deeper."""
    network, spectra = canonical(network)
    size = scipy.linalg.norm(network.tensors[-1].ravel()) or 1.0
    kept = ranks_within([values / size for values in spectra.values()], tol)
    ranks = {node: min(rank, max_rank or rank) for node, rank in zip(spectra, kept, strict=True)}
    return admissible(leading(network, ranks))


def ranks_within(spectra: Sequence[Array], error: float) -> list[int]:
    """How many singular values each edge keeps when the smallest of all go, up to this error."""
    optional = np.sort(np.concatenate([[0.0], *(values[1:] for values in spectra)]))
    needed = optional[np.cumsum(optional**2) > error**2]
    least = needed[0] if len(needed) else np.inf
    return [1 + int(np.count_nonzero(values[1:] >= least)) for values in spectra]


def admissible(network: Network) -> Network:
    """The same tensor with no rank above the product of the other sizes at either of its ends."""
    tensors, tree = list(network.tensors), network.tree
    upward = [edge for edge in edges_towards(tree, tree.root) if edge[0] not in network.bare]
    for source, target in [*upward, *(edge[::-1] for edge in reversed(upward))]:
        if tensors[source].shape[tree.leg(source, target)] ** 2 > tensors[source].size:
            shift(tensors, tree, source, target)
    return network.with_tensors(tensors)
