"""Checks of a fit's stated errors that need more fits, and so are made on first use."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from qtt.data.margins import are_independent
from qtt.data.samples import Samples
from qtt.execution.blas import one_blas_thread
from qtt.functions.function import Function
from qtt.inference.correlation import correlation_of, is_rough
from qtt.inference.estimates import CandidateTable, Estimate, Variance
from qtt.inference.leave_one_out import left_out_squares
from qtt.inference.levels import unseen_terms
from qtt.inference.likelihoods import Correlated, Normal
from qtt.inference.noise import Factor
from qtt.inference.reweighting import Regression, Solver
from qtt.inference.sums import less
from qtt.inference.ties import lattice_step
from qtt.inference.trends import trends
from qtt.kernels.compiler import Array

FOLDS, MOST_FOLDS = 6, 20  # On few rows, a refit without a sixth of them would be far worse.
HELD_OUT = 600  # More would cost refits, and sharpen the estimate little.
SHUFFLED = 16_000  # Points that mix the inputs of different rows. More would reach rarer corners.
FEWEST, MOST = 12, 20_000
EXTREME = 12  # One row in so many is held out at each end of the values. Fewer reach less far.
RUNNERS_UP = 4  # More would steady their median, but are ever less like the best.
GROWTH = 3  # As of a Taylor remainder. A lower power understates the error at a peak in a corner.
PRECISE = 1e-4  # Below this score, misfit may pass for noise. A higher one would cost refits.
MISFIT = 0.5  # With a larger inflation, the error is misfit more than noise.
PURITY = 8  # With noise that moves one sample in ten, under half of the rounding error stays.
UNNOTICED = 4.0  # In degrees of freedom. More would widen the bands about a true line or constant.
FINER = 1.5  # How many times the trend's degrees of freedom a fit that follows the noise has.


@dataclass(frozen=True, eq=False)
class Trend:
    """The smooth function that is left if a `correlation` between neighbours is noise."""

    correlation: float
    function: Function
    variance: Variance


@dataclass(frozen=True, eq=False)
class Checks:
    """What the checks found, in the table's units.

    Attributes
    ----------
    risk
        The mean squared error at rows that were held out of a refit; 0 if formulas serve.
    inflation
        The factor on the function's variance that those errors call for.
    rounding
        The variance that rounded values add to the function's, by its fitted value.
    overshoot
        That which it gains where its value lies past all those at the samples.
    unseen
        That which it gains between the few levels of some inputs.
    unnoticed
        The variance of signal too faint to be found, which is likely where noise dominates.
    """

    risk: float = 0.0
    inflation: float = 1.0
    trend: Trend | None = None
    rounding: Factor | None = None
    unnoticed: float = 0.0
    overshoot: Factor | None = None
    unseen: tuple[Factor, ...] = ()

    @staticmethod
    def of(fit: Regression, solve: Solver, held: Samples | None = None) -> Checks:
        """If the fit is to many blocks, `held` are those of their rows that are in memory."""
        table, best, outputs = fit.table, fit.best, fit.seen.y.shape[1]
        noise = min(float(np.mean(best.risk)), 1.0)
        room = max(1 - best.dof / outputs / (fit.seen.rows[-1] + 1), 0.0)  # At the distinct inputs.
        # Noise that was cut from the targets still moves their mean.
        cut = max(float(np.mean(fit.excess)) - 1, 0) * noise * (fit.likelihood == Normal())
        found = Checks(unnoticed=(UNNOTICED * room * noise**2 + cut) * outputs / table.n)
        if outputs > 1 or len(fit.seen) < FEWEST or (held and fit.likelihood.has_link):
            return found
        with one_blas_thread():
            samples = held.in_units(table.scale, table.offset) if held else fit.samples()
            found = replace(found, rounding=_rounding(fit))
            if len(samples.variables) == 1:
                is_open = not (fit.sigma or isinstance(fit.likelihood, Correlated))
                return replace(found, trend=_trend(best, samples, solve) if is_open else None)
            if best.is_network:
                found = replace(found, unseen=tuple(unseen_terms(best.function(), samples)))
            is_misfit = best.inflation() > MISFIT or not fit.shows_noise(PRECISE)
            is_image = samples.grid and len(samples.x) > HELD_OUT
            if (
                is_misfit
                and best.refit
                and FEWEST <= len(samples.x) <= MOST
                and not (is_image or held)
            ):
                return _cross_validated(found, fit, samples)
        return found


def _cross_validated(found: Checks, fit: Regression, samples: Samples) -> Checks:
    """With the errors of refits. Formulas take the model as given, though it was adapted."""
    best, rows, rng = fit.best, len(samples.x), np.random.default_rng(0)
    assert best.refit
    count = min(max(2 * HELD_OUT // rows, FOLDS), MOST_FOLDS, rows)
    folds = rng.permutation(rows) % count
    squares, variances, functions, places = [], [], [], []
    for fold in range(min(count, -(-HELD_OUT * count // rows))):
        rest, held = (samples.taken(np.flatnonzero(own)) for own in (folds != fold, folds == fold))
        functions.append((again := best.refit(rest)).function())
        misses = held.y[:, 0] - again.function().values(held.x)
        squares.append((held.weights * misses**2 + held.scatter[:, 0]) / held.counts)
        variances.append(again.variance()(held.x) * held.weights / held.counts)
        places.append(np.flatnonzero(folds == fold))
    square, variance = np.concatenate(squares), np.concatenate(variances) + 1e-30
    # The least factor with which 95% bands cover 95% of those rows.
    needed = max(np.quantile((square / 1.96**2 - fit.noise.variance[0]) / variance, 0.95), 1.0)
    likelihood, overshoot = fit.likelihood, _overshoot(fit, samples)
    if likelihood.has_link:  # In y, an error of η counts most where the mean is large.
        given = np.bincount(fit.seen.rows, fit.seen.weights * fit.seen.counts)
        factors = _slopes(fit, samples.x) ** 2 * given / samples.weights / fit.excess
        square = square * factors[np.concatenate(places)]
    found = replace(found, risk=square.mean(), inflation=needed, overshoot=overshoot)
    if not are_independent(samples.x):
        return found

    # The error may lie in a corner that holds no sample, and a link magnifies it there.
    points = _shuffled(samples, rng)
    values = best.function().values(points)
    doubts = [overshoot(points, values[:, None])]
    if not fit.shows_noise(PRECISE):
        if likelihood.has_link:
            moves = np.mean((np.array([f.values(points) for f in functions]) - values) ** 2, axis=0)
            doubts[0] += np.maximum(needed * best.variance()(points), count * moves)
        doubts += _disagreements(fit.table, best, points, values)
    slopes = _slopes(fit, points)
    own, *others = (np.mean(slopes**2 * doubt / fit.excess) for doubt in doubts)
    return replace(found, risk=max(found.risk, own, np.median(others or 0)))


def _slopes(fit: Regression, points: Array) -> Array:
    return fit.likelihood.slope(fit.likelihood.mean(fit.predictor.latent(points)))[:, 0]


def _shuffled(samples: Samples, rng: np.random.Generator) -> Array:
    """Independent draws from each input's margin, which goes a gap past its outermost samples."""
    columns = []
    for variable, x in zip(samples.variables, np.sort(samples.x, axis=0).T, strict=True):
        if variable.categories or not np.diff(x).all():
            columns.append(rng.choice(x, SHUFFLED))
            continue
        ends = np.clip(x[[0, -1]] + (x[[0, -1]] - x[[4, -5]]) / 4, *variable.domain)
        ranks = rng.uniform(0, len(x) + 1, SHUFFLED)
        columns.append(np.interp(ranks, np.arange(len(x) + 2), np.r_[ends[0], x, ends[1]]))
    return np.column_stack(columns)


