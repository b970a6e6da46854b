"""A function from values on a grid."""

from math import ulp
from typing import Any

import numpy as np

from qtt.functions.arguments import tolerance, variables_on
from qtt.functions.function import Function
from qtt.functions.grids import allowed_error, train_of
from qtt.functions.layouts import read_digits
from qtt.kernels.compiler import Array
from qtt.network.network import apply
from qtt.spaces.bases import Legendre
from qtt.spaces.checks import whole_number
from qtt.spaces.columns import real_or_complex
from qtt.spaces.space import Axis, Space
from qtt.spaces.tensorization import Tensorization
from qtt.spaces.variables import Variable

MAX_DEGREE = 10  # Polynomials through more equally spaced points swing wildly between them.


def compress(
    values: Any,
    tol: float = 1e-8,
    *,
    domain: Any = (0.0, 1.0),
    endpoint: bool = True,
    degree: int = 0,
    digits: str | None = None,
) -> Function:
    """A function of low ranks that takes given values on a regular grid.

    Parameters
    ----------
    values
        A real or complex array of any shape, with an axis for each variable.
        It is padded, never resampled.
    tol
        The relative root mean square error allowed at the grid's points.
    domain
        A pair (a, b), one for each variable, or a dict from names to pairs.
    endpoint
        Whether the last value along an axis lies at b, as in `numpy.linspace`.
    degree
        Each cell holds the polynomial through ``degree + 1`` neighbouring values. At degree 0 the
        function is a staircase, which has no derivative.
    digits
        ``"grouped"`` variable by variable, or ``"interleaved"`` from coarse to fine. By default,
        whichever stores less.

    Returns
    -------
    Function

    Examples
    --------
    >>> f = compress(np.sin(20 * np.linspace(0, 1, 100_000)))
    >>> f.level, max(f.ranks.values())
    (17, 2)
    """
    values, tol = real_or_complex(values, "values"), tolerance(tol)
    degree = whole_number(degree, "degree", most=MAX_DEGREE)
    if not values.ndim or not values.size:
        raise ValueError(f"values must be an array with entries, not one of shape {values.shape}.")
    is_column = values.shape[1:] == (1,) and len(variables_on(domain)) == 1
    values = values[:, 0] if is_column else values

    error, axes, nodes = allowed_error(values, tol), [], []
    for column, variable in enumerate(variables_on(domain, values.ndim)):
        count = values.shape[column]
        axis, places = grid_axis(variable, count, endpoint, min(degree, count - 1))
        values = _to_last_cell(values, column, axis)
        axes.append(axis)
        nodes.append(places)
    space = Space(tuple(axes))
    to_coefficients = {
        leaves[-1]: np.linalg.inv(axis.basis(places).T)
        for axis, leaves, places in zip(axes, space.leaves, nodes, strict=True)
        if degree
    }
    network = train_of(values, space, error, read_digits(digits)).transformed(to_coefficients)
    return Function(space, network, tabular=is_column, precision=tol)


def grid_axis(variable: Variable, count: int, endpoint: bool, degree: int) -> tuple[Axis, Array]:
    """Cells that hold ``degree + 1`` of `count` points each, and the points' places in a cell."""
    low, high = variable.domain
    size = degree + 1
    level = (-(-count // size) - 1).bit_length()
    step = (high - low) / max(count - bool(endpoint), 1)
    if count == 1 or (not endpoint and count == 2**level):
        lead, box = 0.0, (low, high)
    else:
        # However a point's position was rounded, it must not fall into the cell before its own.
        lead = step / 2 if endpoint else 8 * ulp(max(abs(low), abs(high)))
        box = (low - lead, low - lead + step * size * 2**level)
    axis = Axis(variable, Tensorization(level, 2, box), Legendre(degree))
    return axis, (np.arange(size) + lead / step) / size


def _to_last_cell(values: Array, column: int, axis: Axis) -> Array:
    """Fill the cell in which the domain ends, with the polynomial through the last values."""
    size = axis.basis.size
    last_cell = int(axis.grid.locate(np.array(axis.variable.domain))[0][1])
    missing = (last_cell + 1) * size - values.shape[column]
    if missing <= 0:
        return values
    powers = np.vander(np.arange(size + missing) / size - 0.5, size)
    extrapolation = np.linalg.solve(powers[:size].T, powers[size:].T).T
    filling = apply(extrapolation, values.take(range(-size, 0), column), column)
    return np.concatenate([values, filling], column)
