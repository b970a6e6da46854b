"""Where to evaluate a function for its picture."""

import numpy as np
from matplotlib.axes import Axes

from qtt.functions.function import Function
from qtt.kernels.compiler import Array
from qtt.plots.canvas import axes, label
from qtt.plots.functions import draw_curve, draw_surface
from qtt.plots.mesh import on_mesh
from qtt.spaces.space import Axis

CURVE_POINTS, MOST_CURVE_POINTS, SURFACE_POINTS = 8000, 100_000, 400


def draw_function(function: Function, ax: Axes | None, output: int = 0, name: str = "f") -> Axes:
    """A curve for each output of one variable, or the surface of one output of two."""
    variables = function.variables
    if len(variables) > 2:
        raise ValueError(
            f"A function of {len(variables)} variables has no picture. Plot a fit of it, its "
            "sobol() indices, or what fix() or mean() leaves of it."
        )
    ax = axes(ax)
    count = curve_points(function) if len(variables) == 1 else SURFACE_POINTS
    grids = [spanning(axis, count) for axis in function.space.axes]
    values = on_mesh(function.values, grids)
    x, *y = (variable.shown(grid) for variable, grid in zip(variables, grids, strict=True))
    if y:
        shown = values[..., output]
        shown, name = (np.abs(shown), f"|{name}|") if function.is_complex else (shown, name)
        draw_surface(ax, x, y[0], shown, [*(v.name for v in variables), name])
        return ax
    for column, curve in enumerate(values.T):
        parts = {f"output {column}": curve}
        if function.is_complex:
            which = f" of output {column}" * (function.outputs > 1)
            parts = {f"real part{which}": curve.real, f"imaginary part{which}": curve.imag}
        for title, part in parts.items():
            draw_curve(ax, x, part, title, f"C{len(ax.lines)}")
    if function.is_complex:
        ax.legend(loc="upper right")
    label(ax, (variables[0].name, name))
    return ax


def curve_points(function: Function) -> int:
    """Enough points to reach the top of each narrow peak."""
    return int(np.clip(function.complexity, CURVE_POINTS, MOST_CURVE_POINTS))


def spanning(axis: Axis, count: int) -> Array:
    """Even points over a variable's domain, or three standard deviations of an unbounded one."""
    if axis.variable.categories:
        return np.arange(len(axis.variable.categories), dtype=float)
    if np.isfinite(axis.variable.domain).all():
        return np.linspace(*axis.variable.domain, count)
    mean, above = axis.grid.domain
    return mean + (above - mean) * np.linspace(-3, 3, count)
