"""Derivatives and antiderivatives along one variable."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import scipy.linalg

from qtt.functions.arithmetic import NEAR_PRECISION
from qtt.functions.pieces import smoothed
from qtt.functions.regridding import as_train, centred_on, in_polynomials, with_train
from qtt.functions.simplification import rounded
from qtt.functions.windows import without_padding
from qtt.kernels.compiler import Array
from qtt.network.algebra import add
from qtt.network.operators import operate
from qtt.spaces.bases import Basis, Hermite, Legendre, Trigonometric
from qtt.spaces.cellwise import cellwise, expressed, with_degree
from qtt.spaces.knots import KnotSplines
from qtt.spaces.space import Axis

if TYPE_CHECKING:
    from qtt.functions.function import Function

FEW_CELLS = 2**8
SMOOTH_DEGREE = 11
NOISE = 1e-14
HARMLESS = 1e-10  # The relative error in a derivative that is not worth removing.


def derivative(f: Function, column: int, order: int) -> Function:
    """The derivative within each cell."""
    _refuse_categories(f.space.axes[column], "derivative")
    if not isinstance(f.space.axes[column].basis, Hermite | Trigonometric | KnotSplines):
        f = in_polynomials(f, column)
    axis = f.space.axes[column]
    assert isinstance(axis.basis, Legendre | Hermite | Trigonometric | KnotSplines)
    if (axis.grid.level or isinstance(axis.basis, KnotSplines)) and axis.basis.degree < order:
        raise ValueError(
            f"The function is a polynomial of degree {axis.basis.degree} in each cell of "
            f"{axis.variable.name}, so its derivative of order {order} would be 0 between jumps. "
            f"Fit it with degrees={order + 2}, or compress it with degree={order + 2}."
        )
    if axis.grid.count > FEW_CELLS and max(f.precision, NOISE) * axis.grid.count**order > HARMLESS:
        return _denoised_derivative(f, column, order)
    axis, matrix = _local_derivative(axis, order)
    network = f.network.transformed({f.space.leaves[column][-1]: matrix})
    return f.with_network(network, {column: axis}, f.loose)


def antiderivative(f: Function, column: int) -> Function:
    """The integral along a variable from the lower end of its domain."""
    axis = f.space.axes[column]
    _refuse_categories(axis, "antiderivative")
    if isinstance(axis.basis, Hermite):
        raise ValueError(
            f"The domain of {axis.variable.name} has no lower end to integrate from. "
            "Fit it on a bounded domain, without a Hermite basis."
        )
    basis: Basis
    if isinstance(axis.basis, KnotSplines):
        basis, cores = _spline_accumulation(axis.basis, _cell_width(axis))
    else:
        f = in_polynomials(f, column)
        axis = f.space.axes[column]
        basis, cores = Legendre(axis.basis.size), _accumulation(axis)
    axis, leaves = replace(axis, basis=basis), f.space.leaves[column]
    network = operate(without_padding(f), leaves, cores)
    result = f.with_network(network, {column: axis})
    if axis.grid.domain[0] != axis.variable.domain[0]:
        start, constant = np.array(axis.variable.domain[:1]), result.space.constant()
        at_start = {
            leaf: np.outer(constant[leaf], axis.features(start, place))
            for place, leaf in enumerate(leaves)
        }
        result = result.with_network(add(network, network.transformed(at_start).scaled(-1)))
    return rounded(result, NEAR_PRECISION / 100)


def _denoised_derivative(f: Function, column: int, order: int) -> Function:
    """The derivative, taken on the widest cells in which the function is a polynomial.

    Rounding errors are harmless in values, but a narrow cell would divide them by its width.
    """
    axis = f.space.axes[column]
    smooth = replace(axis, basis=Legendre(max(axis.basis.size - 1, SMOOTH_DEGREE)))
    f, node, fibres = centred_on(f, column)
    *digits, local = as_train(fibres)
    noise = max(f.precision, NOISE) * scipy.linalg.norm(local.ravel())
    *digits, local = smoothed([*digits, local], smooth.basis.size, noise)
    axis, matrix = _local_derivative(smooth, order)
    return with_train(f, column, axis, node, [*digits, matrix @ local])


def _local_derivative(axis: Axis, order: int) -> tuple[Axis, Array]:
    """The derivative's axis, and the matrix that gives its coefficients in a cell."""
    if isinstance(axis.basis, KnotSplines):
        edges, coefficients = cellwise(axis.basis)
        basis = with_degree(axis.basis, max(axis.basis.degree - order, 0))
        local = np.linalg.matrix_power(_differentiation(Legendre(axis.basis.degree)), order)
        widths = _cell_width(axis) * np.diff(edges)[:, None]
        slopes = coefficients @ local[: basis.degree + 1].T / widths**order
        return replace(axis, basis=basis), expressed(slopes, basis)
    matrix = np.linalg.matrix_power(_differentiation(axis.basis) / _cell_width(axis), order)
    if isinstance(axis.basis, Legendre | Hermite):
        axis = replace(axis, basis=replace(axis.basis, degree=max(axis.basis.degree - order, 0)))
    return axis, matrix[: axis.basis.size]


