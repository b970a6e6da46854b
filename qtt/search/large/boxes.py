"""Many samples of two or three variables as one row for each of many small boxes.

A plain mean would blur the function across its box. So only what a pilot fit misses is averaged,
and the pilot is added back at the box's centre of weight.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from qtt.data.dataset import Dataset, finished
from qtt.data.samples import Samples
from qtt.execution.executor import add
from qtt.functions.function import Function
from qtt.inference.estimates import CandidateTable
from qtt.kernels.compiler import Array, plain
from qtt.kernels.moments import descend
from qtt.selection import criterion

FEWEST_LEVELS, MOST_LEVELS = 14, 18
BOXES_PER_DOF = 64


@dataclass(frozen=True, eq=False)
class Boxes:
    """A full binary tree, stored as a heap from node 1. Each node cuts one variable."""

    axes: Array
    cuts: Array

    @staticmethod
    def suited(points: Array, levels: int) -> "Boxes":
        """Cut each box at the mean of its points, across the variable in which they vary most."""
        middle, size = points.mean(axis=0), np.maximum(points.std(axis=0), 1e-300)
        places, rows = (points - middle) / size, np.arange(len(points))
        axes, cuts = np.zeros(2**levels, np.int64), np.zeros(2**levels)
        nodes = np.zeros(len(points), np.int64)
        for count in (2**level for level in range(levels)):
            held = np.maximum(np.bincount(nodes, minlength=count), 1)[:, None]
            means = _sums(nodes, places, count) / held
            widest = _sums(nodes, (places - means[nodes]) ** 2, count).argmax(axis=1)
            cut = middle[widest] + size[widest] * means[np.arange(count), widest]
            axes[count : 2 * count], cuts[count : 2 * count] = widest, cut
            nodes = 2 * nodes + (points[rows, widest[nodes]] > cut[nodes])
        return Boxes(axes, cuts)

    def __call__(self, points: Array) -> Array:
        found = np.empty(len(points), np.int64)
        descend(found, np.require(self.axes, requirements="W"), plain(self.cuts), plain(points))
        return found


def reduced(dataset: Dataset, drawn: Samples, table: CandidateTable) -> Samples:
    """Rows that stand for all the samples, given the candidates for those `drawn`."""
    row, reader = criterion.pilot(table)[0], dataset.reader
    pilot = table.function(row).rescaled(1 / reader.scale, -reader.offset / reader.scale)
    levels = np.log2(BOXES_PER_DOF * max(table.estimates[row].dof, 1))
    points = np.r_[dataset.samples.x, drawn.x]  # Only the second may hold rare levels.
    boxes = Boxes.suited(points, int(np.clip(levels, FEWEST_LEVELS, MOST_LEVELS)))

    sums = dataset.total(partial(_block_sums, boxes, pilot, dataset.ends[0]), add)
    weights, counts, x, residuals, squares = (own[sums[0][:, 0] > 0] for own in sums)
    x, residuals = np.clip(x / weights + dataset.ends[0], *dataset.ends), residuals / weights
    scatter = np.maximum(squares - weights * residuals**2, 0) * (counts > 1)
    y = pilot.values(x).reshape(residuals.shape) + residuals
    rows = replace(dataset.drawn(1), x=x, y=y, weights=weights[:, 0], counts=counts[:, 0])
    return finished(replace(rows, scatter=scatter))


def _block_sums(boxes: Boxes, pilot: Function, origin: Array, block: Samples) -> tuple[Array, ...]:
    found, weights = boxes(block.x), block.weights[:, None]
    residuals = block.y - pilot.values(block.x).reshape(block.y.shape)
    terms = weights, block.counts[:, None], weights * (block.x - origin), weights * residuals
    return tuple(_sums(found, own, len(boxes.cuts)) for own in (*terms, weights * residuals**2))


def _sums(groups: Array, values: Array, count: int) -> Array:
    return np.column_stack([np.bincount(groups, column, count) for column in values.T])
