"""Shrinking the entries of a network that the samples barely determine.

With features and ranks in falling order of importance, the entries of a tensor fall along every
axis. So each entry gets a normal prior as wide as the largest entry at or beyond it.
"""

from dataclasses import dataclass

import numpy as np

from qtt.kernels.compiler import Array

STEEPEST_FALL = 0.01


@dataclass(frozen=True)
class Shrinkage:
    """The prior, given the variances of the noise and of the estimate of one entry.

    `slack` is the least prior variance in units of the latter: it lets a zero entry come alive.
    """

    noise: float
    resolution: float
    slack: float = 0.1

    def ridge(self, tensor: Array) -> Array:
        """The penalty on each squared entry of a tensor whose surroundings are orthonormal."""
        seen = envelope(tensor**2)
        widths = seen.copy()
        # An entry that is lost in the noise is still unlikely to be tiny beside the one before it.
        for axis in range(tensor.ndim):
            before, after = seen.swapaxes(0, axis)[:-1], widths.swapaxes(0, axis)[1:]
            np.maximum(after, np.minimum(STEEPEST_FALL * before, 3 * self.resolution), out=after)
        return self.noise / (widths + self.slack * self.resolution)


def envelope(values: Array) -> Array:
    """The least array above these values that falls along every axis."""
    values = np.flip(values)
    for axis in range(values.ndim):
        values = np.maximum.accumulate(values, axis)
    return np.flip(values)
