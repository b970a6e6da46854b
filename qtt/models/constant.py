"""The mean: the limit of an infinite penalty, and what a few or useless samples support."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from qtt.data.samples import Samples
from qtt.functions.function import Function
from qtt.inference.estimates import Estimate
from qtt.kernels.compiler import Array
from qtt.models.additive import sum_of_curves
from qtt.network.network import Network
from qtt.selection.criterion import residual_variance
from qtt.spaces.bases import Legendre
from qtt.spaces.space import Space
from qtt.spaces.tree import Tree

UNNOTICED = 2  # The degrees of freedom of signal in each input that would have gone unseen.


@dataclass(frozen=True, eq=False)
class ConstantVariance:
    """One `variance` all over a space: that of the mean, and of a faint curve in each input."""

    space: Space
    variance: float

    def __call__(self, points: Array) -> Array:
        return np.full(len(points), self.variance)

    def draw(self, rng: np.random.Generator) -> Function:
        """An additive function whose mean square over the domain is the variance, on average."""
        axes = tuple(
            axis if axis.variable.categories else replace(axis, basis=Legendre(UNNOTICED))
            for axis in self.space.axes
        )
        unit, curves = np.sqrt(self.variance / (1 + UNNOTICED * len(axes))), []
        for size in (axis.basis.size for axis in axes):
            curves.append(rng.normal(0, unit * np.sqrt(UNNOTICED / max(size - 1, 1)), (size, 1)))
            curves[-1][0] = 0
        network = sum_of_curves(Tree.linear(len(axes)), curves, rng.normal(0, unit, (1, 1)))
        return Function(Space(axes), network)


def estimate(samples: Samples, space: Space, tree: Tree) -> Estimate:
    """The weighted mean, as a network of rank one."""
    n, mean = samples.n, float(np.average(samples.y[:, 0], weights=samples.weights))
    risk = float(samples.risk(np.full(len(samples.x), mean))[0])
    function = Function(space, Network.rank_one(tree, space.constant()).scaled(mean))
    noise = samples.noise or float(residual_variance(risk, 1, n))
    variance = ConstantVariance(space, noise * min((1 + UNNOTICED * len(space.axes)) / n, 1))
    parts = (lambda: 1 / n), (lambda: function), (lambda: variance)
    # It was not picked for a lucky residual, so it pays for none.
    return Estimate(
        "constant",
        risk,
        1.0,
        0.0,
        *parts,
        freedom=10 * n,
        refit=partial(estimate, space=space, tree=tree),
    )
