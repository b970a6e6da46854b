"""How a model was chosen."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter
from mpl_toolkits.axes_grid1 import make_axes_locatable

from qtt.kernels.compiler import Array
from qtt.plots.canvas import axes, label


def two_panels(ax: Any) -> tuple[Axes, Axes]:
    """A pair of axes: those given, or two halves of one."""
    if np.iterable(ax):
        left, right = ax
        return left, right
    left = axes(ax, width=10)
    return left, make_axes_locatable(left).append_axes("right", size="100%", pad=0.9)


def draw_criterion(
    complexities: Array, risks: Array, criteria: Array, chosen: int, name: str, ax: Axes
) -> None:
    sizes = np.maximum(complexities, 0.5)
    # The guard puts a model that explodes far off the chart.
    shown = criteria <= risks.max() + 3 * (criteria[chosen] - risks.min()) + abs(risks.max())
    ax.plot(sizes, risks, ".", color="C0", label="empirical risk")
    ax.plot(sizes[shown], criteria[shown], "+", color="C1", label="with penalty")
    ax.plot(sizes[chosen], criteria[chosen], "o", ms=11, mfc="none", color="k", label="selected")
    ax.set(xscale="log", yscale="log" if risks.min() > 0 else "linear")
    if risks.min() > 0:  # A model through every sample would squeeze the others into a line.
        lowest = max(risks[chosen] / 3, criteria[chosen] / 1e6)
        ax.set_ylim(bottom=max(ax.get_ylim()[0], min(criteria[chosen] / 1000, lowest)))
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if np.ptp(np.log10(sizes)) < 2 else (1,)))
    ax.xaxis.set(major_formatter="{x:g}", minor_formatter=NullFormatter())
    label(ax, (name, "risk"))
    ax.legend()


def draw_jump(breakpoints: Array, complexities: Array, constant: float, ax: Axes | None) -> Axes:
    """Draw the complexity selected between each two breakpoints, which fall."""
    ax = axes(ax)
    marks = np.r_[breakpoints, constant]
    marks = marks[marks > 0] if marks.any() else np.ones(1)
    ax.stairs(complexities, np.r_[3 * marks.max(), breakpoints, marks.min() / 3], baseline=None)
    if constant:
        ax.axvline(constant, color="k", linestyle="--", label="λ used")
        ax.axvline(constant / 2, color="0.6", linestyle=":", label="λ/2, the minimal penalty")
        ax.legend()
    ax.set_xscale("log")
    label(ax, ("penalty constant λ", "selected complexity"))
    return ax
