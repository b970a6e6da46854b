"""Score tests on the residual that propose more factors and terms: a higher rank."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from qtt.kernels.compiler import Array
from qtt.models.periodic.atoms import (
    Coordinate,
    harmonics,
)
from qtt.models.periodic.expansion import PINNED, Expansion, Factor
from qtt.models.periodic.growth import first_atoms, scored
from qtt.models.periodic.local import precisions
from qtt.models.periodic.posterior import Posterior
from qtt.models.periodic.spectrum import excess
from qtt.network.factors import svd

FIRST_VARIANCE = 0.1  # Of a coefficient beside a pinned one, until it is tuned.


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
    norms = (left**2 * precisions(fit)) @ (right**2).T + 1e-9
    scores = (left * fit.dual) @ right.T
    _, sizes, rights = svd(scores / np.sqrt(norms * fit.linear.noise))
    gain = excess(sizes[0] ** 2, (np.sqrt(len(left)) + np.sqrt(len(right))) ** 2)
    pin = np.abs(rights[0]).argmax()
    columns = fit.whitened(left * (rights[0] / rights[0, pin] @ right))
    shape = columns @ fit.errors / (np.sum(columns**2, axis=1) + 1e-9)
    logs = np.full(len(first), np.log(fit.linear.noise / (np.mean(shape**2) + 1e-100)))
    expansion = expansion.with_atoms(term, pair[0], first, logs, shape)
    return float(gain), _with_pinned(fit, expansion, term, pair[1], second, rights[0], pin)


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
            gains, logs = scored(fit, atoms[1:], columns[1:] * values)
            logs, first = np.r_[PINNED, logs], np.eye(len(atoms))[0]
            # A new factor is the likelier reading, as it has no shape of its own to pay for.
            gain = 2 * float(np.maximum(gains, 0).sum())
            yield gain, expansion.with_atoms(factor.term, coordinate, atoms, logs, first)


def gain_of_phase(fit: Posterior, phase: Coordinate, order: int) -> float:
    """The gain that a term of some harmonics of a new phase promises."""
    atoms = harmonics(order)[1:]
    gains, _ = scored(fit, atoms, phase.columns(phase(fit.samples.x), *atoms.T))
    return float(np.maximum(gains, 0).sum()) - phase.weight


def new_term(expansion: Expansion) -> int:
    return max(len(expansion.coordinates), *(term + 1 for term in expansion.terms), 0)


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


def _new_terms(fit: Posterior) -> Iterator[tuple[float, Expansion]]:
    expansion = fit.linear.expansion
    for pair in combinations(_in_use(expansion), 2):
        if pair[0] in expansion.phases:
            yield with_pair(fit, expansion, pair)
    for term, own in expansion.terms.items():
        for pair in combinations(sorted(own, reverse=True), 2) if len(own) > 2 else ():
            others = [f for f in fit.factors if f.term == term and f.coordinate not in pair]
            yield with_pair(fit, expansion, pair, others)


def _in_use(expansion: Expansion) -> list[int]:
    return expansion.phases + [k for k, c in enumerate(expansion.coordinates) if not c.periodic]


def _smooth(fit: Posterior, expansion: Expansion, index: int) -> tuple[Array, Array]:
    """The first few atoms of a coordinate, and their values."""
    coordinate = expansion.coordinates[index]
    atoms = first_atoms(fit, coordinate)
    return atoms, coordinate.columns(coordinate(fit.samples.x), *atoms.T)
