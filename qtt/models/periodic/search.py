"""The search for periods and for the terms on them, steered by the evidence."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from fractions import Fraction
from functools import partial
from operator import attrgetter, itemgetter

import numpy as np

from qtt.data.samples import Samples
from qtt.inference.gaussian import WeightSpace
from qtt.kernels.compiler import Array
from qtt.models.periodic import growth
from qtt.models.periodic.atoms import WAVE, Coordinate, harmonics, wrapped
from qtt.models.periodic.expansion import Expansion
from qtt.models.periodic.growth import Detail
from qtt.models.periodic.jumps import located
from qtt.models.periodic.posterior import Posterior, Problem
from qtt.models.periodic.spectrum import FEWEST_CYCLES, Peak, Probe, naming_cost
from qtt.spaces.domains import ROOM

STEPS, ROUNDS, MOVES, FAILURES = 6, 10, 20, 2
FIRST_ROWS, MOST_ROWS, MOST_ENTRIES = 2**14, 2**18, 2**24  # These trade accuracy for memory.
MOST_PERIODS = 8
NEAR = 12  # A slow factor can imitate a wave of up to so many cycles.
RESOLVED = 1.0  # Lines fewer cycles apart than this are one.
LONG_COMB = 8
MOST_WORK = 7e10  # In multiplications: some seconds.
CLEAR_PEAK = 10.0  # A peak of this gain that does not pay is tried again under a rough trend.
SLOW = 2.0  # A wave with fewer cycles than this along a variable is a slow change along it.
ROUND_COST = 2.5  # The nats to say that a period is a whole multiple or part of some unit.
LOCKED_STEPS, LOCKED_SLACK = 2.0, 0.03  # A drift over all the samples; and nats for each of them.
MOST_DIVISOR, MOST_MULTIPLE = 12, 32
DAY = 86400.0


def on_known(samples: Samples, frequencies: list[Array]) -> Posterior:
    """The fit with terms on phases of exactly these frequencies, the fastest first."""
    fit = trend(samples)
    for frequency in sorted(frequencies, key=lambda each: -each.sum()):
        phase = replace(_phase(samples, frequency), doubt=0.0, weight=0.0)
        fit = grown(fit.of(_with_shape(fit.linear.expansion, phase, growth.FIRST_ORDER)))
    fit = _raised(fit, Detail.FINE)
    if fit.samples is not samples:
        fit = on_most(samples, fit.linear.expansion, fit.correlation)
    return _raised(grown(fit, Detail.ALL), Detail.ALL)


def on_found(samples: Samples, residuals: Array) -> Posterior | None:
    """The fit on the periods that pay for themselves, if the probe shows any.

    A rival's residuals hide the periods that it follows, and the samples those under their trend.
    """
    probe = Probe(_ordered(samples))
    peak = probe.strongest(samples.weights * residuals)
    peak = peak or probe.strongest(samples.weights * _detrended(samples, probe), False)
    if not peak:
        return None
    fit = trend(samples)
    if fit.samples is not samples:
        fit = _raised(fit, Detail.FINE, Probe(_ordered(fit.samples)), peak)
        fit = settled(on_most(samples, fit.linear.expansion, fit.correlation))
        probe = Probe(_ordered(fit.samples))
    fit = _raised(fit, Detail.FINE, probe, peak)
    if fit.expansion.phases or peak.gain > CLEAR_PEAK:
        fit = _raised(grown(fit, Detail.ALL), Detail.ALL, probe, peak)
        fit = _rounded(_without_sidebands(fit), probe)
    return fit


def on_most(samples: Samples, expansion: Expansion, correlation: float) -> Posterior:
    """An expansion at all the samples, or at as many as its Jacobian has room for."""
    rows = min(MOST_ENTRIES // len(expansion.logs), MOST_ROWS)
    return Posterior(Problem(samples.thinned(rows)), expansion, correlation)


def _ordered(samples: Samples) -> Array:
    """The inputs, with 0 for categories."""
    return samples.x * [not variable.categories for variable in samples.variables]


def _next_peak(fit: Posterior, probe: Probe) -> Peak | None:
    """The strongest line of the residuals. Whitening shows more, but favours the fast ones."""
    values = fit.samples.weights * fit.residuals
    peak = probe.strongest(values) or probe.strongest(values, False)
    return probe.strongest(fit.dual) if fit.correlation and not peak else peak


def _detrended(samples: Samples, probe: Probe) -> Array:
    columns = np.hstack([np.ones((len(probe.x), 1)), probe.x, probe.x**2, probe.x**3])
    weighted, y = columns.T * samples.weights, samples.y[:, 0]
    return y - columns @ WeightSpace(weighted @ columns, weighted @ y, 1e-9 * samples.n).solution


def _raised(
    fit: Posterior, detail: Detail, probe: Probe | None = None, first: Peak | None = None
) -> Posterior:
    """Add the most promising detail, factor, term or period, while one pays.

    They compete, as a slow factor can imitate a period close by, and periods its sidebands.
    """
    for _ in range(MOVES):
        if fit.is_exact or fit.problem.work > MOST_WORK:
            break
        starts = [(*pair, Detail.COARSE) for pair in growth.products(fit)[:FAILURES]]
        moves: list[tuple[float, Callable[[], Posterior]]] = [
            (gain, partial(_grown_from, fit, start, reach))
            for gain, start, reach in [*starts, (*growth.enriched(fit, detail), detail)]
            if gain > _margin(fit)
        ]
        peak = probe and (_next_peak(fit, probe) or (None if fit.expansion.phases else first))
        if probe and peak and _is_new(fit.expansion, phase := _phase(fit.samples, peak.frequency)):
            gain = growth.gain_of_phase(fit, phase, peak.harmonics)
            moves.append((gain, partial(_with_period, fit, probe, peak)))
        for _, move in sorted(moves, key=lambda pair: -pair[0]):
            if fit.problem.work < MOST_WORK and _gains(trial := move(), fit):
                fit = trial
                break
        else:
            break
    return fit


def _is_new(expansion: Expansion, phase: Coordinate) -> bool:
    has_room = len(expansion.phases) < MOST_PERIODS
    return has_room and _distance(expansion, expansion.phases, phase) >= RESOLVED


def _distance(expansion: Expansion, phases: list[int], phase: Coordinate) -> float:
    """How many cycles a phase is from the trend, or from a low harmonic of some others."""
    lines = [k * expansion.coordinates[c].cycles for c in phases for k in (-2, -1, 1, 2)]
    return min(float(np.abs(phase.cycles - line).max()) for line in [0, *lines])


def _grown_from(fit: Posterior, start: Expansion, detail: Detail) -> Posterior:
    return grown(fit.of(start), detail)


def _with_period(fit: Posterior, probe: Probe, peak: Peak) -> Posterior:
    trial = best_of(_begun(fit.of(start), probe) for start in _starts(fit, probe, peak))
    new = [
        trial.expansion.coordinates[c]
        for c in trial.expansion.phases
        if c not in fit.expansion.phases
    ]
    if any(np.abs(phase.cycles).max() < FEWEST_CYCLES - 0.5 for phase in new):
        return fit  # It has drifted into the trend.
    return _in_common(trial, probe) if trial.expansion.phases else fit


def _without_sidebands(fit: Posterior) -> Posterior:
    """The fit without those periods, the newest first, that slow factors can do the work of."""
    for phase in fit.expansion.phases[::-1]:
        phases = fit.expansion.phases
        older = [other for other in phases if other < phase]
        distance = _distance(fit.expansion, older, fit.expansion.coordinates[phase])
        if phase in phases and distance < NEAR and fit.problem.work < MOST_WORK:
            rest = fit.linear.expansion.without([phase])
            fit = best_of([fit, _raised(grown(fit.of(rest), Detail.ALL), Detail.ALL)])
    return fit


def _begun(fit: Posterior, probe: Probe) -> Posterior:
    # On a grid, a period that is nearly exact would draw detail into the drift of its phases.
    return _rounded(grown(_rounded(settled(fit), probe)), probe)


def trend(samples: Samples) -> Posterior:
    """The fit without periods, on the rows that a search begins with."""
    x, count = samples.x, len(samples.variables)
    low, high = np.transpose([variable.domain for variable in samples.variables])
    room = ROOM * np.ptp(x, axis=0) / len(x)
    low, high = np.maximum(low, x.min(axis=0) - room), np.minimum(high, x.max(axis=0) + room)
    sizes = np.array([len(variable.categories) for variable in samples.variables])
    low, spans = (
        np.where(sizes, 0, low),
        np.where(sizes, sizes, np.where(high > low, high - low, 1)),
    )
    coordinates = tuple(Coordinate(row / spans, low, spans) for row in np.eye(count))
    expansion = Expansion(coordinates, np.zeros((1, 4), int), np.zeros(1), np.zeros(1))
    return grown(Posterior(Problem(samples.thinned(FIRST_ROWS)), expansion))


def grown(fit: Posterior, detail: Detail = Detail.COARSE) -> Posterior:
    """Add atoms to the factors and prune them, until the evidence comes to rest."""
    fit = settled(fit)
    for _ in range(ROUNDS):
        if fit.problem.work > MOST_WORK:
            break
        expansion = growth.enriched(fit, detail)[1]
        if len(expansion.logs) == len(fit.expansion.logs):
            break
        last, fit = fit, best_of([fit, settled(fit.of(expansion))])
        if not _gains(fit, last):
            break
    return fit


def settled(fit: Posterior) -> Posterior:
    """The fit after steps and pruning, until both have little to gain."""
    fit = converged(fit)
    for _ in range(STEPS):
        if (pruned := fit.linear.pruned()) is None:
            break
        fit = converged(fit.of(pruned), steps=0)
    return fit


def converged(fit: Posterior, steps: int = 1) -> Posterior:
    """The fit after at least some `steps`, and more while they promise a gain."""
    for step in range(STEPS):
        if step >= steps and fit.linear.space.squares < fit.linear.noise * _margin(fit):
            break
        fit = fit.stepped().with_correlation()
        if (repinned := fit.expansion.repinned(fit.factors)) is not fit.expansion:
            fit = fit.of(repinned)
        if any(map(fit.expansion.jumps, fit.expansion.phases)):
            fit = fit.of(located(fit))
    return fit


def best_of(fits: Iterable[Posterior]) -> Posterior:
    return max(fits, key=attrgetter("evidence"))


def _margin(fit: Posterior) -> float:
    """The nats worth a further step. A fit's own error is about dof/2 nats."""
    return 1 + fit.linear.dof / 20


