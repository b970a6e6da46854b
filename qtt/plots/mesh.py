"""Values on a grid, for a picture."""

from collections.abc import Callable, Sequence

import numpy as np

from qtt.kernels.compiler import Array


def on_mesh(compute: Callable[[Array], Array], grids: Sequence[Array]) -> Array:
    """Values at all combinations of the grids: an axis for each, and a last one for outputs."""
    points = np.stack(np.meshgrid(*grids, indexing="ij"), axis=-1)
    return compute(points.reshape(-1, len(grids))).reshape(*points.shape[:-1], -1)
