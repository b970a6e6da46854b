"""A tensor train from a curve that is a polynomial on each cell of a pruned dyadic partition."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from qtt.kernels.compiler import Array
from qtt.network.decomposition import row_space
from qtt.spaces.bases import Legendre, gauss_rule, refinement

ROUNDING = 1e-15  # Relative to all cells together. Rounding errors have full rank.


def split_cells(breaks: Array, widest: float, depth: int) -> list[Array]:
    """At each level, the cells that hold one of the sorted `breaks` or are wider than `widest`."""
    split, cells = [], np.zeros(1, int)
    for level in range(depth):
        width = 0.5**level
        first = np.searchsorted(breaks, cells * width, "right")
        cells = cells[(first < np.searchsorted(breaks, (cells + 1) * width)) | (width > widest)]
        if not len(cells):
            break
        split.append(cells)
        cells = _children(cells)
    return split


def cores(
    curve: Callable[[Array], Array], split: list[Array], degree: int, error: float, level: int = 0
) -> list[Array]:
    """The cores of a curve on (0, 1), with at least `level` digits.

    From the finest level up, each cell is written in a basis of the polynomials and of what the
    split cells add to them. That basis is cut at `error` with every cell counting alike, however
    narrow, so a cluster of samples keeps its detail in a wide domain.
    """
    size = degree + 1
    train = [np.eye(size)[:, :, None]] + [refinement(size, 2)] * (level - len(split))
    if not split:
        return [
            np.tensordot(_polynomials(curve, np.zeros(1), np.ones(1), degree), train[-1], 1),
            *train[-2::-1],
        ]
    children = [_children(cells) for cells in split]
    are_whole = [np.ones(len(own), bool) for own in children]
    for own, whole, finer in zip(children, are_whole, split[1:], strict=False):
        whole[np.searchsorted(own, finer)] = False
    leaves = [own[whole] for own, whole in zip(children, are_whole, strict=True)]
    counts = [len(own) for own in leaves]
    widths = np.repeat(0.5 ** np.arange(1, len(split) + 1), counts)
    pieces = np.split(
        _polynomials(curve, np.concatenate(leaves), widths, degree), np.cumsum(counts)
    )
    coordinates = np.empty((0, size))
    for whole, piece in zip(are_whole[::-1], pieces[-2::-1], strict=True):
        rank = coordinates.shape[1]
        rows = np.zeros((len(whole), rank))
        rows[whole, :size], rows[~whole] = piece, coordinates
        rows = rows.reshape(-1, 2 * rank) / np.sqrt(2)
        basis = _basis(rows, size, error)
        train.append(np.sqrt(2) * basis.reshape(-1, 2, rank))
        coordinates = rows @ basis.T
    return [np.tensordot(coordinates, train[-1], 1), *train[-2::-1]]


def _polynomials(
    curve: Callable[[Array], Array], cells: Array, widths: Array, degree: int
) -> Array:
    """The curve's Legendre coefficients in cells of some widths."""
    nodes, weights = gauss_rule(degree + 1)
    values = curve(((cells[:, None] + nodes) * widths[:, None]).ravel())
    return values.reshape(-1, degree + 1) @ (Legendre(degree)(nodes) * weights).T


def _basis(rows: Array, size: int, error: float) -> Array:
    """Orthonormal rows that span these, of which the first `size` are the cell's polynomials."""
    polynomials, others = _split_space(size, rows.shape[1] // 2)
    error += ROUNDING * float(np.linalg.norm(rows))
    return np.vstack([polynomials, row_space(rows @ others.T, error) @ others])


@lru_cache(maxsize=64)
def _split_space(size: int, rank: int) -> tuple[Array, Array]:
    """Orthonormal rows for a cell's polynomials in its two halves' bases, and for all else."""
    polynomials = np.zeros((size, 2, rank))
    polynomials[:, :, :size] = refinement(size, 2) / np.sqrt(2)
    rows = polynomials.reshape(size, -1)
    return rows, np.linalg.qr(rows.T, "complete")[0][:, size:].T


def _children(cells: Array) -> Array:
    return (2 * cells[:, None] + np.arange(2)).ravel()
