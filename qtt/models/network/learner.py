"""Fitting and growing networks in one space."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import prod

import numpy as np

from qtt.data.samples import Samples
from qtt.functions.function import Function
from qtt.inference.estimates import Estimate
from qtt.kernels.compiler import Array
from qtt.models.network import growth, starts, uncertainty
from qtt.models.network.design import Design, walsh_factors, whitening
from qtt.models.network.features import best_sizes, next_size, resized
from qtt.models.network.newton import polish
from qtt.models.network.problem import Model, Problem
from qtt.models.network.sweeps import sweep
from qtt.models.network.trees import rearranged
from qtt.network import rounding
from qtt.network.network import Network
from qtt.network.regraft import regraft
from qtt.selection import weights
from qtt.selection.complexities import dimension
from qtt.spaces.space import Space
from qtt.spaces.tree import Tree

NEWTON_LIMIT = 1000  # The most degrees of freedom for which a joint step beats sweeps.
SCOUT_ROWS = 4000  # As many as whiten features, and as a candidate keeps for its variance.
MOST_ENTRIES, MOST_ENRICHED = 2**12, 2**22  # In one tensor, that is fitted or only truncated.
MOST_STORED = 2**17  # A larger tensor is slow to evaluate.
# A model that leaves this share of the variance may lack a term of which low degrees show nothing.
POOR, ROOM = 1e-3, 5  # Its corrections get so many more features.
# In nats, how much better than a linear coefficient each fits pure noise: an entry that shrinkage
# holds near zero, and a degree of freedom in a product over digits.
HIDDEN_ENTRY, DIGIT_ENTRY = 1 / 8, 1 / 2
# A sweep, or a joint step, that gains less than this share of the squares is the last.
CONVERGED, POLISHED = 0.05, 0.01


class Learner:
    """Fits networks to some samples in one space, of which adaptive variables may use a part.

    If it `shrinks`, a model has a constant of its own and shrunk entries.
    Its function is moved to the `stored` tree, if any, whose nodes are some of the fitted tree's.
    """

    def __init__(
        self,
        samples: Samples,
        space: Space,
        adaptive: list[bool],
        shrinks: bool,
        seed: int,
        stored: Tree | None = None,
        mixing: dict[int, Array] | None = None,
    ) -> None:
        self.samples, self._few, self.stored = (
            samples,
            samples.varied(SCOUT_ROWS, reweighted=True),
            stored,
        )
        if mixing is None:
            mixing = whitening(space, self._few.x) | (walsh_factors(space) if shrinks else {})
        self.design = Design(space, samples.x, mixing)
        self._alike = partial(
            Learner,
            space=space,
            adaptive=adaptive,
            shrinks=shrinks,
            seed=seed,
            stored=stored,
            mixing=mixing,
        )
        self.problem = Problem.of(
            self.design, samples, fits_offset=shrinks and space.outputs == 1, shrinks=shrinks
        )
        self.rng = np.random.default_rng(seed)
        self.options = {
            leaf: [
                basis.size for basis in axis.basis.nested() if basis.size <= self.design.sizes[leaf]
            ]
            for axis, (*_, leaf), adapts in zip(space.axes, space.leaves, adaptive, strict=True)
            if adapts
        }

    def first(self, tree: Tree, hint: dict[int, int] | None = None) -> Model:
        """The best model of rank one, from the constant or a `hint`: a feature for some leaves."""
        problem, sizes = self.problem, list(self.design.sizes)
        most = np.clip(self.design.count / (4 * len(self.design.space.axes)), 1, 3)
        for leaf, offered in self.options.items():
            sizes[leaf] = max(size for size in offered if size <= most)
        products = (
            starts.product(self.design, tree, sizes, f) for f in ([{}, hint] if hint else [{}])
        )
        models = (problem.model(sweep(problem, start, 2), 0.0) for start in products)
        return self.settled(min(models, key=lambda model: model.squares))

    def grown(self, model: Model, bold: bool, hint: dict[int, int] | None = None) -> Model | None:
        """A fitted model of higher ranks, if there is one.

        If `bold`, all ranks rise and those that do not pay fall again; else only the worst rise.
        The new directions may start from a `hint`, as in `first`.
        """
        largest = max(prod(size + 1 for size in shape) for shape in model.network.shapes)
        if largest > MOST_ENRICHED:
            return None
        bold = bold and largest <= MOST_ENTRIES
        sizes = list(model.network.sizes)
        is_poor = self.problem.shrinks and self.problem.noise(model) > POOR
        room = ROOM if is_poor and not self.design.space.is_tensorized else 0
        for leaf, offered in self.options.items():
            rank = model.network.ranks[model.network.tree.leaf_nodes[leaf]]
            sizes[leaf] = max(sizes[leaf], next_size(offered, rank + room))
        roomy = resized(model.network, sizes)
        enriched = growth.enriched(self.problem, replace(model, network=roomy), self.rng, hint)
        network = rounding.admissible(enriched) if bold else growth.worst_raised(roomy, enriched)
        if network is None or max(tensor.size for tensor in network.tensors) > MOST_ENTRIES:
            return None
        if self.problem.shrinks:  # A new direction may have far to turn, which sweeps do better.
            network = self._swept(replace(model, network=network), 2, slack=1.0)
        grown = self.settled(self.moved(model, network), bold)
        return None if self.stored and _largest(grown.network, self.stored) > MOST_STORED else grown

    def settled(self, model: Model, prunes: bool = False) -> Model:
        """Fit a model, give each variable as many features as pay, and perhaps lower its ranks."""
        model = self.fitted(model, 8)
        for _ in range(4):
            network, before = model.network, model.squares
            if self.options:
                network = resized(network, best_sizes(self.problem, model, self.options))
            if prunes:
                network = growth.pruned(network, self.problem.significance(model))
            if network.shapes == model.network.shapes:
                break
            model = self.fitted(self.moved(model, rounding.admissible(network)), 5)
            if model.squares > before / 4:
                break
        return model

    def fitted(self, model: Model, steps: int) -> Model:
        """Fit a model at its present ranks and sizes, in at most so many joint steps."""
        network = model.network
        is_train = self.design.is_train(network) and not self.problem.shrinks
        if is_train or dimension(network.shapes) > NEWTON_LIMIT:
            return self.problem.model(self._swept(model, 4), model.offset)
        return polish(self.problem, model, steps, POLISHED)

    def rearranged(self, model: Model) -> Model:
        """The model on another tree, if one is found that stores it in no more numbers."""
        problem, tree = self.problem, model.network.tree
        floor = np.sqrt(3 * problem.noise(model) * model.dof / problem.n)
        top = tree.root - 2 * (self.samples.outputs > 1)
        network = rounding.admissible(rearranged(model.network, floor, top, self.rng))
        if network.tree == tree or dimension(network.shapes) > dimension(model.network.shapes):
            return model
        return self.moved(model, network.baring(self.design.bare_nodes(network.tree)))

    def estimate(self, model: Model, model_weight: float) -> Estimate:
        """A model as a candidate. `model_weight` pays for what was adapted outside this learner."""
        network, samples = model.network, self.samples
        fitted = _Fitted(
            self._alike, network, model.offset, model.dof, samples.scale, samples.offset
        )
        refit = partial(fitted.refit, model_weight)
        ranks = [
            rank - 1 for node, rank in enumerate(network.ranks[:-1]) if node not in network.bare
        ]
        steps = [offered.index(network.sizes[leaf]) for leaf, offered in self.options.items()]
        model_weight += weights.of_counts(ranks) + weights.of_counts(steps)
        # Shrinkage hides entries from `dof`, though the data chose how far to shrink them.
        surcharge = max(dimension(network.shapes) - model.dof, 0) * HIDDEN_ENTRY
        surcharge += model.dof * DIGIT_ENTRY * self.design.space.is_tensorized
        risk = samples.risk(samples.y - model.residuals.reshape(samples.outputs, -1).T)
        shrinkage, noise = self.problem.shrinkage(model), self.problem.noise(model)
        linear = uncertainty.Linearised(*self._part, network, shrinkage)
        return Estimate(
            "low rank",
            risk,
            model.dof,
            model_weight,
            partial(linear.inflation, noise),
            partial(_function, linear.problem.design, network, model.offset, self.stored),
            partial(linear.variance, noise),
            surcharge=surcharge,
            refit=refit,
            noise=samples.noise,
            is_network=True,
        )

    def function(self, network: Network) -> Function:
        return _function(self.design, network, 0.0, None)

    def moved(self, model: Model, network: Network) -> Model:
        """A model with another network, yet to be fitted. New entries count once they are."""
        moved = self.problem.model(network, model.offset)
        return replace(moved, dof=min(moved.dof, model.dof))

    def _swept(self, model: Model, sweeps: int, slack: float = 0.1) -> Network:
        shrinkage = self.problem.shrinkage(model)
        shrinkage = shrinkage and replace(shrinkage, slack=slack)
        ridge = (lambda _, tensor: shrinkage.ridge(tensor)) if shrinkage else None
        problem, enough = self.problem.shifted(model.offset), CONVERGED * model.squares
        return sweep(problem, model.network, sweeps, enough, ridge)

    @cached_property
    def _part(self) -> tuple[Problem, float]:
        """A problem small enough for a candidate to keep, and its share of the whole weight."""
        part = self._few
        if part is self.samples:
            return self.problem, 1.0
        design = Design(self.design.space, part.x, self.design.mixing)
        share = float(part.weights.sum() / self.samples.weights.sum())
        return Problem.of(design, part, fits_offset=self.problem.fits_offset), share


@dataclass(frozen=True, eq=False)
class _Fitted:
    """What a candidate keeps of its model to fit it again: none of the samples, but their units."""

    learner_for: Callable[[Samples], Learner]
    network: Network
    offset: float
    dof: float
    scale: Array
    origin: Array

    def refit(self, model_weight: float, samples: Samples) -> Estimate:
        learner, ratio = self.learner_for(samples), self.scale / samples.scale
        if samples.outputs > 1:
            network = self.network.transformed({len(self.network.sizes) - 1: ratio})
        else:
            network = self.network.scaled(ratio[0])
        offset = (self.offset * self.scale + self.origin - samples.offset) / samples.scale
        start = learner.problem.model(network, offset[0] * learner.problem.fits_offset)
        model = learner.fitted(replace(start, dof=self.dof), 6)
        return learner.estimate(model, model_weight)


def _largest(network: Network, tree: Tree) -> int:
    """The most entries that a tensor of the network would have on a tree of some of its nodes."""
    by_leaves = dict(zip(network.tree.nodes, network.ranks, strict=True))
    ranks = [by_leaves[leaves] for leaves in tree.nodes]
    return max(prod(ranks[n] for n in (node, *family)) for node, family in enumerate(tree.children))


def _function(design: Design, network: Network, offset: float, tree: Tree | None) -> Function:
    function = Function(design.space_of(network), design.unmixed(network))
    if tree:
        function = function.with_network(regraft(function.network, tree))
    return function.rescaled(np.ones(1), np.array([offset])) if offset else function
