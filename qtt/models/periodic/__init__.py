"""Networks on cells aligned with periods: periodic shapes under slow change, and a trend.

The model is Σ_r Π_k g_rk(x_k) Π_j h_rj({x·f_j}), of low rank once the cells are 2^l periods wide.
A spectrum of the residual proposes each frequency f, and score tests propose the terms and the
atoms of their factors. The marginal likelihood keeps or prunes them, as in Tipping's sparse
Bayesian learning (JMLR 1, 2001).
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from qtt.data.samples import Samples
from qtt.functions.function import Function
from qtt.inference.estimates import Estimate, Part
from qtt.inference.leave_one_out import freedoms, left_out_squares
from qtt.kernels.compiler import Array
from qtt.models.gaps import gap_inflation, gap_points
from qtt.models.periodic import search, train
from qtt.models.periodic.atoms import POLYNOMIAL, phase_lattice, wrapped
from qtt.models.periodic.expansion import Expansion
from qtt.models.periodic.fitting import converged, on_most
from qtt.models.periodic.growth import FIRST_ORDER
from qtt.models.periodic.known import known_frequencies
from qtt.models.periodic.posterior import Posterior, Problem
from qtt.models.periodic.variance import PeriodicVariance
from qtt.spaces.space import Axis

__all__ = ["FAMILY", "PeriodicVariance", "estimate", "known_frequencies"]

FAMILY = "periodic network"
TRAIN_ERROR, FINEST = 0.02, 1e-13  # Relative to the fit's own error, and to the function.
SAME = 0.002, 0.1  # Relative, and in cycles over the samples.
DURATIONS = {"d": 86400.0, "h": 3600.0, "min": 60.0, "s": 1.0}
MOST_CYCLES = 2**36  # Among a few crowded samples, a period can shrink until x cannot resolve it.


class Found(NamedTuple):
    """A fit, and the same without its trend if a smoother might do better than that."""

    whole: Estimate
    seasonal: Callable[[], Estimate] | None


def estimate(
    samples: Samples, residuals: Array, known: list[Array], rival_dof: float = np.inf
) -> Found | None:
    """The fit on `known` frequencies, or on those in the samples or in a rival's `residuals`."""
    fit = (
        search.on_known(samples, known) if known else search.on_found(samples, residuals, rival_dof)
    )
    if not fit or not fit.expansion.phases:
        return None
    widths = [np.ptp(variable.domain) for variable in samples.variables]
    cycles = max(np.abs(own.frequency * widths).max() for own in fit.expansion.coordinates)
    if not known and cycles > MOST_CYCLES:
        return None
    terms, _, kinds, indices = fit.expansion.atoms.T
    count = len(samples.variables)
    degree = FIRST_ORDER if count == 1 else 0
    is_rough = (terms < count) & ((kinds != POLYNOMIAL) | (indices > degree))
    is_smooth = not fit.correlation and (kinds[is_rough] == POLYNOMIAL).all()
    is_enough = fit.is_exact or (count == 1 and is_smooth)
    whole = _estimate(fit, samples)
    seasonal = partial(_without, fit, is_rough, samples) if is_rough.any() else lambda: whole
    return Found(whole, None if is_enough else seasonal)


def _without(fit: Posterior, dropped: Array, samples: Samples) -> Estimate:
    """The estimate without some atoms of the trend."""
    expansion = fit.linear.expansion.keeping(~dropped)
    rest = replace(fit.samples, y=(fit.residuals + expansion(fit.samples.x))[:, None])
    return _estimate(Posterior(Problem(rest), expansion, fit.correlation), samples)


def _refitted(expansion: Expansion, correlation: float, scale: float, samples: Samples) -> Estimate:
    start = expansion.scaled(scale / samples.scale[0])
    return _estimate(converged(on_most(samples, start, correlation)), samples)


def _estimate(fit: Posterior, samples: Samples) -> Estimate:
    """The estimate for some samples, from a fit to them or to a draw from them."""
    expansion, linear, counts = fit.linear.expansion, fit.linear, fit.samples.counts
    relative = min(linear.noise * linear.dof / fit.samples.n / (np.mean(fit.fitted**2) + 1e-300), 1)
    tolerance = max(TRAIN_ERROR * float(np.sqrt(relative)), FINEST)
    axes = train.aligned_axes(expansion, samples.variables)
    function = train.as_function(expansion, axes, tolerance)
    leverages = linear.space.forms(fit.jacobian)
    # The posterior takes as known what was adapted to the samples; the model weight widens it.
    widened = linear.noise * np.exp(min(4 * expansion.model_weight / samples.n, 1))
    root = np.sqrt(widened) * linear.space.root
    variance = PeriodicVariance(samples.variables, expansion, root, tolerance, _lattices(fit))
    inflation = float(np.average(1 / freedoms(leverages, counts), weights=counts) - 1)
    inflation = max(inflation, _gap_inflation(fit, samples))
    squares = fit.samples.weights * fit.residuals**2 + fit.samples.scatter[:, 0]
    risk = float(samples.risk(function.values(samples.x))[0])
    lost = np.sum(left_out_squares(squares, leverages, counts) - squares) / fit.samples.n
    return Estimate(
        FAMILY,
        risk,
        linear.dof,
        expansion.model_weight,
        lambda: inflation,
        lambda: function,
        lambda: variance,
        left_out=risk + float(lost) + variance.of_jumps(fit.factors),
        parts=partial(_parts, expansion, function, axes, tolerance),
        periods=tuple(period for _, period in _periods(expansion, _fundamentals(expansion))),
        jumps=_jumps(fit),
        refit=partial(_refitted, expansion, fit.correlation, samples.scale[0]),
        leverages=leverages if len(leverages) == len(samples.x) else None,
        noise=samples.noise,
        is_network=True,
        non_zeros=len(expansion.logs),
    )


