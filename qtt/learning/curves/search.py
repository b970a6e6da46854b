"""The search over models of one series, steered by their evidence."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter

from qtt.learning.curves.posterior import Posterior
from qtt.learning.curves.series import Series
from qtt.learning.curves.steps import with_steps
from qtt.learning.curves.tuning import first_fit, refit, settle
from qtt.learning.curves.waves import with_wave

DEGREES = (1, 2, 3, 4, 6, 8)
PATIENCE = 5
HOPELESS = 5.0  # In nats below the best.

evidence = attrgetter("evidence")


@dataclass(frozen=True)
class Scope:
    """What a search may try: spline degrees, a roughness weight that varies, waves and steps."""

    degrees: Sequence[int] = DEGREES
    local: bool = True
    parts: bool = True


def search(series: Series, scope: Scope) -> list[Posterior]:
    """Fits with and without parts, for each degree that has a chance."""
    fits = list(_across_degrees(first_fit(series, 2), scope))
    if scope.parts:
        even = max((fit for fit in fits if not fit.penalties[0].rate), key=evidence)
        enriched = _with_parts(even, rival=max(map(evidence, fits)))
        if enriched.parts:
            fits += _across_degrees(settle(refit(enriched, degree=2)), scope)
    return fits


def _with_parts(fit: Posterior, rival: float) -> Posterior:
    """Add steps or a wave, whichever does better, while the evidence gains on a rival's."""
    while True:
        trials = [refit(trial) for add in (with_steps, with_wave) if (trial := add(fit))]
        best = max(trials, key=evidence, default=fit)
        if not best.evidence - fit.evidence > max(1, (rival - best.evidence) / PATIENCE):
            return fit
        fit = settle(best)


def _across_degrees(start: Posterior, scope: Scope) -> Iterator[Posterior]:
    """Climb through the degrees until the evidence falls."""
    best, fit = -float("inf"), start
    for degree in scope.degrees:
        fit = start if degree <= start.splines.degree else fit
        if degree != fit.splines.degree:
            fit = settle(refit(fit, degree=degree))
        fits = [fit, settle(refit(fit, local=True))] if scope.local else [fit]
        yield from fits
        reached = max(map(evidence, fits))
        if reached < best - HOPELESS:
            return
        best = max(best, reached)
