"""Log loss, and its minimum over coefficients that are standard normal beforehand."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import cho_solve, solve_triangular

from qtt.kernels.compiler import Array

NEWTON_STEPS, GRADIENT_STEPS, SETTLED = 30, 20, 0.02
HESSIAN_ROWS = 2000


def log_softmax(scores: Array) -> Array:
    scores = scores - scores.max(axis=-1, keepdims=True)
    return scores - np.log(np.exp(scores).sum(axis=-1, keepdims=True))


def log_loss(scores: Array, counts: Array) -> float:
    """The total over rows that were seen so many times in each class."""
    return -float(np.vdot(counts, log_softmax(scores)))


@dataclass(frozen=True, eq=False)
class Softmax:
    """Scores ``features @ coefficients`` for `counts` (rows, classes), under a ridge."""

    features: Array
    counts: Array
    coefficients: Array
    ridge: float

    @cached_property
    def scores(self) -> Array:
        return self.features @ self.coefficients

    @cached_property
    def chances(self) -> Array:
        return np.exp(log_softmax(self.scores))

    @cached_property
    def totals(self) -> Array:
        return self.counts.sum(axis=1, keepdims=True)

    @property
    def residuals(self) -> Array:
        return self.counts - self.totals * self.chances

    @cached_property
    def weights(self) -> Array:
        """Each class's own least-squares weights, raised because its rivals' scores move too."""
        own = self.chances * (1 - self.chances) + 1e-100
        rivals = own.sum(axis=1) ** 2 / np.sum(own**2, axis=1) - 1
        return self.totals * own * (1 + 1 / np.maximum(rivals, 1))[:, None]

    @cached_property
    def loss(self) -> float:
        return log_loss(self.scores, self.counts)

    @property
    def cost(self) -> float:
        return self.loss + self.ridge * float(np.sum(self.coefficients**2)) / 2

    def settled(self) -> Softmax:
        """The least cost, by Newton's method."""
        fit = self
        for _ in range(NEWTON_STEPS):
            last, step = fit, fit._step(self._roots)
            for shorter in 0.5 ** np.arange(20):
                fit = Softmax(
                    self.features, self.counts, last.coefficients + shorter * step, self.ridge
                )
                if fit.cost <= last.cost:
                    break
            if last.cost - fit.cost < SETTLED:
                break
        return fit

    def optimism(self, whole_rows: bool = False) -> float:
        """How much more the loss would be, were each observation or row left out of its own fit."""
        some = slice(None, None, -(-len(self.counts) // HESSIAN_ROWS))
        features, counts = self.features[some].T, self.counts[some]
        variances = np.column_stack(
            [
                np.sum(solve_triangular(root, features, lower=True) ** 2, axis=0)
                for root in self._roots
            ]
        )
        rows, labels = np.nonzero(counts)
        seen, totals = np.eye(counts.shape[1])[labels], self.totals[some][rows]
        left = counts[rows] if whole_rows else seen * np.minimum(counts[rows], 1)
        share = left.sum(axis=1, keepdims=True)
        leverages = variances[rows] * self.weights[some][rows] * share / totals
        pulls = left - share * self.chances[some][rows]
        before = self.scores[some][rows]
        after = before - variances[rows] * pulls / np.maximum(1 - leverages, 0.05)
        rise = log_loss(after, seen * counts[rows]) - log_loss(before, seen * counts[rows])
        return rise * float(self.totals.sum() / counts.sum())

    @cached_property
    def _roots(self) -> list[Array]:
        """For each class, the Cholesky factor of its weighted normal equations."""
        classes, roots = self.counts.shape[1], []
        for weights in self.weights.T[: 1 if classes == 2 else classes]:
            rows, weights = _informative(weights, HESSIAN_ROWS)
            part = self.features[rows] * np.sqrt(weights)[:, None]
            ridge = self.ridge + 1e-14 * np.vdot(part, part)
            roots.append(np.linalg.cholesky(part.T @ part + ridge * np.eye(part.shape[1])))
        return roots * (classes // len(roots))  # Two classes have the same weights.

    def _step(self, roots: list[Array]) -> Array:
        """Conjugate gradients on Newton's equations, eased by the `roots` of a fit nearby."""
        rest = self.features.T @ self.residuals - self.ridge * self.coefficients
        step, direction, sizes = np.zeros(rest.shape), np.zeros(rest.shape), [np.inf]
        for _ in range(GRADIENT_STEPS):
            eased = np.column_stack(
                [
                    cho_solve((root.T, False), side, check_finite=False)
                    for root, side in zip(roots, rest.T, strict=True)
                ]
            )
            eased -= eased.mean(axis=1, keepdims=True)
            sizes.append(np.vdot(rest, eased))
            if sizes[-1] <= 1e-2 * sizes[1] + 1e-12:
                break
            direction = eased + sizes[-1] / sizes[-2] * direction
            moved = self.chances * (self.features @ direction)
            moved -= self.chances * moved.sum(axis=1, keepdims=True)
            curved = self.features.T @ (self.totals * moved) + self.ridge * direction
            length = sizes[-1] / np.vdot(direction, curved)
            step, rest = step + length * direction, rest - length * curved
        return step


def _informative(weights: Array, most: int) -> tuple[Array, Array]:
    """At most so many rows, picked in proportion to their weights, and weights that make up for
    the rest."""
    if len(rows := np.flatnonzero(weights > 1e-4 * weights.max())) <= most:
        return rows, weights[rows]
    passed = np.cumsum(weights + 1e-12)
    picks = np.searchsorted(passed, (np.arange(most) + 0.5) * passed[-1] / most)
    rows, times = np.unique(picks, return_counts=True)
    return rows, times * passed[-1] / most
