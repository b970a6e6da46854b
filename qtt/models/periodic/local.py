"""Score tests on the residual that propose bumps and jumps."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.ndimage import convolve1d, maximum_filter1d

from qtt.kernels.compiler import Array
from qtt.models.periodic.atoms import (
    BUMP,
    JUMP,
    ORDERS,
    wrapped,
)
from qtt.models.periodic.expansion import BUMP_COST, GROUP_COST, Expansion, Factor
from qtt.models.periodic.jumps import JUMP_COST, TOUCHING
from qtt.models.periodic.posterior import Posterior
from qtt.models.periodic.spectrum import excess

MOST_BUMPS, MOST_JUMPS = 12, 8  # In one proposal; and on one phase.
ROWS_PER_KNOT = 3  # Narrower bumps would follow single samples.
WITNESSES = 5.0  # The least score² over the sum of its terms' squares: an outlier gives 1.
WINDOWS = (8, 32, 128, 512)  # The rows on each side of a jump that are compared.
TWO_SCALE = np.array([1, 4, 6, 4, 1]) / 8  # A cubic B-spline in those of half its width.
MEAN_HEIGHT = 151 / 315  # ∫B² / ∫B.


def bumps(fit: Posterior, factor: Factor) -> tuple[float, Array, Array]:
    """The best gain of a bump, and those that promise to pay, with their log precisions."""
    periodic = fit.expansion.coordinates[factor.coordinate].periodic
    finest = max(int(np.log2(len(factor.t) / ROWS_PER_KNOT)), 3)
    count, mode = 2 ** (finest + 2), "wrap" if periodic else "constant"
    bins = np.rint(count * (factor.t if periodic else factor.t.clip(0, 1))).astype(int)
    size = count + (not periodic)
    sums = np.array([np.bincount(bins % size, row, size) for row in _moments(fit, factor)])
    found = []
    for level in range(finest + 1, 2, -1):
        sums = convolve1d(sums, TWO_SCALE, mode=mode)[:, ::2]
        scores, norms, seen = sums[0], MEAN_HEIGHT * sums[1], MEAN_HEIGHT * sums[2]
        gains = _gains(fit, scores, norms, seen) - GROUP_COST - BUMP_COST - level * np.log(2)
        is_best = (gains > 0) & (gains == maximum_filter1d(gains, 3, mode=mode))
        for place in np.flatnonzero(is_best) if level <= finest else ():
            log = np.log(fit.linear.noise * (norms[place] / scores[place]) ** 2)
            found.append((gains[place], BUMP, 2 ** (level + 1) + place, log))
    table = np.array(sorted(found, reverse=True)[:MOST_BUMPS]).reshape(-1, 4)
    return table[:, 0].max(initial=0), table[:, 1:3].astype(int), table[:, 3]


def with_jumps(fit: Posterior, expansion: Expansion, factor: Factor, rival: float) -> Expansion:
    """The expansion with jumps in a periodic factor. Factors on one phase share their places."""
    index, reach = factor.coordinate, WINDOWS[0] / len(factor.t)
    for ramp, height in _steps(fit, factor, rival):
        coordinate, known = expansion.coordinates[index], expansion.jumps(index)
        near = [j for j in known if abs(wrapped(coordinate.jumps[j, 0] - ramp[0])) < reach]
        if not near and len(known) < MOST_JUMPS:
            near, jumps = [len(coordinate.jumps)], np.vstack([coordinate.jumps, ramp])
            expansion = expansion.with_coordinate(index, replace(coordinate, jumps=jumps))
        if near:
            atoms = np.array([(JUMP, ORDERS * near[0] + order) for order in range(ORDERS)])
            logs = np.log(fit.linear.noise / (height * (2 * np.pi) ** np.arange(ORDERS)) ** 2)
            expansion = with_new(expansion, factor, atoms, logs)
    return expansion


def with_new(expansion: Expansion, factor: Factor, atoms: Array, logs: Array) -> Expansion:
    known = expansion.atoms[(expansion.atoms[:, :2] == factor[:2]).all(axis=1), 2:]
    is_new = ~(atoms[:, None] == known).all(axis=2).any(axis=1)
    return expansion.with_atoms(factor.term, factor.coordinate, atoms[is_new], logs[is_new])


def precisions(fit: Posterior) -> Array:
    """The variance of each row's `dual`, over the noise variance."""
    return fit.samples.weights * (1 + fit.correlation**2) / (1 - fit.correlation**2)


def _moments(fit: Posterior, factor: Factor) -> Array:
    """Each row's part in a score, in its variance under the model, and in its variance as seen."""
    scores = fit.dual * factor.cofactor
    return np.array([scores, precisions(fit) * factor.cofactor**2, scores**2])


def _gains(fit: Posterior, scores: Array, norms: Array, seen: Array) -> Array:
    gains = excess(scores**2 / (norms * fit.linear.noise + 1e-300), 1)
    return gains * (scores**2 > WITNESSES * seen) * (norms > 1e-9 * norms.max())


def _steps(fit: Posterior, factor: Factor, rival: float) -> Iterator[tuple[Array, float]]:
    """Jumps that gain about as much as a `rival` and as each other: their rows, and heights."""
    count, order = len(factor.t), np.argsort(factor.t % 1)
    places = factor.t[order] % 1
    widths = np.diff(places, prepend=places[-1] - 1)
    windows = np.array([[window] for window in WINDOWS if 8 * window <= count])
    if not len(windows) or np.count_nonzero(widths > TOUCHING) < 2 * WINDOWS[0]:
        return
    sums = np.cumsum(np.tile(_moments(fit, factor)[:, order], 3), axis=1)
    gaps = np.arange(count) + count - 1
    after, before = (
        sums[:, gaps + windows] - sums[:, None, gaps],
        sums[:, None, gaps] - sums[:, gaps - windows],
    )
    scores, (_, norms, seen) = after[0] - before[0], after + before
    cost = JUMP_COST + np.log(count / 2)
    gains = _gains(fit, scores, norms, seen) * (widths > TOUCHING) - cost - GROUP_COST
    if fit.correlation:  # Such noise makes brief or low steps of its own.
        heights = (2 * scores / (norms + 1e-300)) ** 2 * np.mean(factor.cofactor**2)
        gains *= (windows > WINDOWS[0] * (len(windows) > 2)) & (heights > fit.linear.noise)
    least = max(rival / 2, gains.max() / 3, 0)
    for _ in range(MOST_JUMPS // 2):
        row, gap = np.unravel_index(gains.argmax(), gains.shape)
        if gains[row, gap] <= least:
            return
        ramp = np.array([places[gap] - widths[gap] / 2, widths[gap], cost])
        yield ramp, 2 * scores[row, gap] / norms[row, gap]
        gains[
            count * np.abs(wrapped((gaps - gaps[gap]) / count))
            <= 2 * np.maximum(windows, windows[row])
        ] = 0
