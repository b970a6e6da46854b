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
# Past so many rows and such a share of them in freedom, splines cost a hundred times the filter.
LONG_ROWS, FINE = 2**15, 0.1
KURTOSIS = 4  # A normal series has 3. Steps, spikes and bursts, which suit splines, have more.
EXACT = 1e-7  # With a lower risk there may be no noise, and splines of high degree are closer.


def estimates(samples: Samples, plan: Plan, found: Sequence[Estimate]) -> Iterator[Estimate]:
    """The Wiener filter of one output, unless the best of the estimates `found` is smooth."""
    best = min(found, key=lambda each: each.score(samples.n), default=None)
    is_rough = best is None or best.dof > ROUGH * len(samples.x)
    if is_rough and _is_even(samples, plan):
        lattice = Lattice(
            samples.variables, (samples.x[:, 0],), plan.search.base, plan.search.digits
        )
        yield from islice(grid.estimates(samples, lattice, False), 1)


def is_fine_throughout(samples: Samples, plan: Plan) -> bool:
    """Whether a long series has fine detail all along it, so that the filter needs no rival."""
    if len(samples.x) < LONG_ROWS or not _is_even(samples, plan):
        return False
    squares = np.diff(samples.y[:, 0], 2) ** 2
    if np.mean(squares**2) >= KURTOSIS * squares.mean() ** 2:
        return False
    (filtered,) = estimates(samples, plan, ())
    return bool(filtered.dof > FINE * len(samples.x) and filtered.risk > EXACT)


def _is_even(samples: Samples, plan: Plan) -> bool:
    is_open = plan.is_free and plan.smooths and len(samples.x) >= FEWEST_ROWS
    is_curve = len(samples.variables) == 1 and np.ptp(samples.weights) < 1e-9
    return bool(is_open and is_curve and Lattice.holds(samples.variables[0], samples.x[:, 0]))
