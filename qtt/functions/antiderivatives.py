"""The integral along one variable, from the lower end of its domain."""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from qtt.functions.arguments import refuse_categories
from qtt.functions.regridding import in_polynomials
from qtt.functions.windows import cell_width, window_of, without_padding
from qtt.kernels.compiler import Array
from qtt.network.algebra import add
from qtt.network.network import Network
from qtt.network.operators import Operator, operate
from qtt.network.regraft import regraft
from qtt.network.rounding import ROUNDING_ERROR, truncate
from qtt.spaces.bases import Basis, Hermite, Legendre
from qtt.spaces.cellwise import cellwise, expressed, with_degree
from qtt.spaces.knots import KnotSplines
from qtt.spaces.space import Axis
from qtt.spaces.tree import Tree

if TYPE_CHECKING:
    from qtt.functions.function import Function


def antiderivative(f: Function, column: int) -> Function:
    axis = f.space.axes[column]
    refuse_categories(axis.variable, "antiderivative")
    if isinstance(axis.basis, Hermite):
        raise ValueError(
            f"The domain of {axis.variable.name} has no lower end to integrate from. "
            "Fit it on a bounded domain, without a Hermite basis."
        )
    if not isinstance(axis.basis, KnotSplines):
        f = in_polynomials(f, column)
    axis, leaves = f.space.axes[column], f.space.leaves[column]
    basis, local = _within_a_cell(axis)
    axis = replace(axis, basis=basis)
    if not axis.grid.level:
        local = local - np.outer(np.eye(1, basis.size), _at_start(axis)[0] @ local)
        network = f.network.transformed({leaves[0]: local})
    elif len(leaves) == len(f.space.sizes):
        network = _alone(f, axis, local)
    else:
        network = _among_others(f, axis, leaves, local)
    return f.with_network(network, {column: axis})


def _alone(f: Function, axis: Axis, local: Array) -> Network:
    """With no other leaves, all earlier cells add just a constant, which takes one more rank."""
    network = without_padding(f) if window_of(axis).first else f.network
    *digits, last = regraft(network, Tree.linear(axis.grid.level + 1)).cores()
    root, earlier = axis.grid.base**0.5, np.tri(axis.grid.base, k=-1).T
    *start_digits, start_local = _at_start(axis)
    cores = [np.vstack([local @ last, np.eye(len(local), 1)[None]])]
    wholes, at_start = cell_width(axis) * last[:, 0, 0], cores[0][:, :, 0] @ start_local
    kind = complex if network.is_complex else float
    for core, digit in zip(digits[::-1], start_digits[::-1], strict=True):
        parts, wider = core @ wholes, np.zeros((len(core) + 1, len(earlier), len(wholes) + 1), kind)
        wider[:-1, :, :-1], wider[:-1, :, -1], wider[-1, :, -1] = core, parts @ earlier, 1 / root
        wholes, at_start = root * parts.sum(axis=1), wider @ at_start @ digit
        cores.append(wider)
    cores[-1] = cores[-1][:1] - at_start[0] * cores[-1][1:]
    return Network.from_cores(cores[::-1])


def _among_others(f: Function, axis: Axis, leaves: range, local: Array) -> Network:
    """By an operator whose two states say if the digits so far name the result's cell, or less."""
    base = axis.grid.base
    digit = np.zeros((2, base, base, 2))
    digit[0, :, :, 0], digit[0, :, :, 1], digit[1, :, :, 1] = np.eye(base), np.tri(base, k=-1), 1
    last = np.zeros((2, *local.shape, 1))
    last[0, :, :, 0], last[1, 0, 0, 0] = local, cell_width(axis)
    cores = [digit[:1], *[digit] * (axis.grid.level - 1), last]
    # Rounding is relative to the whole box, so loud padding would drown the function.
    network = truncate(without_padding(f), ROUNDING_ERROR)
    network = operate(network, Operator(leaves, cores))
    if axis.grid.domain[0] != axis.variable.domain[0]:
        ones = [*[np.full(base, base**-0.5)] * axis.grid.level, np.eye(1, len(local))]
        at_start = network.transformed(
            dict(zip(leaves, map(np.outer, ones, _at_start(axis)), strict=True))
        )
        network = add(network, truncate(at_start, ROUNDING_ERROR), -1.0)
    return truncate(network, ROUNDING_ERROR)


def _at_start(axis: Axis) -> list[Array]:
    """The features of each leaf at the domain's lower end."""
    grid, window = axis.grid, window_of(axis)
    digits = window.first // grid.base ** np.arange(grid.level)[::-1] % grid.base
    indicators = grid.base**0.5 * np.eye(grid.base)
    return [*indicators[digits], axis.basis(np.array([window.start]))[:, 0]]


def _within_a_cell(axis: Axis) -> tuple[Basis, Array]:
    """The basis that holds the integrals from a cell's start, and the matrix that gives them."""
    if not isinstance(axis.basis, KnotSplines):
        return Legendre(axis.basis.size), cell_width(axis) * _integration(axis.basis.size)
    edges, coefficients = cellwise(axis.basis)
    scaled = coefficients * cell_width(axis) * np.diff(edges)[:, None]
    primitives = scaled @ _integration(axis.basis.degree + 1).T
    primitives[:, 1:, 0] += scaled[:, :-1, 0].cumsum(axis=1)
    higher = with_degree(axis.basis, axis.basis.degree + 1)
    return higher, expressed(primitives, higher)


@cache
def _integration(size: int) -> Array:
    """The matrix from Legendre coefficients to those of the integral from 0."""
    k = np.arange(1, size + 1)
    steps = np.diag(0.5 / np.sqrt(4 * k**2 - 1), -1)
    return (steps - steps.T)[:, :size] + 0.5 * np.outer(np.eye(1, size + 1), np.eye(1, size))
