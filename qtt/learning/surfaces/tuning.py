"""Choose the prior that makes the samples most likely."""

from dataclasses import replace
from functools import partial

import numpy as np

from qtt.kernels.compiler import Array
from qtt.learning.samples import Samples
from qtt.learning.surfaces.evidence import blocks, evidence
from qtt.learning.surfaces.inputs import suited_inputs
from qtt.learning.surfaces.likelihood import most_likely
from qtt.learning.surfaces.prior import OWN, Prior

ROUGH_ROWS, ROUGH_STEPS, ROUGH_FEATURES = 1200, 4, 12
FINE_ROWS, FINE_STEPS = 4000, 20
FEWEST_FEATURES, MOST_FEATURES = 32, 96
MOST_INTERACTING = 20


def tune(samples: Samples) -> tuple[Prior, float]:
    """The most likely prior, and how many of its coordinates the samples determined.

    Short rough rounds show which inputs matter. The last round gives the features to those, and
    groups the samples that are close in them.
    """
    count = len(samples.variables)
    inputs = suited_inputs(samples, np.full(count, ROUGH_FEATURES))
    prior = Prior(inputs, tuple(range(count)), np.zeros((count + 1) * len(OWN) + 2))
    few = samples.thinned(ROUGH_ROWS)
    while True:
        prior = _improved(prior, few, ROUGH_STEPS)[0]
        prior = _pruned(prior, samples.n, max(len(prior.interacting) // 2, MOST_INTERACTING))
        if len(prior.interacting) <= MOST_INTERACTING:
            break
    prior = replace(prior, inputs=suited_inputs(samples, _sizes(prior, len(samples.x))))
    prior, determined = _improved(prior, samples.thinned(FINE_ROWS), FINE_STEPS)
    return prior, determined


def _improved(prior: Prior, samples: Samples, steps: int) -> tuple[Prior, float]:
    judge = partial(evidence, prior, blocks(prior, samples))
    coordinates, determined = most_likely(judge, prior.coordinates, steps)
    return replace(prior, coordinates=coordinates), determined


def _pruned(prior: Prior, n: float, most: int) -> Prior:
    """An input leaves the product if its part in it, over all samples, is below one's noise."""
    strongest = sorted(prior.interacting, key=prior.variation, reverse=True)[:most]
    visible = (c for c in strongest if prior.variation(c) * prior.amplitude * n > prior.noise)
    return replace(prior, interacting=tuple(visible))


def _sizes(prior: Prior, rows: int) -> Array:
    """The features that each input may have."""
    across = 2 * rows ** (1 / max(len(prior.interacting), 2))
    sizes = np.full(len(prior.inputs), ROUGH_FEATURES)
    strengths = [
        feature.masses @ curve.diagonal() + prior.amplitude * prior.variation(column)
        for column, (feature, (curve, _)) in enumerate(
            zip(prior.inputs, prior.covariances, strict=True)
        )
    ]
    sizes[np.argsort(strengths)[-MOST_INTERACTING:]] = np.clip(
        across, FEWEST_FEATURES, MOST_FEATURES
    )
    return sizes
