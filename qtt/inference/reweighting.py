"""Iteratively reweighted least squares, by which any model is fitted under any likelihood."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np

from qtt.data.samples import Samples
from qtt.functions.function import Function
from qtt.inference.estimates import CandidateTable, Estimate
from qtt.inference.leave_one_out import freedoms
from qtt.inference.likelihoods import Likelihood, Normal
from qtt.inference.noise import ROUNDING_VARIANCE, Noise
from qtt.inference.observations import Observations
from qtt.kernels.compiler import Array
from qtt.selection import criterion

Solver: TypeAlias = Callable[[Samples], CandidateTable]

STEPS = 8
KNOWN = 1e9  # The degrees of freedom of a variance that is given.
NOISY, QUIET = 0.4, 1e-6  # The most mean leverage, and the least score, of a noisy fit.
SETTLED = 0.1  # A step is the last if its mean square is below this share of the fit's variance.


class Refitted(CandidateTable):
    """A table of one model that was fitted again."""


@dataclass(frozen=True, eq=False)
class Predictor:
    """A standardised latent `function` under a likelihood. Its results are (points, outputs)."""

    function: Function
    scale: Array
    offset: Array
    likelihood: Likelihood

    def latent(self, x: Array) -> Array:
        return self.scale * self.function.values(x).reshape(len(x), len(self.scale)) + self.offset

    def dispersions(self, noise: Noise, x: Array, latent: Array) -> Array:
        """φ at weight 1, over the square of the scale."""
        return noise(x, (latent - self.offset) / self.scale) + ROUNDING_VARIANCE

    def pearson(self, y: Array, latent: Array) -> Array:
        """Pearson's residuals, over the scale."""
        mean = self.likelihood.mean(latent)
        return (y - mean) / self.likelihood.deviation(mean) / self.scale