def _gains(fit: Posterior, last: Posterior) -> bool:
    return fit.evidence > last.evidence + _margin(last)


def _phase(samples: Samples, frequency: Array) -> Coordinate:
    """A phase that is 0 amid the samples, so that a change of frequency does not shift it."""
    spans = np.ptp(samples.x, axis=0)
    weight = float(naming_cost((frequency * spans)[frequency != 0]).sum())
    origin = np.average(samples.x, axis=0, weights=samples.weights)
    return Coordinate(frequency, origin, np.where(spans, spans, 1), True, 0.4, weight)


def _with_shape(expansion: Expansion, phase: Coordinate, order: int) -> Expansion:
    """With a new phase, and a term of some harmonics on it."""
    index, atoms = len(expansion.coordinates), harmonics(order)[1:]
    logs = np.full(len(atoms), np.log(len(atoms) * 4))
    expansion = expansion.with_coordinate(index, phase)
    return expansion.with_atoms(growth.new_term(expansion), index, atoms, logs)


def _starts(fit: Posterior, probe: Probe, peak: Peak) -> Iterator[Expansion]:
    """A term on the peak's phase; and off the axes, a product with a factor for each variable."""
    expansion, spans = fit.linear.expansion, probe.spans
    variables = np.flatnonzero(peak.frequency)
    phase = _phase(fit.samples, peak.frequency)
    yield _with_shape(expansion, phase, peak.harmonics)
    shaped = _with_shape(expansion, phase, min(peak.harmonics, growth.FIRST_ORDER))
    factors = growth.new_factors(fit, shaped, [len(expansion.coordinates)])
    gain, product = max(factors, key=itemgetter(0), default=(0.0, shaped))
    if gain > max(growth.gain_of_phase(fit, phase, peak.harmonics) / 2, CLEAR_PEAK):
        yield product
    if peak.harmonics >= LONG_COMB:  # Its harmonics would leave no residual for bumps and jumps.
        yield growth.enriched(fit.of(_with_shape(expansion, phase, 1)), Detail.COARSE)[1]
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
                expansion = expansion.with_coordinate(same[0], _phase(fit.samples, cycles / spans))
            pair.append(same[0] if same else variable)
        yield growth.with_pair(fit, expansion, (max(pair), min(pair)))[1]


