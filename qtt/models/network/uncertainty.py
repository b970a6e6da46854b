"""How much a fitted network would vary with the noise, at the samples and between them."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from qtt.functions.function import Function
from qtt.network import rounding
from qtt.kernels import triangles
from qtt.kernels.compiler import Array, plain
from qtt.models.network.design import Design
from qtt.models.network.newton import Penalty, linearise
from qtt.models.network.problem import Problem
from qtt.models.network.shrinkage import Shrinkage
from qtt.models.network.tangent import Tangent, surroundings
from qtt.network.network import Network, apply, products
from qtt.spaces.space import Space

DRAWS = 64
UNDETERMINED = 1e4  # Past this inflation, some change in the function is invisible at the samples.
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

    def draw(self, rng: np.random.Generator) -> Function:
        """A deviation from the fit. It is linear in the tensors' changes, so its ranks double."""
        normal, network = rng.normal(size=max(each.shape[1] for each in self.draws)), self.network
        tensors = []
        for node, (tensor, draws) in enumerate(zip(network.tensors, self.draws, strict=True)):
            change = (draws @ normal).reshape(tensor.shape) if len(draws) else 0 * tensor
            # The second half of each rank carries the terms with one change at or below it.
            doubled = [child not in network.bare for child in network.tree.children[node]] or [False]
            halves = np.zeros((*(1 + twice for twice in doubled), 2))
            alone, passed = halves.copy(), halves
            alone[(0,) * len(doubled) + (1,)] = passed[(0,) * halves.ndim] = 1
            for legs in np.eye(len(doubled), dtype=int)[doubled]:
                passed[(*legs, 1)] = 1
            both = np.kron(passed, tensor) + np.kron(alone, change)
            tensors.append(tensor if node in network.bare else both)
        tensors[-1] = plain(tensors[-1][..., 1:])
        deviation = Function(self.space, rounding.admissible(network.with_tensors(tensors)))
        return deviation + float((self.offset_draws @ normal).sum()) if len(self.offset_draws) else deviation


@dataclass(frozen=True, eq=False)
class Linearised:
    """A fitted network as a linear model, on a part of the samples with this `share` of weight."""

    problem: Problem
    share: float
    network: Network
    shrinkage: Shrinkage | None

    def inflation(self) -> float:
        """The mean variance at new points over the noise variance.

        It is the variance at a sample left out, unless an explosion between samples makes it
        larger. Where there are cells the whole domain is checked, and else the widest gaps.
        """
        problem, tangent, space = self.problem, Tangent(self.network), self.problem.design.space
        factor, left_out = self._inverse_factor(tangent), 0.0
        for columns, part in problem.design.blocks(len(factor)):
            counts, features = problem.counts[columns], part.features_for(tangent.network)
            roots = np.sqrt(problem.weights[columns] / counts)
            jacobian = tangent.jacobian(features, roots, problem.fits_offset)
            triangles.multiply(factor, jacobian)
            leverages = np.einsum("ki,ki->i", jacobian, jacobian)
            left_out += counts @ (leverages / np.maximum(1 - leverages, 1e-12))
        result = left_out / problem.counts.sum()
        is_filled = all(axis.grid.domain == axis.variable.domain for axis in space.axes)
        if (len(space.axes) == 1 and not space.is_tensorized) or (
            space.is_tensorized and is_filled
        ):
            integral = np.square(factor[: tangent.size, : tangent.size] * tangent.lengths).sum()
            result = max(result, integral / space.outputs)
        elif (gaps := problem.design.in_gaps).count:
            # A new point is as likely to fall in any one gap as in another.
            features, ones = gaps.features_for(tangent.network), np.ones(gaps.count)
            changes = factor @ tangent.jacobian(features, ones, problem.fits_offset)
            result = max(result, np.square(changes).sum() / problem.design.count)
        return result if result < UNDETERMINED else EXPLOSIVE

    def variance(self, noise: float) -> TangentVariance:
        tangent, design = Tangent(self.network), self.problem.design
        steps = np.sqrt(noise) * self._inverse_factor(tangent).T
        if len(steps) > DRAWS:
            mixture = np.linalg.qr(np.random.default_rng(0).normal(size=(len(steps), DRAWS)))[0]
            steps = steps @ mixture * np.sqrt(len(steps) / DRAWS)
        network, tree, draws = tangent.network, self.network.tree, []
        for node, tensor in enumerate(network.tensors):
            change = tangent.change(node, steps) if node in tangent.ranges else np.empty((0, 0))
            # A tensor reads its own leaf's features, and those of its bare children.
            read = [(leg, c) for leg, c in enumerate(tree.children[node]) if c in network.bare]
            for leg, source in [(0, node), *read] if change.size else []:
                if (leaf := tree.leaf_at[source]) in design.mixing:
                    mixing = design.mixing[leaf][: tensor.shape[leg], : tensor.shape[leg]]
                    change = apply(mixing.T, change.reshape(*tensor.shape, -1), leg)
                    change = change.reshape(tensor.size, -1)
            draws.append(change)
        space, offset_draws = design.space_of(network), steps[tangent.size :]
        return TangentVariance(space, design.unmixed(network), tuple(draws), offset_draws)

    def _inverse_factor(self, tangent: Tangent) -> Array:
        """Lower triangular F with FᵀF the inverse of the penalised Gauss-Newton matrix."""
        problem = self.problem
        matrix = linearise(problem, tangent, np.zeros(problem.design.count))[0] / self.share
        matrix += Penalty(tangent, self.shrinkage, len(matrix)).matrix
        # The floor gives what no sample sees a huge variance, and not an infinite one.
        floor = np.r_[tangent.lengths**2, [1.0] * problem.fits_offset] * problem.n
        np.fill_diagonal(matrix, matrix.diagonal() * (1 + 1e-11) + 1e-11 * floor + 1e-100)
        return plain(lapack.dtrtri(np.linalg.cholesky(matrix), lower=1)[0])
