"""The part of a box of cells that a variable's domain covers."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from qtt.kernels.compiler import Array
from qtt.network.network import Network
from qtt.network.operators import operate
from qtt.spaces import quadrature
from qtt.spaces.bases import Basis
from qtt.spaces.space import Axis

if TYPE_CHECKING:
    from qtt.functions.function import Function

LocalMatrix = Callable[[Basis, float, float], Array]


class Window(NamedTuple):
    """A stretch from a place in one cell to a place in another."""

    first: int
    start: float
    last: int
    stop: float

    def within(self, part: int, count: int) -> Window | None:
        """What lies in run number `part` of `count` cells, counted from that run's first cell."""
        first, last = self.first - part * count, self.last - part * count
        if last < 0 or first >= count:
            return None
        return Window(
            *max((first, self.start), (0, 0.0)), *min((last, self.stop), (count - 1, 1.0))
        )


@lru_cache(maxsize=1024)
def window_of(axis: Axis) -> Window:
    cells, places = axis.grid.locate(np.array(axis.variable.domain))
    return Window(int(cells[0]), float(places[0]), int(cells[1]), float(places[1]))


def is_plain(axis: Axis) -> bool:
    """Whether an axis's features are orthonormal on its variable's domain."""
    first, start, last, stop = window_of(axis)
    every_cell = (first, last) == (0, axis.grid.count - 1)
    return every_cell and quadrature.is_orthonormal(axis.basis, start, stop)


def share(axis: Axis) -> float:
    """The domain's measure over the box's."""
    first, start, last, stop = window_of(axis)
    return (last - first + quadrature.measure(axis.basis, start, stop)) / axis.grid.count


def confining(axis: Axis, local: LocalMatrix, factor: float = 1.0) -> list[Array]:
    """The cores of an operator that zeroes the cells past the domain.

    In any other cell it applies `factor` times the matrix ``local(basis, start, stop)`` of the part
    covered. Its ranks are at most 3: a run of cells is covered whole, or holds one of the two ends.
    """
    base, windows, cores = axis.grid.base, [window_of(axis)], []
    for level in reversed(range(axis.grid.level)):
        parts = [[window.within(digit, base**level) for digit in range(base)] for window in windows]
        windows = sorted({part for row in parts for part in row if part is not None})
        leads_to = np.array([[[part == w for w in windows] for part in row] for row in parts])
        cores.append(leads_to[:, :, None, :] * np.eye(base)[:, :, None])
    matrices = [local(axis.basis, window.start, window.stop) for window in windows]
    return [*cores, factor * np.array(matrices)[..., None]]


def without_padding(f: Function) -> Network:
    """The coefficients of a function that is zero in all cells past the domain."""
    network = f.network
    for axis, leaves in zip(f.space.axes, f.space.leaves, strict=True):
        window = window_of(axis)
        if window.last - window.first + 1 < axis.grid.count:
            network = operate(
                network, leaves, confining(axis, lambda basis, *_: np.eye(basis.size))
            )
    return network


def orthonormal_coefficients(f: Function) -> Network:
    """A network whose norm is the function's root mean square over its domain."""
    network = f.network
    for axis, leaves in zip(f.space.axes, f.space.leaves, strict=True):
        if not is_plain(axis):
            cores = confining(axis, quadrature.gram_root, share(axis) ** -0.5)
            network = operate(network, leaves, cores)
    return network
