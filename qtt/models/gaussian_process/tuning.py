"""Choose the prior that makes the samples most likely."""

from dataclasses import replace
from functools import partial

import numpy as np

from qtt.data.samples import Samples
from qtt.inference.marginal_likelihood import most_likely
from qtt.models.gaussian_process.evidence import blocks, evidence
from qtt.models.gaussian_process.inputs import Input, with_trends
from qtt.models.gaussian_process.prior import Prior, covariances
from qtt.models.gaussian_process.screening import major_inputs

ROUNDS = ((600, 2), (1100, 3), (4000, 14))  # The most rows and steps of each.
SIZES = (16, 24, 40, 64, 112)  # The numbers of features on offer to an input.
MINOR_SIZE = 10
KNOT_ROWS = 5000
VISIBLE = 0.02  # Of the noise in a cell, times the inputs squared: many inputs make features dear.


def tune(samples: Samples, rounds: tuple[tuple[int, int], ...] = ROUNDS) -> tuple[Prior, float]:
    """The most likely prior, and the number of its choices that the samples determined.

    Each round shows the next which inputs interact, how many features they need, and which
    samples are close.
    """
    some = samples.varied(KNOT_ROWS)
    inputs = [Input.suited(some, column, MINOR_SIZE) for column in range(len(some.variables))]
    major = major_inputs(samples, inputs)
    minor = tuple(feature for feature in inputs if feature.column not in major)
    sizes = [size for size in SIZES if size <= max(len(samples.x) / 4, SIZES[1])]
    ladders = [[Input.suited(some, column, size) for size in sizes] for column in major]

    prior = Prior.usual(with_trends([ladder[0] for ladder in ladders], some), minor)
    prior, determined = improved(prior, samples, *rounds[0])
    for rows, steps in rounds[1:]:
        # Only a part whose variance, over all samples, passes the noise of one can be seen.
        least = prior.noise / samples.n
        resolving = [_resolving(prior, k, ladder, least) for k, ladder in enumerate(ladders)]
        interacting = [k for k in prior.interacting if prior.amplitude * prior.variation(k) > least]
        prior = replace(prior, inputs=with_trends(resolving, some), interacting=tuple(interacting))
        prior, determined = improved(prior, samples, rows, steps)
    return prior, determined + np.log1p(len(minor))


def _resolving(prior: Prior, position: int, ladder: list[Input], least: float) -> Input:
    """The first input on the ladder for which the prior expects no visible detail within a cell."""
    finest = ladder[-1]
    curve, factor = covariances(finest, prior.settings[[position]])[:, 0]
    covariance = curve + prior.amplitude * factor * (position in prior.interacting)
    for feature in ladder[:-1]:
        kept = np.linalg.qr(feature.axis.basis(finest.nodes).T)[0]
        missed = (covariance.trace() - np.vdot(kept, covariance @ kept)) / len(covariance)
        if missed < VISIBLE * len(prior.inputs) ** 2 * least * len(feature.nodes):
            return feature
    return finest


def improved(prior: Prior, samples: Samples, rows: int, steps: int) -> tuple[Prior, float]:
    judge = partial(evidence, prior, blocks(prior, samples.varied(rows)))
    coordinates, determined = most_likely(judge, prior.coordinates, steps)
    return replace(prior, coordinates=coordinates), determined
