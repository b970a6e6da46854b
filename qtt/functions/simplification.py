"""Rounding a function within a tolerance over its domain."""

from __future__ import annotations

from dataclasses import replace
from math import prod
from typing import TYPE_CHECKING

import numpy as np

from qtt.functions.integrals import root_mean_square
from qtt.functions.windows import confining, is_plain, share, without_padding
from qtt.network import rounding
from qtt.network.factors import needed, pseudoinverse
from qtt.network.network import Network
from qtt.spaces.bases import Legendre
from qtt.spaces.quadrature import gram_root
from qtt.spaces.space import Axis

if TYPE_CHECKING:
    from qtt.functions.function import Function

NEAR_PRECISION = 1e-13
KEPT_DEGREE = 7  # Derivatives need the low degrees, however little they add to the values.
LOUD_PADDING = 8  # Padding this much larger than the function would drown it in rounding errors.


def tidy(f: Function) -> Function:
    """An exact sum or product without the ranks that it does not need."""
    return rounded(f, NEAR_PRECISION) if f.loose else f


def rounded(f: Function, tol: float, max_rank: int | None = None) -> Function:
    """A function of lower ranks and degrees, within `tol` unless `max_rank` cuts deeper."""
    if all(map(is_plain, f.space.axes)):
        return _truncated(f, f.network, tol, max_rank)
    # Without digits, a change of basis makes the features orthonormal on the domain.
    whitening = {
        leaves[0]: confining(axis, leaves, gram_root, -0.5).cores[0][0, :, :, 0]
        for axis, leaves in zip(f.space.axes, f.space.leaves, strict=True)
        if not axis.grid.level and not is_plain(axis)
    }
    size = root_mean_square(f) * prod(
        share(axis) ** 0.5 for axis in f.space.axes if axis.grid.level
    )
    # The padding may continue the function at no cost in rank, or cost more than zeros would.
    results: list[Function] = []
    for network in dict.fromkeys([without_padding(f), f.network]):
        network = network.transformed(whitening)
        whole = rounding.norm(network)
        if not results or whole <= LOUD_PADDING * size:
            results.append(_truncated(f, network, tol * size / (whole or 1), max_rank))
    best = min(results, key=lambda result: result.complexity)
    inverses = {leaf: pseudoinverse(matrix) for leaf, matrix in whitening.items()}
    return best.with_network(best.network.transformed(inverses))


def _truncated(f: Function, network: Network, tol: float, max_rank: int | None) -> Function:
    high = [column for column, axis in enumerate(f.space.axes) if _may_lose_degrees(axis)]
    if not high:
        return f.with_network(rounding.truncate(network, tol, max_rank))
    network, spectra = rounding.canonical(network)
    error = tol / 2 * rounding.norm(network) / np.sqrt(len(high))
    axes, cuts = {}, {}
    for column in high:
        leaf = f.space.leaves[column][-1]
        norms = rounding.feature_norms(network, spectra, leaf)
        degree = max(KEPT_DEGREE, needed(norms, error) - 1)
        axes[column] = replace(f.space.axes[column], basis=Legendre(degree))
        cuts[leaf] = np.eye(degree + 1, len(norms))
    return f.with_network(rounding.truncate(network.transformed(cuts), tol / 2, max_rank), axes)


def _may_lose_degrees(axis: Axis) -> bool:
    whitened = not axis.grid.level and not is_plain(axis)
    return isinstance(axis.basis, Legendre) and axis.basis.degree > KEPT_DEGREE and not whitened
