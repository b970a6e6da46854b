"""Guards against networks that fit the samples of a curve, but swing between them."""

from collections.abc import Iterable, Iterator

import numpy as np

from qtt.data.samples import Samples
from qtt.inference.estimates import Estimate
from qtt.inference.ties import lattice_step
from qtt.kernels.compiler import Array
from qtt.models.envelope import MOST_GAPS, Envelope

FEW_GAPS = 4  # More would drop sparse patterns of the digits.
WORSE = 2.0  # A smaller factor would drop patterns of the digits that no smoother can follow.


def without_swings(
    samples: Samples, job: Iterable[Estimate], rival: Estimate
) -> Iterator[Estimate]:
    """Without the networks that beat an interpolant, but swing in a gap or two.

    Two pieces may fit every sample, and jump at the edge of a cell where the function has a kink.
    A true pattern of the digits shows in many gaps.
    """
    envelope = Envelope.of(samples.x[:, 0], samples.y[:, 0])
    points, least = envelope.points[:, None], rival.score(samples.n)
    for each in job:
        is_ahead = each.score(samples.n) < least
        if not (
            is_ahead and envelope.is_left_in_few_gaps(each.function().values(points), FEW_GAPS)
        ):
            yield each


def without_aliases(samples: Samples, estimates: list[Estimate]) -> list[Estimate]:
    """On an even grid, without the leaders that lose by far once their swings count as error.

    There a staircase, or a wave faster than the grid, can match a smooth curve at every sample.
    """
    x, n, losses = samples.x[:, 0], samples.n, {}
    if not (step := lattice_step(x)) or np.median(np.diff(x)) > 1.5 * step:
        return estimates
    stretch = samples.x[max(len(x) - MOST_GAPS, 0) // 2 :][:MOST_GAPS]
    for each in sorted(estimates, key=lambda each: each.score(n)):
        if each.score(n) > min(losses.values(), default=np.inf):
            break
        losses[each] = each.score(n) + (
            _swing(each, stretch) if each.is_network or each.periods else 0
        )
    least = min(losses.values())
    return [each for each in estimates if losses.get(each, least) <= WORSE * least]


def _swing(estimate: Estimate, rows: Array) -> float:
    """Its mean squared distance from the envelope of its own values at these rows."""
    function = estimate.function()
    envelope = Envelope.of(rows[:, 0], function.values(rows))
    return float(envelope.excess(function.values(envelope.points[:, None])).mean())
