"""How much a fitted network would vary with the noise, at the samples and between them."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack

from qtt.kernels.compiler import Array
from qtt.learning.lowrank.design import Design
from qtt.learning.lowrank.environments import Problem
from qtt.learning.lowrank.newton import linearise
from qtt.learning.lowrank.tangent import Tangent, surroundings
from qtt.network.network import Network, products
from qtt.spaces.space import Space

DRAWS = 64
UNDETERMINED = 1e4  # Past this spread, some change in the function is invisible at the samples.
EXPLOSIVE = 1e60


@dataclass(frozen=True, eq=False)
class TangentVariance:
    """The variance of a network whose tensors jointly change by `draws` times a normal vector.

    `draws` has for each node an array (entries of its tensor, number of draws), or an empty one.
    `offset_draws` has a row for the constant added to the network, if that was fitted.
    """

    space: Space
    network: Network
    draws: tuple[Array, ...]
    offset_draws: Array

    def __post_init__(self) -> None:
        sizes = [(len(d), t.size) for d, t in zip(self.draws, self.network.tensors, strict=True)]
        if self.network.sizes != self.space.sizes or any(a not in (0, b) for a, b in sizes):
            raise ValueError("The variance does not fit its network.")

    def __call__(self, points: Array) -> Array:
        design = Design(self.space, points)
        variance = np.empty(design.count)
        for columns, part in design.blocks(DRAWS + max(map(len, self.draws))):
            changes = self.offset_draws.sum(axis=0)[:, None] + sum(
                self.draws[node].T @ products([inputs, above])
                for node, inputs, above in surroundings(
                    self.network, part.features_for(self.network)
                )
                if len(self.draws[node])
            )
            variance[columns] = np.square(changes).sum(axis=0)
        return variance if self.space.outputs == 1 else variance.reshape(self.space.outputs, -1).T


def spread(problem: Problem, counts: Array, network: Network, offset: bool) -> float:
    """The mean variance at new points over the noise variance.

    It is the larger of the variance at a sample left out and, where cells could hide an explosion
    from the samples, the variance integrated over the domain.
    """
    tangent, design = Tangent(network), problem.design
    factor = _inverse_factor(problem, tangent, offset)
    left_out = 0.0
    for columns, part in design.blocks(len(factor)):
        roots = np.sqrt(problem.weights[columns] / counts[columns])
        jacobian = tangent.jacobian(part.features_for(tangent.network), roots, offset)
        scaled = blas.dtrmm(1.0, factor, jacobian.T, side=1, lower=1, trans_a=1, overwrite_b=1)
        leverages = np.einsum("ik,ik->i", scaled, scaled)
        left_out += counts[columns] @ (leverages / np.maximum(1 - leverages, 1e-12))
    result = left_out / counts.sum()
    if len(design.space.axes) == 1 or len(design.space.places) > len(design.space.axes):
        integral = np.square(factor[:, : tangent.size] * _lengths(tangent)).sum()
        result = max(result, integral / design.space.outputs)
    return result if result < UNDETERMINED else EXPLOSIVE


def variance(
    problem: Problem, space: Space, network: Network, offset: bool, noise: float
) -> TangentVariance:
    """The variance of a network fitted in `problem`, as a function on `space`."""
    tangent, design = Tangent(network), problem.design
    steps = np.sqrt(noise) * _inverse_factor(problem, tangent, offset).T
    if len(steps) > DRAWS:
        mixture = np.linalg.qr(np.random.default_rng(0).normal(size=(len(steps), DRAWS)))[0]
        steps = steps @ mixture * np.sqrt(len(steps) / DRAWS)
    draws = []
    for node, (tensor, leaf) in enumerate(
        zip(tangent.network.tensors, network.tree.leaf_at, strict=True)
    ):
        change = tangent.change(node, steps) if node in tangent.ranges else np.empty((0, 0))
        if change.size and leaf in design.mixing:
            mixing = design.mixing[leaf][: len(tensor), : len(tensor)]
            change = (mixing.T @ change.reshape(len(tensor), -1)).reshape(change.shape)
        draws.append(change)
    return TangentVariance(
        space, design.unmixed(tangent.network), tuple(draws), steps[tangent.size :]
    )


def _lengths(tangent: Tangent) -> Array:
    """The tangent's lengths, but none so small that its coordinate is rounding error."""
    return np.maximum(tangent.lengths, 1e-14 * tangent.lengths.max())


def _inverse_factor(problem: Problem, tangent: Tangent, offset: bool) -> Array:
    """Lower triangular F with FᵀF the inverse of the Gauss-Newton matrix."""
    matrix = linearise(problem, tangent, np.zeros(problem.design.count), offset)[0]
    floor = np.r_[_lengths(tangent) ** 2, [1.0] * offset] * len(problem.weights)
    np.fill_diagonal(matrix, matrix.diagonal() * (1 + 1e-11) + 1e-11 * floor)
    return lapack.dtrtri(np.linalg.cholesky(matrix), lower=1)[0]
