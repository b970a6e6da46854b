"""Choose the prior that makes the samples most likely."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from qtt.kernels.compiler import Array
from qtt.learning.samples import Samples
from qtt.learning.surfaces.inputs import Input
from qtt.learning.surfaces.likelihood import Evidence, Gaussian, most_likely, neighbourhoods
from qtt.learning.surfaces.prior import OWN_DEVIATIONS, Prior, by_coordinates

BLOCK_ROWS = 400
ROUNDS = ((1600, 4), (4000, 20))  # The most rows and steps of each round.
FEWEST_FEATURES, MOST_FEATURES = 32, 96
KNOT_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Block:
    """Some samples: each input's cardinal functions at them, their outputs and their weights."""

    cardinals: list[Array]
    y: Array
    weights: Array


def tune(samples: Samples) -> tuple[Prior, float]:
    """The most likely prior, and how many of its coordinates the samples determined.

    A short first round shows which inputs matter. The second gives the features to those, and
    groups the samples that are close in them.
    """
    count = len(samples.variables)
    coordinates = np.zeros((count + 1) * len(OWN_DEVIATIONS) + 2)
    interacting = tuple(range(count))
    for rows, steps in ROUNDS:
        prior, subset = _prior(samples, interacting, coordinates), samples.thinned(rows)
        judge = partial(evidence, prior, subset, blocks(prior, subset))
        coordinates, determined = most_likely(judge, coordinates, steps)
        prior = replace(prior, coordinates=coordinates)
        # An input leaves the product if its part in it, over all samples, is below one's noise.
        visible = prior.amplitude * subset.n / prior.noise
        interacting = tuple(c for c in interacting if prior.variation(c) * visible > 1)
    return prior, determined


def _prior(samples: Samples, interacting: tuple[int, ...], coordinates: Array) -> Prior:
    across = 2 * len(samples.x) ** (1 / max(len(interacting), 2))
    size = int(np.clip(across, FEWEST_FEATURES, MOST_FEATURES))
    columns = samples.thinned(KNOT_ROWS).x.T
    inputs = tuple(map(partial(Input.suited, most_features=size), samples.variables, columns))
    return Prior(inputs, interacting, coordinates)


def blocks(prior: Prior, samples: Samples) -> list[Block]:
    """The samples in groups that the prior takes to be close."""
    cardinals = list(map(Input.cardinal, prior.inputs, samples.x.T))
    places = np.zeros(samples.x.shape)
    for column in prior.interacting:
        places[:, column] = cardinals[column] @ prior.inputs[column].ranks * prior.stretch(column)
    return [
        Block([part[rows] for part in cardinals], samples.y[rows, 0], samples.weights[rows])
        for rows in neighbourhoods(places, BLOCK_ROWS)
    ]


def evidence(prior: Prior, samples: Samples, blocks: list[Block], coordinates: Array) -> Evidence:
    """The evidence for a prior moved to these coordinates."""
    prior = replace(prior, coordinates=coordinates)
    slopes = [prior.slopes(column) for column in range(len(prior.inputs))]
    return sum((_of_block(prior, slopes, block) for block in blocks), _of_repeats(prior, samples))


def _of_repeats(prior: Prior, samples: Samples) -> Evidence:
    """What repeated inputs say of the noise. Mere copies of one observation say nothing."""
    repeats = (samples.counts - 1)[samples.scatter[:, 0] > 1e-20 * samples.weights].sum()
    squares = samples.scatter.sum() / prior.noise
    by_noise = by_coordinates(np.zeros(prior.settings.shape), np.array([0.0, 1.0]))
    return Evidence(
        (repeats * np.log(prior.noise) + squares) / 2,
        (repeats - squares) / 2 * by_noise,
        (repeats + squares) / 4 * np.outer(by_noise, by_noise),
    )


def _of_block(prior: Prior, slopes: list[Array], block: Block) -> Evidence:
    def factor(column: int) -> Array:
        return block.cardinals[column] @ prior.covariances[column][1] @ block.cardinals[column].T

    product, noise = np.full((len(block.y),) * 2, prior.amplitude), prior.noise / block.weights
    for column in prior.interacting:
        product *= factor(column)
    curves = [part @ pair[0] for part, pair in zip(block.cardinals, prior.covariances, strict=True)]
    covariance = 1 + np.hstack(curves) @ np.hstack(block.cardinals).T + product + np.diag(noise)
    gaussian = Gaussian(covariance, block.y)
    dual, by_covariance = gaussian.dual, gaussian.by_covariance()

    gradient = np.empty(prior.settings.shape)
    pulls = np.empty((len(dual), *gradient.shape))
    for column, (cardinal, slope) in enumerate(zip(block.cardinals, slopes, strict=True)):
        gradient[column] = np.tensordot(slope[:, 0], cardinal.T @ (by_covariance @ cardinal))
        pulls[:, column] = cardinal @ (slope[:, 0] @ (dual @ cardinal)).T
        if column in prior.interacting:
            others = product / factor(column)
            pushed = others @ (dual[:, None] * cardinal)
            pulls[:, column] += np.einsum("sij,ij->is", cardinal @ slope[:, 1], pushed)
            others *= by_covariance
            gradient[column] += np.tensordot(slope[:, 1], cardinal.T @ (others @ cardinal))
    by_scales = np.array([np.vdot(by_covariance, product), by_covariance.diagonal() @ noise])
    return gaussian.evidence(
        by_coordinates(gradient, by_scales),
        by_coordinates(pulls, np.c_[product @ dual, noise * dual]),
    )
