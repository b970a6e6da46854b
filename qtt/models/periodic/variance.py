"""The uncertainty of a fitted expansion."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from qtt.functions.function import Function
from qtt.kernels.compiler import Array
from qtt.models.periodic import train
from qtt.models.periodic.atoms import JUMP, passed, wrapped
from qtt.models.periodic.expansion import BLOCK, Expansion, Factor
from qtt.spaces.variables import Variable

DRIFT_POINTS = 17  # A slow factor's slope is read between so many points.
PHASES = np.arange(1024) / 1024  # Where the spectrum of a shape is read.


@dataclass(frozen=True, eq=False)
class PeriodicVariance:
    """Laplace's approximation, whose unknowns have covariance rootᵀ·root, and what it misses.

    A jump may lie anywhere on its ramp. Past the samples, a slow factor may go on at any slope like
    those that it had among them. And if the samples gather at a few phases, harmonics too fast for
    them to show may act between those. `lattices` gives each such coordinate's `phase_lattice`.
    """

    variables: tuple[Variable, ...]
    expansion: Expansion
    root: Array
    tolerance: float
    lattices: tuple[tuple[int, float, float], ...] = ()

    def __call__(self, points: Array) -> Array:
        blocks = np.split(points, range(BLOCK, len(points), BLOCK))
        return np.concatenate([self._at(block) for block in blocks])

    def draw(self, rng: np.random.Generator) -> Function:
        """A deviation from the fitted function."""
        mean = self.expansion
        drawn = mean.moved(rng.normal(size=len(self.root)) @ self.root)
        for phase in mean.phases:
            jumps = drawn.coordinates[phase].jumps.copy()
            jumps[:, 0] += jumps[:, 1] * rng.uniform(-0.5, 0.5, len(jumps))
            jumps[:, 1] = 0
            drawn = drawn.with_coordinate(phase, replace(drawn.coordinates[phase], jumps=jumps))
        return self._as_function(drawn) - self._mean

    @cached_property
    def _mean(self) -> Function:
        return self._as_function(self.expansion)

    def _as_function(self, expansion: Expansion) -> Function:
        axes = train.aligned_axes(self.expansion, self.variables)
        return train.as_function(expansion, axes, self.tolerance)

    def of_jumps(self, factors: list[Factor]) -> float:
        """The mean variance on the ramps, which no sample shows: width·height²/6 for each."""
        expansion = self.expansion
        return sum(
            expansion.coordinates[phase].jumps[jump, 1]
            / 6
            * float(np.mean(expansion.heights(factors, phase, jump) ** 2))
            for phase in expansion.phases
            for jump in expansion.jumps(phase)
        )

    def _at(self, x: Array) -> Array:
        factors = self.expansion.factors(x)[1]
        spread = self.root @ self.expansion.jacobian(x, factors)
        variance = np.einsum("ij,ij->j", spread, spread)
        variance += sum(self._drift(factor) + self._aliasing(factor) for factor in factors)
        for phase in self.expansion.phases:
            coordinate = self.expansion.coordinates[phase]
            for jump in self.expansion.jumps(phase):
                place, width, _ = coordinate.jumps[jump]
                chance = passed(wrapped(coordinate(x) - place), width)
                variance += (
                    chance * (1 - chance) * self.expansion.heights(factors, phase, jump) ** 2
                )
        return variance

    def _aliasing(self, factor: Factor) -> Array | float:
        """Unseen detail is taken to equal that from the last two harmonics on, as at a kink."""
        expansion, rows = self.expansion, factor.rows
        for coordinate, count, offset in self.lattices:
            if coordinate == factor.coordinate:
                smooth = expansion.coefficients[rows] * (expansion.atoms[rows, 2] != JUMP)
                spectrum = np.fft.rfft(smooth @ expansion.columns(rows, PHASES), norm="forward")
                energy = 2 * np.sum(np.abs(spectrum[int(max(count // 2 - 1, 2)) :]) ** 2)
                between = np.sin(np.pi * count * (factor.t - offset))
                return 2 * energy * (factor.cofactor * between) ** 2
        return 0.0

    def _drift(self, factor: Factor) -> Array | float:
        if self.expansion.coordinates[factor.coordinate].periodic:
            return 0.0
        columns = self.expansion.columns(factor.rows, np.linspace(0, 1, DRIFT_POINTS))
        slopes = np.diff(self.expansion.coefficients[factor.rows] @ columns) * (DRIFT_POINTS - 1)
        return slopes.var() * ((factor.t - factor.t.clip(0, 1)) * factor.cofactor) ** 2
