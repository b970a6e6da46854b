"""A network's tensors in one flat array, so that a kernel handles them all in one call."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from qtt.kernels.compiler import Array
from qtt.spaces.tree import Tree


class Layout(NamedTuple):
    """The nodes that are not bare, and for each of them the axes of its tensor, padded in front.

    `shared` marks the axes over features, and `ranked` those over a rank. `inputs` holds the node
    whose message each axis but the last takes: a leaf takes its own, and padding takes -1.
    """

    nodes: Array
    shared: Array
    ranked: Array
    inputs: Array


@lru_cache(maxsize=256)
def layout_of(tree: Tree, bare: frozenset[int]) -> Layout:
    nodes = np.array([node for node in range(tree.root + 1) if node not in bare])
    inputs = _padded([tree.children[node] or (node,) for node in nodes], -1)
    shared = np.isin(inputs, list(bare)) | (inputs == nodes[:, None])
    last = np.ones((len(nodes), 1), bool)
    ranked = ~shared & (inputs >= 0)
    return Layout(nodes, np.hstack([shared, ~last]), np.hstack([ranked, last]), inputs)


class Packed(NamedTuple):
    """The tensors of a layout's nodes, one after another, and their shapes padded with ones."""

    entries: Array
    shapes: Array

    @staticmethod
    def of(tensors: Sequence[Array], layout: Layout) -> "Packed":
        stored = [tensors[node] for node in layout.nodes.tolist()]
        return Packed(np.concatenate(stored, None), _padded([each.shape for each in stored], 1))

    def like(self, other: Array) -> "Packed":
        """Complex if the other array is, as a kernel would compile again for each mix of types."""
        is_short = other.dtype.kind == "c" != self.entries.dtype.kind
        return Packed(self.entries.astype(complex), self.shapes) if is_short else self

    def unpacked(self, like: Sequence[Array], layout: Layout) -> list[Array]:
        """Views of the tensors, with the bare ones taken from `like`."""
        tensors, start = list(like), 0
        ends = np.multiply.reduce(self.shapes, 1).cumsum().tolist()
        for node, shape, end in zip(layout.nodes.tolist(), self.shapes.tolist(), ends, strict=True):
            tensors[node] = self.entries[start:end].reshape(shape[-like[node].ndim :])
            start = end
        return tensors


def _padded(rows: Sequence[tuple[int, ...]], filling: int) -> Array:
    width = max(map(len, rows))
    return np.array([(filling,) * (width - len(row)) + row for row in rows], np.int64)
