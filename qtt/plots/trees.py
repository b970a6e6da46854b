"""A dimension tree with its ranks."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from qtt.plots.canvas import axes, literal


def draw_tree(
    children: Sequence[Sequence[int]], ranks: Sequence[int], leaves: Sequence[str], ax: Axes | None
) -> Axes:
    """Draw nodes that come children first, given the leaves' names in that order."""
    places: list[tuple[float, float]] = []
    columns = iter(range(len(leaves)))
    for family in children:
        below = np.array([places[child] for child in family])
        places.append((below[:, 0].mean(), below[:, 1].max() + 1) if family else (next(columns), 0))
    width, height = np.clip([0.4 * len(leaves), 0.3 * places[-1][1] + 1.5], [5, 3.5], [30, 15])
    ax = axes(ax, width, height)
    for (x, y), family, rank in zip(places, children, ranks, strict=True):
        for child_x, child_y in (places[child] for child in family):
            ax.plot([x, child_x, child_x], [y, y, child_y], color="0.6", linewidth=1)
        circle = {"boxstyle": "circle", "facecolor": "white", "edgecolor": "C0"}
        ax.text(x, y, str(rank), ha="center", va="center", size=8, bbox=circle)
    ax.set_xticks(range(len(leaves)), [*map(literal, leaves)], rotation=45, ha="right")
    ax.set(xlim=(-0.6, len(leaves) - 0.4), ylim=(-0.6, places[-1][1] + 0.6), yticks=[])
    ax.set_title("rank at each node")
    ax.spines[:].set_visible(False)
    return ax
