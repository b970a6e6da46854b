"""How likely a table's samples are under a prior, and how that changes with its coordinates."""

from dataclasses import dataclass, replace

import numpy as np

from qtt.kernels.compiler import Array
from qtt.learning.samples import Samples
from qtt.learning.surfaces.inputs import Input
from qtt.learning.surfaces.likelihood import Evidence, Gaussian, neighbourhoods
from qtt.learning.surfaces.prior import LOUDNESS, Prior

BLOCK_ROWS = 400


@dataclass(frozen=True, eq=False)
class Block:
    """Some samples, with each input's cardinal functions and trend at them."""

    cardinals: list[Array]
    trends: Array
    samples: Samples


def blocks(prior: Prior, samples: Samples) -> list[Block]:
    """The samples in groups that the prior takes to be close."""
    places = np.zeros(samples.x.shape)
    for column in prior.interacting:
        feature = prior.inputs[column]
        scale = feature.ranks if feature.line.any() else feature.nodes
        places[:, column] = feature.read_off(scale, samples.x[:, column]) * prior.stretch(column)
    cardinals = list(map(Input.cardinal, prior.inputs, samples.x.T))
    names, trends = ("x", "y", "weights", "counts", "scatter"), prior.trends(samples.x)
    return [
        Block(
            [part[rows] for part in cardinals],
            trends[:, rows],
            replace(samples, **{name: getattr(samples, name)[rows] for name in names}),
        )
        for rows in neighbourhoods(places, BLOCK_ROWS)
    ]


def evidence(prior: Prior, blocks: list[Block], coordinates: Array) -> Evidence:
    """The evidence for a prior moved to these coordinates."""
    prior = replace(prior, coordinates=coordinates)
    covariances, slopes = zip(*map(prior.with_slopes, range(len(prior.inputs))), strict=True)
    first, *rest = (_of_block(prior, covariances, slopes, block) for block in blocks)
    return sum(rest, first)


def _of_block(
    prior: Prior, covariances: tuple[Array, ...], slopes: tuple[Array, ...], block: Block
) -> Evidence:
    samples, cardinals = block.samples, block.cardinals
    factors = {c: cardinals[c] @ covariances[c][1] @ cardinals[c].T for c in prior.interacting}
    product = np.full((len(samples.x),) * 2, prior.amplitude)
    for factor in factors.values():
        product *= factor
    noise = prior.noise * prior.loudness(block.trends)
    curves = [part @ pair[0] for part, pair in zip(cardinals, covariances, strict=True)]
    covariance = np.hstack(curves) @ np.hstack(cardinals).T + product + 1
    covariance[np.diag_indices(len(noise))] += noise / samples.weights
    gaussian = Gaussian(covariance, samples.y[:, 0])
    dual, by_covariance = gaussian.dual, gaussian.by_covariance()

    gradient = np.empty(prior.settings.shape)
    pulls = np.empty((len(dual), *gradient.shape))
    for column, (cardinal, (of_curve, of_factor)) in enumerate(zip(cardinals, slopes, strict=True)):
        gradient[column] = np.tensordot(of_curve, cardinal.T @ (by_covariance @ cardinal))
        pulls[:, column] = cardinal @ (of_curve @ (dual @ cardinal)).T
        if column in factors:
            others = np.divide(product, factors[column], out=factors[column])
            pushed = others @ (dual[:, None] * cardinal)
            pulls[:, column] += np.einsum("sij,ij->is", cardinal @ of_factor, pushed)
            others *= by_covariance
            gradient[column] += np.tensordot(of_factor, cardinal.T @ (others @ cardinal))
    gradient = prior.by_coordinates(gradient, np.array([np.vdot(by_covariance, product), 0]))
    pulls = prior.by_coordinates(pulls, np.outer(product @ dual, [1, 0]))

    by_noise, shares = _log_noise_slopes(prior, block.trends), noise / samples.weights
    gradient += (by_covariance.diagonal() * shares) @ by_noise
    pulls += (shares * dual)[:, None] * by_noise
    return gaussian.evidence(gradient, pulls) + _of_repeats(samples, noise, by_noise)


def _log_noise_slopes(prior: Prior, trends: Array) -> Array:
    """The derivatives of each row's log noise by the coordinates."""
    by_settings = np.zeros((trends.shape[1], *prior.settings.shape))
    by_settings[:, :, LOUDNESS] = trends.T
    return prior.by_coordinates(by_settings, np.tile([0, 1], (len(by_settings), 1)))


def _of_repeats(samples: Samples, noise: Array, by_noise: Array) -> Evidence:
    """What repeated inputs say of the noise. Mere copies of one observation say nothing."""
    rows = samples.scatter[:, 0] > 1e-20 * samples.weights
    repeats, squares = samples.counts[rows] - 1, samples.scatter[rows, 0] / noise[rows]
    return Evidence(
        (repeats @ np.log(noise[rows]) + squares.sum()) / 2,
        (repeats - squares) / 2 @ by_noise[rows],
        (repeats + squares) / 4 * by_noise[rows].T @ by_noise[rows],
    )
