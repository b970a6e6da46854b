"""What the variance records of version 1 mean: each gives a variance at points (n, variables).

The models keep their own variances, and are free to change them. These never change.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from qtt.files.checks import check_rules, check_types
from qtt.files.pooling import Pooled
from qtt.functions.function import Function
from qtt.inference.estimates import Variance
from qtt.kernels.compiler import Array
from qtt.models.network.tangent import surroundings
from qtt.network.network import Network, products
from qtt.spaces.space import Space

BLOCK = 1024  # Points at a time.
ROUNDING = 1e-15  # Of a covariance's trace.


@dataclass(frozen=True, eq=False)
class Curve:
    points: Array
    values: Array

    def __call__(self, points: Array) -> Array:
        return np.interp(points[:, 0], self.points, self.values)


@dataclass(frozen=True, eq=False)
class Grid:
    origins: Array
    steps: Array
    at_points: float
    midway: Array

    def __call__(self, points: Array) -> Array:
        waves = np.sin(np.pi * (points - self.origins) / self.steps)
        return self.at_points + waves**2 @ self.midway


@dataclass(frozen=True, eq=False)
class Lattice:
    low: Array
    high: Array
    table: Array

    def __post_init__(self) -> None:
        if self.table.ndim != len(self.low) or (self.low >= self.high).any():
            raise ValueError("a lattice does not match its variables")

    def __call__(self, points: Array) -> Array:
        from scipy.ndimage import map_coordinates

        places = (points - self.low) / (self.high - self.low) * np.subtract(self.table.shape, 1)
        return map_coordinates(self.table, places.T, float, order=1, mode="nearest")


@dataclass(frozen=True, eq=False)
class Widened:
    known: Variance
    factor: float

    def __call__(self, points: Array) -> Array:
        return self.factor * self.known(points)


@dataclass(frozen=True, eq=False)
class Sum:
    parts: tuple[Variance, ...]
    functions: tuple[Function, ...]
    loadings: Array
    turning: Array

    def __call__(self, points: Array) -> Array:
        variances = np.column_stack([part(points) for part in self.parts])
        squares = sum(function.values(points) ** 2 for function in self.functions)
        return variances @ self.loadings**2 + np.outer(squares, self.turning)


@dataclass(frozen=True, eq=False)
class Kernel:
    """1 + Σ_k a_k(x)·a_k(x') + amplitude · Π_k b_k(x)·b_k(x'), from the roots of a and b."""

    space: Space
    curves: tuple[Array, ...]
    amplitude: float
    interacting: tuple[int, ...]
    factors: tuple[Array, ...]

    def __post_init__(self) -> None:
        self.embed(np.array([[variable.domain[0] for variable in self.space.variables]]))

    def embed(self, points: Array) -> list[Array]:
        def at(column: int, root: Array) -> Array:
            return np.einsum("fp,fr->pr", self.space.features(points, column), root, optimize=True)

        curves = [at(column, root) for column, root in enumerate(self.curves)]
        factors = [at(*pair) for pair in zip(self.interacting, self.factors, strict=True)]
        return [np.hstack([np.ones((len(points), 1)), *curves]), *factors]

    def between(self, first: list[Array], second: list[Array]) -> Array:
        product = np.array(self.amplitude)
        for one, other in zip(first[1:], second[1:], strict=True):
            product = product * (one @ other.T)
        return first[0] @ second[0].T + product


@dataclass(frozen=True, eq=False)
class Posterior:
    """k(x, x) − k(x, X) (k(X, X) + diag(noises))⁻¹ k(X, x), where X are the `points`."""

    kernel: Kernel
    points: Array
    noises: Array

    def __call__(self, points: Array) -> Array:
        return np.concatenate([self._left(block) for block in _blocks(points)])

    def _left(self, points: Array) -> Array:
        embedded = self.kernel.embed(points)
        curves, *factors = (np.square(part).sum(axis=1) for part in embedded)
        explained = np.square(self._root @ self.kernel.between(self._embedded, embedded)).sum(0)
        return np.maximum(curves + self.kernel.amplitude * np.prod(factors, 0) - explained, 0)

    @cached_property
    def _embedded(self) -> list[Array]:
        return self.kernel.embed(self.points)

    @cached_property
    def _root(self) -> Array:
        covariance = self.kernel.between(self._embedded, self._embedded)
        covariance += np.diag(self.noises + ROUNDING * covariance.trace())
        return lapack.dtrtri(np.linalg.cholesky(covariance), lower=1)[0]


def pooled(kernel: Kernel, points: Array, noises: Array, levels: Array, shifts: Array) -> Pooled:
    check_types(Posterior, {"kernel": kernel, "points": points, "noises": noises})
    check_rules("posterior", posterior := Posterior(kernel, points, noises))
    return Pooled(posterior, levels, shifts)


@dataclass(frozen=True, eq=False)
class Tangent:
    """The sum of squares of a network's first-order changes along the columns of `draws`."""

    space: Space
    network: Network
    draws: tuple[Array, ...]
    offset_draws: Array

    def __post_init__(self) -> None:
        pairs = zip(self.draws, self.network.tensors, strict=True)
        if self.network.sizes != self.space.sizes or any(
            len(draws) not in (0, tensor.size) for draws, tensor in pairs
        ):
            raise ValueError("a variance does not fit its network")

    def __call__(self, points: Array) -> Array:
        return np.concatenate([self._squares(block) for block in _blocks(points)])

    def _squares(self, points: Array) -> Array:
        outputs = self.space.outputs

        def features(leaf: int) -> Array:
            if leaf == len(self.space.places):
                return np.eye(outputs).repeat(len(points), axis=1)
            return np.tile(self.space.features(points, leaf), outputs)

        changes = self.offset_draws.sum(axis=0)[:, None] + np.zeros(outputs * len(points))
        for node, inputs, above in surroundings(self.network, features):
            if len(self.draws[node]):
                changes += self.draws[node].T @ products([inputs, above])
        return np.square(changes).sum(axis=0).reshape(outputs, -1).T


def _blocks(points: Array) -> list[Array]:
    return np.array_split(points, len(points) // BLOCK + 1)
