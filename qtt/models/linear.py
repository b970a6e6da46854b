"""Ridge regression: a line in each number or in its logarithm, and an effect for each category.

It is a network of rank 2. A Gaussian process holds it too, but spends freedom on finding no bends.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import log
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from qtt.data.samples import Samples
from qtt.functions.function import Function
from qtt.inference.estimates import Estimate, Total
from qtt.inference.gaussian import WeightSpace
from qtt.inference.ridge import likeliest_ratio
from qtt.inference.smoother import Smoothed
from qtt.kernels.compiler import Array
from qtt.models.additive import sum_of_curves
from qtt.network.factors import least_squares
from qtt.spaces.bases import Categories, Legendre
from qtt.spaces.knots import KnotSplines
from qtt.spaces.quadrature import collocation
from qtt.spaces.space import Axis, Space
from qtt.spaces.tree import Tree
from qtt.spaces.variables import Variable

MOST_COLUMNS = 200  # More would make a file large, and their penalty matters more than any bend.
DOUBT = 1.5  # More nats against slopes that are barely seen. Fewer would tilt pure noise.
MOST_LOGS, COMPARED_ROWS = 20, 1000
NARROWEST, WIDEST = 2.0, 1e9  # Ratios of an input's ends. On less, its logarithm is nearly a line.
FLOOR = 4.0  # How far below the samples it is followed. Further, its pole would dominate.
BLOCK = 2**20  # The values of features that are held at once.
KNOTS = 3  # For each factor of e. They hold a logarithm to 1e-4.

Sums = tuple[Array, Array, float, float]  # ΦᵀWΦ, ΦᵀWy, yᵀWy and the number of observations.


@dataclass(frozen=True, eq=False)
class LinearVariance:
    """That of an additive function whose coefficients are `root` times a normal vector."""

    space: Space
    root: Array

    def __post_init__(self) -> None:
        if len(self.root) != sum(self.space.sizes):
            raise ValueError("A linear model's variance needs a row for each feature.")

    def __call__(self, points: Array) -> Array:
        blocks = np.array_split(points, 1 + len(points) * len(self.root) // BLOCK)
        spreads = (self.root.T @ _features(self.space, block) for block in blocks)
        return np.concatenate([np.square(own).sum(axis=0) for own in spreads])

    def draw(self, rng: np.random.Generator) -> Function:
        return _function(self.space, self.root @ rng.normal(size=(self.root.shape[1], 1)))


@dataclass(frozen=True, eq=False)
class Lines:
    """Standardised columns: for each axis of a space, their coefficients (features, columns)."""

    space: Space
    blocks: list[Array]

    @staticmethod
    def of(samples: Samples, logs: Array) -> Lines:
        """Of each input, or of its logarithm where `logs` says so."""
        axes, blocks = [], []
        for variable, x, is_log in zip(samples.variables, samples.x.T, logs, strict=True):
            axis, block = _logarithm(variable, x.min() / FLOOR) if is_log else _plain(variable)
            values = block.T @ axis.features(x, 0)
            block[0] -= (means := np.average(values, 1, samples.weights))
            if not variable.categories:
                square = np.average((values[0] - means) ** 2, weights=samples.weights)
                block *= square**-0.5 if np.ptp(values) else 0
            axes.append(axis)
            blocks.append(block)
        return Lines(Space(tuple(axes)), blocks)

    @cached_property
    def mixing(self) -> Array:
        """The coefficients of the constant and of all the columns, in all the features."""
        return np.c_[np.eye(sum(self.space.sizes), 1), block_diag(*self.blocks)]

    def __call__(self, points: Array) -> Array:
        """Their values: (columns, points)."""
        return self.mixing.T @ _features(self.space, points)

    def function(self, coefficients: Array) -> Function:
        """That with `coefficients` (columns, outputs)."""
        return _function(self.space, self.mixing @ coefficients)

    def variance(self, root: Array, bend: float) -> LinearVariance:
        """With, in each number, a parabola of deviation `bend` that would have gone unseen."""
        axes, lines, bends = [], [], []
        for axis, block in zip(self.space.axes, self.blocks, strict=True):
            wider = replace(axis, basis=Legendre(2)) if axis.basis == Legendre(1) else axis
            nodes, to_coefficients = collocation(wider.basis)
            parabolas = to_coefficients @ ((axis.basis(nodes).T @ block) ** 2 - 1) / np.sqrt(2)
            axes.append(wider)
            lines.append(np.eye(wider.basis.size, len(block)) @ block)
            bends.append(parabolas[:, : not axis.variable.categories])
        space = Space(tuple(axes))
        known = Lines(space, lines).mixing @ root
        return LinearVariance(space, np.c_[known, bend * block_diag(*bends)])


def _plain(variable: Variable) -> tuple[Axis, Array]:
    """A line, or an indicator for each category."""
    axis, count = Axis.polynomial(variable, 0, 1), len(variable.categories)
    if not count:
        return axis, np.eye(2, 1, -1)
    return replace(axis, basis=Categories(count)), collocation(Categories(count))[1].copy()


def _logarithm(variable: Variable, floor: float) -> tuple[Axis, Array]:
    """A spline for log x. Below the `floor` it goes on straight."""
    low, high = variable.domain
    knots = np.geomspace(floor, high, int(KNOTS * np.log(high / floor)) + 2)[:-1]
    basis = KnotSplines(tuple((knots[knots > low] - low) / (high - low)))
    nodes, to_coefficients = collocation(basis)
    ratios = (low + (high - low) * nodes[:, None]) / floor
    values = np.log(np.maximum(ratios, 1)) + np.minimum(ratios - 1, 0)
    return replace(Axis.polynomial(variable, 0, 0), basis=basis), to_coefficients @ values


def likely_logs(samples: Samples) -> Array:
    """The inputs to take logarithms of: all the wide and positive ones, if that fits better."""
    low, high = np.transpose([variable.domain for variable in samples.variables])
    least, most = samples.x.min(axis=0), samples.x.max(axis=0)
    is_wide = (low >= 0) & (most / NARROWEST > least) & (high / WIDEST < least)
    is_wide &= [not variable.categories for variable in samples.variables]
    if not 0 < is_wide.sum() <= MOST_LOGS:
        return np.zeros(len(low), bool)
    some = samples.thinned(COMPARED_ROWS)
    roots, plain = np.sqrt(some.weights), (some.x - low) / (high - low)
    logs = plain.copy()
    logs[:, is_wide] = np.log(some.x[:, is_wide] / least[is_wide])

    def miss(x: Array) -> float:
        matrix, y = np.c_[roots, roots[:, None] * x], roots * some.y[:, 0]
        return float(np.linalg.norm(y - matrix @ least_squares(matrix, y)))

    return is_wide & (miss(logs) < miss(plain) - 1e-9)


def least_risk(samples: Samples) -> float:
    """Along one variable, that of the best line in x or in log x. It is far quicker than a fit."""
    x, y, weights = samples.x[:, 0], samples.y[:, 0], samples.weights
    risks = []
    for column in [x, np.log(x)] if x[0] > 0 else [x]:
        column = (column - column[0]) / (np.ptp(column) or 1)
        column -= np.average(column, weights=weights)
        slope = weights * column @ y / (weights @ column**2 or 1)
        risks.append(float(samples.risk(np.average(y, weights=weights) + slope * column)[0]))
    return min(risks)


def is_affordable(variables: Sequence[Variable]) -> bool:
    return sum(len(variable.categories) or 1 for variable in variables) <= MOST_COLUMNS


def estimate(samples: Samples, logs: Array | None = None) -> Estimate:
    """The fit under the likeliest penalty."""
    logs = likely_logs(samples) if logs is None else logs
    lines = Lines.of(samples, logs)
    columns = lines(samples.x)
    posterior, noise = _solved(_sums(columns, samples), samples.noise)
    residuals = samples.y[:, 0] - posterior.solution @ columns
    leverages = samples.weights * posterior.forms(columns)
    family, weight = ("linear in logarithms", log(2)) if logs.any() else ("linear", 0.0)
    # The penalty's change with y adds to the trace twice the share that it shrinks away.
    tuned = (2 + DOUBT) * (1 - posterior.dofs[1:].mean())
    smoothed = Smoothed(samples, residuals, leverages, float(leverages.sum()), tuned, weight)
    found = smoothed.estimate(family, samples, *_parts(lines, posterior, noise, samples.n), True)
    refit, from_blocks = partial(estimate, logs=logs), partial(_in_blocks, lines, family, weight)
    return replace(found, refit=refit, from_blocks=from_blocks)


def _in_blocks(
    lines: Lines, family: str, weight: float, _: Samples, rows: int, total: Total
) -> Estimate:
    posterior, noise = _solved(sums := total(partial(_block_sums, lines)), 0.0)
    parts = _parts(lines, posterior, noise, sums[3])
    return Estimate(family, np.nan, posterior.dofs.sum(), weight, float, *parts)


def _block_sums(lines: Lines, block: Samples) -> Sums:
    return _sums(lines(block.x), block)


def _sums(columns: Array, samples: Samples) -> Sums:
    weighted, squares = columns * samples.weights, samples.risk(np.zeros(len(samples.x)))[0]
    return weighted @ columns.T, weighted @ samples.y[:, 0], squares * samples.n, samples.n


def _solved(sums: Sums, noise: float) -> tuple[WeightSpace, float]:
    """The posterior, and the noise variance. The constant is not penalised."""
    gram, side, squares, n = sums
    about_mean = squares - side[0] ** 2 / gram[0, 0]
    ratio, noise = likeliest_ratio(gram[1:, 1:], side[1:], about_mean, max(n - 1, 1), noise)
    ridge = np.r_[0, 1 / ratio + 1e-14 * gram.diagonal()[1:]]
    return WeightSpace(gram, side, ridge), noise


def _parts(lines: Lines, posterior: WeightSpace, noise: float, n: float) -> tuple[Any, Any]:
    """What gives the function, and what gives its variance."""
    root = np.sqrt(noise) * posterior.root.T
    function = partial(lines.function, posterior.solution[:, None])
    return function, partial(lines.variance, root, np.sqrt(noise / n))


def _features(space: Space, points: Array) -> Array:
    return np.vstack([space.features(points, column) for column in range(len(space.axes))])


def _function(space: Space, coefficients: Array) -> Function:
    curves, outputs = np.split(coefficients, np.cumsum(space.sizes)[:-1]), coefficients.shape[1]
    network = sum_of_curves(Tree.linear(len(curves)), curves, np.zeros((1, outputs)))
    return Function(Space(space.axes, outputs), network)
