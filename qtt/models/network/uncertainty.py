"""How much a fitted network would vary with the noise, at the samples and between them."""

from dataclasses import dataclass

import numpy as np

from qtt.functions.function import Function
from qtt.inference.gaussian import Gaussian
from qtt.inference.leave_one_out import freedoms
from qtt.kernels.compiler import Array
from qtt.models.network.design import Design
from qtt.models.network.newton import Penalty, linearise
from qtt.models.network.problem import Problem
from qtt.models.network.shrinkage import Shrinkage
from qtt.models.network.tangent import Tangent, differential, surroundings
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
        """A deviation from the fit."""
        normal = rng.normal(size=max(each.shape[1] for each in self.draws))
        changes = [
            (draws @ normal).reshape(tensor.shape) if len(draws) else np.zeros(tensor.shape)
            for tensor, draws in zip(self.network.tensors, self.draws, strict=True)
        ]
        offset = sum(float(row @ normal) for row in self.offset_draws)
        return Function(self.space, differential(self.network, changes)) + offset


@dataclass(frozen=True, eq=False)
class Linearised:
    """A fitted network as a linear model, on a part of the samples with this `share` of weight."""

    problem: Problem
    share: float
    network: Network
    shrinkage: Shrinkage | None

    def inflation(self, noise: float) -> float:
        """The mean variance at new points over the noise variance.

        It is the variance at a sample left out, unless an explosion between samples makes it
        larger. Where cells fill the domain all of it is checked, and else its gaps and ends.
        """
        problem, tangent, space = self.problem, Tangent(self.network), self.problem.design.space
        posterior = self._posterior(tangent)
        leverages = self._leverages(tangent, posterior)
        result = (leverages / freedoms(leverages, problem.counts)).sum() / problem.counts.sum()
        limit = UNDETERMINED
        if problem.design.is_filled:
            # The constant is held: the network may be able to trade places with it unseen.
            own = posterior.root[: tangent.size, : tangent.size]
            integral = np.square(own * tangent.lengths).sum()
            # The risk is weighted, and the variance is least where the weight is most.
            weighting = leverages.sum() / np.sum(leverages * problem.counts / problem.weights)
            result = max(result, integral / space.outputs * min(weighting, 1))
        # Whitened features span only the samples' own values, and so miss the gaps.
        if not (problem.design.is_filled and (space.is_tensorized or len(space.axes) == 1)):
            gaps = problem.design.in_gaps
            features, ones = gaps.features_for(tangent.network), np.ones(gaps.count)
            variances = posterior.forms(tangent.jacobian(features, ones, problem.fits_offset))
            result = max(result, float(problem.design.gap_inflation(variances, noise)))
            # A high degree is unsure at the outermost samples, though the rest may confirm it.
            is_plain = not (space.is_tensorized or any(v.categories for v in space.variables))
            limit *= UNDETERMINED if is_plain and 2 * leverages.sum() < len(leverages) else 1
        return result if result < limit else EXPLOSIVE

    def variance(self, noise: float) -> TangentVariance:
        tangent, design = Tangent(self.network), self.problem.design
        steps = np.sqrt(noise) * self._posterior(tangent).root.T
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

    def _leverages(self, tangent: Tangent, posterior: Gaussian) -> Array:
        problem, leverages = self.problem, np.empty(self.problem.design.count)
        for columns, part in problem.design.blocks(len(posterior.root)):
            features, roots = part.features_for(tangent.network), np.sqrt(problem.weights[columns])
            jacobian = tangent.jacobian(features, roots, problem.fits_offset)
            leverages[columns] = posterior.forms(jacobian)
        return leverages

    def _posterior(self, tangent: Tangent) -> Gaussian:
        """That of the tangent's coordinates, from the penalised Gauss-Newton matrix."""
        problem = self.problem
        matrix = linearise(problem, tangent, np.zeros(problem.design.count))[0] / self.share
        matrix += Penalty(tangent, self.shrinkage, len(matrix)).matrix
        # The floor gives what no sample sees a huge variance, and not an infinite one.
        floor = np.r_[tangent.lengths**2, [1.0] * problem.fits_offset] * problem.n
        np.fill_diagonal(matrix, matrix.diagonal() * (1 + 1e-11) + 1e-11 * floor + 1e-100)
        return Gaussian(matrix)
