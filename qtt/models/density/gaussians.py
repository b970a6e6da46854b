"""A mixture of normal densities with full covariances, truncated to the domain."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular

from qtt.kernels.compiler import Array
from qtt.models.density.bins import depth, from_unit, to_unit
from qtt.models.density.mixture import Factors, Mixture
from qtt.models.density.pieces import Pieces
from qtt.models.spline import Splines
from qtt.spaces.variables import Variable

NODES, BLOCK = 2**9, 2**8  # Of the quadrature, whose error is about 1/NODES; and rows at a time.
TIGHT = 1e-5  # Bounds on a probability that are this close need no quadrature.
MARGIN_CELLS = 2000
FAINT = 1e-9  # Of its peak. Where a component is lower, its hidden variables are not truncated.


@dataclass(frozen=True, eq=False)
class GaussianMixture:
    """Components on the unit cube, onto which the domain is scaled.

    The first columns of `means` and `covariances` belong to `variables`. Any others are hidden:
    a marginal integrates them over (0, 1).
    """

    variables: tuple[Variable, ...]
    weights: Array
    means: Array
    covariances: Array

    def values(self, points: Array) -> Array:
        """The density at points (n, variables), which is 0 outside the domain."""
        places, shown = self._places(points), len(self.variables)
        inside = np.flatnonzero(((places >= 0) & (places <= 1)).all(axis=1))
        values = np.zeros(len(points))
        log_unit = sum(np.log(np.ptp(v.domain) * np.sqrt(2 * np.pi)) for v in self.variables)
        for weight, mean, root in self._components():
            white = solve_triangular(
                root[:shown, :shown], (places[inside] - mean[:shown]).T, lower=True
            )
            logs = -np.einsum("ij,ij->j", white, white) / 2
            if shown < len(mean):
                near = logs > np.log(FAINT)
                given = mean[shown:] + (root[shown:, :shown] @ white[:, near]).T
                logs[near] += np.log(_in_box(root[shown:, shown:], -given, 1 - given) + 1e-300)
            logs -= log_unit + np.log(root.diagonal()[:shown]).sum()
            values[inside] += weight * np.exp(logs)
        return values / self._mass

    def cdf(self, points: Array) -> Array:
        """The mass below each point in every variable."""
        high = np.ones((len(points), self.means.shape[1]))
        high[:, : len(self.variables)] = self._places(points).clip(0, 1)
        return np.minimum(self._below(high) / self._mass, 1)

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """Draw from the whole mixture, and reject what falls outside."""
        kept = np.empty((0, self.means.shape[1]))
        while len(kept) < count:
            terms = rng.choice(len(self.weights), count, p=self.weights)
            new = rng.normal(size=(count, kept.shape[1]))
            for term, (_, mean, root) in enumerate(self._components()):
                new[terms == term] = mean + new[terms == term] @ root.T
            kept = np.vstack([kept, new[((new >= 0) & (new <= 1)).all(axis=1)]])
        return np.column_stack([*map(from_unit, self.variables, kept[:count].T)])

    def marginal(self, columns: Sequence[int]) -> GaussianMixture | Mixture:
        """That of one variable is tabulated, and so has quantiles and an exact network."""
        order = [*columns, *np.delete(np.arange(self.means.shape[1]), columns)]
        variables = tuple(self.variables[column] for column in columns)
        covariances = self.covariances[:, order][:, :, order]
        marginal = GaussianMixture(variables, self.weights, self.means[:, order], covariances)
        return marginal if len(columns) > 1 else marginal._tabulated()

    def quantiles(self, shares: Array) -> Array:
        """The inverse of the first variable's `cdf`."""
        return self.marginal([0]).quantiles(shares)

    def _tabulated(self) -> Mixture:
        (variable,) = self.variables
        reach = np.sqrt(self.covariances[:, 0, :1]) * np.linspace(-6, 6, 25)
        places = np.union1d([0, 1], (self.means[:, :1] + reach).clip(0, 1))
        mass = np.linspace(0, MARGIN_CELLS, len(places))
        edges = Splines.sharing(places, mass, 0, depth(variable)).inner_edges
        pieces = Pieces.corrected(lambda at: self.values(from_unit(variable, at)[:, None]), edges)
        return Mixture.lone(Factors.lone(variable, pieces))

    def _places(self, points: Array) -> Array:
        return np.column_stack([*map(to_unit, self.variables, points.T)])

    def _components(self) -> Iterator[tuple[float, Array, Array]]:
        """Each one's weight, mean and Cholesky factor."""
        return zip(self.weights, self.means, np.linalg.cholesky(self.covariances), strict=True)

    def _below(self, high: Array) -> Array:
        each = (
            w * _in_box(root, 0 * high - mean, high - mean) for w, mean, root in self._components()
        )
        return sum(each, np.zeros(len(high)))

    @cached_property
    def _mass(self) -> float:
        """That which the mixture has in the domain before it is truncated."""
        return float(self._below(np.ones((1, self.means.shape[1])))[0])


AnyMixture = Mixture | GaussianMixture


def _in_box(root: Array, low: Array, high: Array) -> Array:
    """P(low < root·z < high) for each row of bounds, where z is standard normal.

    By Genz's separation of variables (1992), unless Fréchet's bounds already agree. SciPy's
    `multivariate_normal.cdf` takes one row at a time, which is too slow for a plot.
    """
    from scipy.special import ndtr, ndtri
    from scipy.stats import qmc

    deviations = np.linalg.norm(root, axis=1)
    each = ndtr(high / deviations) - ndtr(low / deviations)
    chances, least = each.min(axis=1), np.maximum(1 - (1 - each).sum(axis=1), 0)
    unknown = np.flatnonzero(chances - least > TIGHT)
    nodes = qmc.Sobol(len(root), scramble=False).random(NODES).T + 0.5 / NODES
    for start in range(0, len(unknown), BLOCK):
        rows = unknown[start : start + BLOCK]
        normals, products = np.zeros((len(rows), NODES, len(root))), np.ones((len(rows), NODES))
        for j, own in enumerate(root):
            shift = normals[..., :j] @ own[:j]
            below, above = (ndtr((end[rows, j, None] - shift) / own[j]) for end in (low, high))
            products *= above - below
            normals[..., j] = ndtri(below + nodes[j] * (above - below)).clip(-9, 9)
        chances[rows] = products.mean(axis=1)
    return chances
