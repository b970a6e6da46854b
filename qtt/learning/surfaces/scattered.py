"""The penalised fit of a table of samples, as a candidate."""

from dataclasses import replace

from qtt.learning.estimates import Estimate
from qtt.learning.samples import Samples
from qtt.learning.surfaces.candidates import Smoothed
from qtt.learning.surfaces.posterior import Centres, Kernel, solve
from qtt.learning.surfaces.train import as_function
from qtt.learning.surfaces.tuning import tune

PROBES = 1500


def estimate(samples: Samples) -> Estimate:
    """The fit under the most likely prior."""
    prior, tuned = tune(samples)
    negligible = prior.noise * min(0.02, 10 / len(samples.x))
    centres = Centres.among(Kernel.of(prior, negligible / 10), samples, negligible)
    weighed = replace(samples, weights=samples.weights / prior.loudness(prior.trends(samples.x)))
    posterior = solve(centres, weighed, prior.noise)

    probes = samples.thinned(PROBES)
    smoothed = Smoothed(probes, *posterior.at_samples(weighed.thinned(PROBES)), posterior.dof, tuned)
    function = as_function(centres, posterior.coefficients, probes.x, smoothed.tolerance)
    return smoothed.estimate("penalised surface", samples, function, posterior)
