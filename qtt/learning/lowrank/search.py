"""The search over levels, degrees, ranks and trees."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import inf, log

from qtt.learning.estimates import Estimate
from qtt.learning.lowrank.learner import Learner
from qtt.learning.lowrank.problem import Model
from qtt.learning.lowrank.starts import deepened
from qtt.learning.plan import Plan, Setting
from qtt.learning.samples import Samples
from qtt.network import rounding
from qtt.selection import weights
from qtt.spaces.bases import Custom, Legendre
from qtt.spaces.space import Space
from qtt.spaces.tensorization import largest_level
from qtt.spaces.tree import Tree

EXACT = 1e-29  # No model improves on this risk.
HOPE = 4  # A search goes on if it would catch its rival at this many times its recent pace.
MOST_DOF = 3000


def jobs(samples: Samples, plan: Plan, rival: float = inf) -> list[Iterator[Estimate]]:
    """Independent parts of the search. They give up if they cannot beat the score `rival`."""
    unset = (None,) * len(samples.variables)
    levels = plan.levels or _natural_levels(samples, plan)
    lone = len(unset) == 1 and len(levels) > 1 and not any(plan.bases)
    # High degrees suit smooth functions, and deep levels of a low degree self-similar ones.
    degrees = plan.degrees or ([unset, (1,)] if lone else [unset])
    walk = Walk(samples, plan, rival, log(len(levels) * len(degrees)))
    if plan.search.exhaustive or not lone:
        return [walk.deepening([level], degree) for degree in degrees for level in levels]
    return [walk.deepening(levels, degree) for degree in degrees]


def _natural_levels(samples: Samples, plan: Plan) -> list[Setting]:
    """One variable is tensorized down to cells of a fraction of a sample; several are not."""
    variable, *others = samples.variables
    if others or variable.categories or not isinstance(plan.bases[0] or Legendre(), Legendre):
        return [(0,) * len(samples.variables)]
    if isinstance(plan.tree, Tree):
        return [(len(plan.tree.leaves) - 1,)]
    base = plan.search.base
    deepest = min(int(log(16 * len(samples.x), base)), largest_level(base, variable.domain))
    return [(level,) for level in range(deepest + 1)]


@dataclass(frozen=True)
class Walk:
    """Greedy growth. `choices` pays for the number of levels and degrees on offer."""

    samples: Samples
    plan: Plan
    rival: float
    choices: float

    def deepening(self, levels: Sequence[Setting], degrees: Setting) -> Iterator[Estimate]:
        """Grow ranks at each level in turn, starting from the best model of the level before."""
        scores: list[float] = []
        best = None
        for level in levels:
            learner = self._learner(level, degrees)
            model = self._start(learner, best)
            grown = []
            for model, estimate in self._growing(learner, model, len(levels) > 1):  # noqa: B020
                grown.append((estimate, model))
                yield estimate
            if len(levels) > 1:
                estimate, best = min(grown, key=lambda pair: pair[0].score(learner.problem.n))
                scores.append(estimate.score(learner.problem.n))
                if not self.plan.levels and self._is_stalled(scores, 3):
                    return

    def _learner(self, levels: Setting, degrees: Setting) -> Learner:
        space = self.plan.space(self.samples, levels, degrees)
        adaptive = [degree is None for degree in degrees]
        return Learner(self.samples, space, adaptive, is_centred(self.plan), self.plan.seed)

    def _start(self, learner: Learner, coarser: Model | None) -> Model:
        tree = self.plan.first_tree(learner.design.space)
        if coarser is None or not learner.design.has_train(tree):
            return learner.first(tree)
        network = coarser.network
        while len(network.sizes) < len(tree.leaves):
            network = deepened(network, self.plan.search.base)
        return learner.settled(learner.problem.model(rounding.admissible(network), 0.0), True)

    def _growing(
        self, learner: Learner, model: Model | None, brief: bool
    ) -> Iterator[tuple[Model, Estimate]]:
        search, scores, first_tree = (
            self.plan.search,
            [],
            self.plan.first_tree(learner.design.space),
        )
        adapts, wide = self._adapts_tree(learner.design.space), False
        for step in range(search.steps):
            if step and model:
                model = learner.rearranged(model) if adapts and step > 1 else model
                # A step that gained little may have missed a term of higher degree.
                wide = len(scores) > 1 and scores[-1] > scores[-2] / 2 and not wide
                model = learner.grown(model, not search.exhaustive, wide)
            if model is None:
                return
            choices = self.choices
            if model.network.tree != first_tree:
                choices += weights.of_binary_trees(len(learner.design.space.places))
            estimate = learner.estimate(model, choices)
            yield model, estimate
            if not search.exhaustive:
                scores.append(estimate.score(learner.problem.n))
                crowded = estimate.dof > min(0.9 * learner.design.count, MOST_DOF)
                if crowded or self._is_stalled(scores, 1 if brief else 3):
                    return

    def _adapts_tree(self, space: Space) -> bool:
        wanted = self.plan.tree == "adaptive" or (self.plan.tree == "auto" and len(space.axes) > 1)
        return wanted and len(space.sizes) > 3

    def _is_stalled(self, scores: list[float], patience: int) -> bool:
        best = min(scores)
        if len(scores) <= patience or min(best, self.rival) < EXACT:
            return min(best, self.rival) < EXACT
        gain = log(min(scores[:-patience]) / best)
        return HOPE * gain <= max(log(best) - log(self.rival), 0.0)


def is_centred(plan: Plan) -> bool:
    """Whether models may add a constant: a user's own features need not hold one."""
    return plan.search.smoothing and not any(isinstance(basis, Custom) for basis in plan.bases)
