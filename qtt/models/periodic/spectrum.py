"""The probe: lines and combs of harmonics in the spectrum of some values at scattered points."""

from __future__ import annotations

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.ndimage import uniform_filter1d

from qtt.kernels.compiler import Array
from qtt.models.gaps import are_few_levels

CYCLES_PER_ROW, FAST_ROWS = 50, 1200  # How far a single line is sought, and in how long a run.
COMB_CYCLES_PER_ROW, SLOW_CYCLES = 3, 2**13  # How far the harmonics of a comb are.
FEWEST_CYCLES = 3
FEWEST_ROWS = 20
OVERSAMPLING = 2  # Frequencies for each cycle over the span.
BINS_PER_CYCLE = 4  # Moving points to the nearest bin then costs the fastest wave 19% of its power.
FOLDS = 32
GUARD, WINDOW = 2, 48  # In cycles: the stretch beside a line that its background is read from.
MOST_DIVISOR = 5
OCTAVES = 5  # Of harmonics in a comb.
LOUDEST_HARMONIC = 10.0  # Two strong lines must not pass for a comb.
CLIP = 4.0  # In robust deviations. A few outliers line up at some period or other.
FALSE_ALARM = 3.0  # In nats. Each takes a fit to refute it.
DOMINANT = 0.4  # The share of the variance that makes one line a peak, whatever is beside it.
WIDEST_STRETCH = 4.0
LATTICE_COHERENCE = 0.9
PLANE_CYCLES, MOST_PAIRED = 2.0, 4  # Over √rows; and the most variables whose pairs are probed.

Line = tuple[float, float, int]  # A gain, cycles and harmonics.


class Peak(NamedTuple):
    """A frequency along each variable, and the harmonics that showed it.

    `gain` is minus the log of the chance that noise gives such a peak at any frequency.
    """

    gain: float
    frequency: Array
    harmonics: int = 1


def naming_cost(cycles: Array | float) -> Array:
    """The nats to name a number of cycles k ≥ 2 to within one: Σ 1/(2k·log²(2k)) < 1."""
    doubled = 2 * np.maximum(np.abs(cycles), 2)
    return np.log(doubled) + 2 * np.log(np.log(doubled))


def excess(squares: Array | float, count: Array | float) -> Array:
    """The log likelihood that a sum of standard normal squares gains from a larger variance."""
    ratio = np.maximum(squares / count, 1)
    return count * (ratio - 1 - np.log(ratio)) / 2


class Probe:
    """Finds the strongest period in values at some points (rows, variables)."""

    def __init__(self, x: Array) -> None:
        self.spans = np.where(spans := np.ptp(x, axis=0), spans, 1)
        self.x = (x - x.min(axis=0)) / self.spans
        self.steps, self.limits = np.zeros(x.shape[1]), np.zeros(x.shape[1])
        for variable, column in enumerate(self.x.T):
            gaps = np.diff(np.unique(column))
            if len(gaps) >= FEWEST_ROWS - 1:
                self.steps[variable] = step = _lattice_step(gaps)
                most = CYCLES_PER_ROW * len(gaps) / x.shape[1]
                most *= bool(step) or not are_few_levels(len(gaps) + 1, len(x))
                self.limits[variable] = min(most, 0.5 / step + 0.5) if step else most

    def strongest(self, values: Array, thorough: bool = True) -> Peak | None:
        """The most significant peak, if any is.

        Unless `thorough`, it looks for slow waves, and a row counts by the stretch that it covers:
        crowded rows would put each line on a pedestal.
        """
        scale = max(1.48 * float(np.median(np.abs(values))), 0.1 * float(values.std()))
        if not scale:
            return None
        values = np.clip(values / scale, -CLIP, CLIP)
        values -= values.mean()
        variables = np.flatnonzero(self.limits).tolist()
        peaks = [self._along(variable, values, thorough) for variable in variables]
        if len(variables) <= MOST_PAIRED and (thorough or len(variables) == 2):
            peaks += [self._across([*pair], values) for pair in combinations(variables, 2)]
        best = max(peaks, key=lambda peak: peak.gain, default=None)
        return best if best and best.gain > FALSE_ALARM + np.log(len(peaks)) else None

    def _along(self, variable: int, values: Array, thorough: bool) -> Peak:
        x, limit, rows = self.x[:, variable], self.limits[variable], len(values)
        if thorough:
            low = min(limit, COMB_CYCLES_PER_ROW * rows, max(rows, SLOW_CYCLES))
            found = _lines_and_combs(_power(x[:, None], values, [low]))
            found += [_fast_line(x, values, low, limit)] if limit > low else []
        else:
            stretches = _stretches(x)
            power = _power(x[:, None], values * stretches, [min(limit, rows / 2, SLOW_CYCLES / 4)])
            found, cycles = _lines_and_combs(power), int(power.argmax()) / OVERSAMPLING
            # A few cycles leave too little background to judge by, but a lone line is plain enough.
            share = 2 * power.max() / (stretches @ values**2 * stretches.sum())
            if cycles >= FEWEST_CYCLES:
                found.append(
                    (float((share - DOMINANT) * rows / 2 - naming_cost(cycles)), cycles, 1)
                )
        gain, cycles, harmonics = max(found)
        return Peak(gain, cycles * np.eye(len(self.spans))[variable] / self.spans, harmonics)

    def _across(self, pair: list[int], values: Array) -> Peak:
        """The best line off the axes, against the background on its ray from the origin."""
        limits = np.minimum(self.limits[pair], min(PLANE_CYCLES * np.sqrt(len(values)), 256))
        power = _power(self.x[:, pair], values, limits.tolist())
        half = len(power) // 2
        first, second = np.ogrid[-half : half + 1, : power.shape[1]]
        radii = np.maximum(np.abs(first), second)
        # Slow structure has most of the power, and falls off at least as fast as 1/radius.
        is_open = (radii >= OVERSAMPLING * FEWEST_CYCLES) & (first != 0) & (second != 0)
        peaks = []
        for tilt in (0, 1):
            row, column = np.unravel_index((power * is_open * radii**tilt).argmax(), power.shape)
            place, radius = np.array([row - half, column]), max(radii[row, column], 1)
            ray = np.rint(np.arange(max(power.shape))[:, None] * place / radius).astype(int)
            ray = ray[(np.abs(ray[:, 0]) <= half) & (ray[:, 1] < power.shape[1])]
            line = _over_background(power[ray[:, 0] + half, ray[:, 1]], np.array([radius]))[0]
            cycles = np.zeros(len(self.spans))
            cycles[pair] = place / OVERSAMPLING
            peaks.append(Peak(float(line - naming_cost(cycles[pair]).sum()), cycles / self.spans))
        return max(peaks, key=lambda peak: peak.gain)


