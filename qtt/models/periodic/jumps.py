"""Where the jumps of a periodic shape lie, and the frequency that lines them up.

Least squares is not smooth in either, so their likelihood is summed over a grid.
"""

from dataclasses import replace

import numpy as np

from qtt.inference.noise import ROUNDING_VARIANCE
from qtt.kernels.compiler import Array
from qtt.models.periodic.atoms import passed, wrapped
from qtt.models.periodic.expansion import Expansion
from qtt.models.periodic.posterior import Posterior

SHIFTS = np.linspace(-1, 1, 21)
FEWEST_NEAR, NEAR_PER_NOISE = 40, 50  # The rows that a jump may pass, and more for a small one.
MOST_NEAR = 200
JUMP_COST = 2.0
ROUND_PLACES = 16  # A jump may lie exactly on the edge of one of so many cells of a cycle.
TOUCHING = 1e-9  # Rounding decides the side of a sample this near a jump, in cycles.


class Crossing:
    """The rows near one jump, and what each loses in log likelihood by lying before it."""

    def __init__(self, fit: Posterior, phase: int, jump: int) -> None:
        samples, expansion = fit.samples, fit.expansion
        coordinate = expansion.coordinates[phase]
        heights = expansion.heights(fit.factors, phase, jump)
        self.place, width, _ = coordinate.jumps[jump]
        offsets = wrapped(coordinate(samples.x) - self.place)
        noise = samples.weights @ fit.residuals**2 / len(offsets) + ROUNDING_VARIANCE
        count = FEWEST_NEAR + NEAR_PER_NOISE * noise / (np.mean(heights**2) + 1e-300)
        distances = np.sort(np.abs(offsets))
        self.reach = min(
            1.01 * distances[int(min(count, MOST_NEAR, len(offsets) / 4))] + width, 0.2
        )
        near = np.abs(offsets) < 2 * self.reach
        before = fit.residuals + heights * passed(offsets, width)
        self.losses = (samples.weights * heights * (before - heights / 2) / noise)[near]
        self.offsets, self.levers = offsets[near], coordinate.levers(samples.x[near])[0]

    def gaps(self, shifts: Array) -> tuple[Array, Array]:
        """For each change in the cycles: the edges of the gaps, and the log likelihood in each."""
        offsets = self.offsets + shifts[:, None] * self.levers
        order = np.argsort(offsets, axis=1)
        edges = np.pad(np.take_along_axis(offsets, order, 1), ((0, 0), (1, 1)), constant_values=1)
        edges[:, 0] = -1
        # Only rows on the wrong side count, so that the best gaps' sums are not lost in rounding.
        losses = np.pad(self.losses[order], ((0, 0), (1, 1)))
        before = np.cumsum(np.maximum(losses, 0), axis=1)[:, :-1]
        after = np.cumsum(np.maximum(-losses[:, ::-1], 0), axis=1)[:, -2::-1]
        edges = edges.clip(-self.reach, self.reach)
        return edges, np.where(np.diff(edges) > 0, -before - after, -np.inf)

    def evidence(self, shifts: Array) -> Array:
        edges, likelihoods = self.gaps(shifts)
        return np.logaddexp.reduce(likelihoods + np.log(np.diff(edges) + 1e-300), axis=1)

    def ramp(self, shift: float, start: float | None) -> tuple[float, float, float]:
        """The jump's place, width and cost: a ramp with the posterior's mean and variance.

        If cycles begin at a known phase `start`, half of the prior lies on the edges of cells.
        """
        (edges,), (likelihoods,) = self.gaps(np.array([shift]))
        widths, middles = np.diff(edges), (edges[1:] + edges[:-1]) / 2
        logs = likelihoods + np.log(widths + 1e-300)
        total = np.logaddexp.reduce(logs)
        if start is not None:
            numbers = np.arange(ROUND_PLACES)
            offsets = wrapped(start + numbers / ROUND_PLACES - self.place)
            counts = ROUND_PLACES / np.gcd(numbers, ROUND_PLACES)  # Of the coarsest such cells.
            costs = np.log(2 * counts**2)
            gaps = np.searchsorted(edges, offsets).clip(1, len(widths)) - 1
            is_clear = np.minimum(offsets - edges[gaps], edges[gaps + 1] - offsets) > TOUCHING
            odds = np.where(is_clear, likelihoods[gaps] - costs, -np.inf)
            if odds[best := odds.argmax()] > total:
                return self.place + offsets[best], 0.0, JUMP_COST + costs[best]
        shares = np.exp(logs - total)
        mean = shares @ middles
        width = np.sqrt(shares @ (12 * (middles - mean) ** 2 + widths**2))
        # Its corners must not touch the samples at the ends of a gap.
        return self.place + mean, 0.99 * width, JUMP_COST - np.log(width)


def located(fit: Posterior) -> Expansion:
    """The expansion with its jumps and their phases' frequencies at their posterior means."""
    expansion = fit.expansion
    for phase in expansion.phases:
        crossings = {jump: Crossing(fit, phase, jump) for jump in expansion.jumps(phase)}
        if not crossings:
            continue
        old, shift, start = expansion.coordinates[phase], 0.0, None
        if old.doubt:
            shift, doubt = _shift(fit, phase, list(crossings.values()))
            frequency = old.frequency + shift * np.sign(np.abs(old.frequency)) / old.spans
            weight = old.weight + np.log(old.doubt / doubt)
            old = replace(old, frequency=frequency, doubt=doubt, weight=weight)
        else:
            start = float(old(np.array([v.domain[0] for v in fit.samples.variables])))
        jumps = old.jumps.copy()
        for jump, crossing in crossings.items():
            jumps[jump] = crossing.ramp(shift, start)
        expansion = expansion.with_coordinate(phase, replace(old, jumps=jumps))
    return expansion


def _shift(fit: Posterior, phase: int, crossings: list[Crossing]) -> tuple[float, float]:
    """The posterior mean and deviation of a change in the cycles, on grids that close in."""
    (column,) = fit.whitened(fit.expansion.by_cycles(fit.samples.x, fit.factors, phase))
    noise = fit.squares / fit.samples.n + ROUNDING_VARIANCE
    mean, reach = 0.0, 2 * min(crossing.reach for crossing in crossings)
    if (curvature := column @ column) * reach**2 > 16 * noise:  # The slopes alone know better.
        mean, reach = column @ fit.errors / curvature, 4 * np.sqrt(noise / curvature)
    for _ in range(3):
        shifts = mean + reach * SHIFTS
        logs = (column @ fit.errors - curvature * shifts / 2) * shifts / noise
        logs += sum(crossing.evidence(shifts) for crossing in crossings)
        shares = np.exp(logs - np.logaddexp.reduce(logs))
        mean = float(shares @ shifts)
        doubt = float(np.hypot(np.sqrt(shares @ (shifts - mean) ** 2), reach / len(SHIFTS)))
        reach = min(reach, 4 * doubt)
    return mean, doubt
