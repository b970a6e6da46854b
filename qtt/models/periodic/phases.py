"""Phases, and the expansions that a peak in the spectrum suggests."""

from __future__ import annotations

from collections.abc import Iterator
from operator import itemgetter

import numpy as np

from qtt.data.samples import Samples
from qtt.kernels.compiler import Array
from qtt.models.periodic.atoms import (
    Coordinate,
    harmonics,
)
from qtt.models.periodic.expansion import Expansion
from qtt.models.periodic.growth import FIRST_ORDER, Detail, enriched
from qtt.models.periodic.posterior import Posterior
from qtt.models.periodic.products import gain_of_phase, new_factors, new_term, with_pair
from qtt.models.periodic.spectrum import Peak, Probe, naming_cost

FIRST_DOUBT = 0.4  # In cycles: a peak gives its frequency to within about one.
CLEAR_PEAK = 10.0  # The gain that chance does not give.
LONG_COMB = 8  # So many harmonics suggest a narrow pulse.
SLOW = 2.0  # A wave with fewer cycles than this along a variable is a slow change along it.


def phase_of(samples: Samples, frequency: Array) -> Coordinate:
    """A phase that is 0 amid the samples, so that a change of frequency does not shift it."""
    spans = np.ptp(samples.x, axis=0)
    weight = float(naming_cost((frequency * spans)[frequency != 0]).sum())
    origin = np.average(samples.x, axis=0, weights=samples.weights)
    return Coordinate(frequency, origin, np.where(spans, spans, 1), True, FIRST_DOUBT, weight)


def with_shape(expansion: Expansion, phase: Coordinate, order: int) -> Expansion:
    """With a new phase, and a term of some harmonics on it."""
    index, atoms = len(expansion.coordinates), harmonics(order)[1:]
    logs = np.full(len(atoms), np.log(len(atoms) * 4))
    expansion = expansion.with_coordinate(index, phase)
    return expansion.with_atoms(new_term(expansion), index, atoms, logs)


def starts(fit: Posterior, probe: Probe, peak: Peak) -> Iterator[Expansion]:
    """A term on the peak's phase; and off the axes, a product with a factor for each variable."""
    expansion, spans = fit.linear.expansion, probe.spans
    variables = np.flatnonzero(peak.frequency)
    phase = phase_of(fit.samples, peak.frequency)
    yield with_shape(expansion, phase, peak.harmonics)
    shaped = with_shape(expansion, phase, min(peak.harmonics, FIRST_ORDER))
    factors = new_factors(fit, shaped, [len(expansion.coordinates)])
    gain, product = max(factors, key=itemgetter(0), default=(0.0, shaped))
    if gain > max(gain_of_phase(fit, phase, peak.harmonics) / 2, CLEAR_PEAK):
        yield product
    if peak.harmonics >= LONG_COMB:  # Its harmonics would leave no residual for bumps and jumps.
        yield enriched(fit.of(with_shape(expansion, phase, 1)), Detail.COARSE)[1]
    if len(variables) == 2:
        pair = []
        for variable in variables.tolist():
            cycles = np.abs(peak.frequency * spans) * np.eye(len(spans))[variable]
            same = [
                c
                for c in expansion.phases
                if np.abs(expansion.coordinates[c].cycles - cycles).max() < 1
            ]
            if cycles[variable] >= SLOW and not same:
                same = [len(expansion.coordinates)]
                expansion = expansion.with_coordinate(
                    same[0], phase_of(fit.samples, cycles / spans)
                )
            pair.append(same[0] if same else variable)
        yield with_pair(fit, expansion, (max(pair), min(pair)))[1]


def along(fit: Posterior) -> dict[int, int]:
    """The variable of each phase that has only one."""
    phases = {phase: fit.expansion.coordinates[phase].variables for phase in fit.expansion.phases}
    return {phase: int(own[0]) for phase, own in phases.items() if len(own) == 1}


def deviation(fit: Posterior, phase: int) -> float:
    """The posterior deviation of the frequency of a phase along one variable."""
    coordinate, unknowns = fit.expansion.coordinates[phase], fit.expansion.cycle_unknowns
    if phase not in unknowns:
        return 0.0
    variance = fit.linear.noise * fit.linear.space.diagonal[unknowns[phase].start]
    return float(np.sqrt(variance) / coordinate.spans[coordinate.variables[0]])


def distance(expansion: Expansion, phases: list[int], phase: Coordinate) -> float:
    """How many cycles a phase is from the trend, or from a low harmonic of some others."""
    lines = [k * expansion.coordinates[c].cycles for c in phases for k in (-2, -1, 1, 2)]
    return min(float(np.abs(phase.cycles - line).max()) for line in [0, *lines])
