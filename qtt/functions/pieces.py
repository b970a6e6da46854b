"""Trains that hold, at each level, the polynomials and the few more functions needed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.linalg

from qtt.kernels.compiler import Array
from qtt.network.decomposition import row_space
from qtt.network.factors import needed
from qtt.spaces.bases import Legendre, refinement
from qtt.spaces.space import Axis
from qtt.spaces.tensorization import Tensorization
from qtt.spaces.variables import Variable

MAX_RANK = 256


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
    box: tuple[float, float]
    error: float
    points: Array

    def axis(self, variable: Variable) -> Axis:
        grid = Tensorization(len(self.cores) - 1, 2, self.box)
        return Axis(variable, grid, Legendre(self.cores[-1].shape[1] - 1))


def joined_levels(levels: Sequence[Level], allowed: float) -> list[Array]:
    """The train of the cells that bisection leaves, changed by about `allowed` at most."""
    done = [(level.weights[:, None] * level.coefficients)[~level.going] for level in levels]
    size = needed(np.hypot.reduce(np.abs(np.vstack(done)), axis=0), allowed / 2)
    rows, cores = levels[-1].coefficients[:, :size], [np.eye(size)[:, :, None]]
    for level in reversed(levels[:-1]):
        halves = rows.reshape(-1, 2, rows.shape[1]) / np.sqrt(2)
        if level.mixing is not None:
            halves = np.tensordot(level.mixing, halves, 1)
        weights = level.weights[level.going, None]
        weighted, core = _split(weights[..., None] * halves, size, allowed / len(levels), MAX_RANK)
        rows = np.zeros((len(level.going), len(core)), np.result_type(weighted, level.coefficients))
        rows[:, :size] = level.coefficients[:, :size]
        rows[level.going] = weighted / weights
        cores.append(core)
    cores[-1] = np.tensordot(rows, cores[-1], 1)
    return cores[::-1]


def smoothed(cores: Sequence[Array], size: int, noise: float) -> list[Array]:
    """A train in which any cell within `noise` of a polynomial of this `size` is one exactly.

    All cores but the last must be orthonormal from the left.
    """
    rows = cores[-1][:, :, 0] @ np.eye(cores[-1].shape[1], size)
    nested = []
    for core in reversed(cores[:-1]):
        rows, core = _split(core @ rows, size, noise)
        nested.append(core)
    # Those bases mix the rough cells, and so copy traces of a singularity into smooth ones.
    top, rough = _apart(rows, size, noise)
    result = []
    for core in reversed(nested):
        base, count = core.shape[1], len(rough)
        parts, rough = _apart(
            np.tensordot(rough, core[size:], 1).reshape(-1, core.shape[2]), size, noise
        )
        polynomials = core[:size, :, :size] @ np.eye(size, parts.shape[1])
        result.append(np.vstack([polynomials, parts.reshape(count, base, parts.shape[1])]))
    result.append(np.eye(size)[:, :, None])
    return [np.tensordot(top, result[0], 1), *result[1:]]


def _apart(rows: Array, size: int, noise: float) -> tuple[Array, Array]:
    """Rows in a basis of the polynomials and of their own rough parts, and those parts."""
    norms = np.hypot.reduce(np.abs(rows[:, size:]), axis=1, initial=0)
    order = np.argsort(norms)
    kept = order[np.hypot.accumulate(norms[order]) > noise]
    mixing, rough = np.eye(len(rows))[:, kept], rows[kept, size:]
    if len(rough) > 2 * rough.shape[1]:
        basis, rough = np.linalg.qr(rough)
        mixing = mixing @ basis
    return np.hstack([rows[:, :size], mixing]), rough


def _split(parts: Array, size: int, error: float, most: int | None = None) -> tuple[Array, Array]:
    """Functions on a cell in a new basis, and its core, given their `parts` on the subcells.

    Both bases begin with `size` polynomials.
    """
    count, base, rank = parts.shape
    polynomials = np.zeros((size, base, rank))
    polynomials[:, :, :size] = refinement(size, base) / np.sqrt(base)
    rows, basis = parts.reshape(count, -1), polynomials.reshape(size, -1)
    smooth = rows @ basis.T
    rough = rows - smooth @ basis
    leftover = rough @ basis.T  # A second pass removes what rounding left of the polynomials.
    smooth, rough = smooth + leftover, rough - leftover @ basis
    is_rough = scipy.linalg.norm(rough.ravel()) > error
    more = row_space(rough, error)[:most] if is_rough else basis[:0]
    return np.hstack([smooth, rough @ more.conj().T]), np.vstack([basis, more]).reshape(
        -1, base, rank
    )
