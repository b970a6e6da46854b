"""Minimisers of the L² contrast in one variable: the counts' projections, cut to low ranks."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from qtt.functions.function import Function
from qtt.inference import akaike
from qtt.inference.estimates import Estimate
from qtt.kernels.compiler import Array
from qtt.network import rounding
from qtt.network.decomposition import decompose
from qtt.network.network import Network
from qtt.selection import weights
from qtt.selection.complexities import dimension
from qtt.spaces.space import Axis, Space

RANKS = (1, 2, 3, 4, 6, 8, 12, 16, 32, 64, 1024)
READINGS = 2**16  # The fewest places over the domain at which a polynomial is read.


def subcells(axis: Axis) -> Array:
    """The edges on (0, 1) between which `projected` needs masses."""
    parts = max(READINGS // axis.grid.count, 4 * axis.basis.size) if axis.basis.size > 1 else 1
    return np.linspace(0, 1, axis.grid.count * parts + 1)


def projected(masses: Array, axis: Axis) -> Array:
    """The coefficients (cells, features) of the density nearest to the masses of `subcells`."""
    masses = masses.reshape(axis.grid.count, -1)
    places = (np.arange(masses.shape[1]) + 0.5) / masses.shape[1]
    return np.sqrt(axis.grid.count) * masses @ axis.basis(places).T


def estimates(
    masses: Array, axis: Axis, most_rank: int, n: float, rival: float
) -> Iterator[Estimate]:
    """The candidates of one level and degree, from rank 1 up. Their risks are those on (0, 1).

    The L² contrast of a tall peak is too noisy to rule out a crude histogram. So a histogram's
    surcharge is the nats by which its likelihood, on `n` new samples, trails a `rival`.
    """
    space, whole = Space((axis,)), projected(masses, axis)
    splits = [(0, 2)] * axis.grid.level + [(1, axis.basis.size)]
    network, spectra = rounding.canonical(Network.from_cores(decompose(whole, splits, 0.0)))
    for step, rank in enumerate(RANKS):
        cut = rounding.admissible(rounding.leading(network, dict.fromkeys(spectra, rank)))
        coefficients = cut.dense().ravel()
        risk = float(coefficients @ (coefficients - 2 * whole.ravel()))
        model_weight = weights.of_counts([axis.grid.level, axis.basis.size - 1, step])
        dof, lag = dimension(cut.shapes), 0.0
        if np.isfinite(rival):
            heights = np.maximum(np.sqrt(axis.grid.count) * coefficients, 1 / n)
            lag = max(float(rival - n * masses @ np.log(heights) + dof), 0.0)
        function = partial(Function, space, cut.scaled(1 / np.ptp(axis.variable.domain)))
        estimate = akaike.estimate("projection", risk, dof, model_weight, function, lag)
        yield replace(estimate, is_network=True)
        if rank >= min(most_rank, max(map(len, spectra.values()), default=1)):
            return
