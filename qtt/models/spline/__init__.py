"""Curves: a penalised spline on a pruned partition, plus waves, steps and powers."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from qtt.data.samples import Samples
from qtt.functions.function import Function
from qtt.inference.estimates import Estimate, by_evidence
from qtt.inference.leave_one_out import freedoms, left_out_squares
from qtt.kernels.compiler import Array
from qtt.models.plan import Plan
from qtt.models.spline import train
from qtt.models.spline.curve import Curve
from qtt.models.spline.design import Design, Part
from qtt.models.spline.posterior import Posterior
from qtt.models.spline.search import DEGREES, Scope, search
from qtt.models.spline.series import Series
from qtt.models.spline.splines import Splines
from qtt.models.spline.steps import with_steps
from qtt.models.spline.tuning import first_fit, refit, settle, tune
from qtt.models.spline.variance import CurveVariance
from qtt.models.spline.waves import Wave, with_wave
from qtt.selection.criterion import residual_variance
from qtt.spaces.space import Axis
from qtt.spaces.tensorization import largest_level
from qtt.spaces.variables import Variable

__all__ = [
    "Curve",
    "CurveVariance",
    "Design",
    "Part",
    "Posterior",
    "Series",
    "Splines",
    "Wave",
    "estimates",
    "first_fit",
    "refit",
    "settle",
    "train",
    "tune",
    "with_steps",
    "with_wave",
]

FEWEST_ROWS = 2
KEPT, HOPELESS = 3, 100.0  # A count, and nats.
WAVE_DEGREE, CELLS_PER_CYCLE = 11, 4  # These hold a wave to 1e-13.
TRAIN_ERROR = 1e-7  # Relative to the noise.


def estimates(samples: Samples, plan: Plan) -> Iterator[Estimate]:
    """Smooth and sparse fits of one output along one variable."""
    (variable,) = samples.variables
    if variable.categories or not (scope := _scope(plan)):
        return
    if len(np.unique(_series(samples, 0).x)) < FEWEST_ROWS or not samples.y.any():
        return
    levels = [level for (level,) in plan.levels or [(None,)]]
    for level in levels:
        depth = largest_level(2, variable.domain) if level is None else level
        fits = _worth_keeping(search(_series(samples, depth), scope))
        found = [_estimate(fit, variable, level, np.log(len(levels))) for fit in fits]
        yield from by_evidence(found, np.array([fit.evidence for fit in fits]), samples.n)


def _series(samples: Samples, depth: int) -> Series:
    low, high = samples.variables[0].domain
    x = np.clip((samples.x[:, 0] - low) / (high - low), 0, 1)
    rows = samples.y[:, 0], samples.weights, samples.counts, samples.scatter[:, 0]
    return Series(x, *rows, depth, noise=samples.noise)


def _refitted(fit: Posterior, level: int | None, toll: float, samples: Samples) -> Estimate:
    again = settle(refit(fit, series=_series(samples, fit.series.depth)))
    return _estimate(again, samples.variables[0], level, toll)


def _worth_keeping(fits: list[Posterior]) -> list[Posterior]:
    """The best fit of a few degrees, and of each family that is not hopeless."""
    kept: dict[tuple[str, int], Posterior] = {}
    fits = sorted(fits, key=lambda fit: -fit.evidence)
    for fit in fits:
        is_new = all(family != _family(fit) for family, _ in kept)
        if (is_new or len(kept) < KEPT) and fits[0].evidence - fit.evidence < HOPELESS:
            kept.setdefault((_family(fit), fit.splines.degree), fit)
    return list(kept.values())


def _scope(plan: Plan) -> Scope | None:
    """What the options leave of this family."""
    if not plan.search.smoothing or plan.search.base != 2 or any(plan.bases):
        return None
    if plan.tree not in ("auto", "linear", "adaptive"):
        return None
    asked = [degree for (degree,) in plan.degrees or () if degree is not None]
    degrees = [degree for degree in asked or DEGREES if 1 <= degree <= max(DEGREES)]
    parts = plan.search.sparse and not asked and not plan.levels
    return Scope(degrees, plan.search.sparse, parts) if degrees else None


def _estimate(fit: Posterior, variable: Variable, level: int | None, toll: float) -> Estimate:
    low, high = variable.domain
    series, curve = fit.series, fit.curve
    risk = float(fit.squares.sum() / series.n)
    squares = left_out_squares(fit.squares, fit.leverages, series.counts)
    left_out = _trimmed_mean(squares / series.counts, series.counts)
    inflation = _inflation(fit, left_out, float(residual_variance(risk, fit.dof, series.n)))

    points = _subdivided(curve.breaks)
    doubt = sum(part.doubt(points, fit.coefficients(i)) for i, part in enumerate(fit.parts))
    # The posterior takes as known what was adapted to the samples; the score's toll widens it.
    widened = fit.noise * np.exp(min(4 * fit.model_weight / series.n, 1))
    variance = CurveVariance(low + (high - low) * points, widened * fit.variance(points) + doubt)
    error = TRAIN_ERROR * np.sqrt(fit.noise) + 1e-15
    function = partial(_function, curve, variable, level, series.depth, error)
    return Estimate(
        _family(fit),
        risk,
        fit.dof,
        fit.model_weight + toll,
        lambda: inflation,
        function,
        lambda: variance,
        (series.n - 1) / 2,
        left_out,
        refit=partial(_refitted, fit, level, toll),
        leverages=fit.leverages,
    )


def _inflation(fit: Posterior, left_out: float, noise: float) -> float:
    """The mean variance at an observation left out, over the noise variance.

    A prior that is too wide overstates it, so the errors made at such observations bound it.
    """
    series = fit.series
    kept = freedoms(fit.leverages, series.counts)
    expected = _trimmed_mean(fit.noise / series.precisions / kept, series.counts)
    usual = _trimmed_mean(1 / kept, series.counts)
    return max(min(expected, left_out) / noise, min(usual, 1 + 2 * fit.dof / series.n)) - 1


def _trimmed_mean(values: Array, counts: Array) -> float:
    # No model can predict a lone, far-away sample, so it must not decide between them.
    ceiling = np.sort(values)[-1 - min(len(values) // 8, 2)]
    return float(np.average(np.minimum(values, ceiling), weights=counts))


def _subdivided(breaks: Array) -> Array:
    places = np.linspace(0, len(breaks) - 1, 4 * len(breaks) - 3)
    return np.union1d(np.interp(places, np.arange(len(breaks)), breaks), np.linspace(0, 1, 257))


def _family(fit: Posterior) -> str:
    if fit.dof < 1 + 1e-6:
        return "constant"
    spline = "adaptive spline" if fit.is_local else "spline"
    spline = "warped " * bool(fit.splines.warp) + spline
    return " + ".join([spline, *sorted({part.name for part in fit.parts})])


def _function(
    curve: Curve, variable: Variable, level: int | None, depth: int, error: float
) -> Function:
    degree, widest = curve.splines.degree, 1.0
    if curve.frequency:
        degree, widest = WAVE_DEGREE, 1 / (CELLS_PER_CYCLE * curve.frequency)
    split = train.split_cells(curve.breaks, widest, depth)
    cores = train.cores(curve, split, degree, error, level or 0)
    return Function.from_train([Axis.polynomial(variable, len(cores) - 1, degree)], cores)
