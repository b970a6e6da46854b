"""Gross errors: isolated values that lie far past the tail of all other residuals.

A robust loss would move the fit towards the mode of skewed noise. So suspects are set aside, the
model is found without them, and those that it can explain are taken back.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import prod

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from qtt.inference.estimates import Variance
from qtt.inference.noise import Noise
from qtt.inference.observations import Observations
from qtt.inference.reweighting import QUIET, Predictor, Regression, Solver
from qtt.inference.spikes import SPIKE, are_led_up_to, recur, spikes
from qtt.inference.tails import Tails
from qtt.kernels.compiler import Array

FEWEST = 8  # Among fewer observations, none is out of line.
MOST_OUTPUTS = 8
ROUNDS = 6
REMOTE = 4.0  # In mean gaps, or in hundredths of the range if that is more.
STRAY, PAIRED = 3.0, 0.35  # In deviations; and the share of suspects that chance may pair.
EXACT = 1e-12  # A fit with a lower score has no noise to judge by.
APART = 10.0  # In median deviations of the neighbours. Lower would cost the tips of poles.
NEIGHBOURS = 4  # If half of them stray the same way, a value belongs to a peak.
FEWEST_KEPT = 0.75  # If more are out of line, they are part of the noise.
DOUBT = 2.0  # A factor on the fit's own deviation, whose tails are far heavier than the noise's.
SURE = 1e3  # In deviations of a precise fit, which understates them. Less would cost peaks.
BY_HEART = 10.0  # The freedom that digits spend on one noisy value. Less would cost patterns.
BENT = 0.98  # If more of an error stays in its residual, the residual shows it.
SAMPLED = 4096  # The pixels that show how far one usually is from its neighbours.
ROUNDING = 1e-7  # Of the outputs' range. No smaller error is gross.


def without_gross_errors(
    everything: Observations, kept: Array, fit: Regression, solve: Solver
) -> tuple[Array, Regression]:
    """The observations to keep, and their fit, given a `fit` to those `kept` so far."""
    if len(everything) < FEWEST or everything.y.shape[1] > MOST_OUTPUTS:
        return kept, fit
    start, cleared = (kept, fit), np.zeros(len(kept), bool)
    coded = sentinels(everything.y)
    for _ in range(ROUNDS):
        wanted, (suspects, are_hidden) = kept.copy(), _suspects(fit)
        wanted[kept] = ~suspects | cleared[kept]
        is_swayed = are_hidden or _dominate(fit, ~wanted[kept])
        # While a gross error is still in the fit, the fit cannot clear anyone.
        if (aside := ~kept & ~coded).any() and not (is_swayed and wanted.sum() < kept.sum()):
            cleared[aside] = ~Screen.of(fit).gross(everything, aside)
            wanted |= cleared
        if np.array_equal(wanted, start[0]):
            return start
        if np.array_equal(wanted, kept) or wanted.mean() < FEWEST_KEPT:
            break
        is_searched = (is_swayed and (kept > wanted).any()) or not fit.best.refit
        kept, fit = wanted, fit.moved(everything.taken(wanted), solve if is_searched else fit.refit)
    if (coded := kept & _share_a_code(everything.y, ~kept)).any():
        return kept & ~coded, fit.moved(everything.taken(kept & ~coded), solve)
    return kept, fit


def _share_a_code(y: Array, aside: Array) -> Array:
    """The rows with a value that is mostly set aside, such as a 0 for each reading that failed."""
    found = np.zeros(len(y), bool)
    for column in y.T:
        values, counts = np.unique(column[aside], return_counts=True)
        for value, count in zip(values[counts > 2], counts[counts > 2], strict=True):
            found |= (is_same := column == value) & (is_same.sum() < 2 * count)
    return found


def sentinels(y: Array) -> Array:
    """The rows with a code for a missing reading, such as -999: one far value that repeats.

    A run of them would pass for a peak.
    """
    found = np.zeros(len(y), bool)
    for column in y.T[:MOST_OUTPUTS] / 2:
        for is_end in (column == column.min(), column == column.max()):
            if 1 < is_end.sum() < (1 - FEWEST_KEPT) * len(y) / 2:
                others, code = np.unique(column[~is_end]), column[is_end][0]
                is_far = np.abs(others - code).min() / SPIKE > np.ptp(others)
                found |= is_end & is_far & (len(others) > 2 * FEWEST)
    return found


def _dominate(fit: Regression, suspects: Array) -> bool:
    """Whether the suspects weigh enough to have steered the search."""
    squares = fit.residuals**2 / fit.kept
    return bool((squares[suspects].sum(axis=0) > squares[~suspects].sum(axis=0) / 2).any())


def _suspects(fit: Regression) -> tuple[Array, bool]:
    """Those with extreme values or residuals, and whether the fit bent to hide any of them."""
    y, is_curve = fit.seen.y, fit.seen.x.shape[1] == 1
    usual, is_odd = spikes(y) if is_curve else (np.median(y, axis=0), Tails.of(y, y).passed(y))
    missed = np.abs(y - fit.likelihood.mean(fit.left_out))
    is_missed = missed > np.abs(y - usual) / 2
    # The risk counts too: a fit that bends to odd values has a high score, but a low risk.
    is_precise = is_curve and (np.max(fit.best.risk) < QUIET or not fit.shows_noise())
    # A precise curve, or a network without leverages, learns odd values by heart if it has room.
    room = fit.best.dof / (BY_HEART if is_curve and not is_precise else 2)
    if (is_precise or fit.best.leverages is None) and 0 < is_odd.any(axis=1).sum() < room:
        is_missed |= _are_unforeseen(fit.seen, is_odd)
    # Of many odd values, a few side by side predict each other by chance.
    is_odd &= np.sum(is_odd & is_missed, axis=0) >= np.sum(is_odd, axis=0) / 2
    # Unless the odd values swamp the rest, only a fit that bends to one can hide it.
    if fit.best.leverages is not None and not _dominate(fit, np.sum(is_odd, axis=1) > 0):
        is_odd &= fit.kept < BENT
    is_odd |= _specks(fit.seen)
    is_beyond = Tails.of(fit.scores, y).passed(fit.scores) & (
        missed > ROUNDING * np.ptp(y / 2, axis=0)
    )
    suspects = np.sum(is_odd | is_beyond, axis=1) > 0
    # On exact data the residuals are misfit, and no measure of what is out of line.
    if suspects.any() and not fit.shows_noise(EXACT):
        suspects[suspects] = _stand_out(fit.seen, np.flatnonzero(suspects))
    if suspects.any() and is_precise:
        suspects[suspects] = ~are_led_up_to(fit.seen.x[:, 0], y, np.flatnonzero(suspects))
    return suspects, bool((is_odd & ~is_beyond)[suspects].any())


def _are_unforeseen(rows: Observations, is_odd: Array) -> Array:
    """The odd values that the others give no sign of, whatever the model."""
    x, y = rows.x, rows.y
    if x.shape[1] > 1:  # Values near a pole or a peak make a long tail, with no wide gap.
        sizes = np.abs(y - np.median(y, axis=0))
        are_apart = sizes.min(0, where=is_odd, initial=np.inf) > SPIKE * (sizes * ~is_odd).max(0)
        return are_apart & Tails.of(y, y).unexplained(y, len(y))
    found, odd = np.zeros_like(is_odd), np.flatnonzero(is_odd.any(axis=1))
    if not recur(x[odd, 0]):
        found[odd] = ~are_led_up_to(x[:, 0], y, odd)[:, None]
    return found


def _specks(rows: Observations) -> Array:
    """On a full grid, the values far from all their neighbours. A sparse filter follows them."""
    axes = [np.unique(column) for column in rows.x.T[:4]]
    shape = [*map(len, axes)]
    if not 1 < len(shape) < 4 or prod(shape) != len(rows) or min(shape) < FEWEST:
        return np.zeros(rows.y.shape, bool)
    image, around = rows.y.reshape(*shape, -1), [3] * len(shape) + [1]
    padded = np.pad(image, [(side // 2,) for side in around], "reflect")
    windows = sliding_window_view(padded, around)
    some = np.unravel_index(
        np.random.default_rng(0).integers(image.size, size=SAMPLED), image.shape
    )
    changes = np.abs(image[some] - np.median(windows[some].reshape(SAMPLED, -1), axis=1))
    limit = 1.5 * SPIKE * np.quantile(changes[changes > 0], 0.75) if changes.any() else np.inf
    is_step = np.abs(np.diff(image, axis=0, prepend=image[1:2], append=image[-2:-1])) > limit
    is_apart = is_step[1:] | is_step[:-1]
    # At an edge, two neighbours or more are alike.
    near = np.sort(windows[is_apart].reshape(-1, prod(around)))
    is_apart[is_apart] = (
        np.maximum(image[is_apart] - near[:, -3], near[:, 2] - image[is_apart]) > limit
    )
    return is_apart.reshape(rows.y.shape)


def _stand_out(rows: Observations, chosen: Array) -> Array:
    """Whether each chosen value is far from those of its neighbours, whatever the model."""
    around = rows.y[_neighbours(rows, chosen)]
    middle = np.median(around, axis=1)
    spread = np.median(np.abs(around - middle[:, None]), axis=1)
    return np.sum(np.abs(rows.y[chosen] - middle) > APART * spread, axis=1) > 0


@dataclass(frozen=True, eq=False)
class Screen:
    """A fit's test of observations that it has not seen.

    Attributes
    ----------
    tails
        Those of its studentised residuals.
    unit
        The weight, as the user gave it, that is 1 in the fit.
    """

    predictor: Predictor
    variance: Variance
    noise: Noise
    tails: Tails
    unit: float = 1.0

    @staticmethod
    def of(fit: Regression) -> Screen:
        tails = Tails.of(fit.scores, fit.seen.y)
        if not fit.shows_noise():  # An interpolant leaves no residuals to show where they end.
            tails = tails.within(SURE)
        return Screen(fit.predictor, fit.best.variance(), fit.noise, tails)

    def suspects(self, rows: Observations) -> Array:
        """Which rows would be past the limits, were the fit exact."""
        return np.sum(self.tails.passed(self._scores(rows, 0.0)[0]), axis=1) > 0

    def gross(self, rows: Observations, suspects: Array) -> Array:
        """Which of the suspects are past the limits, and unlike their neighbours."""
        if not suspects.any():
            return suspects[:0]
        own = rows.taken(suspects)
        scores, residuals = self._scores(own, self.variance(own.x).reshape(own.y.shape))
        if not (is_beyond := self.tails.unexplained(scores, len(rows))).any():
            return np.zeros(len(own), bool)
        around = rows.taken(_neighbours(rows, np.flatnonzero(suspects)).ravel())
        shape, sizes = (len(own), NEIGHBOURS, -1), np.abs(residuals)
        # How far the neighbours stray the same way, in both measures.
        odds, others = (
            np.sign(scores)[:, None] * each.reshape(shape) for each in self._scores(around, 0.0)
        )
        is_gross = is_beyond & (np.median(others, axis=1) < sizes / 3)
        is_paired = ((odds > STRAY) & (others > sizes[:, None] / 10))[:, :2].any(axis=1)
        # Chance pairs few gross errors. More pairs are narrow peaks, and if many, so are the rest.
        if is_paired.sum() > len(own) * max(4 * len(own) / len(rows), PAIRED):
            is_gross &= ~is_paired
            if is_paired.sum() > FEWEST:
                is_gross &= sizes > 10 * np.quantile(sizes[is_paired], 0.75)
        if rows.x.shape[1] == 1:  # At an end, a steep rise may simply go on.
            is_end, values = np.isin(own.x, [rows.x.min(), rows.x.max()]), around.y.reshape(shape)
            is_gross &= ~is_end | (
                np.abs(own.y - values[:, 0]) > APART / 4 * np.ptp(values, axis=1)
            )
            # Far from its neighbours, only the range of all values can show one to be wild.
            nearest = np.abs(around.x.reshape(len(own), -1)[:, :1] - own.x)
            is_remote = nearest > REMOTE * np.ptp(rows.x) / min(len(rows), 100)
            is_gross &= ~is_remote | (
                np.abs(own.y - values[:, 0]) > np.ptp(rows.y[~suspects], axis=0)
            )
        return np.sum(is_gross, axis=1) > 0

    def _scores(self, rows: Observations, doubt: Array | float) -> tuple[Array, Array]:
        """Studentised residuals, given the latent function's variance; and Pearson's."""
        fit, latent = self.predictor, self.predictor.latent(rows.x)
        mean, residuals = fit.likelihood.mean(latent), fit.pearson(rows.y, latent)
        doubt = doubt * (DOUBT * fit.likelihood.slope(mean) / fit.likelihood.deviation(mean)) ** 2
        noise = fit.dispersions(self.noise, rows.x, latent) / rows.weights[:, None]
        return residuals / np.sqrt(doubt + noise + ROUNDING**2), residuals


def _neighbours(rows: Observations, chosen: Array) -> Array:
    """The nearest other rows to each chosen one, of its own categories if there are such."""
    from scipy.spatial import KDTree

    is_label = np.array([bool(variable.categories) for variable in rows.variables])
    low, high = rows.x.min(axis=0), rows.x.max(axis=0)
    is_flag = ((rows.x == low) | (rows.x == high)).all(axis=0)
    places = (rows.x - low) / np.where(is_label, 0.1, (high - low) / (1 + 9 * is_flag) + 1e-300)
    found = KDTree(places, balanced_tree=False).query(places[chosen], NEIGHBOURS + 1)[1]
    others = np.argsort(found == chosen[:, None], axis=1, kind="stable")[:, :NEIGHBOURS]
    return np.take_along_axis(found, others, axis=1)
