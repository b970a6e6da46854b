"""Guards against networks that fit the samples, but swing between them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import takewhile

import numpy as np

from qtt.data.samples import Samples
from qtt.inference.estimates import CandidateTable, Estimate
from qtt.inference.ties import lattice_step
from qtt.kernels.compiler import Array
from qtt.models.envelope import MOST_GAPS, Envelope
from qtt.models.network.overshoot import in_gaps

FEW_GAPS = 4  # More would drop sparse patterns of the digits.
APART = 10.0  # In variances of the plain fit. Less would drop true patterns where it is too sure.
LINES = 4  # Along each variable. More would see more of an image, and cost time.
# A season's swing, over the variance of y. No score shows that it also bridges long gaps, so less
# would trade a real season for a smoother.
FORGIVEN = 0.5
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


def guarded(samples: Samples, table: CandidateTable) -> CandidateTable:
    """Without the leaders that match the samples only because their design is regular."""
    if not ((best := next(_ranked(table))).is_network or best.periods):
        return table
    table = _without(table, _aliases(samples, table))
    is_scattered = len(samples.variables) > 1 and not samples.is_image
    return _without(table, _mimics(samples, table)) if is_scattered else table


def _ranked(table: CandidateTable) -> Iterator[Estimate]:
    """From the best on. To sort them all would take every inflation, which is costly."""
    while best := table.best():
        yield best
        table = _without(table, [best])


def _without(table: CandidateTable, dropped: list[Estimate]) -> CandidateTable:
    return replace(table, estimates=[each for each in table.estimates if each not in dropped])


def _aliases(samples: Samples, table: CandidateTable) -> list[Estimate]:
    """On an even grid, the leaders that lose by far once their swings count as error.

    There a staircase, or a wave faster than the grid, can match a smooth function at every sample.
    """
    lines, losses, least = list(_lines(samples)), {}, np.inf
    for each in _ranked(table):
        if each.score(table.n) >= least:
            break
        swing = sum(_swing(each, *line) for line in lines) / LINES
        losses[each] = each.score(table.n) + max(swing - FORGIVEN * bool(each.periods), 0)
        least = min(least, losses[each])
    return [each for each, loss in losses.items() if loss > WORSE * least]


def _mimics(samples: Samples, table: CandidateTable) -> list[Estimate]:
    """The leading patterns that part from the best plain fit where there is no sample.

    In a design such as a lattice rule, a fast wave or the digits of one input can equal a slow
    function of the others at every sample. A true pattern would show in the plain fit's score.
    """
    leaders = list(takewhile(_is_pattern, _ranked(table)))
    if not leaders or not (plain := _without(table, leaders).best()):
        return []
    points, score = in_gaps(samples), plain.score(table.n)
    values = plain.function().values(points)
    doubt = cache(lambda: plain.variance()(points).mean())

    def is_mimic(each: Estimate) -> bool:
        square = np.mean((each.function().values(points) - values) ** 2) / APART
        return bool(square > score and square > score + doubt())

    return [*filter(is_mimic, leaders)]


def _is_pattern(estimate: Estimate) -> bool:
    return bool(estimate.periods) or (
        estimate.is_network and estimate.function().space.is_tensorized
    )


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
