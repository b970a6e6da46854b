"""The penalised fit of a table, with its normal equations summed over all the blocks."""

from dataclasses import replace
from functools import partial

import numpy as np

from qtt.data.chunks import Chunks
from qtt.data.samples import Samples
from qtt.execution.executor import add
from qtt.inference.estimates import Estimate
from qtt.inference.smoother import TRUNCATION
from qtt.kernels.compiler import Array
from qtt.models.gaussian_process import posterior
from qtt.models.gaussian_process.kernel import Kernel
from qtt.models.gaussian_process.prior import Prior
from qtt.models.gaussian_process.train import as_function
from qtt.models.gaussian_process.tuning import tune
from qtt.spaces.tree import Tree

FAMILY = "penalised surface"


def estimate(chunks: Chunks, tree: Tree) -> Estimate:
    """The fit under the prior that is most likely for the subsample. Its risk is yet unknown."""
    drawn = chunks.drawn(chunks.rows)
    prior, tuned = tune(drawn)
    negligible = prior.noise * 10 / chunks.rows
    kernel = Kernel.of(prior, negligible / 10)
    few = _weighed(prior, posterior.probes(drawn))
    chosen = posterior.choose_centres(
        kernel, few.x, negligible, posterior.most_centres(chunks.rows)
    )

    sums = chunks.total(partial(_equations, prior, kernel, *chosen), add)
    found = posterior.from_equations(kernel, *chosen, few, prior.noise, sums)
    error = TRUNCATION * np.sqrt(prior.noise * found.dof / sums[-1])
    function = as_function(kernel, found, drawn, error, tree)
    return Estimate(
        FAMILY, np.nan, found.dof, tuned, lambda: 0.0, lambda: function, lambda: found.posterior
    )


def _weighed(prior: Prior, samples: Samples) -> Samples:
    return replace(samples, weights=samples.weights / prior.noise_scale(prior.trends(samples.x)))


def _equations(
    prior: Prior, kernel: Kernel, centres: Array, triangle: Array, block: Samples
) -> posterior.Sums:
    return posterior.normal_equations(kernel, centres, triangle, _weighed(prior, block))
