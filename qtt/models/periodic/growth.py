"""Score tests on the residual that propose more atoms, factors and terms."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import IntEnum
from itertools import combinations
from typing import Any

import numpy as np
from scipy.ndimage import convolve1d, maximum_filter1d

from qtt.kernels.compiler import Array
from qtt.models.periodic.atoms import (
    BUMP,
    CATEGORY,
    JUMP,
    ORDERS,
    POLYNOMIAL,
    WAVE,
    Coordinate,
    groups,
    harmonics,
    polynomials,
    wrapped,
)
from qtt.models.periodic.expansion import BUMP_COST, GROUP_COST, PINNED, Expansion, Factor
from qtt.models.periodic.jumps import JUMP_COST, TOUCHING
from qtt.models.periodic.posterior import Posterior
from qtt.models.periodic.spectrum import excess

FIRST_ORDER = 7
FIRST_VARIANCE = 0.1  # Of a coefficient beside a pinned one, until it is tuned.
MOST_DEGREE, ROUGH_DEGREE = 22, 11  # A variable's factor that needs this degree may take cosines.
MOST_COSINES, MOST_HARMONICS, MOST_OBLIQUE = 90, 255, 45
MOST_ATOMS, MOST_CATEGORIES = 600, 40
MOST_BUMPS, MOST_JUMPS = 12, 8  # In one proposal; and on one phase.
ROWS_PER_KNOT = 3
WITNESSES = 5.0  # The least score² over the sum of its terms' squares: an outlier gives 1.
WINDOWS = (8, 32, 128, 512)  # The rows on each side of a jump that are compared.
TWO_SCALE = np.array([1, 4, 6, 4, 1]) / 8  # A cubic B-spline in those of half its width.
MEAN_HEIGHT = 151 / 315  # ∫B² / ∫B.


class Detail(IntEnum):
    """How far factors may grow. Fine detail would imitate a product or a period not yet found."""

    COARSE = 0  # Low orders, and the bumps and jumps of periodic shapes.
    FINE = 1  # Anything, but in the trend.
    ALL = 2


def enriched(fit: Posterior, detail: Detail) -> tuple[float, Expansion]:
    """The gain of the atoms that promise to pay, and the expansion with them in its factors."""
    expansion, x = fit.linear.expansion, fit.samples.x
    empty, total = np.empty(0, int), 0.0
    trends = [
        Factor(k, k, empty, each(x), empty, np.ones(len(x)))
        for k, each in enumerate(expansion.coordinates)
        if not each.periodic and k not in expansion.terms
    ]
    for factor in (*fit.factors, *trends):
        if (room := min(MOST_ATOMS, len(x) // 2) - len(expansion.logs)) <= 0:
            break
        is_fine = detail >= (Detail.ALL if factor.term < x.shape[1] else Detail.FINE)
        is_fine &= not (
            factor.coordinate < x.shape[1] and fit.samples.variables[factor.coordinate].categories
        )
        gain, atoms, logs = _bands(fit, factor, room, is_fine)
        expansion = _with_new(expansion, factor, atoms, logs)
        coordinate, local = expansion.coordinates[factor.coordinate], 0.0
        if len(coordinate.variables) == 1 and (coordinate.periodic or is_fine):
            local, atoms, logs = _bumps(fit, factor)
            jumped = (
                _with_jumps(fit, expansion, factor, local) if coordinate.periodic else expansion
            )
            # Bumps beside a new jump would hold it at its first place.
            is_same = len(jumped.logs) == len(expansion.logs)
            expansion = _with_new(expansion, factor, atoms, logs) if is_same else jumped
        total += max(gain, local)
    return total, expansion


def products(fit: Posterior) -> list[tuple[float, Expansion]]:
    """Each promising new factor of a term, and new term on two coordinates, with its gain."""
    factors = new_factors(fit, fit.linear.expansion, _in_use(fit.expansion))
    return sorted([*factors, *_new_terms(fit)], key=lambda pair: -pair[0])


def with_pair(
    fit: Posterior, expansion: Expansion, pair: tuple[int, int], others: Sequence[Factor] = ()
) -> tuple[float, Expansion]:
    """The gain of the best product on two coordinates, and the expansion with that term added.

    The term has copies of some `others` as further factors.
    """
    (first, left), (second, right) = (_smooth(fit, expansion, each) for each in pair)
    term = new_term(expansion)
    for factor in others:
        own = expansion.coefficients[factor.rows]
        pin = (np.abs(own) * np.linalg.norm(factor.columns, axis=1)).argmax()
        expansion = _with_pinned(
            fit, expansion, term, factor.coordinate, expansion.atoms[factor.rows, 2:], own, pin
        )
        left = left * (own / own[pin] @ factor.columns)
    norms = (left**2 * _precisions(fit)) @ (right**2).T + 1e-9
    scores = (left * fit.dual) @ right.T
    _, sizes, rights = np.linalg.svd(scores / np.sqrt(norms * fit.linear.noise))
    gain = excess(sizes[0] ** 2, (np.sqrt(len(left)) + np.sqrt(len(right))) ** 2)
    pin = np.abs(rights[0]).argmax()
    columns = fit.whitened(left * (rights[0] / rights[0, pin] @ right))
    shape = columns @ fit.errors / (np.sum(columns**2, axis=1) + 1e-9)
    logs = np.full(len(first), np.log(fit.linear.noise / (np.mean(shape**2) + 1e-100)))
    expansion = expansion.with_atoms(term, pair[0], first, logs, shape)
    return float(gain), _with_pinned(fit, expansion, term, pair[1], second, rights[0], pin)


def _with_pinned(
    fit: Posterior,
    expansion: Expansion,
    term: int,
    coordinate: int,
    atoms: Array,
    values: Array,
    pin: Any,
) -> Expansion:
    """With a factor whose coefficients are in proportion to `values`, and one of them is 1."""
    logs = np.full(len(atoms), np.log(fit.linear.noise / FIRST_VARIANCE))
    logs[pin] = PINNED
    return expansion.with_atoms(term, coordinate, atoms, logs, values / values[pin])


def gain_of_phase(fit: Posterior, phase: Coordinate, order: int) -> float:
    """The gain that a term of some harmonics of a new phase promises."""
    atoms = harmonics(order)[1:]
    gains, _ = _scored(fit, atoms, phase.columns(phase(fit.samples.x), *atoms.T))
    return float(np.maximum(gains, 0).sum()) - phase.weight


def new_term(expansion: Expansion) -> int:
    return max(len(expansion.coordinates), *(term + 1 for term in expansion.terms), 0)


def _new_terms(fit: Posterior) -> Iterator[tuple[float, Expansion]]:
    expansion = fit.linear.expansion
    for pair in combinations(_in_use(expansion), 2):
        if pair[0] in expansion.phases:
            yield with_pair(fit, expansion, pair)
    for term, own in expansion.terms.items():
        for pair in combinations(sorted(own, reverse=True), 2) if len(own) > 2 else ():
            others = [f for f in fit.factors if f.term == term and f.coordinate not in pair]
            yield with_pair(fit, expansion, pair, others)


def new_factors(
    fit: Posterior, expansion: Expansion, coordinates: list[int]
) -> Iterator[tuple[float, Expansion]]:
    """For each periodic term and each coordinate that it lacks: a gain, and a factor 1 to fit."""
    for factor in {factor.term: factor for factor in fit.factors}.values():
        own = fit.expansion.terms[factor.term]
        if not set(own) & set(fit.expansion.phases):
            continue
        values = expansion.coefficients[factor.rows] @ factor.columns * factor.cofactor
        for coordinate in sorted(set(coordinates) - set(own)):
            atoms, columns = _smooth(fit, expansion, coordinate)
            gains, logs = _scored(fit, atoms[1:], columns[1:] * values)
            logs, first = np.r_[PINNED, logs], np.eye(len(atoms))[0]
            # A new factor is the likelier reading, as it has no shape of its own to pay for.
            gain = 2 * float(np.maximum(gains, 0).sum())
            yield gain, expansion.with_atoms(factor.term, coordinate, atoms, logs, first)


def _in_use(expansion: Expansion) -> list[int]:
    return expansion.phases + [k for k, c in enumerate(expansion.coordinates) if not c.periodic]


def _first_atoms(fit: Posterior, coordinate: Coordinate) -> Array:
    if coordinate.periodic:
        return harmonics(FIRST_ORDER)
    if count := len(fit.samples.variables[coordinate.variables[0]].categories):
        codes = range(count if count <= MOST_CATEGORIES else 0)
        return np.array([(POLYNOMIAL, 0), *((CATEGORY, code) for code in codes)])
    return polynomials(FIRST_ORDER)


def _smooth(fit: Posterior, expansion: Expansion, index: int) -> tuple[Array, Array]:
    """The first few atoms of a coordinate, and their values."""
    coordinate = expansion.coordinates[index]
    atoms = _first_atoms(fit, coordinate)
    return atoms, coordinate.columns(coordinate(fit.samples.x), *atoms.T)


def _precisions(fit: Posterior) -> Array:
    """The variance of each row's `dual`, over the noise variance."""
    return fit.samples.weights * (1 + fit.correlation**2) / (1 - fit.correlation**2)


