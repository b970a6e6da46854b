"""Arithmetic on networks that share a tree."""

from collections.abc import Iterable

import numpy as np
from scipy.linalg.blas import idamax

from qtt.kernels import algebra as kernels
from qtt.kernels.compiler import Array
from qtt.network.capped import capped_entries, capped_product
from qtt.network.limits import check_finite, check_size
from qtt.network.network import Network, apply
from qtt.network.packing import Packed

WORTH_CAPPING = 2**20
SAFE = 1e290  # Entries below this are far from overflow, whatever their number.


def add(first: Network, second: Network, factor: float = 1.0) -> Network:
    """The sum ``first + factor * second``. Ranks add."""
    first, second = _alike(first, second)
    shapes = first.packed.shapes + second.packed.shapes * first.layout.ranked
    shapes[-1, -1] = 1  # The terms share the root's rank.
    check_size(entries := _entries(shapes))
    total = Packed(np.zeros(entries), shapes)
    kernels.add(*first.packed, *second.packed, *total, float(factor))
    result = first.with_packed(total)
    check_finite(result.tensors[-1])
    return result


def multiply(first: Network, second: Network) -> Network:
    """The product entry by entry, times the square root of the number of entries. Ranks multiply.

    That is the product of two functions whose features are all orthonormal indicators.
    """
    first, second = _alike(first, second)
    shapes = first.packed.shapes * second.packed.shapes**first.layout.ranked
    entries = _entries(shapes)
    if entries > WORTH_CAPPING:
        capped = capped_entries(first, second)
        if capped < entries / 4:
            check_size(capped)
            with np.errstate(over="ignore", invalid="ignore"):
                result = capped_product(first, second)
            check_finite(*result.tensors)
            return result
    check_size(entries)
    product = Packed(np.empty(entries), shapes)
    kernels.multiply(*first.packed, *second.packed, *product, first.layout.shared)
    if not _largest(first) * _largest(second) < SAFE:  # Reading the factors is far quicker.
        check_finite(product.entries)
    return first.with_packed(product)


def inner(first: Network, second: Network) -> float:
    """The sum of the products of all entries."""
    first, second = _alike(first, second)
    grams: dict[int, Array] = {}
    for node in first.layout.nodes.tolist():
        one, other = first.tensors[node], second.tensors[node]
        for leg, child in enumerate(first.tree.children[node]):
            if child in grams:
                other = apply(grams.pop(child), other, leg)
        grams[node] = one.reshape(-1, one.shape[-1]).T.dot(other.reshape(-1, other.shape[-1]))
    return float(grams[node][0, 0])


def _largest(network: Network) -> float:
    return abs(float(network.packed.entries[idamax(network.packed.entries)]))


def _alike(first: Network, second: Network) -> Iterable[Network]:
    if first.bare == second.bare:
        return first, second
    return first.baring(second.bare), second.baring(first.bare)


def _entries(shapes: Array) -> int:
    return int(sum(np.multiply.reduce(shapes, 1, float).tolist()))