def _disagreements(
    table: CandidateTable, best: Estimate, points: Array, values: Array
) -> list[Array]:
    """The best's squared error, were the truth midway to a runner-up that scored as well.

    This shows errors between the samples that are far above those that the samples reveal.
    """
    others = sorted((e for e in table.estimates if e is not best), key=lambda e: e.score(table.n))
    return [
        ((each.function().values(points) - values) / 2) ** 2
        * best.score(table.n)
        / each.score(table.n)
        for each in others[:RUNNERS_UP]
    ]


def _overshoot(fit: Regression, samples: Samples) -> Factor:
    """Past each end of the fitted values, an error of c·distance^GROWTH, up to the distance.

    Random folds seldom extrapolate. So c is measured by a refit without the rows at that end.
    """
    assert fit.best.refit
    values, count = fit.best.fitted(samples.x)[:, 0], max(len(samples.x) // EXTREME, 2)
    distances, places, errors = np.ptp(values) * np.linspace(0, 1.5, 25) ** 2, [], []
    for sign in (-1, 1):
        inner, outer = np.split(np.argsort(sign * values), [-count])
        again = fit.best.refit(samples.taken(np.sort(inner))).function()
        miss = np.linalg.norm(values[outer] - again.values(samples.x[outer]))
        rate = miss / (np.linalg.norm(np.abs(values[outer] - values[inner[-1]]) ** GROWTH) + 1e-30)
        places.append((values[outer[-1]] + sign * distances)[::sign])
        errors.append(np.minimum(rate * distances**GROWTH, distances)[::sign])
    return Factor(0, -1, np.concatenate(places), np.concatenate(errors) ** 2)


def _rounding(fit: Regression) -> Factor | None:
    """Where a function is level, all its samples are rounded alike, and that error stays.

    Its variance is step²/12 at a value that holds more samples than one degree of freedom spans,
    unless noise moves some of them to the next value.
    """
    y, best = (fit.seen.y[:, 0] - fit.table.offset) / fit.table.scale, fit.best
    levels, places, counts = np.unique(y, return_inverse=True, return_counts=True)
    # Rounding makes steps, but no exact pattern of the digits.
    is_exact = best.is_network and not fit.shows_noise()
    if fit.likelihood.has_link or is_exact or not (step := lattice_step(levels)):
        return None
    fitted = (fit.latent[:, 0] - fit.table.offset) / fit.table.scale
    nearest = np.searchsorted((levels[1:] + levels[:-1]) / 2, fitted)
    agreeing = np.bincount(nearest, nearest == places, len(levels))
    purity = agreeing / np.maximum(np.bincount(nearest, minlength=len(levels)), 1)
    spans = np.minimum((counts - 1) * best.dof / len(y), 1)
    return Factor(0, -1, levels, step**2 / 12 * spans**2 * purity**PURITY)


def _trend(best: Estimate, samples: Samples, solve: Solver) -> Trend | None:
    """The other reading of a rough fit, if an autoregression predicts the samples as well."""
    x = samples.x[:, 0]
    if samples.variables[0].categories:
        return None
    # Steps and periods are no part of either reading's noise.
    y = samples.y[:, 0] - sum(f.values(samples.x) for name, f in best.parts() if name != "trend")
    missed = best.score(samples.n)
    if best.leverages is not None and len(best.leverages) == len(x) < samples.n:
        # Replicates predict each other, but share the noise that is correlated.
        missed = left_out_squares(less(samples, best).y[:, 0] ** 2, best.leverages).mean()
    if not is_rough(x, y, missed) or not (found := correlation_of(x, y)).is_clear:
        return None
    found, table = trends(samples, found, solve)
    smooth = table.best()
    if not smooth or best.dof < FINER * smooth.dof:
        return None
    return Trend(found.neighbours, smooth.function(), smooth.variance())
