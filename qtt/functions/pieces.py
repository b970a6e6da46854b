"""A train from the cells that bisection leaves."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qtt.kernels.compiler import Array
from qtt.network.decomposition import needed, row_space
from qtt.spaces.bases import refinement

NODES = 20  # The Gauss nodes of a cell. An even number spares its middle, where 0/0 often lies.


class Level(NamedTuple):
    """The cells sampled at one level: their polynomials, their weights, and which were not done.

    Those are `mixing` times the cells that were halved, or without it are themselves these cells.
    `points` are the nodes of the cells that were done.
    """

    coefficients: Array
    weights: Array
    going: Array
    mixing: Array | None
    points: Array


class Pieces(NamedTuple):
    """Functions of one variable as a train, whose first rank runs over the functions.

    `error` estimates their relative error, and `points` tell any two combinations of them apart.
    """

    cores: list[Array]
    error: float
    points: Array

    @property
    def level(self) -> int:
        return len(self.cores) - 1

    @property
    def degree(self) -> int:
        return int(self.cores[-1].shape[1] - 1)


def assemble(levels: Sequence[Level], allowed: float, error: float) -> Pieces:
    """Join the levels from the finest up, changing the functions by about `allowed` at most.

    At each level, cells are held in a basis of the polynomials and the few more functions needed.
    """
    done = [(level.weights[:, None] * level.coefficients)[~level.going] for level in levels]
    size = needed(np.hypot.reduce(np.abs(np.vstack(done)), axis=0), allowed / 2)
    rows, cores = levels[-1].coefficients[:, :size], [np.eye(size)[:, :, None]]
    for level in reversed(levels[:-1]):
        rank = rows.shape[1]
        joined = rows.reshape(-1, 2 * rank) / np.sqrt(2)
        if level.mixing is not None:
            joined = level.mixing @ joined
        polynomials = np.zeros((size, 2, rank))
        polynomials[:, :, :size] = refinement(size, 2) / np.sqrt(2)
        basis = polynomials.reshape(size, -1)
        smooth = joined @ basis.T
        rough = joined - smooth @ basis
        more = row_space(level.weights[level.going, None] * rough, allowed / len(levels))
        rows = np.zeros((len(level.going), size + len(more)))
        rows[:, :size] = level.coefficients[:, :size]
        rows[level.going] = np.hstack([smooth, rough @ more.T])
        cores.append(np.vstack([basis, more]).reshape(-1, 2, rank))
    cores[-1] = np.tensordot(rows, cores[-1], 1)
    return Pieces(cores[::-1], error, np.unique(np.vstack([level.points for level in levels])))
