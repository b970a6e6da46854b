"""Fast evaluation of a tensor train in one variable: runs of digits merge into look-up tables."""

from collections.abc import Sequence
from functools import reduce
from math import prod

import numpy as np

from qtt.kernels.compiler import Array


def merge_cores(cores: Sequence[Array], budget: int) -> tuple[Array, Array]:
    """The `tables` and `layout` that `kernels.cells.look_up` reads.

    A table holds at most `budget` numbers, unless a single core is larger.
    """
    # The local core becomes a digit with one value, whose right rank is the polynomials.
    cores = [np.sqrt(core.shape[1]) * core for core in cores[:-1]] + [cores[-1].transpose(0, 2, 1)]
    tables = [reduce(_merge, run) for run in _runs(cores, budget)]
    layout, start, cells = [], 0, prod(core.shape[1] for core in cores)
    for table in tables:
        left, entries, right = table.shape
        cells //= entries
        layout.append((start, entries, left, right, cells))
        start += table.size
    flat = np.concatenate([table.transpose(1, 2, 0).ravel() for table in tables])
    return flat, np.array(layout, np.int64)


def _runs(cores: Sequence[Array], budget: int) -> list[Sequence[Array]]:
    """Cut the train from its far end, each time into the longest run that fits the budget."""
    runs: list[Sequence[Array]] = []
    while cores:
        start, entries = len(cores) - 1, cores[-1].shape[2]
        for first in range(len(cores) - 1, -1, -1):
            entries *= cores[first].shape[1]
            if entries * len(cores[first]) <= budget:
                start = first
        runs.insert(0, cores[start:])
        cores = cores[:start]
    return runs


def _merge(first: Array, second: Array) -> Array:
    merged = first.reshape(-1, len(second)) @ second.reshape(len(second), -1)
    return merged.reshape(len(first), -1, second.shape[2])
