"""Jumps. A step at any place has rank 2 at every node."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from qtt.inference.fellner_schall import Penalty
from qtt.kernels.compiler import Array
from qtt.models.spline.design import Design
from qtt.models.spline.posterior import Posterior
from qtt.models.spline.series import Series
from qtt.models.spline.tuning import settle, tune

PROPOSALS = 24
MOST_STEPS = 100
REACH = 30  # How many rows a step may move in one revision.
NEGLIGIBLE = 1e-3
CELLS_PER_GAP = 16
NEIGHBOURS = np.array([-2, -1, 1, 2])
CLEAR = 4  # How many times a clear step exceeds the changes beside it.


@dataclass(frozen=True, eq=False)
class Steps:
    """Unit steps, each averaged over where it may lie: at best, a ramp from one sample to the next.

    Attributes
    ----------
    ramps
        For each step, some points and the probability that it lies before each.
    """

    ramps: tuple[tuple[Array, Array], ...]

    name: ClassVar[str] = "steps"
    fastest: ClassVar[float] = 0.0

    @property
    def breaks(self) -> Array:
        return np.concatenate([points for points, _ in self.ramps])

    @property
    def terms(self) -> Array:
        return np.zeros(len(self.ramps), int)

    @property
    def model_weight(self) -> float:
        return sum(_naming_cost(*ramp) for ramp in self.ramps) - _log_orders(len(self.ramps))

    def __call__(self, x: Array) -> Array:
        return np.column_stack([np.interp(x, *ramp) for ramp in self.ramps])

    def revised(self, fit: Posterior, index: int) -> tuple[Steps, Penalty] | None:
        """Locate each step anew, and drop those that no longer pay for themselves."""
        x, weights, residuals = fit.series.x, fit.series.weights, fit.residuals.copy()
        heights, ramps = fit.coefficients(index), []
        gains = heights**2 / (2 * fit.noise * fit.coefficient_variances(index))
        for ramp, height, gain in zip(self.ramps, heights, gains, strict=True):
            if gain < _naming_cost(*ramp) - np.log(len(heights)):
                continue
            middle = np.searchsorted(x, np.interp(0.5, ramp[1], ramp[0]))
            near = slice(max(middle - REACH, 0), middle + REACH)
            residuals[near] += height * np.interp(x[near], *ramp)
            losses = weights[near] * height * (2 * residuals[near] - height) / (2 * fit.noise)
            ramps.append(_ramp(x[near], -np.cumsum(losses)[:-1]))
            residuals[near] -= height * np.interp(x[near], *ramps[-1])
        return (Steps(tuple(ramps)), fit.penalties[2 + index]) if ramps else None

    def doubt(self, x: Array, coefficients: Array) -> Array:
        passed = self(x)
        return passed * (1 - passed) @ coefficients**2

    def placed(self, rng: np.random.Generator) -> Steps:
        ramps = []
        for points, passed in self.ramps:
            end = int(np.searchsorted(passed, rng.random(), "right"))
            low, high = points[end - 1 : end + 1]
            cell = _cell(high - low)
            place = np.round(rng.uniform(low, high) / cell) * cell
            ramps.append((np.array([place, place]), np.array([0.0, 1.0])))
        return Steps(tuple(ramps))

    @property
    def places(self) -> list[float]:
        """The median place of each step."""
        return [float(np.interp(0.5, passed, points)) for points, passed in self.ramps]


def with_steps(fit: Posterior) -> Posterior | None:
    """The fit with all the steps added that promise to pay for themselves, if there are any."""
    series = fit.series
    known = [ramp for part in fit.parts if isinstance(part, Steps) for ramp in part.ramps]
    # A jump pulls the residuals on its two sides apart, so their running sum peaks there.
    pull = np.r_[0, np.abs(np.cumsum(series.weights * fit.residuals)[:-1]), 0]
    peaks = np.flatnonzero((pull[1:-1] > pull[:-2]) & (pull[1:-1] >= pull[2:]))
    peaks = peaks[(peaks > 0) & (peaks < len(series) - 2)]
    gaps = peaks[np.argsort(-pull[peaks + 1])[:PROPOSALS]]
    if not len(gaps) or len(known) >= _most_steps(series):
        return None
    ramps = _across(series, gaps)
    costs = np.array([_naming_cost(*ramp) for ramp in ramps])
    root = fit.unexplained(Steps(ramps)(series.x))
    chosen, heights = _pursue(root / np.sqrt(2 * fit.noise), costs)
    if not chosen:
        return None
    return _holding(fit, Steps((*known, *(ramps[i] for i in chosen))), heights, fit.penalties[0])


def with_clear_steps(fit: Posterior) -> Posterior | None:
    """The fit with an even roughness weight and just the steps that the eye would see, if any.

    A spline that interpolates its way over such steps leaves no residual to find them by.
    """
    series = fit.series
    if len(series) < 2 * len(NEIGHBOURS):
        return None
    widths, rises = np.diff(series.x) + 1e-300, np.diff(series.y)
    around = np.clip(np.arange(len(rises))[:, None] + NEIGHBOURS, 0, len(rises) - 1)
    slopes = (rises[around].sum(axis=1) / widths[around].sum(axis=1))[:, None]
    unrest = np.abs(rises[around] - slopes * widths[around]).max(axis=1)
    heights = np.abs(rises - slopes[:, 0] * widths)
    # A wide gap can hide a bend that its narrow neighbours do not show.
    stretch = np.maximum(widths / widths[around].sum(axis=1), 1)
    gaps = np.flatnonzero(heights > CLEAR * stretch * (unrest + np.median(heights)) + 1e-9)
    if not 0 < len(gaps) <= _most_steps(series):
        return None
    even = Penalty(np.full(fit.splines.cells, np.median(fit.penalties[0].logs)))
    return settle(_holding(fit, Steps(_across(series, gaps)), heights[gaps].tolist(), even))


def _most_steps(series: Series) -> float:
    return min(MOST_STEPS, len(series) / 6)


def _across(series: Series, gaps: Array) -> tuple[tuple[Array, Array], ...]:
    return tuple((own, np.arange(2.0)) for own in _corners(series.x[gaps], series.x[gaps + 1]))


def _holding(fit: Posterior, steps: Steps, heights: list[float], roughness: Penalty) -> Posterior:
    """The fit tuned anew with these steps in place of its own."""
    kept = [i for i, part in enumerate(fit.parts) if not isinstance(part, Steps)]
    design = Design(fit.series, fit.splines, [*(fit.parts[i] for i in kept), steps])
    own = Penalty(np.log([fit.noise / np.mean(np.square(heights))]))
    return tune(design, [roughness, fit.penalties[1], *(fit.penalties[2 + i] for i in kept), own])


def _pursue(root: Array, costs: Array) -> tuple[list[int], list[float]]:
    """Greedily, the columns that take more than their cost off the last one's square."""
    chosen: list[int] = []
    heights: list[float] = []
    floor = 1e-20 * np.sum(root[:, :-1] ** 2, axis=0) + 1e-300
    while True:
        squares = np.sum(root[:, :-1] ** 2, axis=0) + floor
        products = root[:, -1] @ root[:, :-1]
        worth = products**2 / squares - costs
        best = int(np.argmax(worth))
        if not worth[best] > 0 or best in chosen:
            return chosen, heights
        chosen.append(best)
        heights.append(products[best] / squares[best])
        root = root - np.outer(root[:, best], root[:, best] @ root / squares[best])