def _lattices(fit: Posterior) -> tuple[tuple[int, float, float], ...]:
    phases = {factor.coordinate: factor.t for factor in fit.factors}
    found = [(phase, *phase_lattice(phases[phase])) for phase in fit.expansion.phases]
    return tuple(each for each in found if each[1] < np.inf)


def _gap_inflation(fit: Posterior, samples: Samples) -> float:
    """Where samples are sparse, it can pass through each and explode between them, unseen by any.

    No new sample falls at a phase that is never measured, such as the night in office hours. So
    the variance there counts only if the fit leaves the range of y by more than that range.
    """
    linear, rows = fit.linear, len(fit.samples.x)
    expansion, gaps = linear.expansion, gap_points(samples.x, samples.variables)
    values, factors = expansion.factors(gaps)
    between = linear.space.forms(expansion.jacobian(gaps, factors))
    is_unmeasured = np.zeros(len(gaps), bool)
    for phase in (expansion.coordinates[index] for index in expansion.phases):
        places = phase(fit.samples.x)
        nearest = np.array([np.abs(wrapped(places - each)).min() for each in phase(gaps)])
        is_unmeasured |= nearest > 2 * np.log(rows) / rows  # Four times what chance would leave.
    low, high = fit.fitted.min(), fit.fitted.max()
    between[is_unmeasured & (np.abs(values - values.clip(low, high)) <= high - low)] = 0
    return float(gap_inflation(between, len(samples.x), len(samples.variables), linear.noise))


def _fundamentals(expansion: Expansion) -> list[int]:
    """The phases that are no low harmonic of another, whose shape they are then part of."""
    cycles = {phase: expansion.coordinates[phase].cycles for phase in expansion.phases}
    multiples = [k * each for each in cycles.values() for k in (2, 3)]
    return [c for c in cycles if not any(np.allclose(cycles[c], m, *SAME) for m in multiples)]


def _periods(expansion: Expansion, phases: list[int]) -> list[tuple[int, float]]:
    """Each variable of these phases and the period along it, in order."""
    coordinates = [expansion.coordinates[phase] for phase in phases]
    return sorted(
        {(int(k), 1 / abs(float(c.frequency[k]))) for c in coordinates for k in c.variables}
    )


def _jumps(fit: Posterior) -> tuple[float, ...]:
    """Every jump inside the domain of one variable that stands out of the noise."""
    expansion, variables = fit.expansion, fit.samples.variables
    (low, high), places = variables[0].domain, [np.empty(0)]
    for phase in expansion.phases if len(variables) == 1 else ():
        coordinate = expansion.coordinates[phase]
        start, stop = coordinate(np.array([[low], [high]]))
        for jump in expansion.jumps(phase):
            if np.mean(expansion.heights(fit.factors, phase, jump) ** 2) < 4 * fit.linear.noise:
                continue
            place = coordinate.jumps[jump, 0]
            cycles = np.arange(np.ceil(start - place + 1e-9), stop - place - 1e-9) + place
            places.append(coordinate.origin + cycles / coordinate.frequency)
    return tuple(np.sort(np.concatenate(places)).tolist())


def _parts(
    expansion: Expansion, total: Function, axes: tuple[Axis, ...], tolerance: float
) -> tuple[Part, ...]:
    """The trend, which is the mean over the phases, and what each set of phases adds to it."""
    sets: dict[tuple[int, ...], list[int]] = {}
    for term, own in expansion.terms.items():
        if phases := tuple(sorted(set(own) & set(expansion.phases))):
            sets.setdefault(phases, []).append(term)
    parts = []
    for phases, terms in sorted(sets.items(), key=lambda pair: _periods(expansion, [*pair[0]])):
        some = expansion.keeping(np.isin(expansion.atoms[:, 0], terms))
        whole, mean = (train.as_function(each, axes, tolerance) for each in (some, some.averaged()))
        periods = [_named(axes, *pair) for pair in _periods(expansion, [*phases])]
        parts.append(Part(f"period {' × '.join(periods)}", whole - mean))
        total = total - parts[-1].function
    return Part("trend", replace(total.round(FINEST), precision=tolerance)), *parts


def _named(axes: tuple[Axis, ...], column: int, period: float) -> str:
    variable, text = axes[column].variable, f"{period:.6g}"
    if variable.dates:
        unit = next((name for name, length in DURATIONS.items() if period >= length), "s")
        text = f"{period / DURATIONS[unit]:.6g} {unit}"
    return text if len(axes) == 1 else f"{text} of {variable.name}"
