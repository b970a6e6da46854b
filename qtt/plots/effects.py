"""The effects of a fit's variables, side by side."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator

from qtt.kernels.compiler import Array
from qtt.plots.canvas import label
from qtt.plots.functions import GREY, draw_band, draw_curve, ticks

MOST_PANELS, IN_ROW = 12, 4
MOST_NAMES, LONGEST_NAME, LEVEL_LETTERS = 20, 16, 24  # What fits under one panel.
RUG = 200


def draw_effects(
    panels: Sequence[tuple[str, Sequence[Array], Array]], output: str, ax: Any
) -> list[Axes]:
    """Each panel is a name, the arrays (x, value, low, high), and the samples of the variable."""
    axes: list[Any] = _grid(len(panels)) if ax is None else np.ravel(ax).tolist()
    if len(axes) < len(panels):
        raise ValueError(f"ax needs one axes for each of the {len(panels)} variables.")
    for own, (name, (x, value, *band), seen) in zip(axes, panels, strict=False):
        if x.dtype.kind == "U":
            _draw_categories(own, x, value, np.array(band))
        else:
            draw_curve(own, x, value, "", "C0")
            draw_band(own, x, band, "", "C0", 0.3)
            rug = seen[:: len(seen) // RUG + 1]
            own.plot(rug, np.zeros(len(rug)), "|", color=GREY, transform=own.get_xaxis_transform())
        if isinstance(own.xaxis.get_major_locator(), AutoDateLocator):
            own.xaxis.set_major_locator(AutoDateLocator(own.xaxis.get_major_locator().tz, 2, 6))
        label(own, (name, output))
    if ax is None:
        for own in axes[: len(panels)]:
            own.yaxis.label.set_visible(own.get_subplotspec().is_first_col())
    return axes[: len(panels)]


def _grid(count: int) -> list[Axes]:
    import matplotlib.pyplot as plt

    rows = -(-count // IN_ROW)
    columns = -(-count // rows)
    size = 0.6 + 2.9 * columns, 2.9 * rows
    axes = plt.subplots(
        rows, columns, sharey=True, squeeze=False, figsize=size, layout="constrained"
    )[1]
    for spare in axes.flat[count:]:
        spare.remove()
    return axes.ravel().tolist()


def _draw_categories(ax: Axes, names: Array, values: Array, band: Array) -> None:
    """Many categories are sorted by their effect, and only some are named."""
    places = np.arange(len(names))
    order = np.argsort(values) if len(names) > MOST_NAMES else places
    ax.vlines(places, *band[:, order], color="C0", alpha=0.5, linewidth=2)
    ax.plot(places, values[order], "o", color="C0", ms=4)
    named = places[:: -(-len(names) // MOST_NAMES)]
    texts = [
        name if len(name) <= LONGEST_NAME else f"{name[:7]}…{name[-8:]}" for name in names[order]
    ]
    is_crowded = len(names) * max(map(len, texts)) > LEVEL_LETTERS
    style: dict[str, Any] = {"rotation": 90, "fontsize": "small"} if is_crowded else {}
    ax.set_xticks(named, ticks(np.array(texts))[named], **style)
    ax.set_xlim(-0.5, len(names) - 0.5)
