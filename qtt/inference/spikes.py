"""Values that stand out from their neighbours along one variable, judged without a model."""

import numpy as np

from qtt.kernels.compiler import Array

SPIKE = 4.0  # How many times the changes around it a spike is.
GROWTH = 3.0  # Of a flank's bend from one sample to the next. Less would keep gross errors.
SHARP = 10.0  # How many times the median bend a flank's is. Noise does not reach that.
FAINT = 1e-6  # A flank that is lower than this share of its tip is no sign of a peak.
JITTER, EVEN = 0.1, 0.75  # Of a gap, and of all gaps. Looser would keep errors that fall by chance.


def spikes(y: Array) -> tuple[Array, Array]:
    """Hampel's filter: a running median, and the values that stand out from it."""
    from scipy.ndimage import median_filter

    def running_median(values: Array, width: int) -> Array:
        return np.transpose([median_filter(own, width, mode="mirror") for own in values.T])

    usual, changes = running_median(y, 5), np.abs(np.diff(y, axis=0, prepend=y[1:2]))
    least = np.maximum(running_median(changes, 11), np.quantile(changes, 0.75, axis=0))
    return usual, np.abs(y - usual) > SPIKE * np.where(least > 0, least, np.inf)


def recur(x: Array) -> bool:
    """Whether four or more increasing places are mostly evenly spaced, as errors seldom are."""
    gaps = np.diff(x)
    return len(gaps) > 2 and bool(np.isclose(gaps, np.median(gaps), JITTER, 0).mean() >= EVEN)


def are_led_up_to(x: Array, y: Array, chosen: Array) -> Array:
    """Whether the other precise samples, at increasing x, lead up to each chosen value.

    At a kink or a jump, the chords from the two sides reach it. At a narrow peak, a flank rises
    towards it ever more steeply. A gross error leaves no trace in its neighbours.
    """
    others = np.delete(np.arange(len(x)), chosen)
    outwards = np.array([-1 - np.arange(4), np.arange(4)]).T[..., None]  # (steps, sides, 1)
    around = others.take(np.searchsorted(others, chosen) + outwards, mode="clip")
    places, values = np.abs(x[around] - x[chosen])[..., None], y[around]
    slopes = _divided(-np.diff(values, axis=0), np.diff(places, axis=0))
    bends = _divided(-np.diff(slopes, axis=0), places[2:] - places[:-2])

    reached = np.concatenate([values[0], values[0] + slopes[0] * places[0]])
    height = y[chosen] - np.median(reached, axis=0)
    are_reached = np.abs(height) <= SPIKE * np.ptp(reached, axis=0)

    slopes, bends, rise = (np.sign(height) * own for own in (slopes, bends, values[0] - values[1]))
    is_flank = (bends[0] > GROWTH * np.abs(bends[1])) & (slopes[0] > 2 * np.abs(slopes[1]))
    is_flank &= places[2] > places[1]  # Near an end, two samples show no bend.
    usual = np.median(np.abs(np.diff(y[others], 2, axis=0)), axis=0)
    is_flank &= rise > np.maximum(SHARP * usual, FAINT * np.abs(height))
    return (are_reached | is_flank.any(axis=0)).all(axis=1)


def _divided(rises: Array, runs: Array) -> Array:
    return np.divide(rises, runs, np.zeros(rises.shape), where=runs > 0)
