"""Bounds on a function of one variable over ever smaller cells, for branch and bound."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from qtt.functions.regridding import in_polynomials
from qtt.kernels.compiler import Array
from qtt.network import rounding
from qtt.network.regraft import regraft
from qtt.spaces.bases import refinement
from qtt.spaces.tensorization import Tensorization, largest_level
from qtt.spaces.tree import Tree

if TYPE_CHECKING:
    from qtt.functions.function import Function


class Cells(NamedTuple):
    """Cells of one level. A state holds the mean, then coefficients of functions of zero mean."""

    level: int
    numbers: Array
    states: Array

    def take(self, rows: Array) -> Cells:
        return Cells(self.level, self.numbers[rows], self.states[rows])


class Enclosure:
    """Splits cells, down to the last that floats resolve, and bounds the function on each."""

    def __init__(self, f: Function) -> None:
        f = in_polynomials(f, 0)
        self.axis = axis = f.space.axes[0]
        size, base = axis.basis.size, axis.grid.base
        self.deepest = largest_level(base, axis.grid.domain) if size > 1 else axis.grid.level
        train = regraft(f.network, Tree.linear(axis.grid.level + 1))
        *digits, local = rounding.canonical(train)[0].cores()
        below = self.deepest - axis.grid.level
        self.steps = [refinement(size, base)] * below
        self.reaches = [np.sqrt(2 * np.arange(1, size) + 1)] * (below + 1)
        states = local[:, :, 0]
        for depth, core in enumerate(reversed(digits), 1):
            # No piecewise polynomial of norm 1 on this many cells is larger anywhere.
            states = self._prepend(core @ states, most=size * base ** (depth / 2))
        self.whole = Cells(0, np.zeros(1, np.int64), states)

    def split(self, cells: Cells) -> Cells:
        """The subcells that meet the domain."""
        step, base = self.steps[cells.level], self.axis.grid.base
        numbers = (base * cells.numbers[:, None] + np.arange(base)).ravel()
        states = (cells.states @ step.reshape(len(step), -1)).reshape(len(numbers), step.shape[2])
        first, last = self._grid(cells.level + 1).locate(np.array(self.axis.variable.domain))[0]
        return Cells(cells.level + 1, numbers, states).take((first <= numbers) & (numbers <= last))

    def bounds(self, cells: Cells) -> tuple[Array, Array]:
        """Each cell's mean, and how far the function can be from it there."""
        return cells.states[:, 0], np.abs(cells.states[:, 1:]) @ self.reaches[cells.level]

    def points(self, cells: Cells, place: float) -> Array:
        """The point at a `place` from 0 to 1 in each cell, or the nearest in the domain."""
        x = self._grid(cells.level).points(cells.numbers, np.array(place))
        return np.clip(x, *self.axis.variable.domain)

    def _grid(self, level: int) -> Tensorization:
        return Tensorization(level, self.axis.grid.base, self.axis.grid.domain)

    def _prepend(self, parts: Array, most: float) -> Array:
        """Add the level above, given its functions' states on the subcells. Returns their own."""
        count, base, rank = parts.shape
        constant = np.tile(np.eye(1, rank), base) / np.sqrt(base)
        basis, triangle = np.linalg.qr(np.vstack([constant, parts.reshape(count, -1)]).T)
        sign = np.sign(triangle[0, 0])
        step = sign * np.sqrt(base) * basis.T.reshape(-1, base, rank)
        reach = (np.abs(step[1:, :, 0]) + np.abs(step[1:, :, 1:]) @ self.reaches[0]).max(axis=1)
        self.steps.insert(0, step)
        self.reaches.insert(0, np.minimum(reach, most))
        return sign * triangle[:, 1:].T
