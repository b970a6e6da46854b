"""Pictures of classes."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb

from qtt.kernels.compiler import Array
from qtt.plots.canvas import label, literal

MOST_NUMBERED = 12


def draw_regions(ax: Axes, x: Array, y: Array, chances: Array) -> None:
    """The classes' pale colours, blended by their chances (x, y, classes)."""
    colours = chances @ [to_rgb(f"C{place}") for place in range(chances.shape[-1])]
    pale = (0.6 + 0.4 * colours).transpose(1, 0, 2).clip(0, 1)
    ax.pcolormesh(x, y, pale, shading="nearest", rasterized=True)


def draw_confusion(ax: Axes, counts: Array, names: Sequence[str]) -> None:
    """Counts (observed class, predicted class)."""
    ax.imshow(
        counts / counts.sum(axis=1, keepdims=True).clip(1e-300), cmap="Blues", vmin=0, vmax=1.6
    )
    label(ax, ("predicted class", "observed class"))
    if len(names) <= MOST_NUMBERED:
        ax.set_xticks(range(len(names)), [*map(literal, names)])
        ax.set_yticks(range(len(names)), [*map(literal, names)])
        for (row, column), count in np.ndenumerate(counts):
            ax.text(column, row, f"{count:.0f}", ha="center", va="center")
