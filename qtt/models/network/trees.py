"""Looking for a binary tree on which a network needs lower ranks.

A subtree slides along an edge when two tensors are merged and split another way. That changes the
singular values of that edge alone, so one small SVD prices each place that the subtree could go.
"""

from collections.abc import Iterator

import numpy as np

from qtt.kernels.compiler import Array
from qtt.network import rounding
from qtt.network.factors import singular_basis
from qtt.network.network import Network
from qtt.network.regraft import regraft
from qtt.spaces.tree import Nested, Tree

REACH = 6  # The most edges that a subtree slides along at once.
MOST_SLIDES = 24
WORTHWHILE = 0.5


def rearranged(network: Network, floor: float, top: int, rng: np.random.Generator) -> Network:
    """The network with subtrees below node `top` moved, less singular values under `floor`."""
    network, spectra = _trimmed(Network(network.tree, network.tensors), floor)
    for node in rng.permutation(top)[:MOST_SLIDES].tolist():
        slide = _Slide(network, spectra, node, floor, top)
        change, target = min(slide.places(), default=(0.0, -1))
        if change < -WORTHWHILE:
            network, spectra = _trimmed(regraft(network, _moved(network.tree, node, target)), floor)
    return network


def _trimmed(network: Network, floor: float) -> tuple[Network, dict[int, Array]]:
    network, spectra = rounding.canonical(network)
    ranks = {node: _rank(values, floor) for node, values in spectra.items()}
    return rounding.leading(network, ranks), spectra


def _rank(values: Array, floor: float) -> int:
    return max(int(np.count_nonzero(values > floor)), 1)


class _Slide:
    """One subtree on its way round the tree."""

    def __init__(
        self, network: Network, spectra: dict[int, Array], node: int, floor: float, top: int
    ) -> None:
        self.tree, self.spectra, self.floor, self.top = network.tree, spectra, floor, top
        self.node, self.joint = node, network.tree.parents[node]
        self.tensors = rounding.orthogonalise(network, self.joint).tensors

    def places(self) -> Iterator[tuple[float, int]]:
        """The change in cost were the subtree joined to another node, and that node."""
        ends = self._neighbours(self.joint)
        own = ends.index(self.node)
        for ahead in {0, 1, 2} - {own}:
            centre = self.tensors[self.joint].transpose(own, 3 - own - ahead, ahead)
            yield from self._enter(centre, self.joint, ends[ahead], 0.0, REACH)

    def _enter(
        self, centre: Array, source: int, node: int, change: float, reach: int
    ) -> Iterator[tuple[float, int]]:
        """Pass a node, with a `centre` whose legs lead to the subtree, back, and to that node."""
        if not reach or not 0 <= node <= self.top or not self.tree.children[node]:
            return
        ends = self._neighbours(node)
        entry = ends.index(source)
        change -= self._cost(self.spectra[min(source, node)])
        for ahead in {0, 1, 2} - {entry}:
            tensor = self.tensors[node].transpose(entry, ahead, 3 - entry - ahead)
            merged = np.tensordot(centre, tensor, 1).transpose(1, 3, 0, 2)
            carried = merged.shape[2:]
            values, vectors = singular_basis(
                np.ascontiguousarray(merged).reshape(-1, carried[0] * carried[1], 1)
            )
            total, rank = change + self._cost(values), _rank(values, self.floor)
            yield total, node if ahead == 2 else ends[ahead]
            moved = (values[:rank, None] * vectors[:rank]).reshape(rank, *carried).swapaxes(0, 1)
            yield from self._enter(moved, node, ends[ahead], total, reach - 1)

    def _neighbours(self, node: int) -> list[int]:
        return [*self.tree.children[node], self.tree.parents[node]]

    def _cost(self, values: Array) -> float:
        """Roughly the digits needed to store an edge. Unlike its rank, it has no plateaus."""
        return float(np.log(np.maximum(values / self.floor, 1)) @ np.arange(len(values)))


def _moved(tree: Tree, subtree: int, target: int) -> Tree:
    parts: list[Nested] = []
    subtrees: list[Nested] = tree.fold(int, tuple)
    for node, (leaf, family) in enumerate(zip(tree.leaf_at, tree.children, strict=True)):
        kept = tuple(parts[child] for child in family if child != subtree)
        part = leaf if not family else kept if len(kept) > 1 else kept[0]
        parts.append((part, subtrees[subtree]) if node == target else part)
    return Tree(parts[-1])
