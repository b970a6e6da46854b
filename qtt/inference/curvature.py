"""One class's weighted normal equations, from the rows and features that matter to them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from qtt.data.importance import important_rows
from qtt.inference.gaussian import WeightSpace
from qtt.kernels.compiler import Array

MOST_ROWS = 2500
WEAK = 0.03  # Of the ridge. A feature with less curvature is taken as independent of the rest.
ROUNDING = 3e-5  # Of the diagonal: more than single precision can take from an eigenvalue.


@dataclass(frozen=True, eq=False)
class Curvature:
    """An inverse matrix: ``root.T @ root`` on the `strong` features, plus a `diagonal`."""

    strong: Array
    root: Array
    diagonal: Array

    @staticmethod
    def of(features: Array, weights: Array, ridge: float) -> Curvature:
        rows, times = important_rows(weights, MOST_ROWS)
        part = features[rows]
        part *= np.sqrt(weights[rows] * times / ridge).astype(np.float32)[:, None]
        squares = np.einsum("ij,ij->j", part, part)
        is_strong = squares >= min(WEAK, squares.max())
        part = part.compress(is_strong, axis=1)
        found = WeightSpace((part.T @ part).astype(float), None, 1 + ROUNDING * squares[is_strong])
        root = found.root.astype(np.float32) * ridge**-0.5
        return Curvature(np.flatnonzero(is_strong), root, ~is_strong / ridge)

    def solve(self, side: Array) -> Array:
        solution = self.diagonal * side
        solution[self.strong] = self.root @ side[self.strong].astype(np.float32) @ self.root
        return solution

    def variances(self, features: Array, weights: Array) -> Array:
        """Those of the score at rows with these features, were they to lose these weights."""
        whitened = features.take(self.strong, axis=1) @ self.root.T
        variances = np.einsum("ij,ij->i", whitened, whitened)
        return variances / np.maximum(1 - variances * weights, 0.05)
