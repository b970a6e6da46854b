"""Where tuning starts. The evidence has several maxima, and each start leads to another."""

from collections.abc import Sequence

import numpy as np

from qtt.inference.fellner_schall import Penalty
from qtt.models.spline.curve import Part
from qtt.models.spline.design import Design
from qtt.models.spline.posterior import Posterior
from qtt.models.spline.residuals import Bump
from qtt.models.spline.series import Series
from qtt.models.spline.splines import WARPED_DEPTH, Splines
from qtt.models.spline.tuning import FASTEST_RATE, FEWEST_CELLS, refit, settle, tune
from qtt.models.spline.warp import IDENTITY, Warp

FLAT = 100.0  # The log weight that shrinks a spline to nothing.
EXACT = 12.0  # The log ratio of signal to noise variance that an interpolant starts from.


def first_fit(
    series: Series,
    degree: int,
    parts: Sequence[Part] = (),
    penalties: Sequence[Penalty] = (),
    warp: Warp = IDENTITY,
    rows: float = 2,
) -> Posterior:
    """A fit with one roughness weight, reached from the rough side: from cells of so many `rows`.

    From the smooth side, fine detail looks like noise and the evidence gives no sign of it.
    """
    mass = np.linspace(0, max(len(series) / rows, FEWEST_CELLS), len(series) + 2)
    splines = Splines.sharing(np.r_[0, series.x, 1], mass, degree, series.depth, warp)
    own = _roughness(series, splines, rows), Penalty(np.log([1 / splines.size]))
    return settle(tune(Design(series, splines, parts), [*own, *penalties]))


def restarted(fit: Posterior) -> Posterior:
    """The fit with its parts kept and its spline found anew."""
    return first_fit(fit.series, fit.splines.degree, fit.parts, fit.penalties[2:], fit.splines.warp)


def interpolant(series: Series, degree: int, warp: Warp) -> Posterior:
    """A fit with one roughness weight, reached from the side of no noise."""
    points = np.unique(np.r_[0, series.x, 1])
    splines = Splines.sharing(points, 2.0 * np.arange(len(points)), degree, series.depth, warp)
    own = Penalty(_roughness(series, splines, 1).logs - EXACT), Penalty(np.array([-EXACT - 2]))
    return settle(tune(Design(series, splines), own))


def loosened(fit: Posterior, bump: Bump, degree: int) -> Posterior:
    """The fit with finer cells and a lower roughness weight around a bump.

    Tuning alone does not find one, as wide cells cannot show it.
    """
    fit = refit(fit, degree=degree)
    series, old, x = fit.series, fit.splines, fit.series.x[bump.rows]
    width = max(x[-1] - x[0], 8 * 0.5**WARPED_DEPTH)
    splines = old.cut_at(Warp(float(x[0] + x[-1]) / 2, 2 * width).breaks, series.depth)

    low, high = old.warp(x[0] + np.array([0, width]))
    bandwidths = (high - low) / 3 + np.abs(splines.centres - (low + high) / 2) / 2
    loose = np.log(series.weights[bump.rows].sum() / (high - low) * bandwidths ** (2 * degree))
    logs = np.minimum(np.interp(splines.centres, old.centres, fit.penalties[0].logs), loose)
    shrinkage = np.minimum(fit.penalties[1].logs, np.log(fit.noise / bump.height**2 / splines.size))
    penalties = Penalty(logs, FASTEST_RATE, FASTEST_RATE), Penalty(shrinkage), *fit.penalties[2:]
    return settle(tune(Design(series, splines, fit.parts), penalties))


def flattened(series: Series, degree: int) -> Posterior:
    """The constant: a spline shrunk to nothing."""
    splines = Splines(np.arange(2.0), degree)
    penalties = Penalty(np.zeros(splines.cells)), Penalty(np.array([FLAT]))
    return Posterior(Design(series, splines), penalties)


def _roughness(series: Series, splines: Splines, rows: float) -> Penalty:
    """The weight that smooths over so many rows: density·bandwidth^(2·degree)."""
    bandwidth = rows * series.spacing_under(splines.warp)
    log = np.log(series.density(splines.warp)) + 2 * splines.degree * np.log(bandwidth)
    return Penalty(np.full(splines.cells, log))
