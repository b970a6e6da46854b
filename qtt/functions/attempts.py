"""The ways to approximate a callable, and which are tried."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from math import prod
from typing import NamedTuple

import numpy as np

from qtt.functions.bisection import FEWEST_MERGED, MOST_MERGED, Bisection, Hints
from qtt.functions.cross import Cross
from qtt.functions.digit_cross import DigitCross
from qtt.functions.function import Function
from qtt.functions.grids import allowed_error, train_of
from qtt.functions.layouts import train_tree
from qtt.functions.sampler import Sampler
from qtt.functions.windows import window_of
from qtt.kernels.compiler import Array
from qtt.network.limits import RankError
from qtt.network.network import Network
from qtt.network.regraft import regraft
from qtt.network.surgery import Node, assembled, hanging
from qtt.spaces.space import Axis, Space
from qtt.spaces.tensorization import largest_level
from qtt.spaces.tree import Tree

CROSS_MARGIN = 100  # Interpolation between variables magnifies the errors of each step.
DIGIT_MARGIN = 10
TRIAL_RANKS = (48, 128)  # Each layout is tried up to these before either may go further.
LOW_RANK = 24  # Up to this rank between variables, interleaved digits have little to gain.
MOST_INTERLEAVED = 4  # With more variables, interleaved digits seldom have low ranks.
FIBRES = 12
SPARE_LEVELS = 5  # In finer cells the rounding of the points would show as rank.
MOST_TABULATED = 2**22


class Attempt(NamedTuple):
    """An approximation, the relative error that it is known to have, and if a rank is full."""

    function: Function
    error: float = 0.0
    is_full: bool = False


@dataclass
class Attempts:
    """Attempt number `attempt` at a relative `accuracy`, no finer than the `noise` allows.

    The `hints` and `guides` of `checking.Evidence` have a last coordinate that picks an output.
    """

    sampler: Sampler
    accuracy: float
    noise: float
    hints: Array
    guides: Array
    most: int
    attempt: int
    rng: np.random.Generator
    rank: int = 0  # That between variables in the last grouped approximation.

    def made(self, digits: str | None) -> list[Attempt]:
        """One approximation, or one in each layout if it is not clear which will store less."""
        sampler = self.sampler
        if sampler.staircase and not self.attempt:
            return [self._on_cells(sampler.staircase, digits)]
        if len(sampler.variables) == 1 and not sampler.variables[0].categories:
            return [self._curve()]
        if digits == "interleaved":
            return [self._by_digits(self._fitting_axes(), self.most, False)]
        is_plain = sampler.boxes == [v.domain for v in sampler.variables if not v.categories]
        if digits or len(sampler.variables) > MOST_INTERLEAVED or not is_plain:
            return [self._grouped(self.most, False)]
        axes, found = None, list[Attempt]()
        for most in [*(rank for rank in TRIAL_RANKS if rank < self.most), self.most]:
            with suppress(RankError):
                found.append(self._grouped(most, most < self.most))
            if found and not found[0].is_full:
                if self.rank <= LOW_RANK:
                    break
                most = min(most, int(found[0].function.complexity ** 0.5 / 2))
            with suppress(RankError):
                found.append(self._by_digits(axes := axes or self._fitting_axes(), most, True))
            if found:
                break
        return found

    def _aim(self, margin: float) -> float:
        return max(self.accuracy / margin, self.noise)

    def _curve(self) -> Attempt:
        sampler, outputs = self.sampler, self.sampler.outputs

        def sample(which: Array, x: Array) -> Array:
            if outputs == 1:
                return sampler(x.reshape(-1, 1)).reshape(x.shape)
            return sampler.entries(np.stack(np.broadcast_arrays(x, which), axis=-1))

        variable, hints = (
            sampler.variables[0],
            Hints(self.hints[:, 1].astype(int), self.hints[:, 0]),
        )
        # After a failure, cells are slower to be taken as alike.
        fewest = min(FEWEST_MERGED * 8**self.attempt, MOST_MERGED // 2)
        box, aim = sampler.boxes[0], self._aim(1)
        pieces = Bisection(sample, outputs, variable.domain, box, aim, hints, fewest).run()
        space = Space((pieces.axis(variable),), outputs)
        if outputs == 1:
            return Attempt(Function(space, Network.from_cores(pieces.cores)), pieces.error)
        top = [Node(np.eye(outputs), len(pieces.cores)), Node(np.eye(outputs)[:, :, None])]
        network = regraft(assembled(hanging(pieces.cores, int) + top), space.grouped(Tree(0)))
        return Attempt(Function(space, network), pieces.error)

    def _cross(self, most: int, is_trial: bool, margin: float = CROSS_MARGIN) -> Cross:
        points = self.hints, self.guides
        return Cross(
            self.sampler, self._aim(margin), *points, self.rng, self.attempt, most, is_trial
        )

    def _grouped(self, most: int, is_trial: bool) -> Attempt:
        cross = self._cross(most, is_trial)
        function, self.rank = cross.run(), cross.rank
        return Attempt(function, cross.error, cross.is_full)

    def _fitting_axes(self) -> list[Axis]:
        """The levels and degrees that a few lines through the function need."""
        cross, axes = self._cross(self.most, False, 1), []
        lines = self.rng.permutation(self.hints)[: FIBRES * 2**self.attempt]
        lines = np.vstack([lines, cross.drawn(FIBRES)])
        for column, variable in enumerate(self.sampler.variables):
            axis = cross.fibres(column, lines).axis(variable)
            level = min(axis.grid.level, max(largest_level(2, axis.grid.domain) - SPARE_LEVELS, 0))
            axes.append(replace(axis, grid=replace(axis.grid, level=level)))
        return axes

    def _by_digits(
        self, axes: Sequence[Axis], most: int, is_trial: bool, digits: str = "interleaved"
    ) -> Attempt:
        space = Space(tuple(axes), self.sampler.outputs)
        order, error = train_tree(space, digits).leaves, self._aim(DIGIT_MARGIN)
        cross = DigitCross(self.sampler, space, order, error, self.noise, most, is_trial, self.rng)
        return Attempt(cross.run(self.hints, self.guides), 0.0, cross.is_full)

    def _on_cells(self, axes: Sequence[Axis], digits: str | None) -> Attempt:
        """A staircase on given cells."""
        if prod(axis.grid.count for axis in axes) * self.sampler.outputs > MOST_TABULATED:
            return self._by_digits(axes, self.most, False, digits or "grouped")
        lines = [
            axis.grid.points(np.arange(window_of(axis).last + 1), np.array(0.5)).clip(
                *axis.variable.domain
            )
            for axis in axes
        ]
        points = np.stack(np.meshgrid(*lines, indexing="ij"), axis=-1)
        space = Space(tuple(axes), self.sampler.outputs)
        shape = [*points.shape[:-1], *space.sizes[len(space.places) :]]
        values = self.sampler(points.reshape(-1, len(axes))).reshape(shape)
        return Attempt(
            Function(space, train_of(values, space, allowed_error(values, self._aim(1)), digits))
        )
