"""The periodic part of a function of one variable, by the classical seasonal decomposition."""

from collections.abc import Callable, Sequence

import numpy as np

from qtt.kernels.compiler import Array

# From points (n, variables) to values (n, outputs).
Values = Callable[[Array], Array]

MOST_CYCLES = 256  # More tell close periods apart better, and follow a changing shape less.
PHASES = 1024


def seasons(
    values: Values, periods: Sequence[float], domain: tuple[float, float], is_late: bool
) -> Values:
    """The sum of a season for each period, as it is near one end of the domain."""
    found: list[Values] = []

    def total(points: Array) -> Array:
        return sum((season(points) for season in found), np.zeros((len(points), 1)))

    for period in sorted(periods):
        if (cycles := min(int((domain[1] - domain[0]) / period), MOST_CYCLES)) > 1:
            start = domain[1] - cycles * period if is_late else domain[0]
            found.append(_season(less(values, total), start, period, cycles))
    return total


def less(values: Values, others: Values) -> Values:
    return lambda points: values(points) - others(points)


def _season(values: Values, start: float, period: float, cycles: int) -> Values:
    """The mean over cycles at each phase. A Hann taper keeps the trend and other periods out."""
    from scipy.interpolate import CubicSpline

    turns = (np.arange(cycles * PHASES) + 0.5) / PHASES
    table = values(start + period * turns[:, None]).reshape(cycles, PHASES, -1)
    turns = turns.reshape(cycles, PHASES, 1)
    table = table - turns * (table[-1] - table[0]).mean(axis=0) / (cycles - 1)
    mean = (table * np.sin(np.pi * turns / cycles) ** 2).sum(axis=0) * (2 / cycles)
    spline = CubicSpline(np.arange(PHASES + 1) + 0.5, np.r_[mean, mean[:1]], bc_type="periodic")
    return lambda points: spline((points[:, 0] - start) / period * PHASES)
