"""The part of a box of cells that a variable's domain covers."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from qtt.kernels.compiler import Array
from qtt.network.network import Network
from qtt.network.operators import Operator, operate
from qtt.spaces import quadrature
from qtt.spaces.bases import Basis
from qtt.spaces.space import Axis
from qtt.spaces.tensorization import Tensorization

if TYPE_CHECKING:
    from qtt.functions.function import Function

SMALL_BASE = 16  # Operators on larger digits are too large to keep.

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


def window_of(axis: Axis) -> Window:
    return _window(axis.grid, axis.variable.domain)


@lru_cache(maxsize=1024)
def _window(grid: Tensorization, domain: tuple[float, float]) -> Window:
    cells, places = grid.locate(np.array(domain))
    return Window(int(cells[0]), float(places[0]), int(cells[1]), float(places[1]))


def is_plain(axis: Axis) -> bool:
    """Whether an axis's features are orthonormal on its variable's domain."""
    window = window_of(axis)
    orthonormal = quadrature.is_orthonormal(axis.basis, window.start, window.stop)
    return orthonormal and _meets_every_cell(axis)


def cell_width(axis: Axis) -> float:
    return (axis.grid.domain[1] - axis.grid.domain[0]) / axis.grid.count


def share(axis: Axis) -> float:
    """The domain's measure over the box's."""
    first, start, last, stop = window_of(axis)
    return (last - first + quadrature.measure(axis.basis, start, stop)) / axis.grid.count


def confining(axis: Axis, leaves: range, local: LocalMatrix, power: float = 0.0) -> Operator:
    """The operator that zeroes the cells past the domain, and multiplies by ``share ** power``.

    In any other cell it applies the matrix ``local(basis, start, stop)`` of the part covered.
    Its ranks are at most 3: a run of cells is covered whole, or holds one of the two ends.
    """
    base, windows, cores = axis.grid.base, [window_of(axis)], []
    for level in reversed(range(axis.grid.level)):
        core, parts = np.zeros((len(windows), base, base, 3)), dict[Window, int]()
        for state, window in enumerate(windows):
            for digit in range(base):
                if part := window.within(digit, base**level):
                    core[state, digit, digit, parts.setdefault(part, len(parts))] = 1.0
        windows = list(parts)
        cores.append(core[..., : len(parts)])
    matrices = [local(axis.basis, window.start, window.stop) for window in windows]
    return Operator(leaves, [*cores, share(axis) ** power * np.array(matrices)[..., None]])


_kept_confining = lru_cache(maxsize=64)(confining)


def averaged(f: Function, columns: Iterable[int]) -> Network:
    """A network whose mean over the box of these variables is the function's over their domain."""
    return _confined(f, columns, quadrature.moments, -1.0)


def orthonormal_coefficients(f: Function) -> Network:
    """A network whose norm is the function's root mean square over its domain."""
    return _confined(f, range(len(f.space.axes)), quadrature.gram_root, -0.5)


def without_padding(f: Function) -> Network:
    """The coefficients of a function that is zero in all cells past the domain."""
    padded = [column for column, axis in enumerate(f.space.axes) if not _meets_every_cell(axis)]
    return _confined(f, padded, _unchanged, 0.0)


def cut_off(f: Function, column: int) -> Function:
    """The function times the indicator of a variable's domain, projected on its cells' features."""
    return f.with_network(_confined(f, [column], _projection, 0.0))


def _confined(f: Function, columns: Iterable[int], local: LocalMatrix, power: float) -> Network:
    network = f.network
    for column in columns:
        if not is_plain(axis := f.space.axes[column]):
            # A user's features, which have no digits, may give other values in the next fit.
            is_kept = axis.grid.level and axis.grid.base <= SMALL_BASE
            build = _kept_confining if is_kept else confining
            network = operate(network, build(axis, f.space.leaves[column], local, power))
    return network


def _meets_every_cell(axis: Axis) -> bool:
    window = window_of(axis)
    return (window.first, window.last) == (0, axis.grid.count - 1)


def _projection(basis: Basis, start: float, stop: float) -> Array:
    root = quadrature.gram_root(basis, start, stop)
    return root.T @ root


def _unchanged(basis: Basis, start: float, stop: float) -> Array:
    return np.eye(basis.size)
