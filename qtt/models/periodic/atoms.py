"""The coordinates that a factor can depend on, and the dictionary that it is written in."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from numpy.polynomial import legendre

from qtt.kernels.compiler import Array, plain
from qtt.kernels.periodic import bumps, waves

# An atom is a kind and an index:
# POLYNOMIAL  the Legendre polynomial of degree k. A phase has only k = 0.
# WAVE        on a phase, cos 2πkt at index 2k and sin 2πkt at 2k + 1; on a variable, cos πkt at 2k.
# BUMP        at index 2^(l + 1) + m, the cubic B-spline about m/2^l with knots 2^−l apart.
# JUMP        at index 3j + m, the periodic Bernoulli polynomial whose m-th derivative rises by 1
#             at jump j of a phase, as in Eckhoff's method (Math. Comp. 64, 1995).
# CATEGORY    1 where a variable takes the category of that number.
KINDS = POLYNOMIAL, WAVE, BUMP, JUMP, CATEGORY = range(5)
ORDERS = 3
PHASE_BINS = 4096
ALIKE = 0.5  # The correlation at which two harmonics are aliases. Less would arise by chance.


@dataclass(frozen=True, eq=False)
class Coordinate:
    """The number t = frequency·(x − origin): a variable scaled to (0, 1), or a phase in cycles.

    Attributes
    ----------
    spans
        The range of the samples along each variable.
    doubt
        How far a fit may move the frequency, in cycles over the spans; 0 if it is exact.
    weight
        The nats that it takes to name the frequency, to within its doubt.
    jumps
        A row for each jump of a phase: its place, the width of its ramp, and the nats it costs.
    """

    frequency: Array
    origin: Array
    spans: Array
    periodic: bool = False
    doubt: float = 0.0
    weight: float = 0.0
    jumps: Array = field(default_factory=lambda: np.empty((0, 3)))

    def __call__(self, x: Array) -> Array:
        return (x - self.origin) @ self.frequency

    @property
    def variables(self) -> Array:
        return np.flatnonzero(self.frequency)

    @property
    def cycles(self) -> Array:
        """The frequency in cycles over the spans."""
        return self.frequency * self.spans

    def levers(self, x: Array) -> Array:
        """The derivative of t by `cycles`, with a row for each of its variables."""
        own = self.variables
        return ((x[:, own] - self.origin[own]) / self.spans[own]).T

    def columns(self, t: Array, kinds: Array, indices: Array) -> Array:
        """The values of some atoms: (atoms, points)."""
        values = np.empty((len(kinds), len(t)))
        families = self._polynomials, None, self._bumps, self._jumps, self._categories
        for kind, family in enumerate(families):
            rows = np.flatnonzero(kinds == kind)
            if len(rows) and family:
                values[rows] = family(t, indices[rows])
            elif len(rows):
                angles = 2 * np.pi * (wrapped(t) if self.periodic else t.clip(0, 1) / 2)
                rows = rows[np.argsort(indices[rows])]
                waves(np.cos(angles), np.sin(angles), indices[rows], rows, values)
        return values

    def _polynomials(self, t: Array, degrees: Array) -> Array:
        values = legendre.legvander(2 * t.clip(0, 1) - 1, max(degrees.max(), 1)).T
        values[1] = 2 * t - 1  # Past the samples, only the mean slope goes on.
        return values[degrees] * np.sqrt(2 * degrees + 1)[:, None]

    def _bumps(self, t: Array, indices: Array) -> Array:
        t = t if self.periodic else t.clip(0, 1)
        centres, counts = map(plain, bump_places(indices))
        return bumps(plain(t), centres, counts, float(self.periodic))

    def _jumps(self, t: Array, indices: Array) -> Array:
        values = np.empty((len(indices), len(t)))
        for row, index in zip(values, indices, strict=True):
            place, width, _ = self.jumps[index // ORDERS]
            offsets = wrapped(t - place)
            u = offsets + (offsets < 0)
            if index % ORDERS == 0:
                row[:] = passed(offsets, width) - 0.5 - offsets
            elif index % ORDERS == 1:
                row[:] = u * (1 - u) / 2 - 1 / 12
            else:
                row[:] = u * (1 - u) * (u - 0.5) / 6
        return values

    def _categories(self, t: Array, indices: Array) -> Array:
        return 1.0 * (np.rint(t / self.frequency.sum()) == indices[:, None])


def harmonics(order: int) -> Array:
    """The constant and the first harmonics of a phase, as rows of kind and index."""
    return np.array([(POLYNOMIAL, 0), *((WAVE, k) for k in range(2, 2 * order + 2))])


def phase_lattice(t: Array) -> tuple[float, float]:
    """The number m of evenly spaced phases that the rows gather at, and one of them.

    Monthly rows see a year at m = 12. Harmonics k and m − k then agree at every row, though not
    between rows. Their correlation is |mean exp(2πimt)|, which falls and then rises again at m.
    If it never does, m is infinite.
    """
    counts = np.bincount((t % 1 * PHASE_BINS).astype(int) % PHASE_BINS, minlength=PHASE_BINS)
    means = np.fft.rfft(counts)[: PHASE_BINS // 8] / len(t)
    count = int(np.argmax(np.abs(means) - np.minimum.accumulate(np.abs(means)) > ALIKE))
    return (
        (float(count), -float(np.angle(means[count])) / (2 * np.pi * count))
        if count
        else (np.inf, 0.0)
    )


def are_resolved(t: Array, kinds: Array, indices: Array) -> Array:
    """Which atoms of a phase are no harmonics past Nyquist's limit for the rows at `t`."""
    return (kinds != WAVE) | (indices // 2 <= phase_lattice(t)[0] / 2)


def polynomials(degree: int) -> Array:
    return np.array([(POLYNOMIAL, k) for k in range(degree + 1)])


def wrapped(cycles: Array) -> Array:
    """The distance past the nearest whole number, with its sign."""
    return cycles - np.rint(cycles)


def passed(offsets: Array, width: float) -> Array:
    """The chance that a jump lies before a point, if it is uniform on a stretch about offset 0."""
    return np.clip(offsets / width + 0.5, 0, 1) if width else 1.0 * (offsets >= 0)


def bump_places(indices: Array) -> tuple[Array, Array]:
    """The centres of some bumps, and how many knots of each fit in (0, 1)."""
    counts = 2 ** (np.log2(indices).astype(int) - 1)
    return (indices - 2 * counts) / counts, counts


def groups(kinds: Array, indices: Array) -> Array:
    """A label that atoms share if they share a prior variance: half an octave of a spectrum."""
    orders = np.where(kinds == WAVE, indices // 2, indices)
    bands = (2 * np.log2(np.maximum(orders, 0.5))).astype(int) + 2
    return len(KINDS) * np.where(kinds <= WAVE, bands, indices * (kinds != CATEGORY)) + kinds
