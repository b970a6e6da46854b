"""Levenberg-Marquardt on all tensors at once. It converges where sweeps crawl."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack

from qtt.kernels.compiler import Array
from qtt.learning.lowrank.environments import Problem
from qtt.learning.lowrank.tangent import Tangent
from qtt.network.network import Network


@dataclass(frozen=True, eq=False)
class Model:
    """A network plus a constant, with its residuals and their weighted sum of squares.

    The constant is apart so that a product of factors stays rank one whatever the origin of y.
    """

    network: Network
    offset: float
    residuals: Array
    squares: float

    @staticmethod
    def of(problem: Problem, network: Network, offset: float = 0.0) -> "Model":
        residuals = problem.residuals(network) - offset
        return Model(network, offset, residuals, problem.squares(residuals))


def shifted(problem: Problem, offset: float) -> Problem:
    """The problem that is left for the network."""
    return replace(problem, targets=problem.targets - offset) if offset else problem


def linearise(
    problem: Problem, tangent: Tangent, residuals: Array, offset: bool
) -> tuple[Array, Array]:
    """The Gauss-Newton matrix and the gradient, summed over blocks of samples."""
    size = tangent.size + offset
    matrix, gradient = np.zeros((size, size)), np.zeros(size)
    for columns, part in problem.design.blocks(size):
        roots = np.sqrt(problem.weights[columns])
        jacobian = tangent.jacobian(part.features_for(tangent.network), roots, offset)
        matrix += jacobian @ jacobian.T
        gradient += jacobian @ (roots * residuals[columns])
    return matrix, gradient


def polish(problem: Problem, model: Model, steps: int, tol: float, offset: bool) -> Model:
    """Take up to so many steps, until one gains less than the share `tol` of the squares."""
    caution = 1e-2
    for _ in range(steps):
        tangent = Tangent(model.network)
        matrix, gradient = linearise(problem, tangent, model.residuals, offset)
        diagonal, before = matrix.diagonal().copy(), model.squares
        # A coordinate turns a unit vector, so damping in proportion to the squares bounds angles.
        while caution < 1e4:
            np.fill_diagonal(matrix, diagonal * (1 + 1e-12) + caution * before)
            _, step, failed = lapack.dposv(matrix.T, gradient)
            moved_offset = model.offset + (step[-1] if offset else 0.0)
            if not failed:
                trial = Model.of(problem, tangent.moved(step), moved_offset)
                if trial.squares < before:
                    model, caution = trial, caution / 4
                    break
            caution *= 8
        if model.squares >= before * (1 - tol):
            break
    return model
