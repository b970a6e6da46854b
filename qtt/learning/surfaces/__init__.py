"""Roughness-penalised fits in several variables: tables, grids and rough surfaces."""

from collections.abc import Iterator

import numpy as np

from qtt.learning.estimates import Estimate
from qtt.learning.plan import Plan
from qtt.learning.samples import Samples
from qtt.learning.surfaces import gridded, patches, scattered
from qtt.learning.surfaces.lattice import Lattice
from qtt.learning.surfaces.posterior import most_centres

LARGE_GRID = 4000  # Past so many rows, a grid is not also tried as a table.
MOST_AXES = 3  # With more, a lattice is too coarse or too large.


def estimates(samples: Samples, plan: Plan) -> Iterator[Estimate]:
    """The candidates for one output."""
    if not (plan.is_free and plan.search.smoothing):
        return
    rows, count = samples.x.shape
    if lattice := _lattice(samples, plan):
        yield from gridded.estimates(samples, lattice)
        if rows > LARGE_GRID:
            return
    smooth = scattered.estimate(samples)
    yield smooth
    is_rough = smooth.dof > most_centres(rows) / 4 and rows >= patches.NEIGHBOURS
    is_surface = count <= MOST_AXES and not any(v.categories for v in samples.variables)
    if is_rough and is_surface and not lattice:
        yield patches.estimate(samples, plan.search)


def _lattice(samples: Samples, plan: Plan) -> Lattice | None:
    """The samples' grid, if it is even, full, and evenly weighted."""
    grid = samples.grid
    if grid is None or len(grid) > MOST_AXES or np.ptp(samples.weights) > 1e-9:
        return None
    if not all(map(Lattice.holds, samples.variables, grid)):
        return None
    return Lattice(samples.variables, grid, plan.search)
