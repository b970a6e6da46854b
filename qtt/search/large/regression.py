"""The search for a regression on samples that stay in their blocks."""

from collections.abc import Callable

import numpy as np

from qtt.data.chunks import Chunks, finished
from qtt.data.reading import Labels, read_samples
from qtt.data.samples import Samples
from qtt.data.source import Source
from qtt.data.summaries import curve
from qtt.execution.executor import Executor
from qtt.inference.estimates import CandidateTable
from qtt.models.plan import Plan
from qtt.search import regression
from qtt.search.large import boxes, refit

MANY_ROWS, MANY_WITH_OPTIONS = 2**17, 2**20  # Up to so many rows are searched over as they are.
SEARCHED_ROWS, DRAWN_ROWS = 2**15, 2**18
LARGEST_GRID = 2**24
MOST_BOXED = 3  # In more variables, boxes are too coarse.


def fewest(is_default: bool) -> int:
    """The most rows that are read whole. A space that the user chose may need every one."""
    return MANY_ROWS if is_default else MANY_WITH_OPTIONS


def explore(
    source: Source, bases: object, plan_for: Callable[[Samples], Plan], executor: Executor
) -> tuple[CandidateTable, Samples, Samples, Labels]:
    """The candidates, rows that show their noise, some of the true rows, and the labels."""
    count = source.variables
    chunks = Chunks.read(source, bases, DRAWN_ROWS if 1 < count <= MOST_BOXED else SEARCHED_ROWS)
    plan, drawn = plan_for(chunks.subsample), chunks.subsample
    if count == 1:
        merges = plan.is_free and plan.search.smoothing and not drawn.variables[0].categories
        samples = curve.reduced(chunks, merges) or Chunks.read(source, bases, DRAWN_ROWS).subsample
    elif chunks.rows <= SEARCHED_ROWS or (count <= MOST_BOXED and _may_be_grid(chunks)):
        x, y, weights, counts = source.arrays
        samples = read_samples(x, y, source.domain, True, weights, counts, bases)[0]
    else:
        samples = finished(drawn.thinned(SEARCHED_ROWS))
        pilot = regression.explore(samples, plan, executor)
        if count > MOST_BOXED or any(variable.categories for variable in drawn.variables):
            return refit.table(chunks, pilot, plan), samples, drawn, chunks.labels
        samples = boxes.reduced(chunks, pilot)
    return regression.explore(samples, plan, executor), samples, drawn, chunks.labels


def _may_be_grid(chunks: Chunks) -> bool:
    """Whether the rows may be all the combinations of their values. A grid has a faster fit."""
    combinations = np.prod([float(len(np.unique(column))) for column in chunks.subsample.x.T])
    return bool(chunks.rows == combinations <= LARGEST_GRID)
