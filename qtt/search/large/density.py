"""The counts that a density is fitted from, summed over blocks."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from operator import add

import numpy as np

from qtt.data.dataset import Dataset
from qtt.data.inputs import Inputs
from qtt.data.samples import Samples
from qtt.data.source import Layout, Source
from qtt.kernels.compiler import Array
from qtt.models.density.bins import Bins
from qtt.models.density.histogram import Histogram

MANY_ROWS = 2**19
MOST_COUNTED = 2  # In more variables the joint cells are too many, and only those drawn are kept.


def counted(
    source: Source, suit: Callable[[Samples], tuple[Bins, ...]]
) -> tuple[Samples, Histogram]:
    """Some or all of the samples, and the counts of all in bins that `suit` those."""
    is_joint = len(source.layout.variables) <= MOST_COUNTED
    dataset = Dataset.read(source, MANY_ROWS, MANY_ROWS // (8 if is_joint else 1))
    drawn = dataset.samples.as_counts()
    if dataset.is_whole:
        return drawn, Histogram.of(suit(drawn), drawn.x, drawn.weights)
    ends = replace(
        drawn.taken(np.zeros(2, int)), x=dataset.ends, weights=np.ones(2), counts=np.ones(2)
    )
    bins = suit(drawn.joined(ends))
    histogram = source.total(
        partial(_block_histogram, source.layout, dataset.inputs, bins, is_joint), add
    )
    if not is_joint:
        histogram = replace(Histogram.of(bins, drawn.x, drawn.weights), margins=histogram.margins)
    return drawn, histogram


def _block_histogram(
    layout: Layout, inputs: Inputs, bins: tuple[Bins, ...], is_joint: bool, _: int, block: Array
) -> Histogram:
    """Counting needs none of the outputs and units that `Dataset.total` would prepare."""
    counts = np.ones(len(block))
    if layout.factors:
        block = block[layout.counted(block)]
        counts = layout.split(block)[3]
    return Histogram.of(bins, inputs.points(block[:, : len(bins)]), counts, is_joint)
