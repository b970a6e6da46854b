"""Real data, read from a folder of CSV files that is not part of the project."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

MOST_TRAINING_ROWS = 1500


def read_table(folder: str | Path, name: str) -> np.ndarray:
    """The rows under the header. The last column is the output."""
    return np.loadtxt(Path(folder, f"{name}.csv"), delimiter=",", skiprows=1)


def splits(table: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Three seeded splits of the distinct rows into training and test rows, 80 to 20."""
    table = np.unique(table, axis=0)
    size = min(int(0.8 * len(table)), MOST_TRAINING_ROWS)
    for seed in range(3):
        rows = table[np.random.default_rng(seed).permutation(len(table))]
        yield rows[:size], rows[size:]
