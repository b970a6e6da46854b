"""The penalised fit of a table of samples, as a candidate."""

from dataclasses import replace

from qtt.learning.estimates import Estimate
from qtt.learning.samples import Samples
from qtt.learning.surfaces.candidates import Smoothed
from qtt.learning.surfaces.kernel import Kernel
from qtt.learning.surfaces.posterior import probes, solve
from qtt.learning.surfaces.train import as_function
from qtt.learning.surfaces.tuning import tune
from qtt.spaces.tree import Tree


def estimate(samples: Samples, tree: Tree | None) -> Estimate:
    """The fit under the most likely prior, on a binary `tree` or on one that suits it."""
    prior, tuned = tune(samples)
    negligible = prior.noise * min(0.02, 10 / samples.n)
    kernel = Kernel.of(prior, negligible / 10)
    weighed = replace(samples, weights=samples.weights / prior.loudness(prior.trends(samples.x)))
    found = solve(kernel, weighed, prior.noise, negligible)

    smoothed = Smoothed(probes(samples), found.residuals, found.leverages, found.dof, tuned)
    function = as_function(kernel, found, samples, smoothed.tolerance, tree)
    return smoothed.estimate("penalised surface", samples, function, found.posterior)
