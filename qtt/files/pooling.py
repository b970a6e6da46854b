"""A table's error bands without its rows, for a file that must not hold them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qtt.functions.function import Function
from qtt.inference.estimates import Variance
from qtt.inference.gaussian import FunctionSpace
from qtt.inference.marginal_likelihood import neighbourhoods
from qtt.kernels.compiler import Array
from qtt.network.factors import svd

GROUP, DIRECTIONS = 5, 16
QUANTILES = np.linspace(0.02, 0.98, 17)
TINY = 1e-300


@dataclass(frozen=True, eq=False)
class Pooled:
    """A posterior that knows only the means of small groups of rows.

    Fewer points leave more variance, so where its logarithm is at `levels`, `shifts` are added.
    """

    posterior: Variance
    levels: Array
    shifts: Array

    @staticmethod
    def of(exact: Any) -> Pooled:
        if np.size(getattr(exact, "mixing", ())):  # It rests on inducing points, which can move.
            return Pooled(exact.without_rows(), np.zeros(1), np.zeros(1))
        kernel, rows = exact.kernel, exact.points
        curves, *factors = embedded = kernel.embed(rows)
        places = np.hstack([curves, *(np.sqrt(kernel.amplitude) * part for part in factors)])
        left, sizes, _ = svd(places - places.mean(axis=0))
        groups = neighbourhoods((left * sizes)[:, :DIRECTIONS], GROUP)
        means = np.array([rows[group].mean(axis=0) for group in groups])
        noises = np.array([1 / np.sum(1 / exact.noises[group]) for group in groups])

        # Match the variances of new points, both among the rows and anywhere in their box.
        anywhere = np.random.default_rng(0).uniform(rows.min(axis=0), rows.max(axis=0), rows.shape)
        observed = FunctionSpace(kernel.between(embedded, embedded), None, exact.noises)
        left_out = 1 / observed.diagonal - exact.noises
        coarse = replace(exact, points=means, noises=noises)
        found = coarse(np.r_[rows, anywhere])
        levels, wanted = (
            np.quantile(np.log(np.maximum(variances, TINY)), QUANTILES)
            for variances in (found, np.r_[left_out, exact(anywhere)])
        )
        return Pooled(coarse, levels, wanted - levels)

    def __call__(self, points: Array) -> Array:
        logs = np.log(np.maximum(self.posterior(points), TINY))
        return np.exp(logs + np.interp(logs, self.levels, self.shifts))

    @property
    def draw(self) -> Callable[[np.random.Generator], Function]:
        """Draws of the usual size. It is missing where the posterior has none."""
        draw = self.posterior.draw  # type: ignore[attr-defined]
        return lambda rng: draw(rng) * float(np.exp(np.median(self.shifts) / 2))
