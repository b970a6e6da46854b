"""Guards against networks that fit the samples, but swing between them."""

from collections.abc import Iterable, Iterator

import numpy as np

from qtt.data.samples import Samples
from qtt.inference.estimates import Estimate
from qtt.inference.ties import lattice_step
from qtt.kernels.compiler import Array
from qtt.models.envelope import MOST_GAPS, Envelope

FEW_GAPS = 4  # More would drop sparse patterns of the digits.
LINES = 4  # Along each variable. More would see more of an image, and cost time.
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

    There a staircase, or a wave faster than the grid, can match a smooth function at every sample.
    """
    n, lines, losses = samples.n, list(_lines(samples)), {}
    for each in sorted(estimates, key=lambda each: each.score(n)):
        if each.score(n) > min(losses.values(), default=np.inf):
            break
        losses[each] = each.score(n) + sum(_swing(each, *line) for line in lines) / LINES
    least = min(losses.values())
    return [each for each in estimates if losses.get(each, least) <= WORSE * least]


def _lines(samples: Samples) -> Iterator[tuple[Array, int]]:
    """For each variable on an even grid, a few runs of points along it, through samples."""
    rng = np.random.default_rng(0)
    for column, variable in enumerate(samples.variables):
        values = np.unique(samples.x[:, column])
        step = 0.0 if variable.categories else lattice_step(values)
        if step and np.median(np.diff(values)) < 1.5 * step:
            for through in rng.choice(samples.x, LINES):
                start = max(np.searchsorted(values, through[column]) - MOST_GAPS, 0)
                points = np.tile(through, (len(run := values[start : start + MOST_GAPS]), 1))
                points[:, column] = run
                yield points, column


def _swing(estimate: Estimate, line: Array, column: int) -> float:
    """Its mean squared distance from the envelope of its own values, in the gaps of one step."""
    function, gaps = estimate.function(), np.diff(line[:, column])
    envelope = Envelope.of(line[:, column], function.values(line))
    points = np.tile(line[0], (len(envelope.points), 1))
    points[:, column] = envelope.points
    excess = envelope.excess(function.values(points)).reshape(len(gaps), -1)
    return float(excess[gaps < 1.5 * gaps.min()].mean())
