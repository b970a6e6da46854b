"""Looking for structure in the digits that the best model so far has missed."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from math import log
from typing import TypeAlias

import numpy as np

from qtt.data.samples import Samples
from qtt.inference import sums
from qtt.inference.estimates import Estimate
from qtt.kernels.compiler import Array
from qtt.models.network.digits import HIGH_DEGREE, DigitSearch, Step
from qtt.models.network.grids import probes
from qtt.models.network.means import jump_level, step_levels
from qtt.models.network.stopping import HOPEFUL, Rival
from qtt.models.network.walsh import Peak, Probe
from qtt.models.plan import Plan

Smoother: TypeAlias = Callable[[Samples], Estimate]

FEWEST_ROWS, MOST_ROWS = 50, 2**14
# Each of these trades time on ordinary data against faint structure that is missed.
PRECISE = 1e-7  # Below this score or risk a fit is as good as exact: its residual is its own error.
FINE = 16  # A peak on fewer cells is only the shape of a smooth function.
COSTLY = 100  # A rival of more parameters and nats may have spent them on digits, one at a time.
MATERIAL = 0.05  # The share of the variance that peaks must hold to unseat or refit a rival.
MOST_SHAPED = 3  # In more variables, only a residual is probed.
MOST_PROBES, FAIR_CHANCE = 2, 3  # The grids that race, and the steps that each surely takes.
PLAIN_RANK = 4  # Up to this rank, a network holds its own trend cheaply.


def estimates(
    samples: Samples, plan: Plan, rival: Estimate, smoother: Smoother | None = None
) -> Iterator[Estimate]:
    """Networks alone and, given a `smoother`, beside a trend; none if the spectra are flat."""
    few = samples.varied(MOST_ROWS)
    if len(few.x) < FEWEST_ROWS or not (searches := _searches(few, plan, rival, samples)):
        return
    search, steps = _race(searches)
    best = min(steps, key=search.score)
    if few is samples:
        yield from (step.estimate for step in steps)
    elif search.score(best) < HOPEFUL * search.rival.score and best.estimate.refit:
        yield best.estimate.refit(samples)
    is_ahead = search.score(best) < search.rival.score
    if smoother and not (is_ahead and max(best.model.network.ranks) <= PLAIN_RANK):
        probe = searches[0].probe
        if rival.dof <= len(few.x) / 2:
            missed = _fine_peaks(probe, sums.less(few, rival).y[:, 0])
        else:  # It all but interpolates, so its residuals show nothing.
            missed = _deep(probe.peaks(few.y[:, 0])) if is_ahead else []
        if _share(missed) >= MATERIAL:
            yield from _beside_trend(samples, searches[0], missed, rival, smoother)


def halved(samples: Samples, plan: Plan, plain: Estimate, rival: Estimate) -> Iterator[Estimate]:
    """Networks of several variables on cells cut in halves, if `plain`, of rank one, is rough."""
    is_small = FEWEST_ROWS <= len(samples.x) <= MOST_ROWS
    is_rough = max(plain.function().space.sizes) > HIGH_DEGREE
    if is_small and is_rough and (probe := next(probes(samples, plan), None)):
        ahead = Rival(rival.score(samples.n), rival.dof)
        search = DigitSearch(samples, plan, probe, [], ahead, log(2))
        yield from (step.estimate for step in search.halving())


def _searches(samples: Samples, plan: Plan, rival: Estimate, whole: Samples) -> list[DigitSearch]:
    """A search in each layout on the grids with the strongest peaks, the strongest first."""
    ahead = Rival(rival.score(whole.n), rival.dof)
    is_costly = rival.dof + rival.charge > min(COSTLY, len(samples.x) / 4)
    # Every image is costly, and its truncated SVD has tried the digits already.
    is_shaped = is_costly and len(samples.variables) <= MOST_SHAPED and not whole.is_image
    is_precise = ahead.score < PRECISE
    if is_precise and not rival.jumps:
        return []
    offered, residuals, found = list(probes(samples, plan)), sums.less(samples, rival).y[:, 0], []
    weight = log(2 * max(len(offered), 1))
    if is_precise:  # It is exact at the samples, but not in the gaps that hold its jumps.
        ahead = Rival(max(float(rival.left_out), ahead.score), rival.dof)
    searches = [
        DigitSearch(samples, plan, probe, [], ahead, weight, [level])
        for probe in offered
        if len(samples.variables) == 1 and (level := jump_level(samples, probe, rival.jumps))
    ]
    if is_precise and len(rival.jumps) < FINE / 2:
        return searches
    for probe in offered:
        missed = [] if is_precise else _fine_peaks(probe, residuals)
        held = _fine_peaks(probe, samples.y[:, 0]) if is_shaped else []
        if missed or _share(held) > MATERIAL:
            found.append(((_share(missed), _share(held)), probe, missed + held))
    found.sort(key=lambda each: each[0], reverse=True)
    searches += [
        DigitSearch(samples, laid, probe, peaks, ahead, weight)
        for _, probe, peaks in found[:MOST_PROBES]
        for laid in _layouts(plan, len({column for peak in peaks for column in peak.factors}))
    ]
    return searches + [
        DigitSearch(samples, laid, probe, [], ahead, weight, levels)
        for probe in offered
        if is_shaped and len(probe.grids) == len(samples.variables)
        if (levels := step_levels(samples, probe))
        for laid in _layouts(plan, len(levels))
    ]


def _fine_peaks(probe: Probe, values: Array) -> list[Peak]:
    return [peak for peak in probe.peaks(values) if probe.base**peak.depth >= FINE]


def _deep(peaks: list[Peak]) -> list[Peak]:
    """Those in the finer half of the levels. The others may be a trend's own."""
    return [peak for peak in peaks if 2 * peak.depth > max(each.depth for each in peaks)]


