"""The charge on a network that leaves the range of y between the samples.

A polynomial that bends to a jump shoots off in the gap beside it. That is bias, which a guard on
the variance cannot see. So a normal prior, as wide as y, holds the function in each gap to the
range of y. It costs a few nats, which a fit that the samples really call for can pay.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np

from qtt.data.samples import Samples
from qtt.inference.estimates import Estimate
from qtt.kernels.compiler import Array

PROBES = 1024  # More would see narrower swings, and slow the guard.
HUGE = 1e50  # It stands in for infinity, and its square is still finite.


def squares(values: Array, y: Array) -> Array:
    """The squared distance from the range of y. Over its variance, that is a gap's charge."""
    excess = values - values.clip(y.min(axis=0), y.max(axis=0))
    return np.square(excess.clip(-HUGE, HUGE))


def guarded(estimates: list[Estimate], samples: Samples) -> list[Estimate]:
    """With the charge for all gaps in each inflation: k nats multiply a risk by exp(2k/n)."""
    probes = cache(partial(in_gaps, samples))

    def inflation(estimate: Estimate) -> float:
        values = estimate.function().values(probes()).reshape(PROBES, -1)
        exponent = 2 * len(samples.x) * squares(values, samples.y).mean() / samples.n
        return estimate.inflation() + float(np.expm1(min(exponent, np.log(HUGE))))

    return [
        replace(
            each,
            inflation=partial(inflation, each),
            refit=each.refit and partial(_refitted, each.refit),
        )
        for each in estimates
    ]


def _refitted(refit: Callable[[Samples], Estimate], samples: Samples) -> Estimate:
    return guarded([refit(samples)], samples)[0]


def in_gaps(samples: Samples) -> Array:
    """Rows moved into the gaps around them, so that all gaps are as likely.

    Among m rows of d numbers, a gap spans about the share m^(−1/d) of each number's values.
    """
    rows = np.linspace(0, len(samples.x), PROBES, endpoint=False).astype(int)
    rng, points = np.random.default_rng(0), samples.x[rows]
    numbers = [k for k, variable in enumerate(samples.variables) if not variable.categories]
    for k in numbers:
        values = np.unique(samples.x[:, k])
        last, reach = len(values) - 1, max(len(values) / len(samples.x) ** (1 / len(numbers)), 1)
        places = np.searchsorted(values, points[:, k]) + rng.uniform(-reach, reach, PROBES)
        reflected = last - np.abs(last - np.abs(places))
        points[:, k] = np.interp(reflected, np.arange(len(values)), values)
    return points
