"""A tensor train from a curve that is a polynomial on each cell of a pruned dyadic partition."""

from collections.abc import Callable

import numpy as np

from qtt.kernels.compiler import Array
from qtt.network.decomposition import row_space
from qtt.spaces.bases import Legendre, gauss_rule, refinement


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
    finer, coordinates = np.empty(0, int), np.empty((0, size))
    for depth, cells in reversed(list(enumerate(split, 1))):
        children, rank = _children(cells), coordinates.shape[1]
        whole = ~np.isin(children, finer)
        rows = np.zeros((len(children), rank))
        rows[whole, :size] = _polynomials(curve, children[whole], depth, degree)
        rows[~whole] = coordinates
        rows = rows.reshape(len(cells), -1) / np.sqrt(2)
        basis = _basis(rows, size, error)
        train.append(np.sqrt(2) * basis.reshape(-1, 2, rank))
        finer, coordinates = cells, rows @ basis.T
    top = coordinates if split else _polynomials(curve, np.zeros(1, int), 0, degree)
    return [np.tensordot(top, train[-1], 1), *train[-2::-1]]


def _polynomials(curve: Callable[[Array], Array], cells: Array, level: int, degree: int) -> Array:
    """The curve's Legendre coefficients in some cells of one level."""
    nodes, weights = gauss_rule(degree + 1)
    values = curve(((cells[:, None] + nodes) / 2**level).ravel())
    return values.reshape(-1, degree + 1) @ (Legendre(degree)(nodes) * weights).T


def _basis(rows: Array, size: int, error: float) -> Array:
    """Orthonormal rows that span these, of which the first `size` are the cell's polynomials."""
    padding = (0, 0), (0, 0), (0, rows.shape[1] // 2 - size)
    polynomials = np.pad(refinement(size, 2), padding).reshape(size, -1) / np.sqrt(2)
    others = np.linalg.qr(polynomials.T, "complete")[0][:, size:]
    return np.vstack([polynomials, row_space(rows @ others, error) @ others.T])


def _children(cells: Array) -> Array:
    return (2 * cells[:, None] + np.arange(2)).ravel()
