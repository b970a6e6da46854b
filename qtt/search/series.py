"""A long, evenly spaced series with detail as fine as its sampling."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from qtt.data.samples import Samples
from qtt.inference.estimates import Estimate
from qtt.models import grid
from qtt.models.lattice import Lattice
from qtt.models.plan import Plan

FEWEST_ROWS = 3000  # On fewer, the gain of each band of frequencies is too uncertain.
ROUGH = 0.02  # Degrees of freedom for each row. A smoother series is served as well by a spline.


def estimates(samples: Samples, plan: Plan, found: Sequence[Estimate]) -> Iterator[Estimate]:
    """The Wiener filter of one output, if the best of the estimates `found` is rough."""
    (variable, *others), x = samples.variables, samples.x[:, 0]
    if others or len(x) < FEWEST_ROWS or not found or not plan.is_free:
        return
    is_rough = min(found, key=lambda each: each.score(samples.n)).dof > ROUGH * len(x)
    if is_rough and np.ptp(samples.weights) < 1e-9 and Lattice.holds(variable, x):
        lattice = Lattice((variable,), (x,), plan.search.base, plan.search.digits)
        yield from islice(grid.estimates(samples, lattice, False), 1)
