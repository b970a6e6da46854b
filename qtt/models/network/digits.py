"""Networks that start at the level where a probe finds structure in the digits.

Such structure gives no gradual signal: it looks like noise at every coarser level. So the search
takes its levels from the peaks of a Walsh spectrum, and each new rank starts from a peak.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from qtt.data.samples import Samples
from qtt.functions.function import Function
from qtt.functions.regridding import refined
from qtt.inference.estimates import Estimate
from qtt.models.gaps import are_shared
from qtt.models.network.growth import pruned
from qtt.models.network.learner import Learner
from qtt.models.network.levels import coarsened
from qtt.models.network.means import network_of_means
from qtt.models.network.problem import Model
from qtt.models.network.stopping import EarlyStopping, Rival
from qtt.models.network.walsh import Peak, Probe
from qtt.models.plan import Plan
from qtt.network.regraft import regraft
from qtt.selection import weights
from qtt.spaces.bases import Legendre
from qtt.spaces.space import Space

HIGH_DEGREE, MOST_DEGREE = 8, 12  # In a cell: what suggests a kink there, and what is offered.
PATIENCE = 2
TRIAL = 4  # Structure in the digits is of low rank: so many steps must come near the rival.
SLACK = 20  # The nats that one level may lose on the way to a coarser one that gains.


class Step(NamedTuple):
    learner: Learner
    model: Model
    estimate: Estimate


@dataclass(frozen=True, eq=False)
class DigitSearch:
    """Rank growth on the digits of a probe's grids, in the plan's layout.

    Attributes
    ----------
    peaks
        Those that set the first levels. The first model starts from the first of them.
    model_weight
        What pays for the choice of the grids and of the layout.
    steps_at
        Levels whose cells' means give the first model, in place of the peaks.
    """

    samples: Samples
    plan: Plan
    probe: Probe
    peaks: list[Peak]
    rival: Rival
    model_weight: float
    steps_at: list[int] | None = None

    def growing(self) -> Iterator[Step]:
        """A first model, and ever larger ones."""
        levels = _deepest([0] * len(self.samples.variables), self.peaks)
        yield (step := self._of_means(self.steps_at) if self.steps_at else self._first(levels))
        yield from self._grown(step)

    def halving(self) -> Iterator[Step]:
        """From a product of polynomials, halve the cells of those of high degree while that pays.

        A kink makes no peak, but this finds it. Ranks grow afterwards.
        """
        start = best = self._first([0] * len(self.samples.variables))
        while True:
            axes = best.estimate.function().space.axes
            rough = [c for c in self.probe.grids if axes[c].basis.size > HIGH_DEGREE]
            rough = [c for c in rough if self._is_calm(c, axes[c].grid.level + 1)]
            levels = [level + (column in rough) for column, level in enumerate(_levels(best))]
            if not rough or any(levels[c] > self.probe.grids[c].level for c in rough):
                break
            learner, model = self._refined(best, levels)
            step = self._step(learner, learner.settled(model, prunes=True))
            if self.score(step) > self.score(best) / 2:
                break
            best = step
        if best is not start:
            yield best
            yield from self._grown(best)

    def coarsening(self, start: Step) -> Iterator[Step]:
        """Drop last digits while polynomials do as well, and then try higher ranks once more."""
        if self.score(start) > self.rival.reach(self.samples.n):
            return
        best, slack = start, np.exp(2 * SLACK / self.samples.n)
        for column in self.probe.grids:
            step = best
            while _levels(step)[column] and self.score(step) <= slack * self.score(best):
                step = self._coarser(step, column)
                best = min(best, step, key=self.score)
        if best is not start:
            yield best
        yield from self._grown(best)

    def score(self, step: Step) -> float:
        return self._stopping().score(step.estimate)

    def _is_calm(self, column: int, level: int) -> bool:
        """Whether no polynomial on a cell could swing unseen between values that rows share.

        Least squares on m equally spaced values is stable up to a degree of about 2√m.
        """
        count, base = len(np.unique(self.samples.x[:, column])), self.probe.base
        is_dense = count / base**level >= (MOST_DEGREE / 2) ** 2
        return is_dense or not are_shared(count, len(self.samples.x))

    def _grown(self, step: Step) -> Iterator[Step]:
        """Go on until a step gains nothing and leaves no peak, or the rival is out of reach."""
        stopping = self._stopping()
        for count in range(self.plan.search.steps - 1):
            learner, model, estimate = step
            goes_on, peaks = stopping.goes_on(estimate), self.probe.peaks(model.residuals)
            least = min(stopping.scores)
            is_late = count >= TRIAL and least > self.rival.reach(self.samples.n)
            if not goes_on or is_late or (not peaks and stopping.scores[-1] > least):
                return
            levels = _levels(step)
            if stopping.is_slow and _deepest(levels, peaks) != levels:
                levels = _deepest(levels, peaks)
                learner, model = self._refined(step, levels)
            held = [peak for peak in peaks if _deepest(levels, [peak]) == levels]
            hint = _features(learner.design.space, held[0]) if held else {}
            if (grown := learner.grown(model, True, hint)) is None:
                return
            yield (step := self._step(learner, grown))

    def _first(self, levels: list[int]) -> Step:
        learner = self._learner(levels)
        space = learner.design.space
        hint = _features(space, self.peaks[0]) if self.peaks else None
        return self._step(learner, learner.first(self.plan.first_tree(space), hint))

    def _of_means(self, levels: list[int]) -> Step:
        learner = self._learner(levels)
        space = learner.design.space
        network = network_of_means(
            self.samples, self.probe, space, tree := self.plan.first_tree(space)
        )
        model = learner.problem.model(learner.design.mixed(regraft(network, tree)), 0.0)
        return self._step(learner, learner.settled(model, prunes=True))

    def _refined(self, step: Step, levels: list[int]) -> tuple[Learner, Model]:
        function = step.learner.function(step.model.network)
        for column, level in enumerate(levels):
            function = refined(function, column, level)
        return self._adopting(function, step.model)

    def _coarser(self, step: Step, column: int) -> Step:
        function = step.learner.function(step.model.network)
        size = min(function.space.axes[column].basis.size + 2, MOST_DEGREE + 1)
        learner, model = self._adopting(coarsened(function, column, size), step.model)
        network = pruned(model.network, step.learner.problem.significance(step.model))
        model = learner.moved(model, network)
        return self._step(learner, learner.settled(model, prunes=True))

    def _adopting(self, function: Function, model: Model) -> tuple[Learner, Model]:
        """The learner for a function's levels, and the function there in place of a network."""
        learner = self._learner([axis.grid.level for axis in function.space.axes])
        network = regraft(function.network, self.plan.first_tree(learner.design.space))
        return learner, learner.moved(model, learner.design.mixed(network))

    def _learner(self, levels: list[int]) -> Learner:
        plan, count = self.plan, len(levels)
        axes = list(plan.space(self.samples, (0,) * count, (None,) * count).axes)
        for column, grid in self.probe.grids.items():
            # A cell of a lattice's grid holds only so many distinct inputs.
            room = grid.base ** (grid.level - levels[column]) - 1
            basis = Legendre(min(MOST_DEGREE, room)) if levels[column] else axes[column].basis
            own = replace(grid, level=levels[column])
            axes[column] = replace(axes[column], grid=own, basis=basis)
        return Learner(self.samples, Space(tuple(axes)), [True] * count, True, plan.seed)

    def _step(self, learner: Learner, model: Model) -> Step:
        levels = [axis.grid.level for axis in learner.design.space.axes]
        weight = self.model_weight + weights.of_counts(levels)
        return Step(learner, model, learner.estimate(model, weight))

    def _stopping(self) -> EarlyStopping:
        return EarlyStopping(self.samples.n, len(self.samples.x), self.rival, PATIENCE)


def _levels(step: Step) -> list[int]:
    return [axis.grid.level for axis in step.learner.design.space.axes]


def _deepest(levels: list[int], peaks: list[Peak]) -> list[int]:
    """The least levels from these up that hold all the peaks."""
    return [
        max([level, *(len(peak.factors.get(column, ())) for peak in peaks)])
        for column, level in enumerate(levels)
    ]


def _features(space: Space, peak: Peak) -> dict[int, int]:
    """The feature that a peak takes from each leaf where that is not the constant."""
    return {
        space.leaves[column][place]: row
        for column, rows in peak.factors.items()
        for place, row in enumerate(rows)
        if row
    }
