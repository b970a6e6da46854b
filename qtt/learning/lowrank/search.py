"""The search over levels, degrees, ranks and trees."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import inf, log

from qtt.learning.estimates import Estimate
from qtt.learning.lowrank.learner import Learner
from qtt.learning.lowrank.problem import Model
from qtt.learning.lowrank.race import Race
from qtt.learning.lowrank.starts import deepened
from qtt.learning.plan import Plan, Setting
from qtt.learning.samples import Samples
from qtt.network import rounding
from qtt.selection import weights
from qtt.spaces.bases import Custom, Legendre
from qtt.spaces.space import Space
from qtt.spaces.tensorization import largest_level
from qtt.spaces.tree import Tree

NOISY = 3e-3
MANY_ROWS, AMPLE_DEGREE = 20_000, 10  # So many rows can fill deep levels, which are cheaper.


def jobs(samples: Samples, plan: Plan, rival: Estimate | None) -> list[Iterator[Estimate]]:
    """Independent parts of the search. They give up if they cannot beat the `rival`."""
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
    rival: Estimate | None
    choices: float

    def deepening(self, levels: Sequence[Setting], degrees: Setting) -> Iterator[Estimate]:
        """Grow ranks at each level in turn, starting from the best model of the level before."""
        race, best = self._race(patience=3), None
        for level in levels:
            learner = self._learner(level, degrees)
            grown = []
            for model, estimate in self._growing(learner, best, self._rank_race(len(levels))):
                grown.append((estimate, model))
                yield estimate
            if len(levels) > 1:
                estimate, best = min(grown, key=lambda pair: race.score(pair[0]))
                if not race.goes_on(estimate) and not self.plan.levels:
                    return

    def _growing(
        self, learner: Learner, coarser: Model | None, race: Race
    ) -> Iterator[tuple[Model, Estimate]]:
        space, search = learner.design.space, self.plan.search
        tree, wide, last = self.plan.first_tree(space), False, None
        model: Model | None = self._start(learner, tree, coarser)
        for step in range(1, search.steps + 1):
            if model is None:
                return
            moved = model.network.tree != tree
            choices = self.choices + moved * weights.of_binary_trees(len(space.places))
            estimate = learner.estimate(model, choices)
            if (
                not last
                or model.network.shapes != last.network.shapes
                or model.squares < 0.99 * last.squares
            ):
                yield model, estimate
            last = model
            if step == search.steps or not (search.exhaustive or race.goes_on(estimate)):
                return
            if step > 1 and self._adapts_tree(space):
                model = learner.rearranged(model)
            # A step that gained little may have missed a term of higher degree.
            wide = race.is_slow and not wide
            model = learner.grown(model, not search.exhaustive, wide)

    def _start(self, learner: Learner, tree: Tree, coarser: Model | None) -> Model:
        if coarser is None or not learner.design.has_train(tree):
            return learner.first(tree)
        network = coarser.network
        while len(network.sizes) < len(tree.leaves):
            network = deepened(network, self.plan.search.base)
        return learner.settled(learner.problem.model(rounding.admissible(network), 0.0), True)

    def _learner(self, levels: Setting, degrees: Setting) -> Learner:
        adaptive = [degree is None for degree in degrees]
        if adaptive == [True] and len(self.samples.x) > MANY_ROWS:
            degrees = (AMPLE_DEGREE,)
        space = self.plan.space(self.samples, levels, degrees)
        return Learner(self.samples, space, adaptive, is_centred(self.plan), self.plan.seed)

    def _race(self, patience: int) -> Race:
        return Race(
            self.samples.n * self.samples.outputs, self.samples.y.size, self.rival, patience
        )

    def _rank_race(self, levels: int) -> Race:
        race = self._race(patience=1)
        # Low ranks seldom catch a smoother on noisy data. On precise data they often leap past.
        is_noisy = NOISY < race.target < inf and self.plan.tree != "adaptive"
        return race if levels > 1 or is_noisy else replace(race, patience=3, steady=0.3)

    def _adapts_tree(self, space: Space) -> bool:
        wanted = self.plan.tree == "adaptive" or (self.plan.tree == "auto" and len(space.axes) > 1)
        return wanted and len(space.sizes) > 3


def is_centred(plan: Plan) -> bool:
    """Whether models may add a constant: a user's own features need not hold one."""
    return plan.search.smoothing and not any(isinstance(basis, Custom) for basis in plan.bases)
