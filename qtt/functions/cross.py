"""Cross interpolation in several variables.

First each variable gets a basis: the span of a few fibres, that is, of the function along lines.
Then a train joins the variables, from the values at as many nodes as each basis has functions.
A point here has a coordinate for each variable, and a last one that picks an output.
"""

from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.linalg

from qtt.functions.bisection import Bisection, Hints
from qtt.functions.checking import nearness
from qtt.functions.function import Function
from qtt.functions.pieces import Pieces
from qtt.functions.sampler import Sampler
from qtt.kernels.compiler import Array
from qtt.network import rounding
from qtt.network.decomposition import row_skeleton
from qtt.network.factors import pseudoinverse
from qtt.network.limits import RankError
from qtt.network.surgery import Node, assembled, branch_of, hanging
from qtt.spaces.bases import Categories
from qtt.spaces.space import Axis, Space
from qtt.spaces.tensorization import Tensorization
from qtt.spaces.tree import MAX_LEAVES

SPARE = 4  # A rank is believed once this many more rows or columns have failed to raise it.
MOST_NODES = 2**14  # The most points that a variable's nodes are chosen among.
MAX_BLOCK = 2**21  # The most values in one matrix.
CACHED_NUMBERS = 2**16
SAMPLE_NOISE = 2e-15
GUIDED = 384
TOLERATED = 10  # Columns that a skeleton was not made from are missed by so many times its error.


class _Factor(NamedTuple):
    """Functions of one variable, each 1 at one of the `nodes` and 0 at the others."""

    branch: list[Node]
    nodes: Array


