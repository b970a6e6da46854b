"""A network linearised in all its tensors at once: for Gauss-Newton steps, and for its variance."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy.linalg import lapack

from qtt.kernels.compiler import Array
from qtt.network.network import Network, contract, products
from qtt.network.rounding import admissible, canonical


def surroundings(
    network: Network, features: Callable[[int], Array]
) -> Iterator[tuple[int, Array, Array]]:
    """For each node with a tensor: what enters it, and what its output is multiplied by."""
    tree, rising = network.tree, network.messages(features)
    falling = {tree.root: np.ones(rising[-1].shape)}
    for node in range(tree.root, -1, -1):
        if node in network.bare:
            continue
        family, above = tree.children[node], falling.pop(node)
        below = [rising[child] for child in family]
        yield node, products(below) if family else features(tree.leaf_at[node]), above
        for leg, child in enumerate(family):
            if child not in network.bare:
                others = [*below[:leg], *below[leg + 1 :], above]
                falling[child] = contract(network.tensors[node], others, leg)


class Tangent:
    """The directions in which a network can change at its present ranks.

    A tensor moves only at right angles to itself, as the rest is its parent's to do. That leaves
    as many coordinates as the model has degrees of freedom.

    Attributes
    ----------
    spectra
        The singular values at each node of `network`, which is in their basis.
    lengths
        For each coordinate, the norm of the change in the function that a unit step makes.
    """

    def __init__(self, network: Network) -> None:
        self.network, spectra = canonical(network)
        self.spectra = spectra | {network.tree.root: np.ones(1)}
        self.directions: dict[int, Array] = {}
        self.ranges: dict[int, slice] = {}
        lengths, self.size = [], 0
        for node, tensor in enumerate(self.network.tensors):
            matrix = tensor.reshape(-1, tensor.shape[-1])
            if node == network.tree.root:
                self.directions[node] = np.eye(len(matrix))
            elif len(matrix) > matrix.shape[1]:
                self.directions[node] = _complement(matrix)
            else:
                continue
            lengths.append(np.tile(self.spectra[node], len(self.directions[node])))
            self.ranges[node] = slice(self.size, self.size + len(lengths[-1]))
            self.size += len(lengths[-1])
        self.lengths = np.concatenate(lengths)
        self.lengths = np.maximum(self.lengths, 1e-14 * self.lengths.max())

    def jacobian(self, features: Callable[[int], Array], roots: Array, offset: bool) -> Array:
        """Derivatives (coordinates, samples) times `roots`; with `offset`, a last row for it."""
        jacobian = np.empty((self.size + offset, len(roots)))
        jacobian[self.size :] = roots
        for node, inputs, above in surroundings(self.network, features):
            if node in self.directions:
                rows = jacobian[self.ranges[node]].reshape(-1, len(above), len(roots))
                np.multiply((self.directions[node] @ inputs)[:, None], above * roots, out=rows)
        return jacobian

    def change(self, node: int, steps: Array) -> Array:
        """How a node's tensor changes, flattened, for one step or for a column of steps each."""
        directions, part = self.directions[node], steps[self.ranges[node]]
        change = directions.T @ part.reshape(len(directions), -1)
        return change.reshape(-1, *steps.shape[1:])

    def moved(self, step: Array) -> Network:
        return self.network.with_tensors(
            tensor + self.change(node, step).reshape(tensor.shape)
            if node in self.ranges
            else tensor
            for node, tensor in enumerate(self.network.tensors)
        )


def differential(network: Network, changes: Sequence[Array]) -> Network:
    """The sum over all nodes of the network with a change in place of that node's tensor.

    Each rank doubles: its second half carries the terms whose change lies at or below the node.
    """
    tensors = list(network.tensors)
    for node, family in enumerate(network.tree.children):
        if node not in network.bare:
            doubled = [child not in network.bare for child in family] or [False]
            passed, changed = np.zeros((2, *np.add(doubled, 1), 2))
            passed.flat[0] = changed.flat[1] = 1
            for halves in np.eye(len(doubled), dtype=int)[doubled]:
                passed[(*halves, 1)] = 1
            tensors[node] = np.kron(passed, tensors[node]) + np.kron(changed, changes[node])
    return admissible(network.with_tensors([*tensors[:-1], tensors[-1][..., 1:].copy()]))


def _complement(columns: Array) -> Array:
    """Orthonormal rows at right angles to orthonormal columns."""
    size, rank = columns.shape
    reflectors = np.zeros((size, size), order="F")
    reflectors[:, :rank], factors, *_ = lapack.dgeqrf(columns)
    return lapack.dorgqr(reflectors, factors, overwrite_a=True)[0].T[rank:]
