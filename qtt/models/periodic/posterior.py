"""The fit of an expansion by Gauss and Newton's method, with Laplace's approximation about it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from qtt.data.samples import Samples
from qtt.execution.executor import report
from qtt.inference.fellner_schall import LARGEST_MOVE
from qtt.inference.gaussian import WeightSpace
from qtt.inference.noise import ROUNDING_VARIANCE
from qtt.kernels.compiler import Array, plain
from qtt.kernels.periodic import bidiagonal
from qtt.models.periodic.expansion import Expansion, Factor

LEAST_RIDGE = 1e-32
DAMPING = 1e-11  # Of a step, relative to the Gram matrix's diagonal: less is lost in its rounding.
UPDATES, TUNED = 5, 0.3  # A count, and nats.
HALVINGS = 4
EXACT = 1e-20
ATOM_WORK, FACTOR_WORK = 200, 1e7  # In multiplications: one value of an atom, and a factor's calls.
STRONGEST_CORRELATION = 0.99
CORRELATION_COST = 4.0


@dataclass(eq=False)
class Problem:
    """The samples, and the multiplications that a search has spent on them."""

    samples: Samples
    work: float = 0.0

    @cached_property
    def lags(self) -> Array:
        """The gap before each row of a curve over the usual gap, and at least 1."""
        gaps = np.diff(self.samples.x[:, 0])
        return np.maximum(gaps / np.quantile(gaps, 0.9), 1)


class Posterior:
    """An expansion at the samples, and the Gaussian posterior of its linearisation.

    Along one variable the noise may be autoregressive, with some `correlation` from row to row.
    Without that, a rough trend would pass for structure.
    """

    def __init__(
        self,
        problem: Problem,
        expansion: Expansion,
        correlation: float = 0.0,
        evaluated: tuple[Array, list[Factor]] | None = None,
    ) -> None:
        self.problem, self.expansion, self.correlation = problem, expansion, correlation
        self.samples = samples = problem.samples
        self.fitted, self.factors = evaluated or expansion.factors(samples.x)
        self.residuals = samples.y[:, 0] - self.fitted
        roots, carried = np.sqrt(samples.weights), np.zeros(len(samples.x))
        if correlation:
            carried[1:] = correlation**problem.lags
        self._scales = 1 / np.sqrt(1 - carried**2)
        self._whitening = self._scales * roots, -self._scales * carried * np.roll(roots, 1)
        self.errors = self.whitened(self.residuals)
        self.squares = float(self.errors @ self.errors + samples.scatter.sum())

    def whitened(self, columns: Array) -> Array:
        """Values at the rows, along the last axis, in units where the noise is white."""
        return bidiagonal(plain(np.atleast_2d(columns)), *self._whitening).reshape(columns.shape)

    @cached_property
    def dual(self) -> Array:
        """The residuals times the noise's precision matrix: a column's score is its product."""
        diagonal, below = self._whitening
        return diagonal * self.errors + np.roll(below * self.errors, -1)

    @cached_property
    def jacobian(self) -> Array:
        return self.whitened(self.expansion.jacobian(self.samples.x, self.factors))

    @cached_property
    def normal_equations(self) -> tuple[Array, Array]:
        report()
        jacobian = self.jacobian
        self.problem.work += jacobian.size * (len(jacobian) + ATOM_WORK) + FACTOR_WORK * len(
            self.factors
        )
        return jacobian @ jacobian.T, jacobian @ self.errors

    @cached_property
    def linear(self) -> Linear:
        """The linearised model, under the prior variances that the evidence favours."""
        fit = Linear(self, self.expansion.logs[self.expansion.free])
        for _ in range(UPDATES):
            last, fit = fit, Linear(self, fit.improved())
            if abs(fit.evidence - last.evidence) < TUNED * (1 + fit.dof / 20):
                break
        return fit

    @cached_property
    def evidence(self) -> float:
        """The log marginal likelihood less the model weight, up to a constant."""
        noise = np.log(self._scales).sum() - CORRELATION_COST * bool(self.correlation)
        reached = self.linear.evidence - self.linear.promise
        return float(reached + noise - self.expansion.model_weight)

    @property
    def is_exact(self) -> bool:
        """Whether the residuals are little more than rounding errors."""
        return self.squares < EXACT * self.samples.n

    def of(self, expansion: Expansion) -> Posterior:
        return Posterior(self.problem, expansion, self.correlation)

    def stepped(self) -> Posterior:
        """After one step, which is halved until it lowers the penalised squares."""
        linear, step = self.linear, self.linear.space.solution
        start = linear.expansion
        least = self.squares + linear.penalty(start)
        for _ in range(HALVINGS):
            trial = self.of(start.moved(step))
            if trial.squares + linear.penalty(trial.expansion) <= least:
                return trial
            step = step / 2
        return self.of(start)

    def with_correlation(self) -> Posterior:
        """With the noise's correlation estimated from the residuals, if it pays for itself."""
        if len(self.samples.variables) > 1:
            return self
        errors = np.sqrt(self.samples.weights) * self.residuals
        found = errors[1:] @ errors[:-1] / (errors @ errors + self.samples.scatter.sum() + 1e-300)
        is_real = found > 0 and not self.is_exact and len(errors) * found**2 > 2 * CORRELATION_COST
        correlation = round(min(float(found), STRONGEST_CORRELATION), 2) if is_real else 0.0
        if correlation == self.correlation:
            return self
        return Posterior(self.problem, self.expansion, correlation, (self.fitted, self.factors))