@dataclass
class Cross:
    """One attempt at a relative `accuracy`. Every matrix that it samples takes in the `hints`.

    Where the function is concentrated, `guides` say where else to look. A later `attempt` is
    slower to believe a rank. A rank is cut at `most`, or raises `RankError` in a trial.
    """

    sampler: Sampler
    accuracy: float
    hints: Array
    guides: Array
    rng: np.random.Generator
    attempt: int
    most: int
    is_trial: bool
    axes: list[Axis] = field(default_factory=list)
    error: float = 0.0  # The largest relative error known to have been left.
    rank: int = 0  # That of the last variable, as a guess for the next.
    is_full: bool = False  # Whether a rank reached its limit, so that no attempt can do better.

    def __post_init__(self) -> None:
        self.outputs, self.spare = self.sampler.outputs, SPARE * 2**self.attempt

    def run(self) -> Function:
        count = len(self.sampler.variables)
        factors = [self._factor(column) for column in range(count)]
        if self.outputs > 1:
            picker = Node(np.eye(self.outputs), (count, 0))
            factors.append(_Factor([picker], np.arange(self.outputs)))
        branch, rows = factors[0].branch, np.zeros((len(factors[0].nodes), count + 1))
        rows[:, 0] = factors[0].nodes
        if len(factors) == 1:  # One variable of categories.
            branch = [
                branch[0]._replace(tensor=branch[0].tensor @ self.sampler.entries(rows)[:, None])
            ]
        for column, (nodes_below, nodes) in enumerate(factors[1:], 1):
            rank, rows = len(rows), rows.repeat(len(nodes), axis=0)
            rows[:, column] = np.tile(nodes, rank)
            if column == len(factors) - 1:
                core = self.sampler.entries(rows)
            else:
                chosen, core = self._skeleton(rows, np.arange(count + 1) <= column, rank)
                rows = rows[chosen]
            branch = [*branch, *nodes_below, Node(core.reshape(rank, len(nodes), -1))]
        return Function(Space(tuple(self.axes), self.outputs), assembled(branch))

    def fibres(self, column: int, anchors: Array) -> Pieces:
        """The function along one variable, through each of some points."""

        def sample(fibres: Array, x: Array) -> Array:
            along = np.arange(anchors.shape[1]) == column
            return self.sampler.entries(np.where(along, x[..., None], anchors[fibres]))

        # A fibre that runs through a hint must be right there.
        hints = Hints(np.arange(len(anchors)), anchors[:, column])
        domain, box = self.sampler.variables[column].domain, self.sampler.boxes[column]
        return Bisection(sample, len(anchors), domain, box, self.accuracy, hints).run()

    def _factor(self, column: int) -> _Factor:
        variable = self.sampler.variables[column]
        if count := len(variable.categories):
            self.axes.append(
                axis := Axis(variable, Tensorization(0, 2, variable.domain), Categories(count))
            )
            nodes = np.arange(count, dtype=float)
            return _Factor([Node(axis.features(nodes, 0) / count, (column, 0))], nodes)
        pieces = self.fibres(column, self._anchors(column))
        self.axes.append(axis := pieces.axis(variable))
        if sum(each.grid.level + 1 for each in self.axes) > MAX_LEAVES:
            raise ValueError(
                f"The variables up to {variable.name} need over {MAX_LEAVES} digits, which is the "
                "limit. Raise tol, or keep the domain clear of singular points."
            )
        self.error = max(self.error, pieces.error)
        fibres = rounding.orthonormal(assembled(hanging(pieces.cores, int)))
        points = pieces.points[:: 1 + len(pieces.points) // MOST_NODES]
        blocks = np.array_split(points, 1 + len(points) * len(pieces.cores[0]) // CACHED_NUMBERS)
        values = np.hstack([fibres.messages(partial(axis.features, x))[-1] for x in blocks])
        # The weights keep nodes out of the tiny cells at a jump, where the polynomials are wrong.
        weighted = values * np.sqrt(np.gradient(points))
        chosen = scipy.linalg.qr(weighted, mode="r", pivoting=True)[1][: len(values)]
        *branch, top = branch_of(fibres, lambda place: (column, place))
        cardinal = top.tensor @ pseudoinverse(values[:, chosen]).T
        return _Factor([*branch, top._replace(tensor=cardinal)], points[chosen])

    def _anchors(self, column: int) -> Array:
        """Points whose fibres along a variable span all others."""
        others = np.arange(self.hints.shape[1]) != column
        while True:
            count = self._enough(4 * self.rank // 3) + 2 * self.spare
            rows = np.vstack([self.hints, self.drawn(count), self.guided(column)])
            chosen, _ = self._skeleton(rows, others, self.rank)
            self.rank = rank = len(chosen)
            if self._enough(rank) <= count or rank == self.most:
                return rows[chosen]

    def _skeleton(self, rows: Array, given: Array, guess: int) -> tuple[Array, Array]:
        """A few `rows`, and how they mix into all, whatever the coordinates not `given` are."""
        matrix, drawn = np.empty((len(rows), 0)), guess + self.spare
        columns = np.vstack([self.hints, self.drawn(drawn)])
        while True:
            matrix = np.hstack([matrix, self._matrix(rows, given, columns)])
            error = max(self.accuracy, SAMPLE_NOISE) * scipy.linalg.norm(matrix.ravel())
            most = max(1, min(self.most, MAX_BLOCK // (2 * len(rows))))
            chosen, mixing = row_skeleton(matrix, error, most)
            self.is_full |= len(chosen) == most
            if self.is_full and self.is_trial:
                raise RankError
            if len(chosen) == len(rows):
                return chosen, mixing
            columns = self._missed(rows, given, chosen, mixing, error)[: most - len(chosen)]
            if (missing := self._enough(len(chosen)) - drawn) > 0:
                drawn += max(missing, self.spare)
                columns = np.vstack([columns, self.drawn(max(missing, self.spare))])
            if not len(columns) or matrix.shape[1] > len(self.hints) + 8 * self._enough(most):
                return chosen, mixing

    def _missed(
        self, rows: Array, given: Array, chosen: Array, mixing: Array, error: float
    ) -> Array:
        """Of many guided columns, those that a skeleton fails on. A few rows are enough to tell."""
        if not len(columns := self.guided(int(given.argmin()))):
            return columns
        tested = self.rng.permutation(len(rows))[
            : len(chosen) + self.sampler.scaled(8) * self.spare
        ]
        values = self._matrix(rows[np.r_[chosen, tested]], given, columns)
        misses = values[len(chosen) :] - mixing[tested] @ values[: len(chosen)]
        error = TOLERATED * max(error, SAMPLE_NOISE * scipy.linalg.norm(values.ravel()))
        if scipy.linalg.norm(misses.ravel()) <= error:
            return columns[:0]
        return columns[row_skeleton(misses.T, error / TOLERATED)[0]]

    def _matrix(self, rows: Array, given: Array, columns: Array) -> Array:
        parts = self.sampler.batches(rows, len(columns))
        return np.vstack(
            [self.sampler.entries(np.where(given, part[:, None], columns)) for part in parts]
        )

    def _enough(self, rank: int) -> int:
        """How many random rows or columns confirm a rank. A narrow front needs many to each."""
        return (3 + 2 * min(self.attempt, 3)) * rank // 2 + self.spare

    def drawn(self, count: int) -> Array:
        """Random points, denser near the ends, where functions are hardest to infer."""
        rng, variables = self.rng, len(self.sampler.variables)
        shares = np.sin(np.pi / 2 * rng.random((count, variables))) ** 2
        if self.attempt:
            centres = self.sampler.shares(rng.choice(self.hints, count // 2)[:, :-1])
            sides = nearness(len(centres), variables, rng)
        else:  # Sums of all the variables are seldom near their extremes by chance.
            centres, sides = rng.random((2, count // 3, 1))
            centres = centres.round()
        shares[: len(centres)] = centres + sides * (shares[: len(centres)] - centres)
        picks = rng.permutation(count + self.outputs)[:count] % self.outputs
        return np.column_stack([self.sampler.placed(shares.clip(1e-9, 1 - 1e-9)), picks])

    def guided(self, column: int) -> Array:
        """Guides, some joined to others at a column, and some with a coordinate or two set free.

        Those are most often beside the column, as neighbours tend to be coupled most.
        """
        if not len(self.guides):
            return self.guides
        rng, variables = self.rng, len(self.sampler.variables)
        count = self.sampler.scaled(GUIDED, SPARE, power=1) * (1 + self.attempt)
        points, others = rng.choice(self.guides, (2, count))
        points[::4, :column] = others[::4, :column]
        odds = np.where(np.abs(np.arange(variables) - column) <= 1, 1 / 3, 0.5 / variables)
        is_free = rng.random((count, variables)) < odds
        anywhere = self.sampler.placed(rng.random(is_free.shape))
        points[:, :-1] = np.where(is_free, anywhere, points[:, :-1])
        return points
