"""Whether y calls for a link: counts, shares, or noise in proportion to the mean."""

from dataclasses import replace

import numpy as np

from qtt.inference.likelihoods import (
    Bernoulli,
    Clipped,
    Gamma,
    Likelihood,
    Poisson,
)
from qtt.inference.observations import Observations
from qtt.inference.reweighting import NOISY, QUIET, Regression, Solver
from qtt.inference.ties import is_staircase
from qtt.kernels.compiler import Array
from qtt.models.network import overshoot

FEW = 100  # On fewer, the first fit may be too coarse to show how the noise grows.
FEWEST = 10  # Fewer observations cannot show which likelihood they follow.
WIDE, DECADES = 3.0, 100.0  # Ratios of means at which a log link may pay: with noise, and without.
PRECISE = 1e-10  # A fit with a lower score is exact enough on any scale.
PEAKED = 5.0  # The greatest value over the median. Less would fit more tables a second time.
DECISIVE = 1.0  # In nats a sample. Less would give up the largest values for the smallest.
NEAR = 0.1  # Shares that stay further from 1 are left to the log link.
ASTRAY = 2.0  # A link with this many times the mean's risk serves only the smallest values.
MOST_CUT = 60  # Degrees of freedom. A curve with more may be cut so often that calculus is slow.
MOST_TRIALS = 9  # Shares of more have few ties, and could be values rounded to one decimal.
LOW = 0.15  # The quantile that a span starts from: a curve that touches 0 spans no decades.


def are_outcomes(seen: Observations) -> bool:
    """Whether y is 0 or 1 by chance, and not a step function."""
    is_binary = seen.y.shape[1] == 1 and np.array_equal(np.unique(seen.y), [0, 1])
    is_exact = seen.x.shape[1] == 1 and is_binary and is_staircase(seen.y)
    return is_binary and seen.n >= FEWEST and not seen.sigma and not is_exact


def promising(fit: Regression) -> Likelihood | None:
    seen, y = fit.seen, fit.seen.y
    if seen.n < FEWEST or seen.sigma or y.min() < 0:
        return None
    if _are_shares(fit):
        return Bernoulli()
    if fit.best.score(fit.table.n) < PRECISE:
        return None
    if not (y % 1).any() and y.max() < 2**53 and not np.ptp(seen.weights):
        # Least squares follows the loudest counts and so shows too little, and neighbours too much.
        least, most = _dispersion(fit, Poisson()), np.mean(np.diff(y[:, 0]) ** 2) / (2 * y.mean())
        # A fit that all but interpolates shows none, but still misses the samples left out.
        missed = np.median((y - fit.left_out) ** 2 / np.maximum(y, 1))
        if most > 0.5 and max(least, missed) > 0.1 and (least < 2 or not y.all()):
            return Poisson()
    if not Gamma().admits(y).all():
        return None
    low = np.quantile(y, LOW)
    # In several variables, few samples fall on a peak, and its misfit may pass for even noise.
    is_peaked = seen.x.shape[1] > 1 and y.max() / PEAKED > np.median(y)
    if is_peaked and fit.best.score(fit.table.n) > QUIET:
        return Gamma()
    if not fit.shows_noise():
        is_coarse = seen.x.shape[1] == 1 or fit.best.score(fit.table.n) > QUIET
        widest = DECADES if seen.x.shape[1] == 1 else WIDE  # In a table, products become sums.
        return Gamma() if is_coarse and y.max() / widest > low else None
    grows = _follows(fit, Gamma(), np.maximum(fit.latent, y.min()))
    return Gamma() if grows or (len(seen) < FEW and y.max() / WIDE > low) else None


def fitted(pilot: Regression, likelihood: Likelihood, solve: Solver) -> Regression:
    """A search from a rough start, and then steps with its best model."""
    if isinstance(likelihood, Bernoulli):
        return as_shares(pilot.seen, solve)
    seen, sigma = pilot.seen, _known_sigma(pilot, likelihood)
    # The log of a small count says too little.
    start = np.maximum(pilot.latent, 0) if isinstance(likelihood, Poisson) else seen.y
    fit = Regression.step(seen, likelihood, solve, likelihood.start(start), sigma).converged()
    if (known := _known_sigma(fit, likelihood)) != sigma:
        return replace(fit, sigma=known).converged()
    return fit


def as_shares(seen: Observations, solve: Solver) -> Regression:
    """The same under the logit link. The share of m trials has a dispersion of 1/m."""
    likelihood, trials = Bernoulli(), _trials(seen)
    # Far from the optimum, the working targets' variance is not yet the likelihood's own.
    first = Regression.step(seen, likelihood, solve, likelihood.start(seen.y), 0.0)
    fit = replace(first, sigma=trials**-0.5 if trials else 0.0).converged()
    error = 3 * np.sqrt(2 / seen.n)
    if trials > 1 and not 0.5 - error < trials * _dispersion(fit, likelihood) < 1.1 + error:
        return replace(fit, sigma=0.0).converged()
    return fit


def is_better(linked: Regression, plain: Regression) -> bool:
    """Whether a link describes the samples in fewer nats, and predicts them about as well.

    Counts that scatter as Poisson's do need only one of the two, and so does a decisive gain.
    """
    if linked.sigma and linked.shows_noise() and not plain.shows_noise():
        return True  # The plain fit follows that scatter, and its tuning flatters it.
    if isinstance(linked.likelihood, Bernoulli):  # Shares have no density to compare.
        # A curve that keeps no link is cut off at 0 and 1 instead.
        return predicts_as_well(linked, plain, float(plain.seen.x.shape[1] > 1))
    if linked.risk[0] * linked.table.scale[0] ** 2 > ASTRAY * np.var(plain.seen.y):
        return False
    tests = linked.cost < plain.cost, predicts_as_well(linked, plain, 1.0)
    is_decisive = linked.cost < plain.cost - DECISIVE * plain.seen.n
    return any(tests) if linked.sigma or is_decisive else all(tests)


