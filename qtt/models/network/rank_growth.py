"""Greedy growth through levels, ranks and trees."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from qtt.data.samples import Samples
from qtt.inference.estimates import Estimate
from qtt.models.network.learner import Learner
from qtt.models.network.problem import Model
from qtt.models.network.starts import deepened
from qtt.models.network.stopping import EarlyStopping, Rival
from qtt.models.plan import Plan, Setting
from qtt.network import rounding
from qtt.network.network import Network
from qtt.selection import weights
from qtt.spaces.space import Space
from qtt.spaces.tree import Tree, halved

NOISY = 3e-3  # A rival's score above this, with y of unit variance, marks noisy data.
STEADY = 0.3


class Start(NamedTuple):
    """A network to start from, and the constant beside it."""

    network: Network
    offset: float = 0.0


class Step(NamedTuple):
    level: Setting
    model: Model
    estimate: Estimate


@dataclass(frozen=True)
class RankGrowth:
    """The models of one setting of the degrees, on some samples.

    Attributes
    ----------
    model_weight
        What pays for the number of levels and degrees on offer.
    patience
        How many levels, or ranks at a lone level, may bring no gain in a row.
    """

    samples: Samples
    plan: Plan
    degrees: Setting
    rival: Rival
    model_weight: float
    patience: int = 3

    def steps(
        self, levels: Sequence[Setting], start: Start | Model | None = None
    ) -> Iterator[Step]:
        """Grow ranks at each level in turn, starting from the best model of the level before."""
        stopping = self.stopping()
        for level in levels:
            grown = []
            for step in self._growing(level, start, self._rank_stopping(len(levels))):
                grown.append(step)
                yield step
            if len(levels) > 1:
                _, start, estimate = min(grown, key=lambda step: stopping.score(step.estimate))
                if not stopping.goes_on(estimate) and not self.plan.levels:
                    return

    def stopping(self) -> EarlyStopping:
        samples = self.samples
        return EarlyStopping(samples.n * samples.outputs, samples.y.size, self.rival, self.patience)

    def _growing(
        self, level: Setting, start: Start | Model | None, stopping: EarlyStopping
    ) -> Iterator[Step]:
        learner, search = self._learner(level), self.plan.search
        model: Model | None = self._first(learner, start)
        last = None
        for count in range(1, search.steps + 1):
            if model is None:
                return
            estimate = self._estimate(learner, model)
            if not _repeats(model, last):
                yield Step(level, model, estimate)
            if count == search.steps or not (search.exhaustive or stopping.goes_on(estimate)):
                return
            last = model
            if count > 1 and self._adapts_tree(learner.design.space):
                model = learner.rearranged(model)
            model = learner.grown(model, not search.exhaustive)

    def _first(self, learner: Learner, start: Start | Model | None) -> Model:
        tree = self._tree(learner.design.space)
        is_coarser = start and len(start.network.sizes) < len(tree.leaves)
        if start is None or (is_coarser and not learner.design.has_train(tree)):
            return learner.first(tree)
        network = start.network
        while len(network.sizes) < len(tree.leaves):
            network = deepened(network, self.plan.search.base)
        model = learner.problem.model(rounding.admissible(network), start.offset)
        return learner.settled(model, prunes=True)

    def _estimate(self, learner: Learner, model: Model) -> Estimate:
        space = learner.design.space
        moved = model.network.tree != self._tree(space)
        trees = weights.of_binary_trees(len(space.places)) if moved else 0.0
        return learner.estimate(model, self.model_weight + trees)

    def _learner(self, level: Setting) -> Learner:
        space = self.plan.space(self.samples, level, self.degrees)
        pairs = zip(self.degrees, self.plan.bases, strict=True)
        adaptive = [degree is None or basis is not None for degree, basis in pairs]
        # A train of digits goes unshrunk, since sweeps on its cells' moments are far faster.
        shrinks = self.plan.is_centred and (len(space.axes) > 1 or any(self.plan.bases))
        wide = self.plan.first_tree(space)
        stored = wide if wide != self._tree(space) else None
        return Learner(self.samples, space, adaptive, shrinks, self.plan.seed, stored)

    def _tree(self, space: Space) -> Tree:
        """The tree to fit on. A wide node has too many entries to fit, so it is split in pairs."""
        tree = self.plan.first_tree(space)
        if self.plan.search.exhaustive or max(map(len, tree.children)) <= 2:
            return tree
        return Tree(tree.fold(int, halved)[-1])

    def _rank_stopping(self, levels: int) -> EarlyStopping:
        # Low ranks seldom catch a smoother on noisy data. On precise data they often leap past.
        is_noisy = self.rival.dof and self.rival.score > NOISY and self.plan.tree != "adaptive"
        if levels > 1 or is_noisy:
            return replace(self.stopping(), patience=1)
        return replace(self.stopping(), steady=STEADY)

    def _adapts_tree(self, space: Space) -> bool:
        wanted = self.plan.tree == "adaptive" or (self.plan.tree == "auto" and len(space.axes) > 1)
        return wanted and len(space.sizes) > 3


def _repeats(model: Model, last: Model | None) -> bool:
    """Whether growth was pruned back to the model before."""
    if last is None or model.network.shapes != last.network.shapes:
        return False
    return model.squares > 0.99 * last.squares
