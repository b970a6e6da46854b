"""Choose the prior that makes the samples most likely."""

from dataclasses import replace
from functools import partial

import numpy as np

from qtt.learning.samples import Samples
from qtt.learning.surfaces.evidence import blocks, evidence
from qtt.learning.surfaces.inputs import Input, with_trends
from qtt.learning.surfaces.likelihood import most_likely
from qtt.learning.surfaces.prior import Prior
from qtt.learning.surfaces.screening import major_inputs

ROUGH_ROWS, ROUGH_STEPS, ROUGH_FEATURES = 1200, 4, 12
FINE_ROWS, FINE_STEPS = 4000, 20
FEWEST_FEATURES, MOST_FEATURES = 32, 96
KNOT_ROWS = 5000


def tune(samples: Samples) -> tuple[Prior, float]:
    """The most likely prior, and the number of its choices that the samples determined.

    A rough round shows which inputs interact. The fine one groups samples that are close in those.
    """
    some = samples.thinned(KNOT_ROWS)
    inputs = [Input.suited(some, column, ROUGH_FEATURES) for column in range(len(some.variables))]
    major = major_inputs(samples, inputs)
    minor = tuple(feature for feature in inputs if feature.column not in major)
    prior = Prior.usual(with_trends([inputs[column] for column in major], some), minor)
    prior = _improved(prior, samples.thinned(ROUGH_ROWS), ROUGH_STEPS)[0]

    # An input leaves the product if its part in it, over all samples, is below one's noise.
    visible = prior.amplitude * samples.n / prior.noise
    interacting = tuple(k for k in prior.interacting if prior.variation(k) * visible > 1)
    across = 2 * len(samples.x) ** (1 / max(len(interacting), 2))
    size = int(np.clip(across, FEWEST_FEATURES, MOST_FEATURES))
    fine = with_trends([Input.suited(some, column, size) for column in major], some)
    prior = replace(prior, inputs=fine, interacting=interacting)
    prior, determined = _improved(prior, samples.thinned(FINE_ROWS), FINE_STEPS)
    return prior, determined + np.log1p(len(minor))


def _improved(prior: Prior, samples: Samples, steps: int) -> tuple[Prior, float]:
    judge = partial(evidence, prior, blocks(prior, samples))
    coordinates, determined = most_likely(judge, prior.coordinates, steps)
    return replace(prior, coordinates=coordinates), determined