def _deviation(fit: Posterior, phase: int) -> float:
    """The posterior deviation of the frequency of a phase along one variable."""
    coordinate, unknowns = fit.expansion.coordinates[phase], fit.expansion.cycle_unknowns
    if phase not in unknowns:
        return 0.0
    variance = fit.linear.noise * fit.linear.space.diagonal[unknowns[phase].start]
    return float(np.sqrt(variance) / coordinate.spans[coordinate.variables[0]])


def _along(fit: Posterior) -> dict[int, int]:
    """The variable of each phase that has only one."""
    phases = {phase: fit.expansion.coordinates[phase].variables for phase in fit.expansion.phases}
    return {phase: int(own[0]) for phase, own in phases.items() if len(own) == 1}


def _rounded(fit: Posterior, probe: Probe) -> Posterior:
    """The fit with each period made exact, or freed again, where the evidence favours that."""
    for phase, column in _along(fit).items():
        if phase not in fit.expansion.phases:
            continue
        old = fit.expansion.coordinates[phase]
        free = replace(
            old, doubt=(new := _phase(fit.samples, old.frequency)).doubt, weight=new.weight
        )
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
    return _margin(fit) + LOCKED_SLACK * fit.samples.n * bool(is_locked and fit.correlation)


def _nearest_round(
    fit: Posterior, probe: Probe, phase: int, column: int, free: Coordinate
) -> Coordinate | None:
    """The phase whose period is a whole multiple or part of a unit, if one is near enough.

    The units are the domain, the step of a grid, the exact periods so far, and 1 or a day.
    """
    variable, coordinates = fit.samples.variables[column], fit.expansion.coordinates
    units = [np.ptp(variable.domain), probe.steps[column] * probe.spans[column]]
    units += [DAY if variable.dates else 1.0]
    exact = [c for c, k in _along(fit).items() if k == column and not coordinates[c].doubt]
    units += [1 / coordinates[c].frequency[column] for c in exact]
    frequency, deviation, options = free.frequency[column], _deviation(fit, phase), []
    for unit in filter(None, units):
        ratio = frequency * unit
        whole = round(max(ratio, 1 / ratio))
        rounded = whole / unit if ratio > 1 else 1 / (whole * unit)
        spacing = rounded / whole
        misfit = ((rounded - frequency) / deviation) ** 2 / 2
        options.append((np.log(spacing / deviation) - misfit, rounded, spacing))
    gain, rounded, spacing = max(options)
    if gain + _slack(fit, probe, phase, column) < ROUND_COST:
        return None
    weight = max(free.weight - np.log(spacing * free.spans[column]), 0) + ROUND_COST
    return replace(free, frequency=rounded * (free.frequency != 0), doubt=0.0, weight=float(weight))


