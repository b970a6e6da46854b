"""The search over models of one series, steered by their evidence."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from qtt.models.spline.average import LARGEST_LAG
from qtt.models.spline.ends import with_power
from qtt.models.spline.posterior import Posterior
from qtt.models.spline.series import UNEVEN_DESIGN, Series
from qtt.models.spline.steps import with_clear_steps, with_steps
from qtt.models.spline.swings import swings
from qtt.models.spline.tuning import (
    first_fit,
    flattened,
    interpolant,
    refit,
    restarted,
    reweigh,
    settle,
    stiffened,
)
from qtt.models.spline.warp import IDENTITY, Warp, evening
from qtt.models.spline.waves import with_wave

DEGREES = (1, 2, 3, 4, 6, 8)
MANY_ROWS, BINS = 6000, 3000
FEW_ROWS = 40
BUMP = 8.0  # In χ², beyond the 2·log n that noise reaches.
COSTLY_DOF = 100  # A search that ends this large is not begun again.
PATIENCE = 2  # How many more parts may be needed to catch up with a rival.
ADDITIONS = with_steps, with_wave, with_power
MOST_WORK = 4e6  # A design that costs more than this gets no further part.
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


def search(series: Series, scope: Scope) -> list[Posterior]:
    """Every fit that was settled on the way to the best, and the constant."""
    fits = (_from_bins if len(series) > MANY_ROWS else _from_rows)(series, scope)
    if 4 < len(series) <= FEW_ROWS and not (series.noise or series.scatter.any()):
        fits += _interpolants(series, scope)
    return [*_steady(fits, scope), flattened(series, scope.first_degree)]


def _steady(fits: list[Posterior], scope: Scope) -> list[Posterior]:
    """Without the leading fits that swing. Lower degrees, which swing less, are tried for them."""
    if not swings(best := best_of(fits), fits):
        return fits
    for start in dict.fromkeys([best, best_of(fit for fit in fits if not fit.parts)]):
        for degree in [degree for degree in scope.degrees[2::-1] if degree < start.splines.degree]:
            fits = [*fits, start := settle(refit(start, degree=degree))]
    fits = sorted(fits, key=attrgetter("evidence"), reverse=True)
    first = next((i for i, fit in enumerate(fits) if not swings(fit, fits)), 0)
    close = [fit for fit in fits[first:] if fit.evidence > fits[first].evidence - LARGEST_LAG]
    return [fits[first], *(fit for fit in close[1:] if not swings(fit, fits))]


def _interpolants(series: Series, scope: Scope) -> list[Posterior]:
    """Splines through the samples. Tuning from a noisy fit stops short of them."""
    start = best_of(interpolant(series, scope.first_degree, warp) for warp in _warps(series, scope))
    fits = [start, *_climb(start, scope.degrees)]
    fits += _adaptive(best_of(fits), scope)
    return fits + _warped(fits, scope)


def _warps(series: Series, scope: Scope) -> list[Warp]:
    warp, unevenness = series.evening
    return [IDENTITY, warp] if scope.warps and unevenness > UNEVEN_DESIGN / 2 else [IDENTITY]


def _from_rows(series: Series, scope: Scope) -> list[Posterior]:
    warps = _warps(series, scope)
    fits = [fit for warp in warps for fit in _explore(series, scope, warp)]
    fits += _with_detail(best_of(fits), scope)
    # A fit that adapts locally can take uneven noise for detail, and an even one the reverse.
    best, even = (
        best_of(fits),
        best_of(fit for fit in fits if fit.is_plain and fit.splines.warp in warps),
    )
    trials = [trial for fit in dict.fromkeys([best, even]) if (trial := reweigh(fit))]
    if trials and (uneven := best_of(trials)).evidence > best.evidence - SLACK:
        fits += [uneven, *_climb(uneven, scope.degrees)]
        if uneven.dof < COSTLY_DOF:
            fits += _explore(uneven.series, scope, uneven.splines.warp)
    return fits


def _from_bins(series: Series, scope: Scope) -> list[Posterior]:
    """Choose the model on the means of neighbouring rows, then add what those could not show."""
    fits = [settle(refit(best_of(_from_rows(series.binned(BINS), scope)), series=series))]
    if scope.parts:
        if stepped := with_clear_steps(fits[0]):
            fits += [stepped, settle(refit(stepped, local=True))]
        fits += _with_parts(best_of(fits), fits)
    fits += _with_detail(best_of(fits), scope)
    if uneven := reweigh(best_of(fits)):
        fits.append(uneven)
    if best_of(fits).dof > BINS / 10:
        fits += _climb(best_of(fits), scope.degrees)
    return fits


def _with_detail(fit: Posterior, scope: Scope) -> list[Posterior]:
    """Splines found anew from the rough side, if the fit leaves signal in its residuals."""
    series, fits = fit.series, []
    residuals = np.sqrt(series.weights / fit.noise) * fit.residuals
    is_correlated = residuals[1:] @ residuals[:-1] > 3 * np.sqrt(len(series))
    if is_correlated and (again := restarted(fit)).evidence > fit.evidence:
        fits += _splines(again, scope)
    elif scope.local and _largest_bump(fit) > BUMP + 2 * np.log(len(series)):
        again = restarted(fit, local=True)
        fits += [again, *_climb(again, scope.degrees)]
    return fits


def _largest_bump(fit: Posterior) -> float:
    """The most χ² that a constant would take off a run of residuals: a scan statistic."""
    pulls, weights, most = fit.series.weights * fit.residuals, fit.series.weights, 0.0
    while len(pulls) > 3:
        pulls, weights = pulls[1:] + pulls[:-1], weights[1:] + weights[:-1]
        most = max(most, (pulls**2 / weights).max())
        pulls, weights = pulls[::2], weights[::2]
    return most / fit.noise


def _explore(series: Series, scope: Scope, warp: Warp) -> list[Posterior]:
    """Splines alone, then with parts."""
    start = first_fit(series, scope.first_degree, warp=warp)
    fits = _splines(start, scope)
    if not scope.parts:
        return fits + _warped(fits, scope)
    stepped = with_clear_steps(start)
    if stepped and stepped.parts and stepped.evidence > start.evidence:
        fits += _splines(stepped, scope)
    # A roughness weight that varies would hide the parts, so they are sought without it first.
    if enriched := _with_parts(best_of(fit for fit in fits if not fit.is_local), fits):
        fits += enriched[:-1] + _splines(enriched[-1], scope)
    if (best := best_of(fits)).is_local and (enriched := _with_parts(best, fits)):
        fits += enriched + _climb(enriched[-1], scope.degrees)
    if (best := best_of(fits)).dof > len(series) / 2 and not best.parts:
        fits += _wave_first(best)
    return fits + _warped(fits, scope)


def _warped(fits: list[Posterior], scope: Scope) -> list[Posterior]:
    """Fits with one roughness weight, under a warp that spreads the degrees of freedom evenly."""
    if not scope.warps:
        return []
    start, local = (best_of(fit for fit in fits if fit.is_local == kind) for kind in (False, True))
    found = [start]
    if not start.splines.warp:
        splines = local.splines
        spent = np.cumsum(local.usages[0].dof[splines.margin - 1 : -splines.margin] + 1e-9)
        warp, gain = evening(
            np.interp(np.linspace(spent[0], spent[-1], 41), spent, splines.inner_edges)
        )
        if gain < 0.02 or local.evidence < start.evidence - 2:
            return []
        found = [settle(refit(start, warp=warp))]
    for factor in (1 / 4, 4):
        while True:
            best = best_of(found)
            warp = best.splines.warp.widened(factor)
            if not _finest(best.series, warp) < warp.width < 4:
                break
            found.append(refit(best, warp=warp))
            if found[-1].evidence < best.evidence + 0.2:
                break
        if best is not found[0]:
            break
    best = best_of(found)
    if best is start or best.evidence < start.evidence - 1:
        return []
    return _splines(best, scope)


def _finest(series: Series, warp: Warp) -> float:
    """A sharper warp would open a wide gap between the two samples nearest to its place."""
    nearest, second = np.partition(np.abs(series.x - warp.place), 1)[:2]
    return max(second / 2 - nearest, nearest / 16, 1e-12)


def _wave_first(rival: Posterior) -> list[Posterior]:
    """A wave sought in the samples themselves, as a spline through them all leaves no residual."""
    wave = with_wave(flattened(rival.series, rival.splines.degree))
    if not wave:
        return []
    fit = settle(settle(wave))
    return [fit, *_with_parts(fit, [rival])]


def _splines(start: Posterior, scope: Scope) -> list[Posterior]:
    """Fits of several degrees, with one roughness weight and with one that varies."""
    fits = [start, *_climb(start, scope.degrees)]
    best = best_of(fits)
    stiff = stiffened(best)
    if stiff.dof < best.dof - 2 and stiff.evidence > best.evidence - 5 * SLACK:
        fits += [stiff := settle(stiff), *_climb(stiff, scope.degrees)]
    return fits + _adaptive(best_of(fits), scope)


def _adaptive(start: Posterior, scope: Scope) -> list[Posterior]:
    """Fits of several degrees with a roughness weight that varies."""
    if not scope.local:
        return []
    local = settle(refit(start, local=True))
    return [local, *_climb(local, scope.degrees)]


def _climb(start: Posterior, degrees: Sequence[int]) -> list[Posterior]:
    """Raise the degree until the evidence falls. If that gained nothing, lower it."""
    fits, first = [start], start.splines.degree
    for way in ([d for d in degrees if d > first], [d for d in degrees[::-1] if d < first]):
        fit = start
        for degree in way:
            fits.append(fit := settle(refit(fit, degree=degree)))
            if fit.evidence < best_of(fits).evidence - SLACK:
                break
        if best_of(fits).evidence > start.evidence + SLACK:
            break
    return fits[1:]


def _with_parts(fit: Posterior, rivals: list[Posterior]) -> list[Posterior]:
    """Add the best of steps, a wave and a power while the evidence gains on the rivals'."""
    fits, rival = [], best_of(rivals).evidence
    while fit.design.work < MOST_WORK:
        trials = [refit(trial) for add in ADDITIONS if (trial := add(fit))]
        best = best_of([fit, *trials])
        least = max(SLACK * (1 + best.dof / 50), (rival - best.evidence) / PATIENCE)
        if not best.evidence - fit.evidence > least:
            break
        fit = best_of([best, settle(best)])
        fits.append(fit)
    return fits
