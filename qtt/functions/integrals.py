"""Means, integrals and norms over the domain, and the fixing of variables."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from math import frexp, ldexp
from typing import TYPE_CHECKING, Any

import numpy as np

from qtt.functions.windows import averaged, orthonormal_coefficients, share
from qtt.kernels.compiler import Array
from qtt.network import algebra, rounding
from qtt.network.network import Network
from qtt.network.surgery import messages_from, stacked, without
from qtt.spaces.bases import Hermite
from qtt.spaces.domains import is_pair, per_variable
from qtt.spaces.space import Axis, Space

if TYPE_CHECKING:
    from qtt.functions.function import Function


def mean(f: Function, columns: Sequence[int]) -> Any:
    """The mean over some variables: a function of the others, or a number if none is left."""
    network, constant = averaged(f, columns), _constant(f.space)
    if len(columns) == len(f.space.axes) and f.outputs == 1:
        return float(messages_from(network, constant)[-1, 0])
    leaves = [leaf for column in columns for leaf in f.space.leaves[column]]
    return _reduced(f, network, {leaf: constant[leaf] for leaf in leaves})


def integral(f: Function, columns: Sequence[int]) -> Any:
    """The integral over some variables: a function of the others, or a number if none is left."""
    fraction, exponent = _product(_extent(f.space.axes[column]) for column in columns)
    average = mean(f, columns)
    if len(columns) < len(f.space.axes):
        return average * ldexp(fraction, exponent)
    return np.ldexp(fraction * average, exponent)


def fixed(f: Function, values: dict[int, float]) -> Any:
    """The function of the other variables that is left when some take these values."""
    vectors = {
        leaf: f.space.axes[column].features(np.array([value]), place)[:, 0]
        for column, value in values.items()
        for place, leaf in enumerate(f.space.leaves[column])
    }
    return _reduced(f, f.network, vectors)


def output(f: Function, index: int) -> Function:
    if f.outputs == 1:
        return f
    network = without(f.network, {len(f.space.places): np.eye(f.outputs)[index]})
    return replace(f, space=Space(f.space.axes), network=network)


def root_mean_square(f: Function) -> float:
    return rounding.norm(orthonormal_coefficients(f))


def norm(f: Function) -> float:
    """The root of the integral of the square."""
    factors = [root_mean_square(f), *(_extent(axis) ** 0.5 for axis in f.space.axes)]
    return float(np.ldexp(*_product(factors)))


def inner(f: Function, g: Function) -> float:
    """The integral of the product of two functions on one space and tree."""
    average = algebra.inner(orthonormal_coefficients(f), orthonormal_coefficients(g))
    return float(np.ldexp(*_product([average, *map(_extent, f.space.axes)])))


def narrowed(f: Function, columns: Sequence[int], domain: Any) -> Function:
    """The function on a part of its domain: one pair (a, b) for all `columns`, or one each."""
    if domain is None:
        return f
    names = [f.variables[column].name for column in columns]
    parts = [domain] * len(names) if is_pair(domain) else per_variable(domain, names, "domain")
    axes = {}
    for column, part in zip(columns, parts, strict=True):
        variable = f.variables[column]
        if part is None:
            continue
        if np.shape(part) != (2,):
            raise ValueError(f"The domain of {variable.name} must be a pair (a, b), not {part!r}.")
        if variable.categories:
            raise ValueError(
                f"{variable.name} holds categories, which have no range: leave it out."
            )
        low, high = variable.read(part, finite=False).tolist()
        if not variable.domain[0] <= low < high <= variable.domain[1]:
            raise ValueError(f"domain must have a < b within {variable.describe()}, not {part!r}.")
        axes[column] = replace(f.space.axes[column], variable=replace(variable, domain=(low, high)))
    return f.with_network(f.network, axes)


def _reduced(f: Function, network: Network, vectors: dict[int, Array]) -> Any:
    """What is left when all the leaves of some variables are contracted with a vector each."""
    axes = zip(f.space.axes, f.space.leaves, strict=True)
    kept = tuple(axis for axis, leaves in axes if leaves[0] not in vectors)
    if len(vectors) == len(f.space.sizes):
        return float(messages_from(network, stacked([*vectors.values()]), vectors)[-1, 0])
    network = without(network, vectors)
    return replace(f, space=Space(kept, f.outputs), network=network) if kept else network.dense()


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
