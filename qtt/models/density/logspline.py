"""A log-spline density by Lindsey's method: Poisson regression of the counts in narrow cells.

The count of a cell has the mean exposure·exp(s(x)), where s is a penalised spline with perhaps
steps and waves.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from qtt.inference.likelihoods import Poisson
from qtt.kernels.compiler import Array
from qtt.models.density.bins import DEEPEST
from qtt.models.density.pieces import Pieces
from qtt.models.spline import Posterior, Series, Warp, Wave, first_fit, refit, with_steps, with_wave

POISSON = Poisson()
ROUNDS, SETTLED = 6, 0.3  # Reweighting stops when the evidence changes by fewer nats.
NODES = np.array([-1, 1]) / 12**0.5  # Gauss's, about the middle of a cell.
DIVERGED = 1e3  # With so many times the samples' mass, the evidence is lost in rounding.
FIRST_DEGREE, OTHER_DEGREES = 2, (1, 3)
NEGLIGIBLE = 7.0  # A fit whose evidence is so many nats below the best is left out of the mean.
PATIENCE = 5  # A new step or wave must close 1/PATIENCE of the gap to the best evidence.
SLOWEST, FASTEST = 8, 0.3  # A wave's fewest cycles over the domain, and its most in a cell.

evidence = attrgetter("evidence")


@dataclass(frozen=True, eq=False)
class Counts:
    """Poisson counts between edges. A cell's exposure is its width on the scale of a `warp`."""

    edges: Array
    counts: Array
    warp: Warp

    @cached_property
    def widths(self) -> Array:
        return np.maximum(np.diff(self.warp(self.edges)), 1e-18)

    @cached_property
    def middles(self) -> Array:
        return self.warp(self.edges[:-1]) + self.widths / 2

    @cached_property
    def extremes(self) -> Array:
        """Where the least and the greatest sample are expected, given the counts of their cells."""
        cells = np.flatnonzero(self.counts)[[0, -1]]
        inwards = np.diff(self.edges)[cells] / (self.counts[cells] + 1)
        return self.edges[[cells[0], cells[1] + 1]] + inwards * [1, -1]

    def means(self, logs: Array) -> Array:
        return self.widths * POISSON.mean(logs.clip(-100, 100))

    def working(self, logs: Array) -> Series:
        """The least squares whose minimum is a Fisher scoring step from these log intensities."""
        latent, ones = np.log(self.means(logs)), np.ones(len(logs))
        targets, weights = POISSON.working(self.counts, latent, ones)
        targets, weights = targets - np.log(self.widths), np.maximum(weights, 1e-9)
        return Series(self.middles, targets, weights, ones, 0 * ones, DEEPEST, noise=1.0)

    def first_guess(self) -> Array:
        """The log intensity over each cell's nearest few samples."""
        passed, edges = np.r_[0, np.cumsum(self.counts)], self.warp(self.edges)
        reach = max(np.sqrt(passed[-1]) / 4, 2)
        passed += edges
        ends = np.clip([passed[:-1] - reach, passed[1:] + reach], 0, passed[-1])
        spans = np.diff(np.interp(ends, passed, edges), axis=0)[0]
        return np.log((ends[1] - ends[0]) / np.maximum(spans, 1e-18))


@dataclass(frozen=True, eq=False)
class LogCurve:
    """A fit to the counts."""

    data: Counts
    fit: Posterior

    @cached_property
    def logs(self) -> Array:
        return self.fit.curve(self.data.middles)

    @cached_property
    def evidence(self) -> float:
        """Laplace's approximation: that of the least squares, with Poisson's likelihood put in."""
        fit, data = self.fit, self.data
        # The fit sees only the cells' middles, and could hide mass beside them.
        logs = fit.curve((data.middles[:, None] + data.widths[:, None] * NODES).ravel())
        means = np.mean([data.means(own) for own in logs.reshape(-1, len(NODES)).T], axis=0)
        if means.sum() > DIVERGED * data.counts.sum():
            return -np.inf
        gaussian = -fit.series.weights @ fit.residuals**2 / 2
        return float(fit.evidence - gaussian + self.data.counts @ np.log(means) - means.sum())

    @property
    def dof(self) -> float:
        """The degrees of freedom under the L² contrast, which weights variance by the density."""
        means = self.data.means(self.logs)
        heights = means / np.diff(self.data.edges)
        variance = np.average(self.fit.variance(self.data.middles), weights=means * heights)
        return max(float(variance * means.sum()) - 1, 0.0)

    def settled(self, degree: int | None = None, local: bool = False) -> LogCurve:
        """Reweight and tune to convergence, perhaps at a new degree or with `local` weights."""
        curve = self
        for step in range(ROUNDS):
            last, series = curve, self.data.working(curve.logs)
            fit = refit(last.fit, series=series, degree=degree, local=local and not step)
            curve = LogCurve(self.data, fit)
            if abs(curve.evidence - last.evidence) < SETTLED:
                break
        return curve

    def __call__(self, places: Array) -> Array:
        """The density, up to a factor."""
        data = self.data
        at = np.r_[places, data.extremes]
        logs = self.fit.curve(data.warp(at)).clip(-100, min(self.logs.max() + 1, 100))
        values, ends = np.split(
            np.exp(logs) / np.hypot(1, (at - data.warp.place) / data.warp.width), [-2]
        )
        # Past the extreme samples, the density may not rise above its value at them.
        most = np.select([places < data.extremes[0], places > data.extremes[1]], ends, np.inf)
        return np.minimum(values, most)


