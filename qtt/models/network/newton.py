"""Levenberg-Marquardt on all tensors at once. It converges where sweeps crawl."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from qtt.execution.executor import total
from qtt.inference.gaussian import Gaussian
from qtt.kernels.compiler import Array
from qtt.models.network.design import Design
from qtt.models.network.problem import Model, Problem
from qtt.models.network.shrinkage import Shrinkage
from qtt.models.network.tangent import Tangent
from qtt.network.network import Network
from qtt.selection.criterion import ROUNDING_RISK


class Penalty:
    """A shrinkage's penalty near one network, and its derivatives along the tangent."""

    def __init__(self, tangent: Tangent, shrinkage: Shrinkage | None, size: int) -> None:
        self.ridges: dict[int, Array] = {}
        self.matrix, self.gradient = np.zeros((size, size)), np.zeros(size)
        if shrinkage is None:
            return
        for node, span in tangent.ranges.items():
            tensor, values = tangent.network.tensors[node], tangent.spectra[node]
            directions, rank = tangent.directions[node], len(values)
            ridge = (shrinkage.ridge(tensor * values) * values**2).reshape(-1, rank)
            for column in range(rank):
                rows = slice(span.start + column, span.stop, rank)
                self.matrix[rows, rows] = (directions * ridge[:, column]) @ directions.T
            self.gradient[span] = (directions @ (ridge * tensor.reshape(-1, rank))).ravel()
            self.ridges[node] = ridge.ravel()

    def __call__(self, network: Network) -> float:
        return sum(
            ridge @ network.tensors[node].ravel() ** 2 for node, ridge in self.ridges.items()
        )


def linearise(problem: Problem, tangent: Tangent, residuals: Array) -> tuple[Array, Array]:
    """The Gauss-Newton matrix and the gradient, summed over blocks of samples."""

    def of_block(block: tuple[Array | slice, Design]) -> tuple[Array, Array]:
        columns, part = block
        roots = np.sqrt(problem.weights[columns])
        jacobian = tangent.jacobian(part.features_for(tangent.network), roots, problem.fits_offset)
        return jacobian @ jacobian.T, jacobian @ (roots * residuals[columns])

    return total(of_block, problem.design.blocks(tangent.size + problem.fits_offset))


def polish(problem: Problem, model: Model, steps: int, tol: float) -> Model:
    """Take up to so many steps, until one gains less than the share `tol` of the objective."""
    damping = 1e-4
    for step in range(steps):
        tangent = Tangent(model.network)
        matrix, gradient = linearise(problem, tangent, model.residuals)
        shrinkage = problem.shrinkage(model)
        penalty = Penalty(tangent, shrinkage, len(matrix))
        matrix += penalty.matrix
        diagonal = matrix.diagonal() * (1 + 1e-12)
        before = after = model.squares + penalty(tangent.network)
        # A coordinate turns a unit vector, so damping in proportion to the squares bounds angles.
        while after >= before and damping < 1e4:
            np.fill_diagonal(matrix, diagonal + damping * max(model.squares, ROUNDING_RISK))
            with suppress(np.linalg.LinAlgError):  # More damping mends that.
                move = Gaussian(matrix.copy(), gradient - penalty.gradient)
                offset = model.offset + (move.solution[-1] if problem.fits_offset else 0.0)
                trial = problem.model(tangent.moved(move.solution), offset)
                after = min(before, trial.squares + penalty(trial.network))
            damping *= 8
        if after >= before:
            break
        model, damping = trial, damping / 64
        if shrinkage:
            # tr A⁻¹P, where the penalty P has a block for each node and is 0 elsewhere.
            blocks = (
                (move.root[s.start :, s], penalty.matrix[s, s]) for s in tangent.ranges.values()
            )
            held = float(sum(np.vdot(root.T @ root, block) for root, block in blocks))
            model = replace(model, dof=min(len(matrix) - held, problem.design.count))
        if step and after > before * (1 - tol):
            break
    return model
