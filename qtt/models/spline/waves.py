"""Waves of any frequency under smooth envelopes. A plain wave has rank 2 at every node.

Densities use them. A regression leaves waves to the periodic models.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.polynomial import legendre
from scipy.fft import next_fast_len, rfft

from qtt.inference.fellner_schall import Penalty
from qtt.kernels.compiler import Array
from qtt.models.spline.design import Design
from qtt.models.spline.posterior import Posterior
from qtt.models.spline.series import Series
from qtt.models.spline.tuning import tune

OVERSAMPLING = 4
CYCLES_PER_ROW = 2  # Scattered samples reveal waves far shorter than their spacing.
FIRST_TERMS, MOST_TERMS = 4, 32
ENVELOPE_RATE = 6.0
ENVELOPE_DECAY = 2.0
MOST_COLUMNS, MOST_CYCLES = 200, 2**13
PROMISE = 0.7  # A plain wave must gain this share of its cost: its envelope may gain more.
SLOWEST = 2.5  # In cycles over the samples. A slower wave is the spline's job.
ROOM = 10  # In spacings.


@dataclass(frozen=True)
class Wave:
    """A cosine and a sine of some `frequency`, each times the first `size` Legendre polynomials.

    The polynomials live on `span`, about the samples' range, and keep their end values beyond it.
    """

    frequency: float
    size: int
    span: tuple[float, float]

    name: ClassVar[str] = "waves"

    @property
    def breaks(self) -> Array:
        return np.array(self.span)

    @property
    def fastest(self) -> float:
        return abs(self.frequency) + self.size / (self.span[1] - self.span[0])

    @property
    def terms(self) -> Array:
        return np.repeat(np.arange(self.size), 2)

    @property
    def model_weight(self) -> float:
        return _naming_cost(abs(self.frequency) * (self.span[1] - self.span[0]))

    def __call__(self, x: Array) -> Array:
        envelopes = legendre.legvander(self._local(x), self.size - 1)
        waves = envelopes * np.exp(2j * np.pi * self.frequency * x)[:, None]
        return np.ascontiguousarray(waves).view(float)

    def revised(self, fit: Posterior, index: int) -> tuple[Wave, Penalty] | None:
        """Move the envelope's mean rotation into the frequency, and keep two idle terms in it."""
        logs, dof = fit.penalties[2 + index].logs, fit.usages[2 + index].dof
        if dof.max() < 0.5:
            return None
        envelope = fit.coefficients(index).view(complex).conj()
        norms = 1 / (2 * np.arange(self.size) + 1)
        turning = np.vdot(envelope[:-1] * norms[:-1], legendre.legder(envelope)).imag
        shift = turning / (norms @ np.abs(envelope) ** 2) / (np.pi * (self.span[1] - self.span[0]))

        used = np.flatnonzero(dof >= min(1.0, dof.max()))[-1] + 1
        size = min(2 * used if used == self.size else used + 2, MOST_TERMS)
        more = logs[-1] + ENVELOPE_DECAY * np.arange(1, size + 1)
        penalty = Penalty(np.r_[logs, more][:size], ENVELOPE_RATE)
        return Wave(self.frequency + shift, size, self.span), penalty

    def doubt(self, x: Array, coefficients: Array) -> float:
        return 0.0

    def placed(self, rng: np.random.Generator) -> Wave:
        return self

    def _local(self, x: Array) -> Array:
        low, high = self.span
        return np.clip(2 * (x - low) / (high - low) - 1, -1, 1)


def with_wave(fit: Posterior) -> Posterior | None:
    """The fit with the most promising wave added, if any promises to pay for itself."""
    series = fit.series
    span = _span(series)
    columns = sum(len(part.terms) for part in fit.parts) + 2 * FIRST_TERMS
    if columns > min(MOST_COLUMNS, len(series) / 2):
        return None
    cycles, power = _periodogram(series.x, series.weights * fit.residuals)
    frequencies = cycles / (series.x[-1] - series.x[0])
    gains = power / (fit.noise * _unexplained_weight(fit, frequencies))
    for part in fit.parts:
        if isinstance(part, Wave):  # Its envelope covers the frequencies around it.
            gains[np.abs(frequencies - part.frequency) * (span[1] - span[0]) < 1] = 0
    # The train is built from cells that resolve the wave over the whole domain, however wide.
    gains[frequencies + MOST_TERMS / (span[1] - span[0]) > MOST_CYCLES + 2 * len(series)] = 0
    gains[cycles < SLOWEST] = 0
    worth = gains - PROMISE * _naming_cost(cycles)
    best = int(np.argmax(worth))
    if worth[best] < 0:
        return None
    wave = Wave(float(frequencies[best]), FIRST_TERMS, span)
    logs = np.log(_unexplained_weight(fit, frequencies[best]) / (4 * gains[best]))
    penalty = Penalty(logs + ENVELOPE_DECAY * np.arange(FIRST_TERMS), ENVELOPE_RATE)
    return tune(Design(series, fit.splines, (*fit.parts, wave)), (*fit.penalties, penalty))


def _span(series: Series) -> tuple[float, float]:
    """The samples' range and the room that random ones leave at its ends, on the dyadic grid."""
    room, cell = ROOM * series.spacing, 2 ** np.floor(np.log2(series.spacing))
    low, high = (series.x[0] - room) // cell * cell, -(-(series.x[-1] + room) // cell) * cell
    return max(float(low), 0.0), min(float(high), 1.0)


def _naming_cost(cycles: Any) -> Any:
    return 3 + 1.5 * np.log1p(cycles)


def _periodogram(x: Array, values: Array) -> tuple[Array, Array]:
    """Cycles over the range of x, from 1 to where aliases begin, and |Σ values·wave|² at each."""
    x = (x - x[0]) / (x[-1] - x[0])
    most = 0.5 / max(
        np.partition(np.diff(x), len(x) // 20)[len(x) // 20], 0.5 / (CYCLES_PER_ROW * len(x))
    )
    bins = next_fast_len(int(3 * most) + 4, real=True)
    left, share = np.divmod(x * bins, 1)
    left = left.astype(int)
    spread = np.bincount(np.r_[left, left + 1], np.r_[values * (1 - share), values * share])
    kept = np.arange(OVERSAMPLING, int(most * OVERSAMPLING) + 1)
    cycles = kept / OVERSAMPLING
    transform = rfft(spread, bins * OVERSAMPLING)[kept] / np.sinc(cycles / bins) ** 2
    return cycles, np.abs(transform) ** 2


def _unexplained_weight(fit: Posterior, frequencies: Array) -> Array:
    """About how much of a unit wave's weighted square is left once the spline has had its share."""
    series, splines = fit.series, fit.splines
    roughness, shrinkage = (
        np.exp(np.sort(penalty.logs)[len(penalty.logs) // 2]) for penalty in fit.penalties[:2]
    )
    extent = series.spacing * len(series)
    penalty = roughness * extent * (2 * np.pi * frequencies) ** (2 * splines.degree)
    free = series.weights.sum() * max(1 - fit.dof / len(series), 1e-3)
    return 1 / (1 / free + 1 / (penalty + shrinkage * splines.cells))
