"""Cross interpolation leaf by leaf, on given cells and in any order of the digits.

Each sweep takes a skeleton of the rows at every edge, tested on the columns that the sweep before
chose a little further on (Savostyanov and Oseledets, 2011), and on those of some given points.
An entry is the sum of what each leaf adds to it: a cell and a place in it for each variable, and an
output.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from qtt.functions.function import Function
from qtt.functions.sampler import Sampler
from qtt.kernels.compiler import Array
from qtt.network.decomposition import row_skeleton
from qtt.network.limits import RankError
from qtt.network.network import Network
from qtt.spaces.quadrature import collocation
from qtt.spaces.space import Space

MOST_RETURNS, MOST_FREE = 6, 16
RANDOM_COLUMNS, GUIDED_COLUMNS = 8, 32
ROUNDING = 2e-15


@dataclass
class DigitCross:
    """Entries are matched to `error`, or to a share `noise` of the largest.

    A rank is cut at `most`, or raises `RankError` if this is a trial.
    """

    sampler: Sampler
    space: Space
    order: Sequence[int]
    error: float
    noise: float
    most: int
    is_trial: bool
    rng: np.random.Generator
    is_full: bool = False

    def run(self, hints: Array, guides: Array) -> Function:
        """Both kinds of point have a last coordinate that picks an output."""
        space, count = self.space, len(self.space.axes)
        self.nodes, to_coefficients = zip(*(collocation(a.basis) for a in space.axes), strict=True)
        self.steps = [self._steps(leaf) for leaf in range(len(space.sizes))]
        hinted, guided, order = self._choices(hints), self._choices(guides), list(self.order)
        pivots, ranks = [np.zeros((1, 2 * count + 1))] * len(order), [0]
        for sweep in range(2 * MOST_RETURNS + 1):  # The last one runs forwards.
            drawn = self.rng.integers(space.sizes, size=(RANDOM_COLUMNS, len(space.sizes)))
            seeds = np.vstack([hinted, self.rng.permutation(guided)[:GUIDED_COLUMNS], drawn])
            cores, pivots = self._sweep(order[:: (-1) ** sweep], pivots[::-1], seeds)
            ranks.append(sum(map(len, pivots)))
            if sweep % 2 == 0 and sweep and (self.is_full or ranks[-1] <= 1.02 * ranks[-2]):
                break
        cores = [core / space.gain(leaf) for leaf, core in zip(order, cores, strict=True)]
        local = {own[-1]: matrix for own, matrix in zip(space.leaves, to_coefficients, strict=True)}
        return Function(space, Network.from_cores(cores, order).transformed(local))

    def _sweep(
        self, order: list[int], beyond: list[Array], seeds: Array
    ) -> tuple[list[Array], list[Array]]:
        """The cores, and for each leaf the rows before it, given the columns `beyond` each leaf."""
        tails = np.cumsum([self.steps[leaf][seeds[:, leaf]] for leaf in order[::-1]], axis=0)[::-1]
        cores, pivots = list[Array](), [beyond[-1]]
        for k, leaf in enumerate(order[:-1]):
            rows = _sums(pivots[-1], self.steps[leaf])
            # A cell meets its neighbours only once a digit of every variable is free.
            sizes = np.cumprod(
                [self.space.sizes[each] for each in order[k + 1 :][: len(self.nodes)]]
            )
            free = order[k + 1 :][: max(1, int(np.sum(sizes <= MOST_FREE)))]
            columns = reduce(_sums, [self.steps[each] for each in free], beyond[k + len(free)])
            if len(columns) > (enough := 2 * len(beyond[k]) + 64):
                columns = np.vstack([beyond[k], self.rng.permutation(columns)[:enough]])
            columns = np.vstack([columns, tails[k + 1]])
            blocks = self.sampler.batches(rows, len(columns))
            matrix = np.concatenate([self._entries(_sums(block, columns)) for block in blocks])
            matrix = matrix.reshape(len(rows), -1)
            error = max(self.error, max(self.noise, ROUNDING) * np.abs(matrix).max())
            chosen, mixing = row_skeleton(matrix, error * len(columns) ** 0.5, self.most)
            self.is_full |= len(chosen) == self.most
            if self.is_full and self.is_trial:
                raise RankError
            cores.append(mixing.reshape(len(pivots[-1]), -1, len(chosen)))
            pivots.append(rows[chosen])
        last = self._entries(_sums(pivots[-1], self.steps[order[-1]]))
        return [*cores, last.reshape(len(pivots[-1]), -1, 1)], pivots

    def _steps(self, leaf: int) -> Array:
        """What each of a leaf's choices adds to an entry."""
        size, count = self.space.sizes[leaf], len(self.space.axes)
        steps = np.zeros((size, 2 * count + 1))
        if leaf == len(self.space.places):
            steps[:, -1] = np.arange(size)
            return steps
        column, place = self.space.places[leaf]
        if (finer := self.space.axes[column].grid.level - 1 - place) >= 0:
            steps[:, column] = np.arange(size) * size**finer
        else:
            steps[:, count + column] = self.nodes[column]
        return steps

    def _choices(self, points: Array) -> Array:
        """For each point, the choice at each leaf that comes nearest."""
        choices = []
        for axis, nodes, x in zip(self.space.axes, self.nodes, points.T, strict=False):
            cells, places = axis.grid.locate(x)
            choices += [axis.grid.digit(cells, place) for place in range(axis.grid.level)]
            choices.append(np.abs(places[:, None] - nodes).argmin(axis=1))
        return np.column_stack([*choices, points[:, -1].astype(int)])[:, : len(self.space.sizes)]

    def _entries(self, entries: Array) -> Array:
        count, points = len(self.space.axes), entries[:, len(self.space.axes) :].copy()
        for k, axis in enumerate(self.space.axes):
            (low, high), places = axis.grid.domain, entries[:, k] + entries[:, count + k]
            points[:, k] = (low + places * ((high - low) / axis.grid.count)).clip(
                *axis.variable.domain
            )
        return self.sampler.entries(points)


def _sums(first: Array, second: Array) -> Array:
    return (first[:, None] + second).reshape(-1, first.shape[1])
