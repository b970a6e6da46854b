"""The error of an approximation, from fresh values of the callable."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import scipy.linalg

from qtt.functions.sampler import Sampler
from qtt.kernels.compiler import Array

if TYPE_CHECKING:
    from qtt.functions.function import Function

SHRINKAGE = 4  # Each box has this many times less volume than the one before.
DEEPEST = 24


class Check:
    """Points, the callable's values there, and weights whose squares sum to about 1.

    It begins with points `x` that are spread evenly.
    """

    def __init__(self, sampler: Sampler, x: Array, f: Function) -> None:
        self.sampler, self.x, self.values = sampler, x, sampler(x)
        self.weights = np.full((len(x), 1), len(x) ** -0.5)
        self.misses = _misses(f, x, self.values)

    def error(self, other: Function | None = None) -> float:
        """The root mean square error of the function that was checked, or of another."""
        return self.size(self.misses if other is None else _misses(other, self.x, self.values))

    def size(self, values: Array) -> float:
        return float(scipy.linalg.norm((self.weights * values).ravel()) / values.shape[1] ** 0.5)

    def zoom(self, f: Function, negligible: float, rng: np.random.Generator) -> None:
        """Add points in ever smaller boxes around the worst miss, while it may still matter.

        In several variables, nearly all the error may lie in a corner that no even point meets.
        """
        sampler, (even, variables) = self.sampler, self.x.shape
        count, boxes = max(even // 32, 16), []
        probes = sampler.placed(_near_the_boundary(4 * count, variables, rng))
        miss, worst = max(
            _worst(self.x, self.misses), _worst(probes, _misses(f, probes, sampler(probes)))
        )
        for depth in range(1, DEEPEST + 1):
            side, volume = SHRINKAGE ** (-depth / variables), SHRINKAGE**-depth
            if miss * (SHRINKAGE * volume) ** 0.5 <= negligible:
                break
            corner = (sampler.shares(np.array(worst)) - side / 2).clip(0, 1 - side)
            x = sampler.placed(corner + side * rng.random((count, variables)))
            misses = _misses(f, x, values := sampler(x))
            self.x, self.values = np.vstack([self.x, x]), np.vstack([self.values, values])
            self.misses = np.vstack([self.misses, misses])
            boxes.append((sampler.placed(corner), sampler.placed(corner + side), count / volume))
            miss, worst = max((miss, worst), _worst(x, misses))
        density = np.full(len(self.x), float(even))
        for low, high, each in boxes:
            density += ((low <= self.x) & (self.x <= high)).all(axis=1) * each
        self.weights = density[:, None] ** -0.5


def nearness(count: int, variables: int, rng: np.random.Generator) -> Array:
    """A column of random sides of boxes, whose volumes have any order of magnitude."""
    return SHRINKAGE ** (-DEEPEST / variables * rng.random((count, 1)))


def _near_the_boundary(count: int, variables: int, rng: np.random.Generator) -> Array:
    """Shares of the domain near its corners, most often the lowest and highest."""
    distances = rng.random((count, variables)) ** rng.choice([1, 4], (count, 1))
    distances = (distances * nearness(count, variables, rng)).clip(1e-9)
    is_high = rng.random((count, variables)) < rng.choice([0, 0.5, 0.5, 1], (count, 1))
    return np.where(is_high, 1 - distances, distances)


def _worst(x: Array, misses: Array) -> tuple[float, list[float]]:
    return misses.max(), x[misses.max(axis=1).argmax()].tolist()


def _misses(f: Function, x: Array, values: Array) -> Array:
    return np.abs(f.values(x).reshape(values.shape) - values)