def _scored(fit: Posterior, atoms: Array, columns: Array) -> tuple[Array, Array]:
    """Each atom's share of its group's net gain, and the log precision that suits the group."""
    columns = fit.whitened(columns)
    norms = np.einsum("ij,ij->i", columns, columns) + 1e-9
    group = np.unique(groups(*atoms.T), return_inverse=True)[1]
    counts = np.bincount(group)
    squares = np.bincount(group, (columns @ fit.errors) ** 2 / norms) / fit.linear.noise
    logs = np.log(np.bincount(group, norms) / np.maximum(squares - counts, counts))
    return ((excess(squares, counts) - GROUP_COST) / counts)[group], logs[group]


def _bands(fit: Posterior, factor: Factor, room: int, is_fine: bool) -> tuple[float, Array, Array]:
    """The bands that promise to pay, up to an octave past those in use: gain, atoms and logs."""
    coordinate = fit.expansion.coordinates[factor.coordinate]
    known = fit.expansion.atoms[factor.rows]
    degree, index = (known[known[:, 2] == kind, 3].max(initial=0) for kind in (POLYNOMIAL, WAVE))
    if coordinate.periodic:
        most = MOST_HARMONICS if len(coordinate.variables) == 1 else MOST_OBLIQUE
        atoms = harmonics(min(max((index + 1) * is_fine, 2 * FIRST_ORDER + 1), most))
    elif not is_fine:
        atoms = _first_atoms(fit, coordinate)
    else:
        atoms = polynomials(min(max(2 * degree + 1, FIRST_ORDER), MOST_DEGREE))
        if degree >= ROUGH_DEGREE or index:
            cosines = range(FIRST_ORDER + 1, min(max(index + 1, 31), MOST_COSINES) + 1)
            atoms = np.vstack([atoms, [(WAVE, 2 * k) for k in cosines]])
    atoms = atoms[~np.isin(groups(*atoms.T), groups(*known[:, 2:].T))]
    if not len(atoms):
        return 0.0, atoms, np.empty(0)
    gains, logs = _scored(fit, atoms, coordinate.columns(factor.t, *atoms.T) * factor.cofactor)
    labels = groups(*atoms.T)
    chosen = (gains > 0) & ~np.isin(labels, labels[np.cumsum(gains > 0) > room])
    return float(gains[chosen].sum()), atoms[chosen], logs[chosen]


def _moments(fit: Posterior, factor: Factor) -> Array:
    """Each row's part in a score, in its variance under the model, and in its variance as seen."""
    scores = fit.dual * factor.cofactor
    return np.array([scores, _precisions(fit) * factor.cofactor**2, scores**2])


def _gains(fit: Posterior, scores: Array, norms: Array, seen: Array) -> Array:
    gains = excess(scores**2 / (norms * fit.linear.noise + 1e-300), 1)
    return gains * (scores**2 > WITNESSES * seen) * (norms > 1e-9 * norms.max())


def _bumps(fit: Posterior, factor: Factor) -> tuple[float, Array, Array]:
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


def _with_jumps(fit: Posterior, expansion: Expansion, factor: Factor, rival: float) -> Expansion:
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
            expansion = _with_new(expansion, factor, atoms, logs)
    return expansion


def _with_new(expansion: Expansion, factor: Factor, atoms: Array, logs: Array) -> Expansion:
    known = expansion.atoms[(expansion.atoms[:, :2] == factor[:2]).all(axis=1), 2:]
    is_new = ~(atoms[:, None] == known).all(axis=2).any(axis=1)
    return expansion.with_atoms(factor.term, factor.coordinate, atoms[is_new], logs[is_new])
