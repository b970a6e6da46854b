"""A tensor train from a curve that is a polynomial on each cell of a pruned partition."""

from collections.abc import Callable

import numpy as np

from qtt.kernels.compiler import Array
from qtt.network.decomposition import row_space
from qtt.spaces.bases import Legendre, gauss_rule, refinement


def cores(
    curve: Callable[[Array], Array],
    split: list[Array],
    base: int,
    degree: int,
    error: float,
    least: int,
) -> list[Array]:
    """The cores of a curve on (0, 1), given at each level the numbers of the cells that are split.

    From the finest level up, each cell is written in a basis of the polynomials and of what the
    split cells add to them. That basis is cut at `error` with every cell counting alike, however
    narrow, so a cluster of samples keeps its detail in a wide domain. The train has `least` digits or more.
    """
    size = degree + 1
    nodes, weights = gauss_rule(size)
    projection = (Legendre(degree)(nodes) * weights).T

    def polynomials(cells: Array, level: int) -> Array:
        points = (cells[:, None] + nodes) / base**level
        return curve(points.ravel()).reshape(-1, size) @ projection

    train = [np.eye(size)[:, :, None]] + [refinement(size, base)] * (least - len(split))
    finer, coordinates = np.empty(0, int), np.empty((0, size))
    for level, cells in reversed(list(enumerate(split))):
        children, rank = _children(cells, base), coordinates.shape[1]
        whole = ~np.isin(children, finer)
        rows = np.zeros((len(children), rank))
        rows[whole, :size], rows[~whole] = polynomials(children[whole], level + 1), coordinates
        rows = rows.reshape(len(cells), -1) / np.sqrt(base)

        basis = np.pad(refinement(size, base), ((0, 0), (0, 0), (0, rank - size)))
        basis = basis.reshape(size, -1) / np.sqrt(base)
        others = np.linalg.qr(basis.T, "complete")[0][:, size:]
        basis = np.vstack([basis, row_space(rows @ others, error) @ others.T])
        train.append(np.sqrt(base) * basis.reshape(-1, base, rank))
        finer, coordinates = cells, rows @ basis.T
    top = coordinates if split else polynomials(np.zeros(1, int), 0)
    return [np.tensordot(top, train[-1], 1), *train[-2::-1]]


def split_cells(breaks: Array, widest: float, base: int, depth: int) -> list[Array]:
    """At each level, the cells that hold one of the sorted `breaks` or are wider than `widest`."""
    split, cells = [], np.zeros(1, int)
    for level in range(depth):
        width, slack = 1 / base**level, 0.25 / base**depth
        first, last = np.searchsorted(breaks, [cells * width + slack, (cells + 1) * width - slack])
        cells = cells[(first < last) | (width > widest)]
        if not len(cells):
            break
        split.append(cells)
        cells = _children(cells, base)
    return split


def _children(cells: Array, base: int) -> Array:
    return (base * cells[:, None] + np.arange(base)).ravel()
