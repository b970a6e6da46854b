"""Means, integrals and norms over the domain."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from math import frexp, ldexp
from typing import TYPE_CHECKING, Any

import numpy as np

from qtt.functions.restriction import reduced
from qtt.functions.windows import averaged, orthonormal_coefficients, share
from qtt.kernels.compiler import Array
from qtt.network import algebra, rounding
from qtt.network.surgery import messages_from, stacked
from qtt.spaces.bases import Hermite
from qtt.spaces.space import Axis, Space

if TYPE_CHECKING:
    from qtt.functions.function import Function


def mean(f: Function, columns: Sequence[int]) -> Any:
    """The mean over some variables: a function of the others, or a number if none is left."""
    if "network" not in vars(f):  # A product that waits.
        return vars(f)["factors"].mean(columns)
    network, constant = averaged(f, columns), _constant(f.space)
    if len(columns) == len(f.space.axes) and f.outputs == 1:
        return messages_from(network, constant)[-1, 0].item()
    leaves = [leaf for column in columns for leaf in f.space.leaves[column]]
    return reduced(f, network, {leaf: constant[leaf] for leaf in leaves})


def integral(f: Function, columns: Sequence[int]) -> Any:
    """The integral over some variables: a function of the others, or a number if none is left."""
    fraction, exponent = _product(_extent(f.space.axes[column]) for column in columns)
    average = mean(f, columns)
    if len(columns) < len(f.space.axes):
        return average * ldexp(fraction, exponent)
    return _times_power_of_two(fraction * average, exponent)


def root_mean_square(f: Function) -> float:
    return rounding.norm(orthonormal_coefficients(f))


def output_sizes(f: Function) -> Array:
    """The root mean square of each output."""
    if f.outputs == 1:
        return np.array([root_mean_square(f)])
    network = orthonormal_coefficients(f)
    network = replace(network, bare=network.bare - {network.tree.root - 1})
    leaf = rounding.orthogonalise(network, network.tree.root - 1).tensors[-2]
    return np.hypot.reduce(np.abs(leaf), axis=1)


def norm(f: Function) -> float:
    """The root of the integral of the square."""
    factors = [root_mean_square(f), *(_extent(axis) ** 0.5 for axis in f.space.axes)]
    return float(np.ldexp(*_product(factors)))


def inner(f: Function, g: Function) -> Any:
    """The integral of conj(f) g, for two functions on one space and tree."""
    average = algebra.inner(orthonormal_coefficients(f), orthonormal_coefficients(g))
    fraction, exponent = _product(map(_extent, f.space.axes))
    return _times_power_of_two(fraction * average, exponent).item()


def _times_power_of_two(value: Any, exponent: int) -> Any:
    if np.iscomplexobj(value):
        return np.ldexp(value.real, exponent) + 1j * np.ldexp(value.imag, exponent)
    return np.ldexp(value, exponent)


@lru_cache(maxsize=64)
def _constant(space: Space) -> Array:
    return stacked(space.constant())


def _extent(axis: Axis) -> float:
    """The measure of a domain: its length, or its probability for a normal input."""
    low, high = axis.variable.domain
    return share(axis) if isinstance(axis.basis, Hermite) else high - low


def _product(factors: Iterable[float]) -> tuple[float, int]:
    """A product as a fraction and a power of 2, so that no partial product overflows."""
    fraction, exponent = 1.0, 0
    for factor in factors:
        fraction, shift = frexp(fraction * factor)
        exponent += shift
    return fraction, exponent
