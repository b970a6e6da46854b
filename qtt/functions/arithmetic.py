"""Sums and powers of functions, and their arithmetic with numbers.

A sum or product is exact, so its ranks may be higher than it needs. It is marked as `loose`, and
is rounded to near machine precision before it enters another. So ranks never compound.
"""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache
from math import isfinite
from typing import TYPE_CHECKING, Any

import numpy as np

from qtt.functions.alignment import aligned
from qtt.functions.products import product
from qtt.functions.simplification import tidy
from qtt.kernels.compiler import Array
from qtt.network import algebra, rounding
from qtt.network.limits import check_finite
from qtt.network.network import Network
from qtt.spaces.bases import Basis, Custom
from qtt.spaces.columns import real_or_complex
from qtt.spaces.space import Space
from qtt.spaces.tree import Tree

if TYPE_CHECKING:
    from qtt.functions.function import Function

WIDE = 128  # Past this rank, a constant adds too little to be worth rounding away.


def add(f: Function, g: Function, sign: float = 1.0) -> Function:
    f, g = aligned(tidy(f), tidy(g))
    return f.with_network(algebra.add(f.network, g.network, sign), loose=True)


def power(f: Function, exponent: int) -> Function:
    if exponent < 2:
        return f if exponent else shifted(scaled(f, 0), 1)
    half = tidy(power(f, exponent // 2))
    return product(product(half, half), f) if exponent % 2 else product(half, half)


def scaled(f: Function, factors: Any) -> Function:
    """The function times one number, or one for each output."""
    factors = numbers(f, factors)
    with np.errstate(over="ignore", invalid="ignore"):
        if len(factors) == 1:
            network = f.network.scaled(factors[0])
        else:
            network = f.network.transformed({len(f.space.places): factors})
    check_finite(*network.tensors[-min(len(factors), 2) :])
    return f.with_network(network, loose=f.loose)


def divided(f: Function, divisors: Any) -> Function:
    if not (divisors := numbers(f, divisors)).all():
        raise ZeroDivisionError("A function cannot be divided by zero.")
    return scaled(f, 1 / divisors)


def shifted(f: Function, offsets: Any) -> Function:
    """The function plus one number, or one for each output."""
    if not (offsets := numbers(f, offsets)).any():
        return f
    f = _holding_constants(tidy(f))
    return f.with_network(_plus_constant(f, offsets), loose=True)


def _plus_constant(f: Function, offsets: Array) -> Network:
    one = _one(f.space, f.network.tree, f.network.bare)
    if len(offsets) == 1:
        return algebra.add(f.network, one, offsets[0])
    return algebra.add(f.network, one.transformed({len(f.space.places): offsets}))


@lru_cache(maxsize=64)
def _one(space: Space, tree: Tree, bare: frozenset[int]) -> Network:
    return Network.rank_one(tree, space.constant(), bare)


def numbers(f: Function, operand: Any) -> Array:
    """An operand that is no function, as a flat array."""
    if isinstance(operand, float | int) and isfinite(operand):
        return np.array([operand], float)
    if callable(operand):
        raise TypeError(
            "A function combines with numbers and other qtt.Functions. Use fit.function for a fit, "
            "and qtt.interpolate for any other callable."
        )
    values = real_or_complex(operand, "The operand")
    if values.shape not in ((), (1,), (f.outputs,)):
        raise ValueError(
            f"The operand must be a number, or one for each of the function's {f.outputs} outputs, "
            f"not an array of shape {values.shape}. For values on a grid, use qtt.compress."
        )
    return values.ravel()


def _holding_constants(f: Function) -> Function:
    """The function with the constant 1 put first among any features that a user wrote."""
    axes, paddings = {}, {}
    for column, axis in enumerate(f.space.axes):
        if isinstance(axis.basis, Custom) and not isinstance(axis.basis.features, _AfterOne):
            size = axis.basis.size
            axes[column] = replace(axis, basis=Custom(_AfterOne(axis.basis), size + 1))
            paddings[f.space.leaves[column][0]] = np.eye(size + 1, size, -1)
    return f.with_network(f.network.transformed(paddings), axes)


class _AfterOne:
    def __init__(self, basis: Basis) -> None:
        self.basis = basis

    def __call__(self, x: Array) -> Array:
        return np.column_stack([np.ones(len(x)), self.basis(x).T])


def rescaled(f: Function, scale: Array, offset: Array) -> Function:
    """``scale * f + offset``, with every output rounded relative to its own size."""
    if not offset.any():
        return scaled(f, scale)
    units = np.ones(1)
    if f.outputs > 1:
        leaf = rounding.orthogonalise(f.network, f.network.tree.root - 1).tensors[-2]
        units = np.hypot(np.linalg.norm(leaf, axis=1), offset / scale)
        units[units == 0] = 1
    total = _plus_constant(scaled(f, 1 / units), offset / scale / units)
    if total.largest_rank > WIDE:
        total = rounding.admissible(total)
    else:
        total = rounding.truncate(total, rounding.ROUNDING_ERROR)
    return scaled(replace(f, network=total), scale * units)
