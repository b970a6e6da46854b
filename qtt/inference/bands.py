"""The noise about a fitted function, and intervals for the function and for new observations."""

from dataclasses import dataclass, replace

import numpy as np

from qtt.data.samples import Samples
from qtt.inference.estimates import CandidateTable, Estimate
from qtt.inference.noise import EVEN, ROUNDING_VARIANCE, profile
from qtt.kernels.compiler import Array
from qtt.selection import criterion

MOST_ROWS = 5000  # That the noise's profile is read from.


@dataclass(frozen=True, eq=False)
class Noise:
    """The noise on an observation of mean weight, in standardised units.

    Attributes
    ----------
    variance
        Its mean variance, for each output.
    freedom
        The degrees of freedom that a local variance was estimated with.
    points, ratios
        The local variance over the mean, (points, outputs), at some values of the one variable or,
        with several, of the fit.
    """

    variance: Array
    freedom: float
    points: Array
    ratios: Array

    def __post_init__(self) -> None:
        if not self.points.size or self.ratios.shape != self.points.shape + self.variance.shape:
            raise ValueError("The noise needs one ratio for each of its points and outputs.")

    @staticmethod
    def estimate(samples: Samples, table: CandidateTable) -> "Noise":
        """The noise that the best candidate leaves."""
        best = table.estimates[criterion.pilot(table)[0]]
        variance = criterion.residual_variance(np.atleast_1d(best.risk), best.dof, table.n)
        points, ratios, levels = _local_ratios(samples, best, table.n)
        return Noise(variance, max(best.residual_freedom(table.n) / levels, 1.0), points, ratios)

    def __call__(self, points: Array, fitted: Array) -> Array:
        """The variance at points (n, variables) with these fitted values (n, outputs)."""
        pairs = zip(_places(points, fitted).T, self.ratios.T, strict=True)
        return self.variance * np.transpose([np.interp(at, self.points, r) for at, r in pairs])


def charge_for_uneven_noise(
    samples: Samples, best: Estimate, others: list[Estimate]
) -> list[Estimate]:
    """Fits that took the noise as even, with a surcharge if `best` shows that it is not.

    A search finds its chance gains where the noise is loudest.
    """
    loudest = float(_local_ratios(samples, best, samples.n)[1].max())
    return [
        replace(each, surcharge=max(loudest - 1, 0) * (each.dof + each.model_weight))
        if each.risk > best.risk / 10  # Otherwise that noise was misfit.
        else each
        for each in others
    ]


def _places(points: Array, fitted: Array) -> Array:
    """What the noise may follow: the one variable, or with several, the fitted value."""
    return np.broadcast_to(points, fitted.shape) if points.shape[1] == 1 else fitted


def _local_ratios(samples: Samples, best: Estimate, n: float) -> tuple[Array, Array, float]:
    """The points and ratios of `Noise`, and how many levels of noise were fitted in effect."""
    samples = samples.thinned(MOST_ROWS)
    fitted = best.function().values(samples.x).reshape(samples.y.shape)
    squares, dof = (samples.y - fitted) ** 2, samples.counts * max(1 - best.dof / n, 0)
    if len(samples.variables) == 1:
        # A curve follows some samples far closer than others; their residuals lack its variance.
        most = 3 * criterion.residual_variance(best.risk, best.dof, n) / samples.weights[:, None]
        lacking = np.minimum(best.variance()(samples.x).reshape(fitted.shape), most)
        squares, dof = squares + lacking, samples.counts
    squares = samples.weights[:, None] * squares + samples.scatter
    found = []
    for places, column in zip(_places(samples.x, fitted).T, squares.T, strict=True):
        order = np.argsort(places)
        found.append(profile(places[order], column[order], dof[order]) or EVEN)
    points = np.unique(np.concatenate([noise.points for noise in found]))
    ratios = np.column_stack([1 / noise.precisions(points) for noise in found])
    return points, ratios, max(noise.levels for noise in found)


def half_widths(
    table: CandidateTable, row: int, noise: Noise, points: Array, coverage: float, with_noise: bool
) -> Array:
    """Half the width of a candidate's intervals, in standardised units: (points, outputs)."""
    from scipy.special import stdtrit

    shape = len(points), len(table.scale)
    centre = table.estimates[row].function().values(points).reshape(shape)
    variance = ROUNDING_VARIANCE + with_noise * noise(points, centre)
    # The candidates that might as well have been chosen have a say, with their disagreement.
    for place, share in table.plausible():
        rival = table.estimates[place]
        distance = rival.function().values(points).reshape(shape) - centre
        variance = variance + share * (rival.variance()(points).reshape(shape) + distance**2)
    return stdtrit(noise.freedom, (1 + coverage) / 2) * np.sqrt(variance)
