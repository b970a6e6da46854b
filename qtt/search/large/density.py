"""The counts that a density is fitted from, summed over blocks."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from operator import add

import numpy as np

from qtt.data.chunks import Chunks
from qtt.data.reading import Labels
from qtt.data.samples import Samples
from qtt.data.source import Source
from qtt.models.density.bins import Bins
from qtt.models.density.histogram import Histogram

MANY_ROWS = 2**19
MOST_COUNTED = 2  # In more variables the joint cells are too many, and only those drawn are kept.


def counted(
    source: Source, suit: Callable[[Samples], tuple[Bins, ...]]
) -> tuple[Samples, Labels, Histogram]:
    """Some of the samples, their labels, and the counts of all in bins that `suit` those."""
    is_whole = source.variables <= MOST_COUNTED
    chunks = Chunks.read(source, None, MANY_ROWS // (4 if is_whole else 1))
    drawn = chunks.subsample.as_counts()
    ends = replace(
        drawn.taken(np.zeros(2, int)), x=chunks.ends, weights=np.ones(2), counts=np.ones(2)
    )
    bins = suit(drawn.joined(ends))
    histogram = chunks.total(partial(_block_histogram, bins, is_whole), add)
    if not is_whole:
        histogram = replace(Histogram.of(bins, drawn.x, drawn.weights), margins=histogram.margins)
    return drawn, chunks.labels, histogram


def _block_histogram(bins: tuple[Bins, ...], is_joint: bool, block: Samples) -> Histogram:
    return Histogram.of(bins, block.x, block.as_counts().weights, is_joint)
