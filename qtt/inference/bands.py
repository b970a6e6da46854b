"""Intervals for a fitted function, and for new observations of it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from qtt.functions.extension import Departure
from qtt.inference.checks import Checks
from qtt.inference.estimates import CandidateTable
from qtt.inference.likelihoods import Likelihood
from qtt.inference.noise import ROUNDING_VARIANCE, Noise
from qtt.kernels.compiler import Array


@dataclass(frozen=True, eq=False)
class Bands:
    """The intervals about one `row` of a table. Each has the shape (points, 2, outputs).

    The points lie in the domain, and a `departure` leads from them to any that lie outside it.
    """

    table: CandidateTable
    row: int
    likelihood: Likelihood
    noise: Noise
    checks: Checks

    def of_function(self, points: Array, departure: Departure, coverage: float) -> Array:
        from scipy.special import stdtrit

        reach = stdtrit(self.noise.freedom, (1 + coverage) / 2) * np.array([[-1.0], [1.0]])
        centre, variance = self.moments(points, departure)
        ends = centre[:, None] + reach * np.sqrt(variance)[:, None]
        own: Any = self.table.estimates[self.row].variance()
        if getattr(own, "shape", None):

            def plain(places: Array) -> Any:
                centre, variance = self.moments(places, Departure(*np.array([[0], [0], [1]])))
                return centre[:, 0] + reach * np.sqrt(variance[:, 0])

            held = np.stack(own.held(plain, points), axis=1)[:, :, None]
            ends = own.shape.continued(
                held, ends, points, departure.growth > 1, own.variable.domain
            )
        elif trend := self.checks.trend:  # What the fit follows beyond the trend may be noise.
            other = trend.function.values(points) + reach * np.sqrt(trend.variance(points))
            ends[:, 0, 0] = np.minimum(ends[:, 0, 0], other[0])
            ends[:, 1, 0] = np.maximum(ends[:, 1, 0], other[1])
        return self.likelihood.mean(self.table.scale * ends + self.table.offset)

    def of_prediction(self, points: Array, departure: Departure, coverage: float) -> Array:
        """The likelihood's quantiles, once the doubt about the mean is added to its variance."""
        (centre, variance), likelihood = self.moments(points, departure), self.likelihood
        mean = likelihood.mean(self.table.scale * centre + self.table.offset)
        deviation = self.table.scale * np.hypot(
            likelihood.slope(mean) * np.sqrt(variance),
            likelihood.deviation(mean) * np.sqrt(self.noise(points, centre)),
        )
        chances = (1 - coverage) / 2, (1 + coverage) / 2
        ends = [likelihood.quantile(each, mean, deviation, self.noise.freedom) for each in chances]
        return np.stack(ends, axis=1)

    def moments(self, points: Array, departure: Departure) -> tuple[Array, Array]:
        """The mean and the variance of the latent function, in the table's units."""
        table, checks, shape = self.table, self.checks, (len(points), len(self.table.scale))
        centre = table.estimates[self.row].function().values(points).reshape(shape)
        variance = np.full(shape, ROUNDING_VARIANCE + checks.unnoticed)
        for allowance in filter(None, [checks.rounding, checks.overshoot, *checks.unseen]):
            variance += allowance(points, centre)[:, None]
        # The candidates that might as well have been chosen have a say, with their disagreement.
        for place, share in table.plausible():
            rival = table.estimates[place]
            distance = rival.function().values(points).reshape(shape) - centre
            own = checks.inflation * rival.variance()(points).reshape(shape)
            variance += share * (own + distance**2)
        added = departure.variance / table.scale / table.scale
        return centre + departure.shift / table.scale, variance * departure.growth + added
