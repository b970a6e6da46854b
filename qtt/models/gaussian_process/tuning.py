"""Choose the prior that makes the samples most likely."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np

from qtt.data.samples import Samples
from qtt.inference.marginal_likelihood import most_likely
from qtt.inference.ridge import likeliest_ratio
from qtt.models.gaussian_process.evidence import blocks, evidence
from qtt.models.gaussian_process.inputs import Input, with_trends
from qtt.models.gaussian_process.jumps import Jump, found_jumps, is_sharp
from qtt.models.gaussian_process.prior import Prior, covariances
from qtt.models.gaussian_process.screening import FEW_INPUTS, major_inputs

ROUNDS = ((600, 2), (1100, 3), (2400, 14))  # The most rows and steps of each.
SIZES = (16, 24, 40, 64, 112)  # The numbers of features on offer to an input.
ROWS_PER_NAT = 500  # A gain of one nat in so many rows is not worth a step of tuning.
MINOR_SIZE = 10
KNOT_ROWS = 5000
VISIBLE = 0.02  # Of the noise in a cell, times the inputs squared: many inputs make features dear.


def tune(
    samples: Samples, rounds: tuple[tuple[int, int], ...] = ROUNDS, may_jump: bool = True
) -> tuple[Prior, float]:
    """The most likely prior, and how many of its settings the samples determined.

    Each round shows the next which inputs interact, how many features they need, and which
    samples are close.
    """
    some = samples.varied(KNOT_ROWS)
    suited, count = cache(partial(Input.suited, some)), len(some.variables)
    first = MINOR_SIZE if count > FEW_INPUTS else SIZES[0]
    inputs = [suited(column, (), first) for column in range(count)]
    major = major_inputs(samples, inputs)
    minor = tuple(feature for feature in inputs if feature.column not in major)
    prior = Prior.usual(with_trends([suited(k, (), SIZES[0]) for k in major], some), minor)
    prior = _started(prior, samples.varied(rounds[0][0]))
    prior, determined = improved(prior, samples, *rounds[0])

    jumps: list[list[Jump]] = [[] for _ in major]
    names = 0.0
    if may_jump:
        jumps, names = found_jumps(prior, blocks(prior, samples.varied(rounds[-1][0])))
    sizes = [size for size in SIZES if size <= max(len(samples.x) / 4, SIZES[1])]
    for rows, steps in rounds[1:]:
        # Only a part whose variance, over all samples, passes the noise of one can be seen.
        least = prior.noise / samples.n
        ladders = [partial(suited, k, tuple(own)) for k, own in zip(major, jumps, strict=True)]
        resolving = [_resolving(prior, k, own, sizes, least) for k, own in enumerate(ladders)]
        interacting = [k for k in prior.interacting if prior.amplitude * prior.variation(k) > least]
        prior = replace(prior, inputs=with_trends(resolving, some), interacting=tuple(interacting))
        prior, determined = improved(prior, samples, rows, steps)
        jumps = [own if is_sharp(prior, k) else [] for k, own in enumerate(jumps)]
    return replace(prior, names=names + np.log1p(len(minor))), determined


def _started(prior: Prior, samples: Samples) -> Prior:
    """With lines as steep as the likeliest ridge regression has them.

    Collinear inputs may need huge slopes, towards which no gradient at the usual ones points.
    """
    roots, rows = np.sqrt(samples.weights), len(samples.x)
    lines = np.array([own.read_off(own.line, samples.x) for own in prior.inputs + prior.minor])
    lines, y = lines * roots, roots * samples.y[:, 0]
    ratio, noise = likeliest_ratio(lines @ lines.T, lines @ y, y @ y, rows)
    steepness = np.log(ratio * noise * len(lines)) - 1
    return prior.steeper(steepness) if steepness > 0 else prior


def _resolving(
    prior: Prior, position: int, ladder: Callable[[int], Input], sizes: list[int], least: float
) -> Input:
    """The input of the first size at which the prior expects no visible detail within a cell."""
    finest = ladder(sizes[-1])
    curve, factor = covariances(finest, prior.settings[[position]])[:, 0]
    covariance = curve + prior.amplitude * factor * (position in prior.interacting)
    for feature in map(ladder, sizes[:-1]):
        kept = np.linalg.qr(feature.axis.basis(finest.nodes).T)[0]
        missed = (covariance.trace() - np.vdot(kept, covariance @ kept)) / len(covariance)
        if missed < VISIBLE * len(prior.inputs) ** 2 * least * len(feature.nodes):
            return feature
    return finest


def improved(prior: Prior, samples: Samples, rows: int, steps: int) -> tuple[Prior, float]:
    some = samples.varied(rows)
    judge, small = partial(evidence, prior, blocks(prior, some)), 1 + len(some.x) / ROWS_PER_NAT
    coordinates, determined = most_likely(judge, prior.coordinates, steps, small)
    return replace(prior, coordinates=coordinates), determined
