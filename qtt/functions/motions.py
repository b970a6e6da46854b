"""Shifts, changes of scale and reflections of the variables."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from qtt.functions.arguments import refuse_categories
from qtt.functions.broadcasting import names
from qtt.functions.regridding import coarsened, in_polynomials
from qtt.spaces.bases import Custom, Hermite
from qtt.spaces.columns import real_numbers
from qtt.spaces.domains import per_variable
from qtt.spaces.space import Axis
from qtt.spaces.tensorization import Tensorization, largest_level

if TYPE_CHECKING:
    from qtt.functions.function import Function


def shift(f: Function, offsets: Any) -> Function:
    for column, offset in _amounts(f, offsets, "offset").items():
        f = _mapped(f, column, 1.0, offset) if offset else f
    return f


def scale(f: Function, factors: Any) -> Function:
    for column, factor in _amounts(f, factors, "factor").items():
        if not factor:
            raise ValueError("factor must not be 0. To hold a variable at a value, use f.fix.")
        if factor != 1 and f.variables[column].dates:
            raise ValueError(
                f"{names(f)[column]} holds dates, which can be shifted but not scaled."
            )
        f = _reflected(f, column) if factor < 0 else f
        f = _mapped(f, column, abs(factor), 0.0) if abs(factor) != 1 else f
    return f


def _amounts(f: Function, given: Any, what: str) -> dict[int, float]:
    is_shared = not isinstance(given, dict) and not np.ndim(given)
    entries = [given] * len(f.variables) if is_shared else per_variable(given, names(f), what)
    return {k: real_numbers([x], what).item() for k, x in enumerate(entries) if x is not None}


def _mapped(f: Function, column: int, factor: float, offset: float) -> Function:
    """The same coefficients, on the cells that x ↦ factor x + offset leads to."""
    refuse_categories(f.variables[column], "shift or scale")
    if isinstance(f.space.axes[column].basis, Custom):
        f = in_polynomials(f, column)
    grid, variable = f.space.axes[column].grid, f.variables[column]
    box, domain = (
        (factor * a + offset, factor * b + offset) for a, b in (grid.domain, variable.domain)
    )
    # Far from 0, floats cannot tell the finest cells apart.
    f = coarsened(f, column, largest_level(grid.base, Tensorization(0, 2, box).domain))
    axis = f.space.axes[column]
    law = variable.law and variable.law.moved(factor, offset)
    periods = tuple(factor * period for period in variable.periods)
    axis = Axis(
        replace(variable, domain=domain, periods=periods, law=law),
        replace(axis.grid, domain=box),
        axis.basis,
    )
    return f.with_network(f.network, {column: axis}, f.loose)


def _reflected(f: Function, column: int) -> Function:
    refuse_categories(f.variables[column], "shift or scale")
    is_normal = isinstance(f.space.axes[column].basis, Hermite)
    f = f if is_normal else in_polynomials(f, column)
    axis, (*digits, local) = f.space.axes[column], f.space.leaves[column]
    matrices = dict.fromkeys(digits, np.eye(axis.grid.base)[::-1])
    matrices[local] = np.diag((-1.0) ** np.arange(axis.basis.size))
    (low, high), (start, end) = axis.variable.domain, axis.grid.domain
    box = (-start, end - 2 * start) if is_normal else (0.0 - end, 0.0 - start)
    law = axis.variable.law and axis.variable.law.moved(-1, 0)
    variable = replace(axis.variable, domain=(0.0 - high, 0.0 - low), law=law)
    axis = Axis(variable, replace(axis.grid, domain=box), axis.basis)
    return f.with_network(f.network.transformed(matrices), {column: axis}, f.loose)
