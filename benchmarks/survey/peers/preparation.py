"""What a careful user would do to the data before calling a peer."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from benchmarks.survey.problems import Split


def cleaned(split: Split) -> Split:
    """Without gross errors, and without copies of the whole data set."""
    rows = np.arange(len(split.x))
    _, first, counts = np.unique(
        np.c_[split.x, split.y], axis=0, return_index=True, return_counts=True
    )
    if not (counts % 2).any():
        rows = np.sort(np.repeat(first, counts // 2))
    if split.wild is not None:
        rows = rows[~split.wild[rows]]
    return replace(split, x=split.x[rows], y=split.y[rows], wild=None)


def wide_columns(split: Split) -> np.ndarray:
    """A mask of the positive inputs that span decades, with most values near the low end."""
    low = np.minimum(split.x.min(axis=0), split.points.min(axis=0))
    high = split.x.max(axis=0)
    return (low > 0) & (high > 30 * low) & (np.median(split.x, axis=0) < high / 5)


def on_logarithms(peer: Callable[[Split], np.ndarray]) -> Callable[[Split], np.ndarray]:
    def predict(split: Split) -> np.ndarray:
        wide, x, points = wide_columns(split), split.x.copy(), split.points.copy()
        x[:, wide], points[:, wide] = np.log(x[:, wide]), np.log(points[:, wide])
        return peer(replace(split, x=x, points=points))

    return predict


def features(split: Split) -> tuple[np.ndarray, np.ndarray]:
    """The samples' and the points' inputs: numbers standardised, and categories as indicators."""
    n, blocks = len(split.x), []
    for k, column in enumerate(np.vstack([split.x, split.points]).T):
        if k in split.categories:
            blocks.append(column[:, None] == np.unique(column[:n]))
        else:
            blocks.append((column - column[:n].mean()) / (column[:n].std() or 1))
    both = np.column_stack(blocks).astype(float)
    return both[:n], both[n:]
