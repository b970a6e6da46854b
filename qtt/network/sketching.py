"""The product of two networks, truncated as it is formed.

This is "randomise, then orthogonalise" (Al Daas and others, 2023) on any tree. A random network
stands in for all that lies beyond an edge, and so shows the few directions that the edge needs.
With factors of rank r and a result of rank k, a train takes time k r² (k + r) for each core.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from math import prod

import numpy as np

from qtt.kernels.compiler import Array
from qtt.network.factors import qr
from qtt.network.limits import check_finite, check_size
from qtt.network.network import Network, apply
from qtt.network.rounding import cut

LEAST_WIDTH = 20  # The estimates of a narrower sketch scatter too widely along a train.
SPARE = 4  # This many columns of a sketch measure what those before them have missed.
MARGIN = 100  # Each edge aims this far below the tolerance: errors add up, and are only estimated.
LEAST_ERROR, NOISE = 2e-15, 5e-14  # No column is kept for the first, nor sought for the second.


def contracted(
    first: Sequence[Array],
    second: Network,
    summed: Mapping[int, int],
    tol: float,
    max_rank: int | None = None,
    guess: int = 0,
) -> Network:
    """The product of two networks on one tree, within relative error `tol`.

    Parameters
    ----------
    first
        The tensors of a network with the same bare leaves as the second.
    summed
        Leaves at which the first network is a matrix, with its number of rows: its features run
        over the pairs (row, feature of the second). Other leaves are multiplied entry by entry.
    max_rank, guess
        A cap on the result's ranks, and what they are expected to be.
    """
    product, width = _Product(first, second, summed), max(guess + 2 * SPARE, LEAST_WIDTH)
    widest = np.inf if max_rank is None else 2 * (max_rank + SPARE)
    with np.errstate(over="ignore", invalid="ignore"):
        while (result := product.projected(width, tol / MARGIN, width >= widest)) is None:
            width *= 2
    return cut(result, 0.9 * tol, max_rank)


class _Product:
    """A message along an edge has the axes (direction, rank of the first, rank of the second)."""

    def __init__(self, first: Sequence[Array], second: Network, summed: Mapping[int, int]) -> None:
        self.first, self.second, self.summed, self.tree = first, second, summed, second.tree
        self.nodes = second.layout.nodes.tolist()
        self.below = {
            node: {leg: c for leg, c in enumerate(self.tree.children[node]) if c not in second.bare}
            for node in self.nodes
        }

    def projected(self, width: int, error: float, is_last: bool) -> Network | None:
        """The product, orthonormal towards the root, or None if the sketch is too narrow."""
        tree, tensors, (outside, exact) = self.tree, list(self.second.tensors), self._sketch(width)
        messages: dict[int, Array] = {}
        for node in self.nodes:
            fed = {leg: messages.pop(child) for leg, child in self.below[node].items()}
            joined = self._joined(node, fed, tensors[node].ndim - 1)
            rows = joined.reshape(-1, prod(joined.shape[-2:]))
            if node == tree.root:
                check_finite(basis := rows)
            else:
                basis, triangle = qr(rows @ outside[node].reshape(-1, rows.shape[1]).T)
                if node not in exact:
                    misses = _misses(triangle)
                    is_short = width < min(rows.shape) and misses[-1] > max(error, NOISE)
                    if is_short and not is_last:
                        return None
                    if misses[-1] <= (enough := max(error, LEAST_ERROR)):
                        basis = basis[:, : max(1, int((misses <= enough).argmax()))]
                messages[node] = (basis.conj().T @ rows).reshape(-1, *joined.shape[-2:])
            tensors[node] = np.ascontiguousarray(basis).reshape(*joined.shape[:-2], -1)
        for leaf, size in self.summed.items():
            if (node := tree.leaf_nodes[leaf]) in self.second.bare and size != len(tensors[node]):
                tensors[node] = np.eye(size)
        return self.second.with_tensors(tensors)

    def _sketch(self, width: int) -> tuple[dict[int, Array], set[int]]:
        """For each node a message from all that is not below it, and where that is exact."""
        tree, wanted = self.tree, set[int]()
        for node in reversed(self.nodes):
            if node in wanted or len(self.below[node]) > 1:
                wanted.update(self.below[node].values())
        inside: dict[int, Array] = {}
        for node in sorted(wanted):
            fed = {leg: inside[child] for leg, child in self.below[node].items()}
            joined = self._joined(node, fed, self.first[node].ndim - 1)
            inside[node] = _mixed(joined, width, 2 * node)
        outside, exact = {tree.root: np.ones((1, 1, 1))}, {tree.root}
        for node in reversed(self.nodes):
            for leg, child in self.below[node].items():
                fed = {k: inside[other] for k, other in self.below[node].items() if k != leg}
                joined = self._joined(node, fed | {self.first[node].ndim - 1: outside[node]}, leg)
                outside[child] = _mixed(joined, width, 2 * child + 1)
                if len(outside[child]) < width:  # Nothing was mixed on the way.
                    exact.add(child)
        return outside, exact

    def _joined(self, node: int, messages: dict[int, Array], open_leg: int) -> Array:
        """A node's two tensors fed the messages: an axis for each other leg, then the open two."""
        one, other = self.first[node], self.second.tensors[node]
        family, sums = self.tree.children[node] or (node,), []
        for leg in range(one.ndim):
            if leg in messages:
                check_size(other.size // other.shape[leg] * len(messages[leg]) * one.shape[leg])
                other = apply(messages[leg].reshape(-1, other.shape[leg]), other, leg)
                sums.append(one.shape[leg])
            else:
                is_summed = leg != open_leg and self.tree.leaf_at[family[leg]] in self.summed
                sums.append(other.shape[leg] if is_summed else 1)
        left, right = _plans(one.shape, other.shape, tuple(sums), open_leg)
        one = one.reshape(left[0]).transpose(left[1]).reshape(left[2])
        return one @ other.reshape(right[0]).transpose(right[1]).reshape(right[2])


@lru_cache(maxsize=4096)
def _plans(
    one: tuple[int, ...], other: tuple[int, ...], sums: tuple[int, ...], open_leg: int
) -> list[tuple[list[int], ...]]:
    """How to split each leg into a free and a summed part, so that one `matmul` does the rest."""
    closed = [leg for leg in range(len(sums)) if leg != open_leg]
    free, summed = [2 * leg for leg in closed], [2 * leg + 1 for leg in range(len(sums))]
    plans: list[tuple[list[int], ...]] = []
    for shape in (one, other):
        split = [n for size, each in zip(shape, sums, strict=True) for n in (size // each, each)]
        sizes = [split[axis] for axis in free]
        if plans:
            plans.append((split, [*free, *summed, 2 * open_leg], [*sizes, -1, shape[open_leg]]))
        else:
            plans.append((split, [*free, 2 * open_leg, *summed], [*sizes, shape[open_leg], -1]))
    check_size(prod(map(max, plans[0][2][:-2], plans[1][2])) * one[open_leg] * other[open_leg])
    return plans


def _mixed(joined: Array, width: int, seed: int) -> Array:
    """At most `width` random combinations of a message's directions."""
    rows = joined.reshape(-1, prod(joined.shape[-2:]))
    if len(rows) >= width:
        draw = _kept_normals if width * len(rows) <= 2**15 else _normals
        # Complex rows are mixed as pairs of real numbers, at half the cost.
        rows = (draw(width, len(rows), seed) @ np.ascontiguousarray(rows).view(float)).view(
            rows.dtype
        )
    return rows.reshape(-1, *joined.shape[-2:])


def _normals(rows: int, columns: int, seed: int) -> Array:
    return np.random.default_rng(seed).normal(0, rows**-0.5, (rows, columns))


_kept_normals = lru_cache(maxsize=256)(_normals)


def _misses(triangle: Array) -> Array:
    """For each count of leading columns, the share of the later ones outside their span."""
    sizes, width = np.abs(triangle), triangle.shape[1]
    squares = np.square(sizes / (sizes.max() or 1)).sum(axis=1)
    tails = squares[::-1].cumsum()[::-1][: width - SPARE + 1]
    return np.sqrt(tails / np.arange(width, width - len(tails), -1) * (width / (tails[0] or 1)))
