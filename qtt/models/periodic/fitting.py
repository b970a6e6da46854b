"""Fitting given terms: steps, pruning and growth in turn."""

from __future__ import annotations

from collections.abc import Iterable
from operator import attrgetter

import numpy as np

from qtt.data.samples import Samples
from qtt.models.periodic.atoms import Coordinate, are_resolved
from qtt.models.periodic.expansion import PINNED, Expansion
from qtt.models.periodic.growth import Detail, enriched
from qtt.models.periodic.jumps import located
from qtt.models.periodic.posterior import Posterior, Problem
from qtt.spaces.domains import ROOM

STEPS, ROUNDS = 6, 10
RAMP_LOSS = 10.0  # The nats that ramps may lose against the best places of their jumps.
FIRST_ROWS, MOST_ROWS, MOST_ENTRIES = 2**14, 2**18, 2**24  # These trade accuracy for memory.
MOST_WORK = 1e11  # The multiplications after which nothing more is added: some seconds.


def trend(samples: Samples) -> Posterior:
    """The fit without periods, on the rows that a search begins with."""
    x, count = samples.x, len(samples.variables)
    low, high = np.transpose([variable.domain for variable in samples.variables])
    room = ROOM * np.ptp(x, axis=0) / len(x)
    low, high = np.maximum(low, x.min(axis=0) - room), np.minimum(high, x.max(axis=0) + room)
    sizes = np.array([len(variable.categories) for variable in samples.variables])
    low, spans = low * (sizes == 0), np.where(sizes, sizes, np.where(high > low, high - low, 1))
    coordinates = tuple(Coordinate(row / spans, low, spans) for row in np.eye(count))
    expansion = Expansion(coordinates, np.zeros((1, 4), int), np.zeros(1), np.zeros(1))
    return grown(Posterior(Problem(samples.thinned(FIRST_ROWS)), expansion))


def on_most(samples: Samples, expansion: Expansion, correlation: float) -> Posterior:
    """An expansion at all the samples, or at as many as its Jacobian has room for."""
    rows = min(MOST_ENTRIES // len(expansion.logs), MOST_ROWS)
    return Posterior(Problem(samples.thinned(rows)), expansion, correlation)


def grown(fit: Posterior, detail: Detail = Detail.COARSE) -> Posterior:
    """Add atoms to the factors and prune them, until the evidence comes to rest."""
    fit = settled(fit)
    for _ in range(ROUNDS):
        if fit.problem.work > MOST_WORK:
            break
        expansion = enriched(fit, detail)[1]
        if len(expansion.logs) == len(fit.expansion.logs):
            break
        last, fit = fit, best_of([fit, settled(fit.of(expansion))])
        if not gains(fit, last):
            break
    return fit


def settled(fit: Posterior) -> Posterior:
    """The fit after steps and pruning, until both have little to gain."""
    fit = converged(_without_aliases(fit))
    if (plain := _without_aliases(fit)) is not fit:  # The steps have moved a frequency.
        fit = converged(plain)
    for _ in range(STEPS):
        if (pruned := fit.linear.pruned()) is None:
            break
        trial = converged(fit.of(pruned), steps=0)
        if gains(fit, trial):  # Products are not linear enough to lose so much at once.
            break
        fit = trial
    return fit


def _without_aliases(fit: Posterior) -> Posterior:
    """Without the atoms that would fit the rows as well as slower ones, and swing between them."""
    expansion = fit.expansion
    kept = np.ones(len(expansion.logs), bool)
    for factor in fit.factors:
        if expansion.coordinates[factor.coordinate].periodic:
            kept[factor.rows] = are_resolved(factor.t, *expansion.atoms[factor.rows, 2:].T)
    kept |= expansion.logs == PINNED
    return fit if kept.all() else fit.of(expansion.keeping(kept))


def converged(fit: Posterior, steps: int = 1) -> Posterior:
    """The fit after at least some `steps`, and more while they promise a gain."""
    for step in range(STEPS):
        if step >= steps and fit.linear.space.squares < fit.linear.noise * margin(fit):
            break
        fit = fit.stepped().with_correlation()
        if (repinned := fit.expansion.repinned(fit.factors)) is not fit.expansion:
            fit = fit.of(repinned)
        if any(map(fit.expansion.jumps, fit.expansion.phases)):
            fit = _relocated(fit)
    return fit


def _relocated(fit: Posterior) -> Posterior:
    """Each jump is located as if alone. Where jumps lean on each other, that can spoil the fit."""
    trial = fit.of(located(fit))
    if fit.is_exact or trial.squares < fit.squares * (1 + 2 * RAMP_LOSS / fit.samples.n):
        return trial
    return trial if trial.linear.evidence > fit.linear.evidence - RAMP_LOSS else fit


def best_of(fits: Iterable[Posterior]) -> Posterior:
    return max(fits, key=attrgetter("evidence"))


def margin(fit: Posterior) -> float:
    """The nats worth a further step. A fit's own error is about dof/2 nats."""
    return 1 + fit.linear.dof / 20


def gains(fit: Posterior, last: Posterior) -> bool:
    return fit.evidence > last.evidence + margin(last)
