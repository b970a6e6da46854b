"""Where a density ends, if the user gave no domain."""

import numpy as np

from qtt.kernels.compiler import Array
from qtt.spaces.domains import natural_domain, roundest

LAST = 10  # So many samples tell how an end of the range looks.
NEAR = 5  # In gaps between those samples.
INSIDE, THINNING = 3, 2.2  # A tail is so much thinner there than among 3 times as many within.


def guess_domain(
    values: Array, counts: Array, rounding: Array
) -> tuple[tuple[float, float], Array]:
    """The domain, and its part that is not mere room for a tail."""
    low, high = first, last = natural_domain(values)
    if len(values) > 1:
        low, first = (0.0 - end for end in _end(-values[::-1], counts[::-1], -low))
        high, last = _end(values, counts, high)
    domain = float(rounding.min(initial=low)), float(rounding.max(initial=high))
    return domain, np.array([rounding.min(initial=first), rounding.max(initial=last)])


def _end(values: Array, counts: Array, natural: float) -> tuple[float, float]:
    """The upper end: close to the samples at a hard edge, and far enough for a tail.

    Also returns where a tail would begin, which at a hard edge is the end itself.
    """
    passed, n = np.cumsum(counts) - counts / 2, counts.sum()
    last = min(LAST, (passed[-1] - passed[0]) / 2)
    starts = np.linspace(passed[0], passed[-1] - last, 101)
    spans = np.interp(starts + last, passed, values) - np.interp(starts, passed, values)
    gap = spans[-1] / last
    # So round a number is likely the true edge, unless the samples stop well short of it.
    is_round = not natural % (10 ** np.floor(np.log10(1.2 * np.ptp(values))) / 2)
    # Few samples cannot show an edge.
    inside = np.ptp(np.interp([starts[-1] - INSIDE * last, starts[-1]], passed, values)) / INSIDE
    is_tail = spans[-1] > min(min(3, n / 50) * np.median(spans), THINNING * inside)
    room = spans[-1] * min(2, 0.5 + n / 100) if is_tail else gap
    end = roundest(values[-1] + room, room) if room and (is_tail or not is_round) else natural
    if values[-1] <= 0 <= end:  # Samples of one sign may well be unable to have the other.
        end, is_tail = 0.0, False
    return end, values[-1] if is_tail or end - values[-1] > NEAR * gap else end
