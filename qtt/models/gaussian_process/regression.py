"""Gaussian process regression on a table of samples, as a candidate.

The posterior mean is Σ_j a_j k(z_j, ·). In a small table the z_j are all the rows. In a large one
they are inducing points, and every row enters the normal equations of their Nyström features.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from qtt.data.importance import important_rows
from qtt.data.samples import Samples
from qtt.functions.function import Function
from qtt.inference.estimates import Estimate, Total
from qtt.inference.gaussian import FunctionSpace, WeightSpace
from qtt.inference.smoother import TRUNCATION, Smoothed
from qtt.kernels.compiler import Array
from qtt.models.gaussian_process.evidence import log_odds
from qtt.models.gaussian_process.kernel import Kernel
from qtt.models.gaussian_process.nystrom import Nystrom, Sums
from qtt.models.gaussian_process.posterior import Posterior
from qtt.models.gaussian_process.prior import Prior
from qtt.models.gaussian_process.train import PROBES, summed
from qtt.models.gaussian_process.tuning import improved, tune
from qtt.spaces.tree import Tree

FAMILY = "Gaussian process"
EXACT_ROWS = 3000
# Past so many rows, inducing points are faster than an exact solve if one in SPARSE is enough.
FEWEST_SPARSE, SPARSE = 800, 4
FEWEST_INDUCING, MOST_INDUCING = 500, 2000
WORK = 2e11  # The most that rows times inducing points squared may be.
FEW = 60  # With more observations, the toll for luck is slight.
DOUBT = 1.0  # The log odds that pure noise has beforehand. With less, it is more often fitted.
REFIT = 2000, 5  # The rows and steps of tuning in a refit: more would gain little.

# Adds up a job over all the samples, block by block.


@dataclass(frozen=True, eq=False)
class Solution:
    """The posterior mean, as `weights` of kernels at `points`, and how it depends on the samples.

    Attributes
    ----------
    rows, residuals, leverages
        Some of the samples; at each, y minus the mean, and how much the mean moves with y.
    dof
        The sum of the leverages over all the samples.
    """

    kernel: Kernel
    points: Array
    weights: Array
    rows: Samples
    residuals: Array
    leverages: Array
    dof: float
    posterior: Callable[[], Posterior]

    def function(self, error: float, tree: Tree | None) -> Function:
        """The mean as a network, within about a root mean square `error` near the samples."""
        # A row unlike all others, as in a rare category, has a high leverage and must be a probe.
        probes = self.rows.x[important_rows(self.leverages + self.leverages.mean(), PROBES)[0]]
        terms = self.kernel.terms(self.kernel.embed(self.points), self.weights[:, None])
        return summed(self.kernel, terms, probes, error, tree)


def estimate(samples: Samples, tree: Tree | None) -> Estimate:
    """The fit under the most likely prior, on a binary `tree` or on one that suits it."""
    prior, determined = tune(samples)
    return _under(prior, determined, samples, tree, False)


def _from_blocks(
    prior: Prior, tuned: float, tree: Tree | None, drawn: Samples, rows: int, total: Total
) -> Estimate:
    """The fit to so many `rows`, of which some are `drawn`. Its risk is yet unknown."""
    found = solve_sparsely(prior, drawn, rows, total)
    function = found.function(TRUNCATION * np.sqrt(prior.noise * found.dof / rows), tree)
    parts = (lambda: 0.0), (lambda: function), found.posterior
    return Estimate(FAMILY, np.nan, found.dof, prior.names, *parts, surcharge=tuned)


def most_inducing(rows: int) -> int:
    """How many inducing points a fit to so many rows may have."""
    return int(np.clip(np.sqrt(WORK / rows), FEWEST_INDUCING, MOST_INDUCING))


def _refitted(prior: Prior, tuned: float, tree: Tree | None, samples: Samples) -> Estimate:
    return _under(improved(prior, samples, *REFIT)[0], tuned, samples, tree, True)


def _under(
    prior: Prior, tuned: float, samples: Samples, tree: Tree | None, is_lazy: bool
) -> Estimate:
    found = _solved(prior, samples)
    smoothed = Smoothed(found.rows, found.residuals, found.leverages, found.dof, tuned, prior.names)
    function = partial(found.function, smoothed.tolerance, tree)
    fitted = smoothed.estimate(FAMILY, samples, function, found.posterior, is_lazy)
    if samples.n <= FEW and not samples.noise:
        fitted = _credited(fitted, log_odds(prior, samples), samples)
    again = prior, tuned, tree
    return replace(
        fitted, refit=partial(_refitted, *again), from_blocks=partial(_from_blocks, *again)
    )


def _solved(prior: Prior, samples: Samples) -> Solution:
    """Exactly, unless the rows are many, or a small share of them serves as inducing points."""
    rows = len(samples.x)
    if rows > EXACT_ROWS:
        return solve_sparsely(prior, samples, rows, lambda job: job(samples))
    if rows > FEWEST_SPARSE:
        inducing = _inducing(prior, samples, samples.n, most := rows // SPARSE)
        if len(inducing[1]) < most:
            return solve_sparsely(prior, samples, rows, lambda job: job(samples), inducing)
    return solve_exactly(prior, samples)


def _inducing(prior: Prior, few: Samples, n: float, most: int) -> tuple[Nystrom, Array]:
    negligible = _negligible(prior, n)
    return Nystrom.with_features(Kernel.of(prior, negligible / 10), few.x, negligible, most)


def _credited(fitted: Estimate, odds: float, samples: Samples) -> Estimate:
    """With its surcharge cut, as far as the evidence for it over pure noise warrants.

    The marginal likelihood predicts each sample from those before it, and has paid for the tuning.
    So the score need not pass the mean's times exp(−2·odds/n).
    """
    n, odds = samples.n, odds - DOUBT * (1 + len(samples.variables) / samples.n)
    mean = samples.risk(np.zeros(len(samples.x)))[0] * (n + 1) / max(n - 1, 1e-3)
    excess = np.log(fitted.score(n) / mean) + 2 * odds / n
    credit = max(n - fitted.dof, fitted.freedom) / 2 * excess if odds > 0 else 0
    return replace(fitted, surcharge=float(np.clip(fitted.surcharge - credit, 0, fitted.surcharge)))


def solve_exactly(prior: Prior, samples: Samples) -> Solution:
    """With a term for each row."""
    negligible, weighed = _negligible(prior, samples.n), _weighed(prior, samples)
    kernel = Kernel.of(prior, negligible / 10)
    embedded, noises = kernel.embed(samples.x), prior.noise / weighed.weights
    found = FunctionSpace(kernel.between(embedded, embedded), samples.y[:, 0], noises)
    fit = found.residuals, found.leverages, found.leverages.sum()

    def posterior() -> Posterior:
        whole = Posterior(kernel, samples.x, prior.noise / weighed.weights)
        if not whole.may_reduce_to(fit[2]):
            return whole
        nystrom, features = Nystrom.with_features(kernel, samples.x, negligible / 10, len(noises))
        return whole.reduced(nystrom, features / whole.noises @ features.T)

    return Solution(kernel, samples.x, found.solution, samples, *fit, posterior)


def solve_sparsely(
    prior: Prior,
    drawn: Samples,
    rows: int,
    total: Total,
    inducing: tuple[Nystrom, Array] | None = None,
) -> Solution:
    """With inducing points among the rows `drawn`. What their features miss counts as noise."""
    few = drawn.varied(EXACT_ROWS)
    nystrom, features = inducing or _inducing(prior, few, max(rows, drawn.n), most_inducing(rows))
    kernel = nystrom.kernel
    matrix, side, misfit, n = total(partial(_sums, prior, nystrom))
    noise = prior.noise + misfit / n
    found = WeightSpace(matrix.copy(), side, noise + 1e-14 * matrix.diagonal())

    residuals = few.y[:, 0] - found.solution @ features
    leverages = _weighed(prior, few).weights * found.forms(features)
    # Each of the few rows stands for its share of all the observations.
    shares = _weighed(prior, drawn.varied(EXACT_ROWS, reweighted=True)).weights
    thinned = Posterior(kernel, few.x, noise / shares * few.n / n)
    posterior = partial(thinned.reduced, nystrom, matrix / noise)
    mean = nystrom.points, nystrom.weights(found.solution)
    return Solution(kernel, *mean, few, residuals, leverages, found.dofs.sum(), posterior)


def _negligible(prior: Prior, n: float) -> float:
    """A prior variance too small for n observations to show."""
    return prior.noise * min(0.02, 10 / n)


def _weighed(prior: Prior, samples: Samples) -> Samples:
    return replace(samples, weights=samples.weights / prior.noise_scale(prior.trends(samples.x)))


def _sums(prior: Prior, nystrom: Nystrom, block: Samples) -> Sums:
    return nystrom.sums(_weighed(prior, block))