class Linear:
    """The posterior of a step in the unknowns, given the log prior precision of each coefficient.

    Attributes
    ----------
    noise
        The variance of the whitened noise.
    evidence, promise
        The log marginal likelihood after the step, and how much of it the step is yet to gain.
    means
        The free coefficients after the step.
    """

    def __init__(self, at: Posterior, logs: Array) -> None:
        # To keep `at` would make a cycle, and its Jacobian would wait for the garbage collector.
        self._start, expansion, samples = at.expansion, at.expansion, at.samples
        gram, side = at.normal_equations
        count, at.problem.work = len(logs), at.problem.work + 2 * len(gram) ** 3
        self.ridge = np.maximum(np.exp(logs), LEAST_RIDGE)
        ridge, start = np.r_[self.ridge, np.zeros(len(gram) - count)], np.zeros(len(gram))
        start[:count] = expansion.coefficients[expansion.free]
        for phase, unknowns in expansion.cycle_unknowns.items():
            noise = at.squares / samples.n + ROUNDING_VARIANCE
            ridge[unknowns] = noise / expansion.coordinates[phase].doubt ** 2
        damped = ridge + DAMPING * gram.diagonal()
        self.space = WeightSpace(gram.copy(), side - ridge * start, damped)
        self.means = (start + self.space.solution)[:count]

        before = at.squares + ridge @ start**2
        after = max(before - self.space.squares, DAMPING * before)
        self.noise = samples.noise or after / samples.n + ROUNDING_VARIANCE
        volume = np.log(ridge).sum() - self.space.log_determinant
        self.evidence = (volume - after / self.noise - samples.n * np.log(self.noise)) / 2
        self.promise = (
            (before - after) / self.noise
            if samples.noise
            else samples.n * np.log((before / samples.n + ROUNDING_VARIANCE) / self.noise)
        ) / 2
        self.dof = float(self.space.dofs.sum())

    @property
    def expansion(self) -> Expansion:
        """The expansion that was linearised, under this prior."""
        old = self._start
        logs = old.logs.copy()
        logs[old.free] = np.log(self.ridge)
        return replace(old, logs=logs)

    def penalty(self, expansion: Expansion) -> float:
        return float(self.ridge @ expansion.coefficients[expansion.free] ** 2)

    def improved(self) -> Array:
        """Fellner and Schall's update of the log precisions."""
        groups, tiny = self._start.groups, 1e-12
        dofs = np.bincount(groups, np.maximum(self.space.dofs[: len(groups)], tiny))
        energies = np.bincount(groups, self.ridge * self.means**2 / self.noise + tiny)
        moves = np.log(dofs / energies).clip(-LARGEST_MOVE, LARGEST_MOVE)
        return np.log(self.ridge) + moves[groups]

    def pruned(self) -> Expansion | None:
        """The expansion without the groups that cost more than they gain, if there are any.

        A group's gain is the Savage–Dickey ratio of its prior and posterior densities at 0.
        """
        old, step = self.expansion, self.space.solution.copy()
        start, covariance = old.coefficients[old.free], self.space.inverse.copy()
        members = [np.flatnonzero(old.groups == group) for group in range(len(old.costs))]

        def worth(group: int) -> float:
            own = members[group]
            block, means = covariance[np.ix_(own, own)], start[own] + step[own]
            volume = np.linalg.slogdet(block * self.ridge[own])[1]
            return (means @ np.linalg.solve(block, means) / self.noise + volume) / 2 - old.costs[
                group
            ]

        kept = np.ones(len(old.logs), bool)
        for first, group in sorted((worth(group), group) for group in range(len(members))):
            # Dropping one group can make another needed. The trend's constant always stays.
            own = members[group]
            if first < 0 and old.atoms[old.free[own]].any() and worth(group) < 0:
                gain = np.linalg.solve(covariance[np.ix_(own, own)], covariance[own]).T
                step -= gain @ (start[own] + step[own])
                covariance -= gain @ covariance[own]
                kept[old.free[own]] = False
        return None if kept.all() else old.moved(step).keeping(kept)
