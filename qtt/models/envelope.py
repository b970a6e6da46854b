"""The values that a curve can take between samples if it bends only as they show.

Where the samples are convex, a convex curve through them lies between the chord and the extensions
of the two chords beside it. Where convex turns to concave, it may follow either extension.
"""

from dataclasses import dataclass

import numpy as np

from qtt.kernels.compiler import Array

PROBES = np.array([0.1, 0.3, 0.5, 0.7, 0.9])  # Places in each gap.
MOST_GAPS = 100  # Those beside the sharpest bends are probed.
TOLERATED = 0.03  # Of the envelope's squared height. Less would cost precision.
THINNEST = 0.25  # Of a sample's distance from the line through its neighbours.


@dataclass(frozen=True, eq=False)
class Envelope:
    """Its `low` and `high` side at increasing `points`, and the squared excess that is no swing."""

    points: Array
    low: Array
    high: Array
    tolerance: float

    @staticmethod
    def of(x: Array, y: Array, ends: float = 1.0) -> "Envelope":
        """That of three or more samples, at increasing x.

        No bend is seen at the outermost ones, so it is taken as `ends` times the next.
        """
        widths, rises = np.diff(x) + 1e-300, np.diff(y)
        bends = np.diff(rises / widths)
        zigzag = bends / (1 / widths[1:] + 1 / widths[:-1])
        reach = -widths * np.array([np.r_[ends * bends[0], bends], np.r_[bends, ends * bends[-1]]])
        gaps = np.sort(np.argsort(np.abs(reach).sum(axis=0))[-MOST_GAPS:])[:, None]
        left, right = reach[0, gaps] * PROBES, reach[1, gaps] * (1 - PROBES)
        nearer = np.where(np.abs(left) < np.abs(right), left, right)
        sides = np.where(np.sign(left) == np.sign(right), [nearer, 0 * nearer], [left, right])
        low, high = (np.sort(sides, axis=0) + y[gaps] + rises[gaps] * PROBES).reshape(2, -1)
        heights = np.sum((high - low) ** 2) + len(PROBES) * np.sum((THINNEST * zigzag) ** 2)
        points = (x[gaps] + widths[gaps] * PROBES).ravel()
        return Envelope(points, low, high, TOLERATED * heights + 1e-20)

    def excess(self, values: Array) -> Array:
        """The squared distance from it of values at its points."""
        return (values - values.clip(self.low, self.high)) ** 2

    def is_left_in_few_gaps(self, values: Array, few: float) -> bool:
        """Whether values at its points swing, and do so in fewer gaps than `few`, in effect."""
        excess = self.excess(values).reshape(-1, len(PROBES)).sum(axis=1)
        return bool(self.tolerance < excess.sum() < np.sqrt(few * excess @ excess))
