"""The same network with one digit more or less in a variable."""

from dataclasses import replace
from functools import reduce

import numpy as np

from qtt.functions.function import Function
from qtt.network import rounding
from qtt.network.algebra import add
from qtt.network.network import Network
from qtt.network.surgery import without
from qtt.spaces.bases import Legendre, refinement


def coarsened(f: Function, column: int, size: int) -> Function:
    """The projection of `f` on polynomials of `size` coefficients, in cells one level wider."""
    axis, (*_, digit, local) = f.space.axes[column], f.space.leaves[column]
    base, network = axis.grid.base, Network(f.network.tree, f.network.tensors)
    blocks = refinement(max(size, axis.basis.size), base)[:size, :, : axis.basis.size]
    terms = [
        without(network.transformed({local: blocks[:, value]}), {digit: vector})
        for value, vector in enumerate(np.eye(base) / np.sqrt(base))
    ]
    wider = replace(axis.grid, level=axis.grid.level - 1)
    axes = {column: replace(axis, grid=wider, basis=Legendre(size - 1))}
    return f.with_network(rounding.admissible(reduce(add, terms)), axes)