def _differentiation(basis: Basis) -> Array:
    """The matrix from a function's coefficients to its derivative's, in the local coordinate."""
    k = np.arange(basis.size)
    if isinstance(basis, Hermite):
        return np.diag(np.sqrt(k[1:]), 1)
    if isinstance(basis, Trigonometric):
        upper = np.diag(np.pi * k[1:] * (k[1:] % 2 == 0), 1)
        return upper - upper.T
    norms = np.sqrt(2 * k + 1)
    return 2 * np.triu(np.outer(norms, norms) * ((k[:, None] + k) % 2))


def _accumulation(axis: Axis) -> list[Array]:
    """The cores of the operator that integrates from the start of the box.

    Its two states say whether the digits read so far equal the result's, or name an earlier cell.
    """
    base, size = axis.grid.base, axis.basis.size
    digit = np.zeros((2, base, base, 2))
    digit[0, :, :, 0], digit[0, :, :, 1], digit[1, :, :, 1] = np.eye(base), np.tri(base, k=-1), 1
    local = np.zeros((2, size + 1, size, 1))
    local[0, :, :, 0], local[1, 0, 0, 0] = _integration(size), 1.0
    cores = [digit] * axis.grid.level + [_cell_width(axis) * local]
    return [cores[0][:1], *cores[1:]]


def _spline_accumulation(basis: KnotSplines, width: float) -> tuple[Basis, list[Array]]:
    """The splines that hold the integrals from the start of the box, and the operator's core."""
    edges, coefficients = cellwise(basis)
    scaled = coefficients * width * np.diff(edges)[:, None]
    primitives, higher = (
        scaled @ _integration(basis.degree + 1).T,
        with_degree(basis, basis.degree + 1),
    )
    primitives[:, 1:, 0] += scaled[:, :-1, 0].cumsum(axis=1)
    return higher, [expressed(primitives, higher)[None, :, :, None]]


def _integration(size: int) -> Array:
    """The matrix from Legendre coefficients to those of the integral from 0."""
    k = np.arange(1, size + 1)
    steps = np.diag(0.5 / np.sqrt(4 * k**2 - 1), -1)
    return (steps - steps.T)[:, :size] + 0.5 * np.outer(np.eye(1, size + 1), np.eye(1, size))


def _cell_width(axis: Axis) -> float:
    return (axis.grid.domain[1] - axis.grid.domain[0]) / axis.grid.count


def _refuse_categories(axis: Axis, what: str) -> None:
    if axis.variable.categories:
        raise ValueError(
            f"{axis.variable.name} holds categories, so there is no {what} along it. "
            "Choose another variable, or compare the values at two categories."
        )
