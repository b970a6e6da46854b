"""The noise about a fitted function, and intervals for the function and for new observations."""

from dataclasses import dataclass

import numpy as np

from qtt.kernels.compiler import Array
from qtt.learning.estimates import Board
from qtt.learning.samples import Samples
from qtt.selection import criterion


@dataclass(frozen=True, eq=False)
class Noise:
    """The noise on an observation of mean weight, in standardised units.

    Attributes
    ----------
    variance
        Its mean variance, for each output.
    freedom
        The degrees of freedom that this was estimated with.
    """

    variance: Array
    freedom: float

    @staticmethod
    def estimate(samples: Samples, board: Board) -> "Noise":
        """The noise that the best candidate leaves."""
        best = board.estimates[criterion.pilot(board)[0]]
        variance = criterion.residual_variance(np.atleast_1d(best.risk), best.dof, board.n)
        return Noise(variance, max(board.n - best.dof, 1.0))


def half_widths(
    board: Board, row: int, noise: Noise, points: Array, coverage: float, with_noise: bool
) -> Array:
    """Half the width of a candidate's intervals, in standardised units: (points, outputs)."""
    from scipy.special import stdtrit

    variance = board.estimates[row].variance()(points).reshape(len(points), len(board.scale))
    quantile = stdtrit(noise.freedom, (1 + coverage) / 2)
    return quantile * np.sqrt(variance + with_noise * noise.variance)