def _ramp(x: Array, likelihoods: Array) -> tuple[Array, Array]:
    """The distribution of a step's place, given the log likelihood of each gap between points."""
    odds = np.exp(likelihoods - likelihoods.max()) * (np.diff(x) + 1e-300)
    first, last = np.flatnonzero(odds >= NEGLIGIBLE * odds.max())[[0, -1]]
    passed = np.r_[0, np.cumsum(odds[first : last + 1])]
    return _on_grid(x[first : last + 2], passed / passed[-1])


def _on_grid(x: Array, passed: Array) -> tuple[Array, Array]:
    """A ramp with the same values at `x` whose corners lie on a coarse dyadic grid."""
    return _corners(x[:-1], x[1:]).ravel(), np.repeat(passed, 2)[1:-1]


def _corners(low: Array, high: Array) -> Array:
    """For each gap, the first and last point in it of a coarse dyadic grid."""
    cell = _cell(high - low)
    return np.column_stack([np.ceil(low / cell) * cell, np.floor(high / cell) * cell])


def _cell(gap: Array) -> Array:
    return 2 ** np.floor(np.log2(gap / CELLS_PER_GAP + 1e-18))


def _naming_cost(points: Array, passed: Array) -> float:
    """How far the distribution of a step's place is from the uniform one, and a toll for each."""
    shares = passed[1:] - passed[:-1] + 1e-300
    return 2 + float(shares @ np.log(shares / (points[1:] - points[:-1] + 1e-16)))


def _log_orders(count: int) -> float:
    return float(np.log(np.arange(1, count + 1)).sum())