@dataclass(frozen=True, eq=False)
class Regression:
    """Candidates for some observations under a likelihood, and what the best one leaves of them.

    Arrays have a row for each observation and, but for `precisions`, a column for each output.

    Attributes
    ----------
    targets, precisions
        The least-squares problem that the candidates solve.
    sigma
        Its noise's standard deviation at precision 1 if that is known; else 0.
    """

    seen: Observations
    likelihood: Likelihood
    targets: Array
    precisions: Array
    sigma: float
    table: CandidateTable

    @staticmethod
    def step(
        seen: Observations,
        likelihood: Likelihood,
        solve: Solver,
        latent: Array,
        sigma: float,
        variances: Array | None = None,
        scales: Array | float = 1.0,
    ) -> Regression:
        """One step of Fisher scoring from `latent`, for noise of these relative `variances`."""
        targets, weights = likelihood.working(seen.y, latent, scales)
        precisions = seen.weights * weights[:, 0] / (1 if variances is None else variances)
        table = solve(seen.samples(targets, precisions, sigma))
        return Regression(seen, likelihood, targets, precisions, sigma, table)

    def stepped(self, solve: Solver, sigma: float, variances: Array | None = None) -> Regression:
        """The next step from this fit."""
        scales = 1.0 if self.likelihood.has_link else self.scales
        return self.step(self.seen, self.likelihood, solve, self.latent, sigma, variances, scales)

    def searched(self, solve: Solver, variances: Array | None = None) -> Regression:
        """The next step, by a whole search in which this fit's model takes part.

        The working least squares hold only near this fit, and flatter models far from it (Hauck
        and Donner, 1977). So under a link, risks are set by the likelihood itself.
        """
        found = self.stepped(solve, self.sigma, variances)
        if not (self.likelihood.has_link and self.best.refit):
            return found
        own = self.refit(found.samples()).estimates[0]
        estimates = [own, *found.table.estimates]
        losses = [self._loss(found.latent_of(e)) for e in estimates]
        nat = (
            2
            * (own.noise or criterion.residual_variance(own.risk, own.dof, found.table.n))
            / found.table.n
        )
        risks = [own.risk + nat * (loss - losses[0]) for loss in losses]
        estimates = [
            replace(e, risk=float(np.maximum(e.risk, risk).item()))
            for e, risk in zip(estimates, risks, strict=True)
        ]
        return replace(found, table=replace(found.table, estimates=estimates))

    def moved(self, seen: Observations, solve: Solver) -> Regression:
        """The next step from this fit, on other observations."""
        return self.step(seen, self.likelihood, solve, self.predictor.latent(seen.x), self.sigma)

    def converged(self, variances: Array | None = None) -> Regression:
        """After steps that fit the best model again, without a search."""
        fit = self
        for _ in range(STEPS if self.best.refit else 0):
            last, fit = fit, fit.stepped(fit.refit, fit.sigma, variances)
            if fit.distance(last) < SETTLED:
                break
        return fit

    def refit(self, samples: Samples) -> CandidateTable:
        """The best model alone, for other samples."""
        assert self.best.refit
        estimate = replace(self.best.refit(samples), noise=samples.noise)
        return Refitted(samples.n * samples.outputs, samples.scale, samples.offset, [estimate])

    def distance(self, other: Regression) -> float:
        """The mean square between two fits to the same observations, over this one's variance."""
        moves = (self.latent - other.latent)[:, 0] / self.table.scale[0]
        square = np.average(moves**2, weights=self.precisions * self.seen.counts)
        return float(square / self.best.score(self.table.n) * self.table.n / self.best.dof)

    @property
    def is_refit(self) -> bool:
        """Whether it comes from fitting one model again, and not from a search."""
        return isinstance(self.table, Refitted)

    def under(self, likelihood: Likelihood) -> Regression:
        """With another likelihood of the same link, before any step."""
        return replace(self, likelihood=likelihood)

    def samples(self) -> Samples:
        """The least-squares problem, in the table's units."""
        samples = self.seen.samples(self.targets, self.precisions, self.sigma)
        return samples.in_units(self.table.scale, self.table.offset)

    def latent_of(self, estimate: Estimate) -> Array:
        """A candidate's latent function at the observations."""
        return self.table.scale * estimate.fitted(self.seen.x) + self.table.offset

    def _loss(self, latent: Array) -> float:
        """Minus the log likelihood of another fit, at this one's dispersion."""
        mean = self.likelihood.mean(latent)
        deviation = self.likelihood.deviation(mean) * self.scales
        with np.errstate(all="ignore"):  # A wild candidate's loss may overflow.
            loss = -self.seen.counts @ self.likelihood.log_density(self.seen.y, mean, deviation)
        return float(np.nan_to_num(loss[0], nan=1e30, posinf=1e30))

    @cached_property
    def predictor(self) -> Predictor:
        return Predictor(self.best.function(), self.table.scale, self.table.offset, self.likelihood)

    @cached_property
    def best(self) -> Estimate:
        return self.table.estimates[criterion.pilot(self.table)[0]]

    def shows_noise(self, quiet: float = QUIET) -> bool:
        """Whether the residuals show noise above this score, more than the model's misfit."""
        return self.best.dof < NOISY * self.table.n and self.best.score(self.table.n) > quiet

    @cached_property
    def latent(self) -> Array:
        return self.latent_of(self.best)

    @cached_property
    def uncut(self) -> Array:
        """The same before ranks were cut. Their error, over a small `kept`, would be gross."""
        seen, residuals = self.seen, self.best.residuals
        if self.best.leverages is None or residuals is None or len(residuals) != seen.rows[-1] + 1:
            return self.latent
        return (
            self.table.scale * (self.samples().y - residuals[:, None])[seen.rows]
            + self.table.offset
        )

    @cached_property
    def kept(self) -> Array:
        """The share of a measurement's error that stays in its residual: 1 − leverage."""
        seen, leverages = self.seen, self.best.leverages
        if leverages is None or len(leverages) != seen.rows[-1] + 1:
            return freedoms(np.full(seen.y.shape, self.best.dof / self.table.n))
        shares = self.precisions / np.bincount(seen.rows, self.precisions * seen.counts)[seen.rows]
        return freedoms(leverages.reshape(len(leverages), -1)[seen.rows] * shares[:, None])

    @cached_property
    def left_out(self) -> Array:
        """The latent function at each measurement, had that been left out."""
        return self.targets - (self.targets - self.uncut) / self.kept

    @cached_property
    def residuals(self) -> Array:
        """Pearson's, at weight 1."""
        return np.sqrt(self.seen.weights)[:, None] * self.predictor.pearson(self.seen.y, self.uncut)

    @cached_property
    def risk(self) -> Array:
        """The mean square of y − μ for each output, over the square of the scale."""
        seen = self.seen
        residuals = (seen.y - self.likelihood.mean(self.latent)) / self.table.scale
        with np.errstate(over="ignore"):
            return np.average(seen.weights[:, None] * residuals**2, axis=0, weights=seen.counts)

    @cached_property
    def excess(self) -> Array | float:
        """The `risk` over that of the least-squares problem."""
        if self.likelihood == Normal() and not self.shows_noise():
            return 1.0  # Where the fit all but interpolates, both risks are rounding errors.
        best, floor = self.best, criterion.ROUNDING_RISK
        implied = self.likelihood.has_link * best.noise * (1 - best.dof / self.table.n)
        return (self.risk + floor) / (np.maximum(best.risk, implied) + floor)

    @cached_property
    def dispersions(self) -> Array:
        return self.predictor.dispersions(self.noise, self.seen.x, self.latent)

    @cached_property
    def scales(self) -> Array:
        """Each observation's √φ."""
        return self.table.scale * np.sqrt(self.dispersions / self.seen.weights[:, None])

    @cached_property
    def scores(self) -> Array:
        """Studentised residuals: of variance 1, if the noise is as estimated."""
        return self.residuals / np.sqrt(self.dispersions * self.kept)

    @property
    def noise(self) -> Noise:
        return self._noise[0]

    @cached_property
    def cost(self) -> float:
        """The nats that it takes to describe each observation from the others, and the model."""
        y, mean = self.seen.y, self.likelihood.mean(self.left_out)
        deviation = self.likelihood.deviation(mean) * self.scales / np.sqrt(self.kept)
        likelihood = self.seen.counts @ self.likelihood.log_density(y, mean, deviation).sum(axis=1)
        return float(self.likelihood.weight + self._noise[1] + self.best.charge - likelihood)

    @cached_property
    def _noise(self) -> tuple[Noise, float]:
        seen, table, best = self.seen, self.table, self.best
        if self.sigma:
            return Noise((self.sigma / table.scale) ** 2, KNOWN), 0.0
        # The degrees of freedom are those of the fit as it was cut, so its residuals go with them.
        squares = seen.weights[:, None] * self.predictor.pearson(seen.y, self.latent) ** 2
        squares, dof = (seen.counts[:, None] * own for own in (squares, self.kept))
        variance = criterion.residual_variance(squares.sum(axis=0) / seen.n, best.dof, table.n)
        fitted = (self.latent - table.offset) / table.scale
        freedom = max(table.n - best.dof, best.freedom, 1.0)
        share = self.likelihood.independence
        return Noise.of(seen.x, fitted, share * squares, share * dof, variance, share * freedom)
