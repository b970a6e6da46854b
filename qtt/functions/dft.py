"""The discrete Fourier transform, as a train operator of low rank.

With the frequency's digits read from the least significant, all that the digits so far pass on is
a slow wave v ↦ exp(−2πisv), where s and v lie in [0, 1). So few polynomials hold it that the rank
is under 20 at any level (Chen and Lindsey, 2024).
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache
from math import pi, prod
from typing import TYPE_CHECKING

import numpy as np

from qtt.functions.grids import MAX_DENSE, allowed_error, cell_values, train_of
from qtt.functions.simplification import tidy
from qtt.functions.windows import window_of
from qtt.kernels.cells import legendre
from qtt.kernels.compiler import Array
from qtt.network.network import Network
from qtt.network.operators import Operator, operate_within
from qtt.spaces.bases import Legendre
from qtt.spaces.quadrature import collocation
from qtt.spaces.space import Axis
from qtt.spaces.tree import Tree

if TYPE_CHECKING:
    from qtt.functions.function import Function

FULL_RANK = 18  # The operator is then exact to rounding.
NODES = 32


def dft(f: Function, columns: Sequence[int], tol: float, inverse: bool) -> Function:
    axes = [f.space.axes[column] for column in columns]
    for axis in axes:
        if axis.basis != Legendre(0):
            raise ValueError(
                f"The cells along {axis.variable.name} have no single value for dft to take. Pass "
                "level= to sample 2^level of them, or use f.fourier() for the Fourier integral."
            )
    f = replace(tidy(f), precision=max(f.precision, tol))
    for column, axis in zip(columns, axes, strict=True):
        if axis.variable.law or axis.variable.periods:  # They describe places, not frequencies.
            variable = replace(axis.variable, law=None, periods=())
            f = f.with_network(f.network, {column: replace(axis, variable=variable)})
    if any(a.grid.base != 2 or _held(a) != range(a.grid.count) for a in axes):
        return _through_an_array(f, columns, tol, inverse)
    network, order, share = f.network, [*range(len(f.space.sizes))], tol / len(columns)
    for column in columns:
        if digits := f.space.leaves[column][:-1]:
            network = operate_within(network, _operator(digits, _rank(share), inverse), 0.9 * share)
            order[digits.start : digits.stop] = digits[::-1]
    if len(order) == len(digits) + 1 > 1 and network.tree == Tree.linear(len(order)):
        *cores, last, local = network.cores()
        mirrored = [core.T for core in reversed([*cores, last @ local[:, 0]])]
        return f.with_network(Network.from_cores([*mirrored, np.ones((1, 1, 1))]))
    return f.with_network(replace(network, tree=Tree(network.tree.grafted(order))))


@cache
def waves(rank: int) -> tuple[Array, Array]:
    """Gauss's nodes v, and the rows that project values there on the basis exp(−πiv) P_j(v)."""
    nodes, to_coefficients = collocation(Legendre(NODES - 1))
    return nodes, to_coefficients[:rank] * np.exp(1j * pi * nodes)


@cache
def digit_core(rank: int) -> Array:
    """For digits t of the frequency and d of the place: φ ↦ φ((d + v)/2) exp(−πit(d + v))."""
    nodes, projection = waves(rank)
    halves = (np.arange(2)[:, None] + nodes) / 2
    basis = np.exp(-1j * pi * halves) * legendre(halves.ravel(), rank).reshape(rank, 2, -1)
    return np.stack([basis, basis * np.exp(-2j * pi * halves)], axis=1) @ projection.T


def _rank(tol: float) -> int:
    """The Legendre coefficients of the waves fall as (π/2)^n / (2n − 1)!!."""
    tails = np.cumprod(pi / 2 / np.arange(1, 2 * FULL_RANK - 1, 2))
    return 1 + int(np.count_nonzero(tails > tol / 100))


@lru_cache(maxsize=32)
def _operator(digits: range, rank: int, inverse: bool) -> Operator:
    cores = [digit_core(rank)] * len(digits)
    cores[0] = np.tensordot(waves(rank)[1].sum(axis=1), cores[0], 1)[None]
    cores[-1] = cores[-1] @ legendre(np.zeros(1), rank)
    return Operator(digits, [core.conj() / 2 for core in cores] if inverse else cores)


def _held(axis: Axis) -> range:
    """The cells that hold a value of the grid. The domain may also touch a sliver of another."""
    first, start, last, stop = window_of(axis)
    return range(first + (start > 0.75), last + (stop > 0.25))


def _through_an_array(f: Function, columns: Sequence[int], tol: float, inverse: bool) -> Function:
    """The transform of a length that is no power of 2 has no operator of low rank."""
    if prod(f.space.sizes) > MAX_DENSE:
        raise ValueError(
            f"dft needs 2^l cells along each variable, or at most {MAX_DENSE} values in all. "
            "Use f.fourier(), which takes any grid."
        )
    values, held = cell_values(f), {column: _held(f.space.axes[column]) for column in columns}
    for column in columns:
        values = values.take(held[column], column)
    values = (np.fft.ifftn if inverse else np.fft.fftn)(values, axes=columns)
    error = allowed_error(values, tol)
    for column in columns:
        cells = np.arange(window_of(f.space.axes[column]).last + 1)
        values = values.take(cells - held[column].start, column, mode="clip")
    return f.with_network(train_of(values, f.space, error))