def _share(peaks: list[Peak]) -> float:
    return sum(peak.share for peak in peaks)


def _layouts(plan: Plan, variables: int) -> list[Plan]:
    if variables == 1 or plan.search.digits == "interleaved":
        return [plan]
    return [plan, replace(plan, search=replace(plan.search, digits="interleaved"))]


def _race(searches: list[DigitSearch]) -> tuple[DigitSearch, list[Step]]:
    """The search that wins, and its steps. The one with the smallest model always moves next.

    A search is dropped once another has done better with fewer degrees of freedom.
    """
    running = {search: search.growing() for search in searches}
    steps = {search: [next(growing)] for search, growing in running.items()}
    while running:
        search = min(running, key=lambda each: steps[each][-1].model.dof)
        least, dof = min(map(search.score, steps[search])), steps[search][-1].model.dof
        is_beaten = len(steps[search]) >= FAIR_CHANCE and any(
            step.model.dof < dof and search.score(step) < least for step in chain(*steps.values())
        )
        if not is_beaten and (step := next(running[search], None)):
            steps[search].append(step)
        else:
            del running[search]
    winner = min(searches, key=lambda each: min(map(each.score, steps[each])))
    return winner, [*steps[winner], *winner.coarsening(min(steps[winner], key=winner.score))]


def _beside_trend(
    samples: Samples, search: DigitSearch, missed: list[Peak], trend: Estimate, smoother: Smoother
) -> Iterator[Estimate]:
    """A network that starts from the `missed` peaks and a trend, each on what the other leaves.

    The given `trend` may have taken a part of the digits for its own, which backfitting is slow to
    undo. So the peaks that stand out in the samples themselves are taken from them first.
    """
    few, probe = search.samples, search.probe
    if plain := probe.pursuit(few.y[:, 0], [peak.factors for peak in missed]):
        columns = np.transpose([probe.function(peak.factors) for peak in plain])
        columns -= np.average(columns, axis=0, weights=few.weights)
        roots = np.sqrt(few.weights)[:, None]
        explained = columns @ np.linalg.lstsq(roots * columns, roots * few.y)[0]
        trend = smoother(replace(few, y=few.y - explained))
    search = replace(search, samples=sums.less(few, trend), peaks=missed, rival=Rival())
    digits = min(_race([search])[1], key=search.score).estimate
    trend = smoother(sums.less(samples, digits))
    assert digits.refit
    yield sums.summed(samples, {"trend": trend, "digits": digits.refit(sums.less(samples, trend))})
