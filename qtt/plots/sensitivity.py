"""Bars for Sobol indices."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from qtt.kernels.compiler import Array
from qtt.plots.canvas import axes, literal

MOST_BARS = 30


def plot_indices(names: Sequence[str], first: Array, total: Array, ax: Axes | None) -> Axes:
    rows = np.argsort(-total, kind="stable")[:MOST_BARS][::-1]
    ax, heights = axes(ax, height=1.5 + 0.3 * len(rows)), np.arange(len(rows))
    ax.barh(heights, first[rows], color="C0", label="alone (first order)")
    ax.barh(heights, (total - first)[rows], left=first[rows], color="C1", label="with others")
    ax.set_yticks(heights, [literal(names[row]) for row in rows])
    ax.set(xlabel="share of the variance", xlim=(0, 1.05 * total.max() or 1))
    if len(rows) < len(names):
        ax.set_title(f"The {len(rows)} largest of {len(names)}")
    ax.legend(loc="lower right")
    return ax
