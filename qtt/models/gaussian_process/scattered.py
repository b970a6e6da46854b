"""The penalised fit of a table of samples, as a candidate."""

from dataclasses import replace
from functools import partial

from qtt.data.samples import Samples
from qtt.inference.estimates import Estimate
from qtt.inference.smoother import Smoothed
from qtt.models.gaussian_process.kernel import Kernel
from qtt.models.gaussian_process.posterior import probes, solve
from qtt.models.gaussian_process.prior import Prior
from qtt.models.gaussian_process.train import as_function
from qtt.models.gaussian_process.tuning import improved, tune
from qtt.spaces.tree import Tree

REFIT = 2000, 5  # The rows and steps of tuning in a refit: more would gain little.


def estimate(samples: Samples, tree: Tree | None) -> Estimate:
    """The fit under the most likely prior, on a binary `tree` or on one that suits it."""
    return _under(*tune(samples), samples, tree)


def _refitted(prior: Prior, tuned: float, tree: Tree | None, samples: Samples) -> Estimate:
    return _under(improved(prior, samples, *REFIT)[0], tuned, samples, tree)


def _under(prior: Prior, tuned: float, samples: Samples, tree: Tree | None) -> Estimate:
    negligible = prior.noise * min(0.02, 10 / samples.n)
    kernel = Kernel.of(prior, negligible / 10)
    weighed = replace(samples, weights=samples.weights / prior.noise_scale(prior.trends(samples.x)))
    found = solve(kernel, weighed, prior.noise, negligible)

    smoothed = Smoothed(probes(samples), found.residuals, found.leverages, found.dof, tuned)
    function = as_function(kernel, found, samples, smoothed.tolerance, tree)
    fitted = smoothed.estimate("penalised surface", samples, function, found.posterior)
    return replace(fitted, refit=partial(_refitted, prior, tuned, tree))
