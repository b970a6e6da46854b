"""The moves of the search: each takes a fit to others that may have more evidence."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np

from qtt.models.spline.ends import with_power
from qtt.models.spline.posterior import Posterior
from qtt.models.spline.steps import with_steps
from qtt.models.spline.tuning import (
    refit,
    settle,
)
from qtt.models.spline.warp import SHARPEST, Warp, evening

DEGREES = (1, 2, 3, 5, 8)
PATIENCE = 2  # How many more parts may be needed to catch up with a rival.
ADDITIONS = with_steps, with_power
MOST_WORK = 4e6  # A design that costs more than this gets no further part.
WIDENING = 4.0  # A factor on a warp's width.
CROWDED = 0.02  # In nats a gap. Less would try a warp on every adaptive fit.
SLACK = 1.0  # In nats.


@dataclass(frozen=True)
class Scope:
    """What a search may try: spline degrees, a roughness weight that varies, parts and warps."""

    degrees: Sequence[int] = DEGREES
    local: bool = True
    parts: bool = True
    warps: bool = True

    @property
    def first_degree(self) -> int:
        return min(self.degrees, key=lambda degree: abs(degree - 2))


def best_of(fits: Iterable[Posterior]) -> Posterior:
    return max(fits, key=attrgetter("evidence"))


def splines_from(start: Posterior, scope: Scope) -> list[Posterior]:
    """Fits of several degrees, with one roughness weight and with one that varies."""
    fits = [start, *other_degrees(start, scope.degrees)]
    if not scope.local:
        return fits
    # A high degree spreads each feature, and hides where the weight should fall.
    even = best_of([fit for fit in fits if fit.splines.degree <= 3] or fits)
    fits.append(local := settle(refit(even, local=True)))
    if local.evidence > even.evidence - SLACK / 2:
        fits += other_degrees(local, scope.degrees)
    return fits


def other_degrees(start: Posterior, degrees: Sequence[int]) -> list[Posterior]:
    """Raise the degree until the evidence falls. If that gained nothing, lower it."""
    fits, first = [start], start.splines.degree
    for way in ([d for d in degrees if d > first], [d for d in degrees[::-1] if d < first]):
        fit = start
        for degree in way:
            fits.append(fit := refit(fit, degree=degree))
            if fit.evidence < best_of(fits).evidence - SLACK:
                break
        if best_of(fits).evidence > start.evidence + SLACK:
            break
    return fits[1:]


def with_parts(fit: Posterior, rivals: list[Posterior]) -> list[Posterior]:
    """Add steps or a power, whichever does better, while the evidence gains on the rivals'."""
    fits, rival = [], best_of(rivals).evidence
    while fit.design.work < MOST_WORK and not fit.is_exact:
        best = best_of([fit, *(refit(trial) for add in ADDITIONS if (trial := add(fit)))])
        least = max(SLACK * (1 + best.dof / 50), (rival - best.evidence) / PATIENCE)
        if not best.evidence - fit.evidence > least:
            break
        fits.append(fit := best_of([best, settle(best)]))
    return fits


def under_warp(fits: list[Posterior], scope: Scope) -> list[Posterior]:
    """Fits under a new warp, or under theirs at a better width, if that gains."""
    if not scope.warps:
        return []
    start, best = best_of(fit for fit in fits if not fit.is_local), best_of(fits)
    if start.splines.warp:
        warped = start
    elif best.is_local and (warp := _spreading(best)):
        warped = refit(start, warp=warp)
    else:
        return []
    sharper = _rewarped(warped, 1 / WIDENING)
    warped = _rewarped(warped, WIDENING) if sharper is warped else sharper
    return splines_from(warped, scope) if warped.evidence > start.evidence else []


def _spreading(fit: Posterior) -> Warp | None:
    """The warp that spreads a fit's degrees of freedom evenly, if they crowd at one place."""
    splines = fit.splines
    spent = np.cumsum(fit.usages[0].dof[splines.margin - 1 : -splines.margin] + 1e-9)
    warp, gain = evening(
        np.interp(np.linspace(spent[0], spent[-1], 41), spent, splines.inner_edges)
    )
    return warp if gain > CROWDED else None


def _rewarped(fit: Posterior, factor: float) -> Posterior:
    """Multiply the warp's width by a factor while the evidence rises."""
    # A sharper warp would open a wide gap between the two samples nearest to its place.
    nearest, second = np.partition(np.abs(fit.series.x - fit.splines.warp.place), 1)[:2]
    least = max(second / 2 - nearest, nearest / 16, SHARPEST)
    while least < (width := fit.splines.warp.width * factor) < WIDENING:
        trial = refit(fit, warp=replace(fit.splines.warp, width=width))
        if trial.evidence < fit.evidence + SLACK / 4:
            break
        fit = trial
    return fit
