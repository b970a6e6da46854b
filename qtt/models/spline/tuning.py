"""Fitting a model's penalties, partition and parts in turn."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from qtt.inference.fellner_schall import Penalty
from qtt.kernels.compiler import Array
from qtt.models.spline.design import Design
from qtt.models.spline.posterior import Constrained, Posterior
from qtt.models.spline.residuals import noise_profile
from qtt.models.spline.series import Series
from qtt.models.spline.shape import Shape
from qtt.models.spline.splines import Splines
from qtt.models.spline.warp import Warp

CELLS_PER_ROW = 1.5
FEWEST_CELLS = 8
CUTOFF = 1.2  # The prior's highest corner frequency, times the spacing. Above it is noise.
CONSTRAINED_CELLS = 128  # More would bind a curve less where it touches a limit, and slow draws.
ROUNDS, SETTLED = 4, 0.5
UPDATES, TUNED = 8, 0.1
FIRST_RATE, FASTEST_RATE = 0.3, 6.0


def tune(design: Design, penalties: Sequence[Penalty]) -> Posterior:
    """The fit under the penalties that the evidence favours, starting from those given."""
    splines, fit = design.splines, Posterior(design, penalties)
    spacing = design.series.spacing_under(splines.warp)
    room = np.log(np.diff(splines.edges)) + 2 * splines.degree * np.log(CUTOFF / spacing)
    for _ in range(UPDATES):
        roughness, shrinkage, *others = map(Penalty.improved, fit.penalties, fit.usages)
        most = (roughness.logs + room)[splines.margin : -splines.margin].mean()
        shrinkage = Penalty(np.minimum(shrinkage.logs, most))
        last, fit = fit, Posterior(design, [roughness, shrinkage, *others])
        if _at_rest(fit, last, TUNED):
            break
    return fit


def reweigh(fit: Posterior) -> Posterior | None:
    """The fit under noise that varies along x, if its residuals call for that."""
    found = None
    for _ in range(3):
        if (noise := noise_profile(fit)) is None:
            break
        series = fit.series.reweighted(noise.precisions(fit.series.x), noise.cost)
        found = fit = refit(fit, series=series)
    return found


def settle(fit: Posterior) -> Posterior:
    """Refit until the evidence comes to rest."""
    for _ in range(ROUNDS):
        last, fit = fit, refit(fit)
        if _at_rest(fit, last, SETTLED):
            break
    return fit


def refit(
    fit: Posterior,
    *,
    series: Series | None = None,
    degree: int | None = None,
    local: bool = False,
    warp: Warp | None = None,
    cuts: Array | None = None,
) -> Posterior:
    """Tune again, with the parts revised and the cells moved to where the fit spends its freedom.

    The series, degree or warp may change. `local` lets the roughness weight vary from now on.
    The edges of a dyadic partition, `cuts`, are kept besides.
    """
    series, old = series or fit.series, fit.splines
    degree, warp = degree or old.degree, old.warp if warp is None else warp
    roughness, shrinkage = fit.penalties[:2]
    dof = fit.usages[0].dof + fit.usages[1].dof[old.degree // 2 :][: old.cells]
    most = CELLS_PER_ROW * len(series)
    mass = dof * min(1 + 4 / max(degree, 2), most / dof.sum())  # Low degrees need finer cells.
    mass = np.cumsum(mass[old.margin - 1 : -old.margin]) + FEWEST_CELLS * warp(old.inner_edges)
    splines = Splines.sharing(old.inner_edges, mass, degree, series.depth, warp)
    if cuts is not None:
        splines = splines.cut_at(cuts, series.depth)

    # The weight is about density·bandwidth^(2·degree), and the bandwidth should stay.
    density = np.log(series.density(warp))
    logs = np.interp(splines.centres, old.centres, roughness.logs)
    roughness = replace(roughness, logs=density + (logs - density) * degree / old.degree)
    if local:
        roughness = Penalty(roughness.logs, FIRST_RATE * degree, FASTEST_RATE)
    shrinkage = Penalty(shrinkage.logs + np.log(old.size / splines.size))
    revised = [pair for i, part in enumerate(fit.parts) if (pair := part.revised(fit, i))]
    design = Design(series, splines, [part for part, _ in revised])
    return tune(design, [roughness, shrinkage, *(penalty for _, penalty in revised)])


def moved(fit: Posterior, series: Series) -> Posterior:
    """The same model on another series. If the noise varied, its profile is found anew."""
    old = fit.series
    if old.is_uneven and not series.noise:
        carried = series.reweighted(np.interp(series.x, old.x, old.precisions), old.model_weight)
        if uneven := reweigh(refit(fit, series=carried)):
            return uneven
    return settle(refit(fit, series=series))


def constrained(fit: Posterior, shape: Shape) -> Posterior:
    """The fit held to a shape. Coefficients follow the curve closely only on fine cells."""
    if fit.dof > 2 and not shape.holds(fit.curve):
        edges, ends = fit.splines.inner_edges, 0.5 ** np.arange(1, 5)
        pieces = 2 ** int(max(np.log2(CONSTRAINED_CELLS / len(edges)), 1))
        places = np.arange(pieces * (len(edges) - 1) + 1) / pieces
        # The last coefficients stand for values past an end, so the cells shrink towards it.
        places = np.r_[places, ends / pieces, places[-1] - ends / pieces]
        fit = refit(fit, cuts=np.interp(places, np.arange(len(edges)), edges))
    return Constrained(fit, shape)


def _at_rest(fit: Posterior, last: Posterior, nats: float) -> bool:
    # A nat matters less to a larger model, whose error is about dof/2 nats.
    return abs(fit.evidence - last.evidence) < nats * (1 + fit.dof / 20)
