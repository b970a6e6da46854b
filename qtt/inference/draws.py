"""Random functions from a fit's posterior, and the intervals that they give."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from qtt.functions.function import Function
from qtt.inference.bands import Bands
from qtt.inference.sums import confined
from qtt.kernels.compiler import Array

DRAWS = 119  # Ranks 3 and 117 hold 95% exactly. More would steady the ends, and cost time.


class Draw(NamedTuple):
    """A candidate's `mean` + `factor` × `deviation`, in the table's units."""

    mean: Function
    deviation: Function
    factor: float

    def values(self, points: Array) -> Array:
        """With shape (points, outputs). It is quicker than to add up the networks."""
        values = self.mean.values(points) + self.factor * self.deviation.values(points)
        return values.reshape(len(points), -1)


def draws(
    bands: Bands, count: int, rng: np.random.Generator, knows_noise: bool = False
) -> Iterator[Draw]:
    """Draws from the mixture of the plausible candidates that the `bands` stand for.

    Unless it `knows_noise`, each has its own noise level, which makes the normal a Student's t.
    """
    table, checks, freedom = bands.table, bands.checks, bands.noise.freedom
    rows, shares = zip(*table.plausible(), strict=True)
    options = [(table.estimates[row].function(), table.estimates[row].variance()) for row in rows]
    if checks.trend:  # Nothing tells correlated noise from rough signal, so both readings count.
        options, shares = [*options, (checks.trend.function, checks.trend.variance)], (*shares, 1)
    if not all(hasattr(variance, "draw") for _, variance in options):
        raise ValueError(
            "This fit holds pointwise bands but no posterior to draw from, as do all that were "
            "saved by qtt 0.1. Fit the samples again."
        )
    for option in rng.choice(len(options), count, p=np.divide(shares, sum(shares))):
        mean, variance = options[option]
        level = 1.0 if knows_noise else freedom / rng.chisquare(freedom)
        deviation = _deviation(variance, mean, rng)
        # A draw that is held to a shape keeps it only if it is not widened.
        widening = 1.0 if getattr(variance, "shape", None) else level * checks.inflation
        yield Draw(mean, deviation, float(np.sqrt(widening)))


def _deviation(variance: Any, mean: Function, rng: np.random.Generator) -> Function:
    """A draw on the domain of `mean`. A term of a sum may have been fitted on a wider box."""
    return confined(variance.draw(rng), mean.variables)


def count_for(coverage: float) -> int:
    """Enough draws for one to fall past each end of an interval."""
    if coverage > 0.9995:
        raise ValueError(f"Draws give a coverage of at most 0.9995, not {coverage}.")
    return max(DRAWS, int(np.ceil(2 / (1 - coverage))))


def central(values: Array, coverage: float) -> tuple[Any, Any]:
    """The order statistics along the first axis that hold a further draw with this chance."""
    beyond = max(int((len(values) + 1) * (1 - coverage) / 2 + 1e-9), 1)
    ordered = np.sort(values, axis=0)
    return ordered[beyond - 1], ordered[-beyond]


def spreads(errors: Callable[[Function], Array], drawn: Sequence[Function]) -> tuple[Array, Array]:
    """The root mean square of the draws' errors, and each draw's largest error in those units.

    Two passes hold one draw's errors at a time. Those that are NaN are passed over.
    """
    root = np.sqrt(sum(errors(each) ** 2 for each in drawn) / len(drawn))
    ratios = (np.abs(errors(each)) / np.maximum(root, 1e-300) for each in drawn)
    return root, np.array([np.nanmax(each, initial=0) for each in ratios])


def reach(coverage: float, freedom: float, largest: Array | None = None) -> float:
    """How many standard errors a band spans on each side.

    Given the draws' `largest` errors, it holds at all points together: the sup-t band of Ruppert,
    Wand and Carroll (2003, section 6.5), with a noise level of so many degrees of `freedom`.
    """
    from scipy.special import chdtri, stdtrit

    pointwise = float(stdtrit(freedom, (1 + coverage) / 2))
    if largest is None:
        return pointwise
    levels = freedom / chdtri(freedom, np.arange(0.5, DRAWS) / DRAWS)
    return max(float(np.quantile(np.outer(largest, np.sqrt(levels)), coverage)), pointwise)
