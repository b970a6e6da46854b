"""Arithmetic on networks that share a tree."""

from collections.abc import Iterable

import numpy as np

from qtt.kernels import algebra as kernels
from qtt.kernels.compiler import Array
from qtt.network.capped import capped_entries, capped_product
from qtt.network.network import Network, apply
from qtt.network.packing import Packed

MAX_ENTRIES = 2**28
WORTH_CAPPING = 2**20


def add(first: Network, second: Network) -> Network:
    """The sum. Ranks add."""
    first, second = _alike(first, second)
    shapes = first.packed.shapes + second.packed.shapes * first.layout.ranked
    shapes[-1, -1] = 1  # The terms share the root's rank.
    check_size(entries := _entries(shapes))
    total = Packed(np.zeros(entries), shapes)
    kernels.add(*first.packed, *second.packed, *total)
    return first.with_packed(total)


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
            return capped_product(first, second)
    check_size(entries)
    product = Packed(np.empty(entries), shapes)
    kernels.multiply(*first.packed, *second.packed, *product, first.layout.shared)
    return first.with_packed(product)


def inner(first: Network, second: Network) -> float:
    """The sum of the products of all entries."""
    grams: list[Array] = []
    for one, other, family in zip(first.tensors, second.tensors, first.tree.children, strict=True):
        for leg, child in enumerate(family):
            other = apply(grams[child], other, leg)
        grams.append(one.reshape(-1, one.shape[-1]).T @ other.reshape(-1, other.shape[-1]))
    return float(grams[-1][0, 0])


def check_size(entries: float) -> None:
    if entries > MAX_ENTRIES:
        raise ValueError(
            f"The result would hold {entries:.2g} numbers, over the limit of {MAX_ENTRIES:.2g}. "
            "Lower the ranks first, with f.round(tol)."
        )


def _alike(first: Network, second: Network) -> Iterable[Network]:
    if first.bare == second.bare:
        return first, second
    return first.baring(second.bare), second.baring(first.bare)


def _entries(shapes: Array) -> int:
    return int(sum(np.multiply.reduce(shapes, 1, float).tolist()))
