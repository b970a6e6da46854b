"""Derivatives along one variable."""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
import scipy.linalg

from qtt.functions.arguments import refuse_categories, warn
from qtt.functions.layouts import is_interleaved
from qtt.functions.pieces import smoothed
from qtt.functions.regridding import as_train, centred_on, in_polynomials, with_train
from qtt.functions.windows import cell_width
from qtt.kernels.compiler import Array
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
HARMFUL = 1e-3


def derivative(f: Function, column: int, order: int) -> Function:
    """The derivative within each cell."""
    refuse_categories(f.variables[column], "derivative")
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
    noise = max(f.precision, NOISE) * float(axis.grid.count) ** order
    if axis.grid.count > FEW_CELLS and noise > HARMLESS:
        if not is_interleaved(f):
            return _denoised_derivative(f, column, order)
        if noise > HARMFUL:
            warn(
                f"The cells along {axis.variable.name} are so narrow that the derivative may be "
                f"off by {noise:.0e} of the function's size. Build it with a tighter tol, or with "
                'digits="grouped".'
            )
    axis, matrix = _local_derivative(axis, order)
    network = f.network.transformed({f.space.leaves[column][-1]: matrix})
    return f.with_network(network, {column: axis}, f.loose)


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
        widths = cell_width(axis) * np.diff(edges)[:, None]
        slopes = coefficients @ local[: basis.degree + 1].T / widths**order
        return replace(axis, basis=basis), expressed(slopes, basis)
    matrix = np.linalg.matrix_power(_differentiation(axis.basis) / cell_width(axis), order)
    if isinstance(axis.basis, Legendre | Hermite):
        axis = replace(axis, basis=replace(axis.basis, degree=max(axis.basis.degree - order, 0)))
    return axis, matrix[: axis.basis.size]


@cache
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
