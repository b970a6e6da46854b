"""Bounds on a function of one variable over ever smaller cells, for branch and bound."""

from __future__ import annotations

from math import log
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from qtt.functions.regridding import in_polynomials
from qtt.kernels.compiler import Array
from qtt.network import rounding
from qtt.network.network import Network
from qtt.network.regraft import regraft
from qtt.spaces.bases import refinement
from qtt.spaces.tensorization import Tensorization, largest_level
from qtt.spaces.tree import Tree

if TYPE_CHECKING:
    from qtt.functions.function import Function

# A split costs the same up to about this many numbers, so it reads as many digits as fit.
FEW_NUMBERS = 2**13
MOST_MERGED, MOST_PARTS = 8, 128  # The parts of a cell: by the train, and by its polynomial.


class Cells(NamedTuple):
    """Cells of one level, in order.

    A state holds the mean, then coefficients of functions of zero mean.
    """

    level: int
    numbers: Array
    states: Array

    def take(self, rows: Array | slice) -> Cells:
        return Cells(self.level, self.numbers[rows], self.states[rows])


class Enclosure:
    """Splits cells, down to the `finest` that floats resolve, and bounds the function on each."""

    def __init__(self, f: Function) -> None:
        f = in_polynomials(f, 0)
        (axis,), self.domain = f.space.axes, f.variables[0].domain
        size, base, level, box = axis.basis.size, axis.grid.base, axis.grid.level, axis.grid.domain
        self.finest = Tensorization(largest_level(base, box) if size > 1 else level, base, box)
        self.ends = self.finest.locate(np.array(self.domain))[0].tolist()
        self.steps: dict[int, Array] = {}
        self.reaches: dict[int, Array] = {}
        self.polynomials = np.sqrt(2.0 * np.arange(1, size) + 1)
        top, *digits, local = _merged(regraft(f.network, Tree.linear(level + 1)).cores())
        if digits:  # Bounds are tightest in the singular bases.
            train = Network.from_cores([top, *digits, local])
            top, *digits, local = rounding.canonical(train)[0].cores()
        states = local[:, :, 0]
        for core in reversed(digits):
            below, level = level, level - round(log(core.shape[1], base))
            # No piecewise polynomial of norm 1 on this many cells is larger anywhere.
            most = size * base ** ((axis.grid.level - level) / 2)
            states = self._add_step(level, core @ states, self._reach(below), most)
        count = top.shape[1]
        self.first = self._in_domain(Cells(level, np.arange(count), count**0.5 * top[0] @ states))

    def split(self, cells: Cells) -> Cells:
        """The subcells that meet the domain."""
        base, (count, size) = self.finest.base, cells.states.shape
        step = self.steps.get(cells.level)
        if step is None:
            fitting = int(log(min(FEW_NUMBERS / cells.states.size, MOST_PARTS), base))
            step = refinement(size, base ** min(max(fitting, 1), self.finest.level - cells.level))
        parts = step.shape[1]
        numbers = np.add.outer(parts * cells.numbers, np.arange(parts)).ravel()
        states = cells.states.dot(step.reshape(size, -1)).reshape(count * parts, -1)
        return self._in_domain(Cells(cells.level + round(log(parts, base)), numbers, states))

    def bounds(self, cells: Cells) -> tuple[Array, Array]:
        """Each cell's mean, and how far the function can be from it there."""
        return cells.states[:, 0], np.abs(cells.states[:, 1:]).dot(self._reach(cells.level))

    def span(self, cells: Cells) -> int:
        """How many of the finest cells each of these holds."""
        return int(self.finest.base ** (self.finest.level - cells.level))

    def inner(self, cells: Cells) -> slice:
        """The rows of the cells that hold neither end of the domain."""
        first, last = (end // self.span(cells) for end in self.ends)
        return slice(*cells.numbers.searchsorted((first + 1, last)))

    def points(self, numbers: Array, places: Array) -> Array:
        """The points at `places` from 0 to 1 in the finest cells, or the nearest in the domain."""
        return self.finest.points(numbers, places).clip(*self.domain)

    def _in_domain(self, cells: Cells) -> Cells:
        first, last = (end // self.span(cells) for end in self.ends)
        return cells.take(slice(*cells.numbers.searchsorted((first, last + 1))))

    def _reach(self, level: int) -> Array:
        """The largest size of each function of zero mean on a cell."""
        return self.reaches.get(level, self.polynomials)

    def _add_step(self, level: int, parts: Array, below: Array, most: float) -> Array:
        """Add a level, given its functions' states on the subcells. Returns their own states."""
        count, base, rank = parts.shape
        rows = np.zeros((count + 1, base, rank))
        rows[0, :, 0], rows[1:] = base**-0.5, parts
        basis, triangle = np.linalg.qr(rows.reshape(count + 1, -1).T)
        sign = np.sign(triangle[0, 0])
        self.steps[level] = step = sign * base**0.5 * basis.T.reshape(-1, base, rank)
        reach = (np.abs(step[1:, :, 0]) + np.abs(step[1:, :, 1:]) @ below).max(axis=1)
        self.reaches[level] = np.minimum(reach, most)
        return sign * triangle[:, 1:].T


def _merged(cores: list[Array]) -> list[Array]:
    """The same train with runs of small digits as single ones. The first may be long, or empty."""
    merged, room = [np.ones((1, 1, 1))], max(FEW_NUMBERS, 4 * sum(core.size for core in cores))
    for core in cores[:-1]:
        last, (rank, base, following) = merged[-1], core.shape
        size = last.size // rank * base * following
        is_small = size <= FEW_NUMBERS and last.shape[1] * base <= MOST_MERGED
        if size <= room if len(merged) == 1 else is_small:
            product = last.reshape(-1, rank).dot(core.reshape(rank, -1))
            merged[-1] = product.reshape(len(last), -1, following)
        else:
            merged.append(core)
    return [*merged, cores[-1]]
