"""The search over models of one series, steered by their evidence."""

from operator import attrgetter

from qtt.models.spline.average import LARGEST_LAG
from qtt.models.spline.moves import (
    SLACK,
    Scope,
    best_of,
    other_degrees,
    splines_from,
    under_warp,
    with_parts,
)
from qtt.models.spline.posterior import Posterior
from qtt.models.spline.residuals import find_bump, is_correlated
from qtt.models.spline.series import UNEVEN_DESIGN, Series
from qtt.models.spline.starts import first_fit, flattened, interpolant, loosened, restarted
from qtt.models.spline.steps import with_clear_steps
from qtt.models.spline.swings import swings
from qtt.models.spline.tuning import moved, refit, reweigh, settle
from qtt.models.spline.warp import IDENTITY, Warp

MANY_ROWS, BINS = 6000, 3000
FEW_ROWS = 40  # Up to so many, the noise is in doubt and interpolants are tried.
FIRST_CELLS = 200  # A search that leaves finer detail in its residuals starts again.
BEHIND = 10.0  # In nats: what another degree may make up.
COSTLY_DOF = 100  # A search that ends this large is not begun again.


def search(series: Series, scope: Scope) -> list[Posterior]:
    """Every fit that was settled on the way to the best, and the constant."""
    fits = (_from_bins if len(series) > MANY_ROWS else _from_rows)(series, scope)
    if 4 < len(series) <= FEW_ROWS and not (series.noise or series.scatter.any()):
        fits += _interpolants(series, scope)
    if len(series) <= MANY_ROWS:  # Degrees are compared after one refit each.
        fits.append(settle(best_of(fits)))
    return [*_steady(fits, scope), flattened(series, scope.first_degree)]


def _steady(fits: list[Posterior], scope: Scope) -> list[Posterior]:
    """Without the leading fits that swing. Lower degrees, which swing less, are tried for them."""
    if not swings(best := best_of(fits), fits):
        return fits
    plain = best_of([fit for fit in fits if not fit.parts] or fits)
    for start in dict.fromkeys([best, plain]):
        for degree in [degree for degree in scope.degrees[2::-1] if degree < start.splines.degree]:
            fits = [*fits, start := settle(refit(start, degree=degree))]
    fits = sorted(fits, key=attrgetter("evidence"), reverse=True)
    first = next((i for i, fit in enumerate(fits) if not swings(fit, fits)), 0)
    close = [fit for fit in fits[first:] if fit.evidence > fits[first].evidence - LARGEST_LAG]
    return [fits[first], *(fit for fit in close[1:] if not swings(fit, fits))]


def _interpolants(series: Series, scope: Scope) -> list[Posterior]:
    """Splines through the samples. Tuning from a noisy fit stops short of them."""
    start = best_of(interpolant(series, scope.first_degree, warp) for warp in _warps(series, scope))
    fits = splines_from(start, scope)
    return fits + under_warp(fits, scope)


def _warps(series: Series, scope: Scope) -> list[Warp]:
    warp, unevenness = series.evening
    return [IDENTITY, warp] if scope.warps and unevenness > UNEVEN_DESIGN / 2 else [IDENTITY]


def _from_rows(series: Series, scope: Scope) -> list[Posterior]:
    warps = _warps(series, scope)
    fits = [fit for warp in warps for fit in _explore(series, scope, warp)]
    fits += _with_detail(best_of(fits), scope)
    # A fit that adapts locally can take uneven noise for detail, and an even one the reverse.
    best = best_of(fits)
    even = best_of(fit for fit in fits if fit.is_plain and fit.splines.warp in warps)
    trials = [trial for fit in dict.fromkeys([best, even]) if (trial := reweigh(fit))]
    if trials and (uneven := best_of(trials)).evidence > best.evidence - SLACK:
        fits += [uneven, *other_degrees(uneven, scope.degrees)]
        if uneven.dof < COSTLY_DOF:
            fits += _explore(uneven.series, scope, uneven.splines.warp)
        fits += _with_detail(best_of(fits), scope)
    return fits


def _from_bins(series: Series, scope: Scope) -> list[Posterior]:
    """Choose the model on the means of neighbouring rows, then add what those could not show."""
    fit = best_of(_from_rows(series.binned(BINS), scope))
    fit = moved(fit, series) if fit.series.is_uneven else refit(fit, series=series)
    fits = [fit]
    if fit.parts or is_correlated(fit) or find_bump(fit):
        fits = [fit := settle(fit)]
        if scope.parts:
            if stepped := with_clear_steps(fit):
                fits += [stepped, settle(refit(stepped, local=True))]
            fits += with_parts(best_of(fits), fits)
        fits += _with_detail(best_of(fits), scope)
    if uneven := reweigh(best_of(fits)):
        fits += [uneven, *_with_detail(uneven, scope)]
    if best_of(fits).dof > BINS / 10:
        fits += other_degrees(best_of(fits), scope.degrees)
    return fits


def _with_detail(fit: Posterior, scope: Scope) -> list[Posterior]:
    """Splines that take up the signal that a fit leaves in its residuals, if it leaves any."""
    fits = [fit]
    if fit.is_exact:
        return []
    if is_correlated(fit) and (again := restarted(fit)).evidence > fit.evidence + SLACK:
        fits += splines_from(again, scope)
    best = best_of(fits)
    while scope.local and (bump := find_bump(best)):
        trial = loosened(best, bump, scope.first_degree)
        if trial.evidence < best.evidence - BEHIND:
            break
        fits += [trial, *other_degrees(trial, scope.degrees)]
        best, last = best_of(fits), best
        if not best.evidence - last.evidence > SLACK * (1 + best.dof / 20):
            break
    return fits[1:]


def _explore(series: Series, scope: Scope, warp: Warp) -> list[Posterior]:
    """Splines alone, then with parts."""
    start = first_fit(series, scope.first_degree, warp=warp, rows=max(len(series) / FIRST_CELLS, 2))
    fits = splines_from(start, scope)
    if not scope.parts:
        return fits + under_warp(fits, scope)
    stepped = with_clear_steps(start)
    if stepped and stepped.parts and stepped.evidence > start.evidence:
        fits += splines_from(stepped, scope)
    # A roughness weight that varies would hide the parts, so they are sought without it first.
    if enriched := with_parts(best_of(fit for fit in fits if not fit.is_local), fits):
        fits += enriched[:-1] + splines_from(enriched[-1], scope)
    if (best := best_of(fits)).is_local and (enriched := with_parts(best, fits)):
        fits += enriched + other_degrees(enriched[-1], scope.degrees)
    return fits + under_warp(fits, scope)
