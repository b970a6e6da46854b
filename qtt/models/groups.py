"""A random effect for each category of one column: its mean, shrunk towards 0."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from qtt.data.samples import Samples
from qtt.functions.function import Function
from qtt.inference.estimates import Estimate
from qtt.inference.fellner_schall import Penalty, Usage
from qtt.kernels.compiler import Array
from qtt.network.network import Network
from qtt.selection.criterion import residual_variance
from qtt.spaces.space import Space
from qtt.spaces.tree import Tree

UPDATES, TINY = 20, 1e-12


@dataclass(frozen=True, eq=False)
class GroupVariance:
    """Independent `variances`, one for each category of a `column`."""

    space: Space
    column: int
    variances: Array

    def __post_init__(self) -> None:
        if self.variances.shape != (self.space.sizes[self.column],):
            raise ValueError("Random effects need a variance for each category.")

    def __call__(self, points: Array) -> Array:
        return _read(self.variances, self.column, points)

    def draw(self, rng: np.random.Generator) -> Function:
        return _function(self.space, self.column, rng.normal(0, np.sqrt(self.variances)))


def estimate(space: Space, column: int, samples: Samples) -> Estimate:
    """The posterior mean, under the variance between categories that is the most likely."""
    codes, penalty = samples.x[:, column].round().astype(int), Penalty(np.zeros(1))
    weights, sums = (
        np.bincount(codes, own, space.sizes[column])
        for own in (samples.weights, samples.weights * samples.y[:, 0])
    )
    for _ in range(UPDATES):
        precisions = weights + (ridge := np.exp(penalty.logs[0]))
        effects, dofs = sums / precisions, weights / precisions
        risk, dof = float(samples.risk(effects[codes])[0]), float(dofs.sum())
        noise = samples.noise or float(residual_variance(risk, dof, samples.n))
        penalty = penalty.improved(Usage(ridge * effects**2 / noise + TINY * dofs, dofs))
    return Estimate(
        "random effects",
        risk,
        dof,
        0.0,
        lambda: dof / max(samples.n - dof, TINY),
        partial(_function, space, column, effects),
        partial(GroupVariance, space, column, noise / precisions),
        surcharge=1.0,  # One variance was tuned.
        refit=partial(estimate, space, column),
        at_rows=partial(_read, effects, column),
    )


def _read(values: Array, column: int, points: Array) -> Array:
    return values.take(points[:, column].round().astype(int), mode="clip")


def _function(space: Space, column: int, effects: Array) -> Function:
    vectors, codes = space.constant(), np.arange(len(effects), dtype=float)
    vectors[column] = space.axes[column].features(codes, 0) @ effects / len(effects)
    return Function(space, Network.rank_one(Tree.linear(len(vectors)), vectors))
