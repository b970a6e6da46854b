"""The noise about a fitted function, and intervals for the function and for new observations."""

from dataclasses import dataclass

import numpy as np

from qtt.kernels.compiler import Array
from qtt.learning.curves.noise import profile
from qtt.learning.estimates import Board, Estimate
from qtt.learning.samples import Samples
from qtt.selection import criterion

ROUNDING_VARIANCE = 1e-26
MOST_ROWS = 20_000  # That the noise's profile is read from.


@dataclass(frozen=True, eq=False)
class Noise:
    """The noise on an observation of mean weight, in standardised units.

    Attributes
    ----------
    variance
        Its mean variance, for each output.
    freedom
        The degrees of freedom that this was estimated with.
    points, ratios
        Along the first variable, the local variance over the mean: (points,) and (points, outputs).
    """

    variance: Array
    freedom: float
    points: Array
    ratios: Array

    def __post_init__(self) -> None:
        if not self.points.size or self.ratios.shape != self.points.shape + self.variance.shape:
            raise ValueError("The noise needs one ratio for each of its points and outputs.")

    @staticmethod
    def estimate(samples: Samples, board: Board) -> "Noise":
        """The noise that the best candidate leaves. In one variable it may vary."""
        best = board.estimates[criterion.pilot(board)[0]]
        variance = criterion.residual_variance(np.atleast_1d(best.risk), best.dof, board.n)
        points, ratios = np.zeros(1), np.ones((1, samples.outputs))
        if len(samples.variables) == 1:
            points, ratios = _local_ratios(samples.thinned(MOST_ROWS), best)
        return Noise(variance, max(board.n - best.dof, best.freedom, 1.0), points, ratios)

    def __call__(self, points: Array) -> Array:
        """The variance at points (n, variables): shape (n, outputs)."""
        ratios = [np.interp(points[:, 0], self.points, column) for column in self.ratios.T]
        return self.variance * np.transpose(ratios)


def _local_ratios(samples: Samples, best: Estimate) -> tuple[Array, Array]:
    x, shape = samples.x[:, 0], samples.y.shape
    residuals = samples.y - best.function().values(samples.x).reshape(shape)
    # A residual falls short of the noise by the variance of the fit, on average.
    squares = residuals**2 + best.variance()(samples.x).reshape(shape)
    squares = samples.weights[:, None] * squares + samples.scatter
    found = [profile(x, column, samples.counts) for column in squares.T]
    points = np.unique(np.concatenate([x[:1], *(noise.points for noise in found if noise)]))
    ratios = np.column_stack(
        [1 / n.precisions(points) if n else np.ones(len(points)) for n in found]
    )
    return points, ratios


def half_widths(
    board: Board, row: int, noise: Noise, points: Array, coverage: float, with_noise: bool
) -> Array:
    """Half the width of a candidate's intervals, in standardised units: (points, outputs)."""
    from scipy.special import stdtrit

    variance = board.estimates[row].variance()(points).reshape(len(points), len(board.scale))
    quantile = stdtrit(noise.freedom, (1 + coverage) / 2)
    return quantile * np.sqrt(variance + with_noise * noise(points) + ROUNDING_VARIANCE)