class LogSpline(NamedTuple):
    """A density, and its degrees of freedom under the L² contrast and under the likelihood."""

    pieces: Pieces
    dof: float
    freedom: float


def log_spline(edges: Array, counts: Array, cells: Array, fading: tuple[float, float]) -> LogSpline:
    """The mean of the fits by their evidence, on `cells` that are scaled to (0, 1).

    It falls smoothly to 0 past the two `fading` places.
    """
    origin, width = cells[0], np.ptp(cells)
    edges, cells, ends = ((at - origin) / width for at in (edges, cells, np.array(fading)))
    starts = [_first(Counts(edges, counts, warp)) for warp in _warps(edges, counts)]
    curves = [*starts, *(start.settled(local=True) for start in starts)]
    best = max(curves, key=evidence)
    curves += map(best.settled, OTHER_DEGREES)
    even = next(start for start in starts if start.data is best.data)
    enriched = _with_parts(even, max(map(evidence, curves)))
    if enriched.fit.parts:
        pair = enriched, enriched.settled(local=True)
        curves += [*pair, *map(max(pair, key=evidence).settled, OTHER_DEGREES)]
    most = max(map(evidence, curves))
    curves = [curve for curve in curves if curve.evidence >= most - NEGLIGIBLE]
    evidences = np.array([curve.evidence for curve in curves])
    shares = np.exp(evidences - most)
    shares /= shares.sum()
    each = Pieces.corrected(
        lambda at: np.transpose([curve(at) for curve in curves] * _faded(at, *ends)), cells
    )
    dof, freedom = shares @ [(curve.dof, curve.fit.dof) for curve in curves]
    return LogSpline(each.mixed(shares), dof, freedom)


def _faded(places: Array, low: float, high: float) -> Array:
    """1 from `low` to `high`, and falling smoothly to 0 at any end of (0, 1) past them."""
    past = np.interp(places, [0, low, high, 1], [low > 0, 0, 0, high < 1])
    return (1 - past**3) ** 2


def _first(data: Counts) -> LogCurve:
    return LogCurve(data, first_fit(data.working(data.first_guess()), FIRST_DEGREE)).settled()


def _with_parts(curve: LogCurve, rival: float) -> LogCurve:
    """Add steps or a wave, whichever does better, while the evidence gains on a rival's."""
    while True:
        fits = [fit for add in (with_steps, with_wave) if (fit := add(curve.fit))]
        promising = [fit for fit in fits if fit.evidence > curve.fit.evidence and _waves_suit(fit)]
        trials = [LogCurve(curve.data, fit).settled() for fit in promising]
        best = max(trials, key=evidence, default=curve)
        if not best.evidence - curve.evidence > max(1, (rival - best.evidence) / PATIENCE):
            return curve
        curve = best


def _waves_suit(fit: Posterior) -> bool:
    """Whether each wave is too fast for the spline, yet slow enough for the cells to resolve."""
    waves = [part for part in fit.parts if isinstance(part, Wave)]
    return all(SLOWEST <= abs(wave.frequency) <= FASTEST / fit.series.spacing for wave in waves)


def _warps(edges: Array, counts: Array) -> list[Warp]:
    """The variable's own scale, and any that evens out a heavy tail or a peak at an end."""
    passed = np.r_[0, np.cumsum(counts)]
    shares = np.array([0.01, 0.25, 0.5, 0.75, 0.99])
    first, low, middle, high, last = np.interp(shares * passed[-1], passed, edges).tolist()
    warps = [Warp(0.5, 1e3)]  # So wide that it changes nothing.
    if high - low < 0.07:
        warps.append(Warp(middle, (high - low) / 2))
    if middle < 0.2:
        warps.append(Warp(first / 100, first / 4))
    if middle > 0.8:
        warps.append(Warp(1 - (1 - last) / 100, (1 - last) / 4))
    return warps
