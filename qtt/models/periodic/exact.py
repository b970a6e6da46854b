"""Periods that are whole multiples or parts of a unit. They cost fewer nats, and do not drift."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from qtt.data.inputs import DAY
from qtt.models.periodic.atoms import (
    Coordinate,
    wrapped,
)
from qtt.models.periodic.fitting import (
    converged,
    margin,
)
from qtt.models.periodic.phases import (
    along,
    deviation,
    phase_of,
)
from qtt.models.periodic.posterior import Posterior
from qtt.models.periodic.spectrum import Probe

ROUND_COST = 2.5  # The nats to say that a period is one of those.
LOCKED_STEPS, LOCKED_SLACK = 2.0, 0.03  # A drift over all the samples; and nats for each of them.


def rounded(fit: Posterior, probe: Probe) -> Posterior:
    """The fit with each period made exact, or freed again, where the evidence favours that."""
    for phase, column in along(fit).items():
        old = fit.expansion.coordinates[phase]
        if old.cycles[column] < 1:
            continue
        new = phase_of(fit.samples, old.frequency)
        free = replace(old, doubt=new.doubt, weight=new.weight)
        trial = free if not old.doubt else _nearest_round(fit, probe, phase, column, free)
        if trial:
            other = converged(fit.of(fit.linear.expansion.with_coordinate(phase, trial)))
            exact, loose = (fit, other) if trial.doubt else (other, fit)
            slack = _slack(loose, probe, phase, column)
            fit = loose if loose.evidence > exact.evidence + slack else exact
    return fit


def _slack(fit: Posterior, probe: Probe, phase: int, column: int) -> float:
    """The nats by which a free period must beat an exact one.

    Correlated noise is only roughly modelled, and finds significance in the slightest drift from a
    grid's steps.
    """
    coordinate, step = fit.expansion.coordinates[phase], probe.steps[column]
    cycles = coordinate.frequency[column] * probe.spans[column]
    is_locked = step and abs(wrapped(1 / (cycles * step))) * cycles < LOCKED_STEPS
    return margin(fit) + LOCKED_SLACK * fit.samples.n * bool(is_locked and fit.correlation)


def _nearest_round(
    fit: Posterior, probe: Probe, phase: int, column: int, free: Coordinate
) -> Coordinate | None:
    """The phase whose period is a whole multiple or part of a unit, if one is near enough.

    The units are the domain, the step of a grid, the exact periods so far, and 1 or a day.
    """
    variable, coordinates = fit.samples.variables[column], fit.expansion.coordinates
    units = [np.ptp(variable.domain), probe.steps[column] * probe.spans[column]]
    units += [DAY if variable.dates else 1.0]
    exact = [c for c, k in along(fit).items() if k == column and not coordinates[c].doubt]
    units += [1 / coordinates[c].frequency[column] for c in exact]
    frequency, error, options = free.frequency[column], deviation(fit, phase), []
    for unit in filter(None, units):
        ratio = frequency * unit
        whole = round(max(ratio, 1 / ratio))
        nearest = whole / unit if ratio > 1 else 1 / (whole * unit)
        spacing = nearest / whole
        misfit = ((nearest - frequency) / error) ** 2 / 2
        options.append((np.log(spacing / error) - misfit, nearest, spacing))
    gain, nearest, spacing = max(options)
    if gain + _slack(fit, probe, phase, column) < ROUND_COST:
        return None
    weight = max(free.weight - np.log(spacing * free.spans[column]), 0) + ROUND_COST
    return replace(free, frequency=nearest * (free.frequency != 0), doubt=0.0, weight=float(weight))