def _in_common(fit: Posterior, probe: Probe) -> Posterior:
    """If the newest period and another are harmonics of one, try that in place of one or both."""
    along, expansion = _along(fit), fit.linear.expansion
    newest = len(expansion.coordinates) - 1
    for other in along if newest in along else ():
        if other == newest or along[other] != along[newest]:
            continue
        new, old = (expansion.coordinates[c].frequency.sum() for c in (newest, other))
        ratio = Fraction(new / old).limit_denominator(MOST_DIVISOR)
        slack = 4 * np.hypot(_deviation(fit, newest), ratio * _deviation(fit, other)) + 1e-12 * new
        if not 0 < ratio.numerator <= MOST_MULTIPLE or abs(new - ratio * old) > slack:
            continue
        phase = _phase(fit.samples, expansion.coordinates[other].frequency / ratio.denominator)
        order, trials = 2 * max(ratio.as_integer_ratio()), [fit]
        # A shape with many harmonics of its own would need too many of the common period.
        own = expansion.atoms[(expansion.atoms[:, 1:3] == (other, WAVE)).all(axis=1), 3]
        choices = [[newest, other]] * bool(
            own.max(initial=0) // 2 * ratio.denominator <= 2 * MOST_MULTIPLE
        )
        for gone in choices + [[newest]] * (min(ratio.as_integer_ratio()) > 1):
            rest = expansion.without(gone)
            trials.append(
                _raised(_begun(fit.of(_with_shape(rest, phase, order)), probe), Detail.FINE)
            )
        return best_of(trials)
    return fit