def _stretches(x: Array) -> Array:
    """The spacing about each point, up to a few times the mean."""
    order, stretches = np.argsort(x), np.empty(len(x))
    stretches[order] = uniform_filter1d(np.gradient(x[order]), FEWEST_ROWS) * len(x)
    return stretches.clip(1e-6, WIDEST_STRETCH)


def _lines_and_combs(power: Array) -> list[Line]:
    """The best line, and sums of harmonics as in the search for pulsars (Ransom et al., 2002)."""
    bins = np.arange(len(power))
    lines, cycles = _over_background(power, bins), bins / OVERSAMPLING
    gains = np.where(cycles < FEWEST_CYCLES, -np.inf, lines - naming_cost(cycles))
    # Chance in the backgrounds ranks the clear lines, so take the one with the most power.
    top = int((power * (gains > gains.max() / 2)).argmax())
    found = [(float(gains.max()), top / OVERSAMPLING, 1)]
    for divisor in range(2, MOST_DIVISOR + 1):  # The strongest line may be a harmonic.
        if gains[round(top / divisor)] > max(gains.max() / 8, LOUDEST_HARMONIC):
            found = [(found[0][0], top / OVERSAMPLING / divisor, divisor)]
    capped = np.minimum(lines, LOUDEST_HARMONIC).astype(np.float32)
    sums = capped.copy()  # By the bin of a comb's highest harmonic.
    for octave in range(1, OCTAVES + 1):
        count = 2**octave
        for harmonic in range(1, count, 2):
            sums += capped.take(
                np.arange(count // 2, harmonic * len(bins) + count // 2, harmonic) >> octave
            )
        tops = np.flatnonzero(
            (sums > count + FALSE_ALARM * count**0.5) & (cycles >= FEWEST_CYCLES * count)
        )
        if len(tops):
            # A comb is sought on a finer grid, and its length is a choice too.
            gains = excess(2 * sums[tops], 2 * count) - naming_cost(cycles[tops] / count)
            best = gains.argmax()
            found.append(
                (float(gains[best] - np.log(count) / 2 - 1), cycles[tops[best]] / count, count)
            )
    return found


def _fast_line(x: Array, values: Array, low: float, high: float) -> Line:
    """The best line between some cycles. It is sought in a run of rows, and placed by them all."""
    run = np.argsort(x)[max(len(x) - FAST_ROWS, 0) // 2 :][:FAST_ROWS]
    length = np.ptp(x[run]) or 1.0
    most = min(high * length, CYCLES_PER_ROW * len(run))
    power = _sparse_power((x[run] - x[run[0]]) / length, values[run], most)
    first = min(int(OVERSAMPLING * low * length), len(power) - 1)
    top, reach = first + int(power[first:].argmax()), OVERSAMPLING * (GUARD + WINDOW + 1)
    start = max(top - reach, 0)
    line = _over_background(power[start : top + reach], np.array([top - start]))[0]
    gain, cycles = float(line - naming_cost(top / OVERSAMPLING)), top / OVERSAMPLING / length
    if gain > 0 and length < 1:
        slow = max(cycles - 2 / length, 0)  # Mixed down by this, the line is at about 2/length.
        mixed = values * np.cos(2 * np.pi * slow * x)
        near = _power(x[:, None], mixed, [min(3 / length, SLOW_CYCLES)])
        cycles = slow + near.argmax() / OVERSAMPLING
    return (gain if cycles >= FEWEST_CYCLES else -np.inf), cycles, 1


def _power(x: Array, values: Array, limits: list[float]) -> Array:
    """|Σ value·wave|² at points in the unit box, up to some cycles along each variable.

    The last variable's frequencies start at 0, and another's are centred on it.
    """
    bins = [fft.next_fast_len(int(BINS_PER_CYCLE * limit) + 1, real=True) for limit in limits]
    if len(bins) == 1:  # Finer bins cost little in a short transform.
        bins = [max(bins[0], min(8 * bins[0], 2**13))]
    spread = np.zeros([OVERSAMPLING * count for count in bins], np.float32)
    np.add.at(spread, tuple(np.rint(x * bins).astype(int).T), values.astype(np.float32))
    *others, last = (int(OVERSAMPLING * limit) for limit in limits)
    transform = fft.rfft(spread)[..., : last + 1]
    for most in others:
        transform = fft.fft(transform, axis=0)[np.arange(-most, most + 1)]
    return transform.real**2 + transform.imag**2


def _sparse_power(x: Array, values: Array, limit: float) -> Array:
    """As `_power` in one variable, where most bins are empty.

    Cooley and Tukey's first step is taken on the points alone. Frequency FOLDS·m + r is then term m
    of the r-th of some short transforms, which run side by side and stay in the cache.
    """
    size = fft.next_fast_len(int(OVERSAMPLING * BINS_PER_CYCLE * limit / FOLDS) + 2)
    bins, folds = np.rint(x * size * FOLDS / OVERSAMPLING), np.arange(FOLDS // 2 + 1)[:, None]
    angles = (-2 * np.pi / (size * FOLDS) * folds * bins).astype(np.float32)
    turned = values.astype(np.float32) * (np.cos(angles) + 1j * np.sin(angles))
    spread = np.zeros(len(folds) * size, np.complex64)
    np.add.at(spread, (folds * size + bins.astype(int) % size).ravel(), turned.ravel())
    terms, count = (
        fft.fft(spread.reshape(-1, size), overwrite_x=True),
        int(OVERSAMPLING * limit) + 1,
    )
    rows = count // FOLDS + 1
    terms = np.vstack([terms[:, :rows], terms[-2:0:-1, : -rows - 1 : -1]])  # The values are real.
    return (terms.real**2 + terms.imag**2).T.ravel()[:count]


def _over_background(power: Array, bins: Array) -> Array:
    """Minus the log chance of the power in some bins, were it like that on the louder side.

    This is the greatest-of detector of radar (Hansen and Sawyers, 1980): a red spectrum has no
    peaks under it. Geometric means keep other lines out of the background.
    """
    sums = np.r_[0, np.cumsum(np.log(power + np.float32(1e-30)), dtype=float)]
    guard = OVERSAMPLING * GUARD
    width = np.clip(bins - guard - OVERSAMPLING, 1, OVERSAMPLING * WINDOW)
    levels, counts = [], 0
    for start in (bins - guard - width + 1, bins + guard):
        first, last = start.clip(0, len(power)), (start + width).clip(0, len(power))
        means = (sums[last] - sums[first]) / np.maximum(last - first, 1)
        levels.append(np.where(last > first, means, -np.inf))
        counts += last - first
    ratios = power[bins] / (np.exp(np.maximum(*levels) + np.euler_gamma) + 1e-30)
    # A background read from m independent bins gives the ratio a tail (1 + ratio/m)^−m.
    known = np.maximum(counts / OVERSAMPLING, 1)
    return known * np.log1p(ratios / known)


def _lattice_step(gaps: Array) -> float:
    """The longest step that nearly all gaps are close to a multiple of, or 0. It makes aliases."""
    unit = float(np.median(gaps))
    short = gaps[gaps < 8 * unit] / unit
    # The mean of cos(2π·gap·k/32), for k up to twice the cycles that are ever sought.
    size = 2**15
    coherence = fft.rfft(np.bincount(np.rint(short * size / 32).astype(int), minlength=size)).real
    coherence = coherence[: 32 * 2 * CYCLES_PER_ROW] / len(short)
    returns = np.flatnonzero(
        (coherence > LATTICE_COHERENCE) & (np.minimum.accumulate(coherence) < 0.5)
    )
    if not len(returns):
        return 0.0
    frequency = (returns[0] + coherence[returns[0] :][:8].argmax()) / 32
    return float(unit * short.sum() / np.rint(short * frequency).sum())
