"""Multinomial logistic regression under a standard normal prior, by truncated Newton steps.

Classes run along the first axis of every array here, where sums over them are quick.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from qtt.data.importance import important_rows
from qtt.inference.curvature import Curvature
from qtt.inference.likelihoods.softmax import log_loss, softmax
from qtt.kernels.compiler import Array

NEWTON_STEPS, GRADIENT_STEPS, SETTLED = 30, 20, 0.01
JUDGED_ROWS, YIELDING = 1500, 0.1
FELT = 0.01  # Of a row's strongest pull. A class that it pulls less is taken not to move.


@dataclass(frozen=True, eq=False)
class Multinomial:
    """A fit to `counts` (classes, rows), whose `scores` are ``coefficients @ features.T``.

    The `features` have single precision, since reading them takes most of the time.
    """

    features: Array
    counts: Array
    ridge: float
    coefficients: Array
    scores: Array

    @staticmethod
    def path(features: Array, counts: Array, ridges: Array) -> Iterator[Multinomial]:
        """The least cost under each of some ridges that fall by equal factors."""
        zeros = np.zeros((len(counts), features.shape[1])), np.zeros(counts.shape)
        fit = last = Multinomial(features, counts, ridges[0], *zeros)
        for step, ridge in enumerate(ridges):
            start = replace(fit, ridge=ridge)
            if step > 1:
                start = start._along(fit.coefficients - last.coefficients, fit.scores - last.scores)
            last, fit = fit, start._settled(fit.curvatures)
            yield fit

    @cached_property
    def chances(self) -> Array:
        return softmax(self.scores)

    @cached_property
    def totals(self) -> Array:
        return self.counts.sum(axis=0)

    @cached_property
    def weights(self) -> Array:
        """Each class's own least-squares weights, raised because its rivals' scores move too."""
        own = self.chances * (1 - self.chances)
        rivals = own.sum(axis=0) ** 2 / np.sum(own**2, axis=0) - 1
        return own * (self.totals * (1 + 1 / np.maximum(rivals, 1)))

    @cached_property
    def curvatures(self) -> list[Curvature]:
        own = [Curvature.of(self.features, w, self.ridge) for w in self.weights[: self._distinct]]
        return own * (len(self.counts) // len(own))

    @cached_property
    def loss(self) -> float:
        return -float(np.vdot(self.counts, np.log(self.chances)))

    @property
    def cost(self) -> float:
        return self.loss + self.ridge * float(np.vdot(self.coefficients, self.coefficients)) / 2

    @property
    def tolerance(self) -> float:
        """A gain too small to go on for. The penalty is about half the degrees of freedom."""
        return SETTLED * (1 + self.cost - self.loss)

    def optimism(self, whole_rows: bool = False) -> float:
        """How much more the loss would be, were each observation or row left out of its own fit."""
        doubts = np.sum(self.counts * np.sqrt(1 - self.chances), axis=0)
        some, times = important_rows(doubts, JUDGED_ROWS)
        labels, places = np.nonzero(self.counts[:, some])
        rows, seen = some[places], np.eye(len(self.counts))[:, labels]
        counts, before = self.counts[:, rows], self.scores[:, rows]
        left = counts if whole_rows else seen * np.minimum(counts, 1)
        pulls = left - left.sum(axis=0) * self.chances[:, rows]
        lost = self.weights[:, rows] * left.sum(axis=0) / self.totals[rows]

        moves, are_felt = np.zeros(pulls.shape), np.abs(pulls) > FELT * np.abs(pulls).max(axis=0)
        for k, felt in enumerate(are_felt[: self._distinct]):
            variances = self.curvatures[k].variances(self.features[rows[felt]], lost[k, felt])
            moves[k, felt] = pulls[k, felt] * variances
        if self._distinct == 1:
            moves[1] = -moves[0]
        # An outlier's neighbours grow surer as the scores move back, and so resist ever less.
        moves *= 1 + YIELDING * np.ptp(moves, axis=0)
        counts = seen * counts * times[places]
        return log_loss(before - moves, counts) - log_loss(before, counts)

    @property
    def _distinct(self) -> int:
        """How many classes have weights of their own. Of two, each mirrors the other."""
        return 1 if len(self.counts) == 2 else len(self.counts)

    def _settled(self, curvatures: list[Curvature]) -> Multinomial:
        """The least cost, by Newton's method, given the `curvatures` of a fit nearby."""
        fit = self
        for _ in range(NEWTON_STEPS):
            last, fit = fit, fit._along(*fit._step(curvatures))
            if last.cost - fit.cost < fit.tolerance:
                break
        return fit

    def _along(self, step: Array, moves: Array) -> Multinomial:
        """The fit after a step that `moves` the scores, shortened until it lowers the cost."""
        for length in 0.5 ** np.arange(12):
            coefficients, scores = self.coefficients + length * step, self.scores + length * moves
            if (fit := replace(self, coefficients=coefficients, scores=scores)).cost <= self.cost:
                return fit
        return self

    def _step(self, curvatures: list[Curvature]) -> tuple[Array, Array]:
        """Conjugate gradients on Newton's equations: the step, and how it moves the scores."""
        expected = self.totals * self.chances
        rest = _product(self.counts - expected, self.features) - self.ridge * self.coefficients
        step, direction = np.zeros((2, *rest.shape))
        moves, sizes = np.zeros(expected.shape), [np.inf]
        for _ in range(GRADIENT_STEPS):
            eased = np.array([*map(Curvature.solve, curvatures, rest)])
            eased -= eased.mean(axis=0)
            sizes.append(np.vdot(rest, eased))
            if sizes[-1] <= 1e-2 * sizes[1] + 1e-12 or (
                len(sizes) > 2 and sizes[-1] < self.tolerance / 5
            ):
                break
            direction = eased + sizes[-1] / sizes[-2] * direction
            moved = _product(direction, self.features.T)
            pushed = expected * (moved - np.sum(self.chances * moved, axis=0))
            curved = _product(pushed, self.features) + self.ridge * direction
            length = sizes[-1] / np.vdot(direction, curved)
            step += length * direction
            moves += length * moved
            rest -= length * curved
        return step, moves


def _product(balanced: Array, matrix: Array) -> Array:
    """``balanced @ matrix``, for rows that sum to 0. One row takes a third of the time of two."""
    product = np.empty((len(balanced), matrix.shape[1]))
    product[1:] = balanced[1:].astype(np.float32) @ matrix
    product[0] = -product[1:].sum(axis=0)
    return product
