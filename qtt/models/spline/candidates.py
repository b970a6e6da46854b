"""The curves that a search finds, as candidates for the selection."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from qtt.data.samples import Samples
from qtt.inference.estimates import Estimate, by_evidence
from qtt.inference.leave_one_out import freedoms
from qtt.kernels.compiler import Array
from qtt.models.plan import Plan
from qtt.models.spline.average import MOST_MEMBERS, Average, distinct
from qtt.models.spline.curve import RandomCurve
from qtt.models.spline.moves import DEGREES, Scope
from qtt.models.spline.posterior import Posterior
from qtt.models.spline.search import search
from qtt.models.spline.series import Series
from qtt.models.spline.shape import Shape
from qtt.models.spline.starts import flattened
from qtt.models.spline.steps import Steps
from qtt.models.spline.tuning import constrained, moved
from qtt.models.spline.variance import SplineVariance, unit_places
from qtt.models.spline.warp import evening
from qtt.selection.criterion import residual_variance
from qtt.spaces.tensorization import largest_level

HOPELESS = 100.0  # In nats.
PINNED = 1 - 1e-6  # Past this leverage, rounding hides the error of leaving a sample out.
WILD = 30.0  # A lower ratio would drop fits that follow a kink.
FEW = 30  # With fewer samples, the score's toll on tuning would undo the evidence's verdict.


def estimates(samples: Samples, plan: Plan, shape: Shape | None = None) -> Iterator[Estimate]:
    """Smooth and sparse fits of one output along one variable.

    With a `shape`, in the units of `samples.observed`, they all have it, and so do their refits.
    """
    (variable,) = samples.variables
    if variable.categories or not (scope := _scope(plan, shape)):
        return
    is_flat = not samples.y.any()
    if np.ptp(unit_places(samples.x, variable)) == 0 or (is_flat and not shape):
        return
    levels = [level for (level,) in plan.levels or [(None,)]]
    for level in levels:
        series = _series(samples, largest_level(2, variable.domain) if level is None else level)
        fits = [flattened(series, scope.first_degree)] if is_flat else search(series, scope)
        kept = [_held(fits, samples, shape)] if shape else _worth_keeping(fits)
        found = [_estimate(each, samples, level or 0, np.log(len(levels)), shape) for each in kept]
        pairs = [
            (each, fit.evidence)
            for each, fit in zip(found, kept, strict=True)
            if not _is_wild(each, found, samples)
        ]
        yield from by_evidence(
            [each for each, _ in pairs], np.array([own for _, own in pairs]), samples.n
        )


def _is_wild(estimate: Estimate, others: list[Estimate], samples: Samples) -> bool:
    """Whether an interpolant is far less sure between the samples than another.

    The evidence speaks of the samples alone. The place of a jump is in doubt in any fit.
    """
    interpolants = [each for each in others if each.dof > len(samples.x) / 2]
    least = min((float(each.left_out) for each in interpolants), default=np.inf)
    return (
        estimate in interpolants and not estimate.jumps and float(estimate.left_out) > WILD * least
    )


def _scope(plan: Plan, shape: Shape | None) -> Scope | None:
    """What the options leave of this family."""
    if not plan.search.smoothing or plan.search.base != 2 or any(plan.bases):
        return None
    if plan.tree not in ("auto", "linear", "adaptive"):
        return None
    asked = [degree for (degree,) in plan.degrees or () if degree is not None]
    degrees = [degree for degree in asked or DEGREES if 1 <= degree <= max(DEGREES)]
    is_free = plan.search.sparse and not asked and not plan.levels
    return Scope(degrees, plan.search.sparse, is_free and not shape, is_free) if degrees else None


def _series(samples: Samples, depth: int) -> Series:
    x = unit_places(samples.x[:, 0], samples.variables[0])
    rows = samples.y[:, 0], samples.weights, samples.counts, samples.scatter[:, 0]
    return Series(x, *rows, depth, noise=samples.noise, evening=evening(x))


def _worth_keeping(fits: list[Posterior]) -> list[Average]:
    """The average of the best fits, and the best fit of each other family that is not hopeless."""
    best = Average.of(fits)
    kept = {best.fits[0].family: best}
    for fit in distinct(fits):
        if best.evidence - fit.evidence < HOPELESS:
            kept.setdefault(fit.family, Average((fit,)))
    return list(kept.values())


def _held(fits: list[Posterior], samples: Samples, shape: Shape) -> Average:
    """The average of the best few fits, once they have been given the shape."""
    own = _standardised(shape, samples)
    return Average.of(constrained(fit, own) for fit in distinct(fits)[:MOST_MEMBERS])


def _standardised(shape: Shape, samples: Samples) -> Shape:
    return shape.in_units(float(samples.scale[0]), float(samples.offset[0]))


def _refitted(
    average: Average, level: int, toll: float, shape: Shape | None, samples: Samples
) -> Estimate:
    series = _series(samples, average.fits[0].series.depth)
    fits = [moved(fit, series) for fit in average.fits]
    again = _held(fits, samples, shape) if shape else Average.of(fits)
    return _estimate(again, samples, level, toll, shape)


def _estimate(
    average: Average, samples: Samples, level: int, toll: float, shape: Shape | None
) -> Estimate:
    best, risk, dof, (variable,) = average.fits[0], average.risk, average.dof, samples.variables
    series, (low, high) = best.series, variable.domain
    made, expected = (_trimmed_mean(each, series.counts) for each in average.left_out())
    usual = _trimmed_mean(1 / freedoms(average.leverages, series.counts), series.counts)
    # A prior that is too wide overstates the variance, so the errors that were made bound it.
    inflation = min(expected, made) / float(series.noise or residual_variance(risk, dof, series.n))
    inflation = max(inflation, min(usual, 1 + 2 * dof / series.n)) - 1

    # The posterior takes as known what was adapted to the samples; the score's toll widens it.
    widening = np.exp(min(4 * (average.model_weight + average.tuned) / series.n, 1))
    # Leaving a sample out keeps the roughness that was tuned to it, the more so the closer the fit.
    optimism = widening ** (dof / series.n) if series.n >= FEW else 1.0
    members = tuple(fit.random_curve(widening * fit.noise) for fit in average.fits)
    posterior = SplineVariance(
        variable, series.depth, members, average.shares, shape and _standardised(shape, samples)
    )
    jumps = sorted(at for part in best.parts if isinstance(part, Steps) for at in part.places)
    return Estimate(
        best.family,
        risk,
        dof,
        average.model_weight + toll,
        lambda: inflation,
        partial(posterior.mean, level),
        lambda: posterior,
        (series.n - 1) / 2,
        made * optimism + _unseen_risk(average, members[0]),
        average.tuned * min(series.n / FEW, 1) ** 2,
        parts=posterior.parts,
        jumps=tuple(low + (high - low) * at for at in jumps),
        refit=partial(_refitted, average, level, toll, shape),
        non_zeros=best.splines.size - 2 * best.splines.margin + len(best.curve.dense),
        at_rows=posterior.values,
        leverages=average.leverages,
        weighs_noise=True,
    )


def _unseen_risk(average: Average, best: RandomCurve) -> float:
    """The risk between samples that leaving one out cannot show, by Simpson's rule in each gap.

    It comes from the places of steps, and from gaps whose two ends the curve is pinned to.
    """
    x, is_pinned = average.fits[0].series.x, average.leverages > PINNED
    middles = (x[1:] + x[:-1]) / 2
    pinned = best.variance(middles[is_pinned[1:] & is_pinned[:-1]]).sum() / len(x)
    if "steps" not in average.fits[0].part_names:
        return float(2 / 3 * pinned)
    return float(2 / 3 * (pinned + np.mean(best.mean.doubt(middles)) - np.mean(best.mean.doubt(x))))


def _trimmed_mean(values: Array, counts: Array) -> float:
    # No model can predict a lone, far-away sample, so it must not decide between them.
    rank = -1 - min(len(values) // 8, 2)
    return float(np.minimum(values, np.partition(values, rank)[rank]) @ counts / counts.sum())
