"""Fitting and growing networks in one space."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from qtt.functions.function import Function
from qtt.kernels.compiler import Array
from qtt.learning.estimates import Estimate
from qtt.learning.lowrank import starts, uncertainty
from qtt.learning.lowrank.design import Design
from qtt.learning.lowrank.environments import Problem
from qtt.learning.lowrank.features import PRICE, best_sizes, resized
from qtt.learning.lowrank.growth import grow, pruned
from qtt.learning.lowrank.newton import Model, polish, shifted
from qtt.learning.lowrank.sweeps import sweep
from qtt.learning.lowrank.trees import rearranged
from qtt.learning.samples import Samples
from qtt.network import rounding
from qtt.network.network import Network
from qtt.selection import criterion, weights
from qtt.selection.complexities import dimension
from qtt.spaces.space import Space
from qtt.spaces.tree import Tree

NEWTON_LIMIT = 600  # The most degrees of freedom for which a joint step beats sweeps.
VARIANCE_ROWS = 5000
FLOOR = 1.0


def least_squares(design: Design, samples: Samples) -> Problem:
    return Problem(design, np.tile(samples.weights, samples.outputs), samples.y.T.flatten())


class Learner:
    """Fits networks to some samples in one space, of which adaptive variables may use a part."""

    def __init__(
        self, samples: Samples, space: Space, adaptive: list[bool], centred: bool, seed: int
    ) -> None:
        self.samples, self.space = samples, space
        self.design = Design.whitened(space, samples.x)
        self.problem = least_squares(self.design, samples)
        self.n = samples.n * samples.outputs
        self.fits_offset = centred and len(space.axes) > 1 and space.outputs == 1
        self.rng = np.random.default_rng(seed)
        self.options = {
            leaves[-1]: [
                b.size for b in axis.basis.nested() if b.size <= self.design.sizes[leaves[-1]]
            ]
            for axis, leaves, adapts in zip(space.axes, space.leaves, adaptive, strict=True)
            if adapts
        }

    def first(self, tree: Tree) -> Model:
        """The best model of rank one."""
        sizes = [
            max(s for s in self.options[leaf] if s <= self._first_size)
            if leaf in self.options
            else size
            for leaf, size in enumerate(self.design.sizes)
        ]
        start = starts.constant(self.design, tree, sizes)
        # A product of factors keeps one sign, so try an origin on either side of the values.
        low, high = self.problem.targets.min(), self.problem.targets.max()
        offsets = [0.0, low - 0.5, high + 0.5] if self.fits_offset else [0.0]
        models = [self.fit(start.scaled(-offset or 1.0), offset) for offset in offsets]
        return self.adapt(min(models, key=lambda model: model.squares))

    def fit(self, network: Network, offset: float) -> Model:
        """Fit a network at its present ranks and sizes."""
        problem = shifted(self.problem, offset)
        model = Model.of(self.problem, network, offset)
        tol = max(0.5 / self.n, 0.01)
        if self.design.is_train(network) or dimension(network.shapes) > NEWTON_LIMIT:
            return Model.of(self.problem, sweep(problem, network, 4, tol * model.squares), offset)
        if len(network.tensors) == 1 or max(network.ranks) == 1:
            model = Model.of(self.problem, sweep(problem, network, 2), offset)
        return polish(self.problem, model, 10, tol, self.fits_offset)

    def adapt(self, model: Model) -> Model:
        """Give each adaptive variable as many features as pay, and fit again."""
        for _ in range(3 if self.options else 0):
            free = self.design.count - self.dof(model)
            sizes = best_sizes(self.problem, model, self.options, max(free, 1))
            if tuple(sizes) == model.network.sizes:
                break
            before = model.squares
            model = self.fit(rounding.admissible(resized(model.network, sizes)), model.offset)
            if model.squares > before / 2:
                break
        return model

    def grow(self, model: Model, bold: bool) -> Model | None:
        """A fitted model of higher ranks, if there is one."""
        sizes = list(model.network.sizes)
        for leaf, options in self.options.items():
            rank = model.network.ranks[model.network.tree.leaf_nodes[leaf]]
            sizes[leaf] = max(sizes[leaf], min((s for s in options if s > rank), default=0))
        network = grow(self.problem, model, sizes, bold, self.rng)
        return None if network is None else self.adapt(self.fit(network, model.offset))

    def prune(self, model: Model) -> Model:
        """Drop the directions that explain less than they cost."""
        network = pruned(model.network, PRICE * self._noise(model) / self.n)
        if network.ranks == model.network.ranks:
            return model
        return min(model, self.fit(network, model.offset), key=self._price)

    def rearrange(self, model: Model) -> Model:
        """Move to another tree, if one is found that is worth more."""
        top = model.network.tree.root - 2 * (self.space.outputs > 1)
        floor = np.sqrt(self._noise(model) * FLOOR * self.dof(model) / self.n)
        network = rearranged(model.network, floor, top, self.rng)
        if network.tree == model.network.tree:
            return model
        network = rounding.admissible(network).baring(self.design.bare_nodes(network.tree))
        if dimension(network.shapes) > self.dof(model):
            return model
        return min(model, self.fit(network, model.offset), key=self._price)

    def _noise(self, model: Model) -> float:
        return float(criterion.residual_variance(self._risk(model), self.dof(model), self.n))

    def _price(self, model: Model) -> float:
        dof = self.dof(model)
        return float(criterion.score(self._risk(model), dof, dof * (PRICE / 2 - 1), 0.0, self.n))

    def _risk(self, model: Model) -> float:
        return (model.squares + self._scatter) / self.n

    @cached_property
    def _scatter(self) -> float:
        return float(self.samples.scatter.sum())

    def dof(self, model: Model) -> int:
        return dimension(model.network.shapes) + self.fits_offset

    def estimate(self, model: Model, choices: float) -> Estimate:
        """A model as a candidate. `choices` pays for what was adapted outside this learner."""
        network, samples, dof = model.network, self.samples, self.dof(model)
        ranks = [
            rank - 1 for node, rank in enumerate(network.ranks[:-1]) if node not in network.bare
        ]
        steps = [options.index(network.sizes[leaf]) for leaf, options in self.options.items()]
        choices += weights.of_counts(ranks) + weights.of_counts(steps)
        risk = samples.risk(samples.y - model.residuals.reshape(samples.outputs, -1).T)

        # What is found later must not keep a large sample alive, so it uses a part of it.
        problem, counts, share = self._part
        noise = self._noise(model)
        space, offset = self.design.space_of(network), self.fits_offset
        return Estimate(
            "low rank",
            risk,
            dof,
            choices,
            lambda: share * uncertainty.spread(problem, counts, network, offset),
            partial(_function, space, problem.design, network, model.offset),
            partial(uncertainty.variance, problem, space, network, offset, share * noise),
        )

    @property
    def _first_size(self) -> int:
        return int(np.clip(self.design.count / (4 * len(self.space.axes)), 1, 3))

    @cached_property
    def _part(self) -> tuple[Problem, Array, float]:
        """A problem of bounded size, each column's count, and its share of the whole weight."""
        part = self.samples.thinned(VARIANCE_ROWS)
        design = (
            self.design if part is self.samples else Design(self.space, part.x, self.design.mixing)
        )
        share = float(part.weights.sum() / self.samples.weights.sum())
        return least_squares(design, part), np.tile(part.counts, part.outputs), share


def _function(space: Space, design: Design, network: Network, offset: float) -> Function:
    function = Function(space, design.unmixed(network))
    return function.rescaled(np.ones(1), np.array([offset])) if offset else function