def explodes(linked: Regression) -> bool:
    """Whether a noisy fit is astray between the samples: a log link magnifies any overshoot."""
    if not linked.shows_noise():
        return False
    y, mean = linked.seen.y, linked.likelihood.mean
    between = mean(linked.predictor.latent(overshoot.in_gaps(linked.samples())))
    # Effects that add up in η reach further where no sample has them all at their largest.
    limits = np.vstack([y, mean(linked.latent + np.ptp(linked.latent) / 2)])
    return bool(overshoot.squares(between, limits).mean() > ASTRAY * np.var(y))


def within_limits(fit: Regression) -> Likelihood:
    """The fit's likelihood, held to the range of counts or shares if it has no link to do that.

    Only a smooth curve stays a small network when it is cut off.
    """
    y, best = fit.seen.y, fit.best
    is_curve = fit.seen.x.shape[1] == y.shape[1] == 1 and not (best.is_network or best.periods)
    if not is_curve or fit.likelihood.has_link or best.dof > MOST_CUT:
        return fit.likelihood
    if _are_shares(fit):
        return Clipped(fit.likelihood, True)
    are_counts = not (y % 1).any() and y.min() == 0 and np.sum(y == 0) > 1
    return Clipped(fit.likelihood, False) if are_counts else fit.likelihood


def _are_shares(fit: Regression) -> bool:
    """Whether noisy values from 0 to 1 pile up at an end, or grow quiet towards both."""
    y = fit.seen.y
    if y.min() < 0 or y.max() > 1 or fit.best.noise:  # A noise that is known is that of rounding.
        return False
    if not fit.shows_noise():  # Runs of zeros can make chance look exact.
        return fit.best.dof > NOISY * fit.table.n and _trials(fit.seen) > 1
    # Their errors at samples left out are unknown, so a link could not be judged against them.
    if fit.best.leverages is None or fit.best.is_network:
        return _trials(fit.seen) > 1
    if max(np.sum(y == 0), np.sum(y == 1)) > 1:  # Scaling to (0, 1) puts just one at each end.
        return True
    return y.max() > 1 - NEAR and _follows(fit, Bernoulli(), fit.latent.clip(NEAR**2, 1 - NEAR**2))


def _trials(seen: Observations) -> int:
    """The few trials that each value is a share of, or 0 if the values do not scatter like that."""
    y = seen.y[:, 0]
    if not (y % 1).any():
        return 1
    if np.ptp(seen.weights) or (seen.x.shape[1] == 1 and is_staircase(seen.y)):
        return 0
    counts = range(2, MOST_TRIALS + 1)
    trials = next((m for m in counts if np.allclose(m * y, np.round(m * y), 0, 1e-3)), 0)
    means = (y[1:] + y[:-1]) / 2
    return trials if trials * np.sum(np.diff(y) ** 2) > means @ (1 - means) else 0


def _follows(fit: Regression, likelihood: Likelihood, mean: Array) -> bool:
    """Whether log |residual| has a slope nearer 1 than 0 on the log of a likelihood's deviation."""
    logs = np.log(likelihood.deviation(mean)[:, 0])
    sizes = np.log(np.abs(fit.residuals / fit.kept)[:, 0] + 1e-12)
    logs -= logs.mean()
    return bool(np.ptp(logs) > np.log(WIDE) and logs @ sizes > 0.5 * logs @ logs)


def _dispersion(fit: Regression, likelihood: Likelihood) -> float:
    """Pearson's φ as a ratio of sums, which the tiniest means cannot upset."""
    seen, mean = fit.seen, fit.likelihood.mean(fit.latent)
    squares = seen.counts @ ((seen.y - mean) ** 2 / fit.kept)
    expected = seen.counts @ likelihood.deviation(np.maximum(mean, 0)) ** 2
    return float(squares[0] / (expected[0] + 1e-300))


def _known_sigma(fit: Regression, likelihood: Likelihood) -> float:
    """The √φ that the likelihood implies, unless the samples contradict it."""
    if not likelihood.dispersion or np.ptp(fit.seen.weights):
        return 0.0
    mean = np.maximum(fit.likelihood.mean(fit.latent), 1e-9)
    error = np.sqrt(np.sum(2 * mean**2 + mean)) / mean.sum()
    least = min(0.5, np.exp(-3 * error)) if fit.likelihood == likelihood else 0.0
    return float(least < _dispersion(fit, likelihood) < 1.1 + 3 * error)


def predicts_as_well(other: Regression, plain: Regression, slack: float) -> bool:
    """Whether its squared errors at samples left out are within so many standard errors."""
    if plain.best.is_network and plain.shows_noise():
        return True  # Its errors are unknown: it may have followed the loudest noise.
    y, weights = plain.seen.y, plain.seen.weights * plain.seen.counts
    new, old = (
        weights
        * ((y - fit.likelihood.mean(fit.left_out))[:, 0] / plain.table.scale).clip(-1e50, 1e50) ** 2
        for fit in (other, plain)
    )
    is_worse = np.sum(new - old) > slack * np.linalg.norm(new - old) + 0.01 * old.sum()
    # Without noise the errors are no chance, but for the largest, which is an extrapolation.
    is_worse |= (
        np.sort(new)[:-1].sum() > (2 if plain.shows_noise() else 1) * np.sort(old)[:-1].sum()
    )
    return not is_worse
