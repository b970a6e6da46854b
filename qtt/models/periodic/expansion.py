"""A sum of products of factors, each a function of one variable or of one phase."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from qtt.kernels.compiler import Array
from qtt.models.periodic.atoms import (
    BUMP,
    JUMP,
    ORDERS,
    POLYNOMIAL,
    WAVE,
    Coordinate,
    bump_places,
    groups,
)

PINNED = np.inf  # The log weight of a coefficient that stays at 1.
GROUP_COST = 1.5  # The nats to name a group of atoms and its variance.
BUMP_COST = 1.5  # Those to name a bump's level.
SLOPE_STEP = 1e-7
BLOCK = 2**12


class Factor(NamedTuple):
    """A factor of a term at some points: its atoms' rows and values, and the other factors."""

    term: int
    coordinate: int
    rows: Array
    t: Array
    columns: Array
    cofactor: Array


@dataclass(frozen=True, eq=False)
class Expansion:
    """Σ_terms Π_coordinates Σ_atoms coefficient·atom(t).

    Coordinate k is variable k, and the phases follow. Term k is the trend along variable k. In a
    product, each factor but one has a pinned coefficient, which fixes its scale.

    Attributes
    ----------
    atoms
        A row for each: its term, coordinate, kind and index.
    logs
        The log of each coefficient's prior precision, in units of the noise's.
    """

    coordinates: tuple[Coordinate, ...]
    atoms: Array
    coefficients: Array
    logs: Array

    def __call__(self, x: Array) -> Array:
        blocks = np.split(x, range(BLOCK, len(x), BLOCK))
        return np.concatenate([self.factors(block)[0] for block in blocks])

    @cached_property
    def terms(self) -> dict[int, dict[int, Array]]:
        """For each term and each of its coordinates, the rows of the atoms."""
        terms: dict[int, dict[int, list[int]]] = {}
        for row, (term, coordinate) in enumerate(self.atoms[:, :2].tolist()):
            terms.setdefault(term, {}).setdefault(coordinate, []).append(row)
        return {term: {c: np.array(r) for c, r in own.items()} for term, own in terms.items()}

    @cached_property
    def phases(self) -> list[int]:
        """The periodic coordinates that it varies with."""
        used = np.unique(self.atoms[self.atoms[:, 2] != POLYNOMIAL, 1]).tolist()
        return [each for each in used if self.coordinates[each].periodic]

    @cached_property
    def movable(self) -> list[int]:
        """The phases whose frequencies are fitted."""
        return [each for each in self.phases if self.coordinates[each].doubt]

    @cached_property
    def free(self) -> Array:
        """The rows of the coefficients that are fitted."""
        return np.flatnonzero(self.logs != PINNED)

    @cached_property
    def groups(self) -> Array:
        """For each free coefficient, the number of the group that shares its prior."""
        terms, coordinates, kinds, indices = self.atoms[self.free].T
        factors = terms * len(self.coordinates) + coordinates
        return np.unique(factors << 32 | groups(kinds, indices), return_inverse=True)[1]

    @cached_property
    def costs(self) -> Array:
        """The nats that it takes to name each group."""
        first = np.unique(self.groups, return_index=True)[1]
        _, coordinates, kinds, indices = self.atoms[self.free[first]].T
        costs = np.full(len(first), GROUP_COST)
        costs[kinds == BUMP] += BUMP_COST + np.log(bump_places(indices[kinds == BUMP])[1])
        for row in np.flatnonzero((kinds == JUMP) & (indices % ORDERS == 0)):
            costs[row] += self.coordinates[coordinates[row]].jumps[indices[row] // ORDERS, 2]
        return costs

    @property
    def model_weight(self) -> float:
        """The length of a code for its periods and atoms, in nats."""
        weight = float(self.costs.sum())
        for phase in self.phases:
            own = self.atoms[(self.atoms[:, 1:3] == (phase, JUMP)).all(axis=1), 3] // ORDERS
            kinks, coordinate = np.setdiff1d(own, self.jumps(phase)), self.coordinates[phase]
            weight += coordinate.weight + coordinate.jumps[kinks, 2].sum()
        return weight

    def factors(self, x: Array) -> tuple[Array, list[Factor]]:
        """The values at points (n, variables), and each factor there."""
        total, factors = np.zeros(len(x)), []
        for term, own in self.terms.items():
            places = {c: self.coordinates[c](x) for c in own}
            columns = {c: self.columns(own[c], places[c]) for c in own}
            values = {c: self.coefficients[own[c]] @ columns[c] for c in own}
            total += np.prod([*values.values()], axis=0)
            for c, rows in own.items():
                others = np.prod([np.ones(len(x)), *(values[k] for k in own if k != c)], axis=0)
                factors.append(Factor(term, c, rows, places[c], columns[c], others))
        return total, factors

    def columns(self, rows: Array, t: Array) -> Array:
        """The values of some atoms of one factor."""
        _, coordinates, kinds, indices = self.atoms[rows].T
        return self.coordinates[coordinates[0]].columns(t, kinds, indices)

    def steps(self, rows: Array) -> Array:
        """Which of some atoms are discontinuous."""
        return (self.atoms[rows, 2] == JUMP) & (self.atoms[rows, 3] % ORDERS == 0)

    def heights(self, factors: list[Factor], phase: int, jump: int) -> Array:
        """The height of one jump at the points of some factors."""
        is_own = (self.atoms[:, 1:] == (phase, JUMP, ORDERS * jump)).all(axis=1)
        rises = self.coefficients * is_own
        return np.sum([rises[factor.rows].sum() * factor.cofactor for factor in factors], axis=0)

    def jacobian(self, x: Array, factors: list[Factor]) -> Array:
        """The derivatives by the free coefficients and then by the cycles: (unknowns, points)."""
        moves = [self.by_cycles(x, factors, phase) for phase in self.movable]
        jacobian = np.empty((len(self.free) + sum(map(len, moves)), len(x)))
        for factor in factors:
            for row, column in zip(factor.rows, factor.columns, strict=True):
                if self.logs[row] != PINNED:
                    np.multiply(column, factor.cofactor, out=jacobian[self.free.searchsorted(row)])
        jacobian[len(self.free) :] = np.vstack([np.empty((0, len(x))), *moves])
        return jacobian

    def by_cycles(self, x: Array, factors: list[Factor], phase: int) -> Array:
        """The derivatives by a phase's cycles along each of its variables."""
        slopes = sum(
            self._slope(each) * each.cofactor for each in factors if each.coordinate == phase
        )
        return slopes * self.coordinates[phase].levers(x)

    def moved(self, step: Array) -> Expansion:
        """With a step added to the unknowns. A phase with jumps is moved by locating those."""
        coefficients, coordinates = self.coefficients.copy(), list(self.coordinates)
        coefficients[self.free] += step[: len(self.free)]
        for phase, unknowns in self.cycle_unknowns.items():
            if not self.jumps(phase):
                old = coordinates[phase]
                frequency = old.frequency.copy()
                frequency[old.variables] += step[unknowns] / old.spans[old.variables]
                coordinates[phase] = replace(old, frequency=frequency)
        return replace(self, coordinates=tuple(coordinates), coefficients=coefficients)

    @cached_property
    def cycle_unknowns(self) -> dict[int, slice]:
        """Where each movable phase's cycles are among the unknowns."""
        counts = [len(self.coordinates[phase].variables) for phase in self.movable]
        ends = np.cumsum([len(self.free), *counts]).tolist()
        return {phase: slice(ends[k], ends[k + 1]) for k, phase in enumerate(self.movable)}

    def jumps(self, phase: int) -> list[int]:
        """The jumps of a phase that some factor takes."""
        rows = np.flatnonzero(self.atoms[:, 1] == phase)
        return np.unique(self.atoms[rows[self.steps(rows)], 3] // ORDERS).tolist()

    def with_coordinate(self, index: int, coordinate: Coordinate) -> Expansion:
        """With a coordinate replaced, or added after the last."""
        old = self.coordinates
        return replace(self, coordinates=(*old[:index], coordinate, *old[index + 1 :]))

    def with_atoms(
        self, term: int, coordinate: int, atoms: Array, logs: Array, coefficients: Array | float = 0
    ) -> Expansion:
        """With more atoms, given as rows of kind and index, in a factor that may be new."""
        rows = np.column_stack([np.tile([term, coordinate], (len(atoms), 1)), atoms])
        return Expansion(
            self.coordinates,
            np.vstack([self.atoms, rows]),
            np.r_[self.coefficients, np.broadcast_to(coefficients, len(atoms))],
            np.r_[self.logs, logs],
        )

    def keeping(self, kept: Array) -> Expansion:
        """With only some atoms. A term goes with its last scale, and a factor 1 is dropped."""
        kept = kept.copy()
        for term, coordinate, kind, index in self.atoms[kept & (self.logs == PINNED)]:
            if kind == WAVE:  # A cosine and its sine stay together.
                kept |= (self.atoms == (term, coordinate, kind, index ^ 1)).all(axis=1)
        for own in self.terms.values():
            vanishes = not all(kept[rows].any() for rows in own.values())
            for rows in own.values():
                left = rows[kept[rows]]
                is_one = (self.logs[left] == PINNED).all() and not self.atoms[left, 2:].any()
                kept[rows] &= not (vanishes or is_one)
        return Expansion(
            self.coordinates, self.atoms[kept], self.coefficients[kept], self.logs[kept]
        )

    def without(self, phases: list[int]) -> Expansion:
        """Without the terms that some phases scale, and with 1 for their other factors."""
        is_own, kept = np.isin(self.atoms[:, 1], phases), np.ones(len(self.logs), bool)
        for term, own in self.terms.items():
            if is_own[self._unpinned(term)[0]]:
                kept[np.concatenate([*own.values()])] = False
        kept &= ~is_own
        return Expansion(
            self.coordinates, self.atoms[kept], self.coefficients[kept], self.logs[kept]
        )

    def scaled(self, ratio: float) -> Expansion:
        """The expansion times a number."""
        coefficients = self.coefficients.copy()
        for term in self.terms:
            coefficients[self._unpinned(term)] *= ratio
        return replace(self, coefficients=coefficients)

    def repinned(self, factors: list[Factor]) -> Expansion:
        """The same function with each pin on a large atom: a pinned one can never be pruned."""
        coefficients, logs = self.coefficients.copy(), self.logs.copy()
        for factor in factors:
            rows, is_pinned = factor.rows, self.logs[factor.rows] == PINNED
            sizes = np.abs(coefficients[rows]) * np.linalg.norm(factor.columns, axis=1)
            if is_pinned.any() and sizes.max() > 2 * sizes[is_pinned][0]:
                pin, scale = rows[sizes.argmax()], coefficients[rows[sizes.argmax()]]
                logs[rows[is_pinned]], logs[pin] = logs[pin], PINNED
                for own, ratio in ((rows, 1 / scale), (self._unpinned(factor.term), scale)):
                    coefficients[own] *= ratio
                    logs[own] -= np.log(ratio**2)
        is_same = (logs == self.logs).all()
        return self if is_same else replace(self, coefficients=coefficients, logs=logs)

    def averaged(self) -> Expansion:
        """The mean over all the phases."""
        kinds, indices = self.atoms[:, 2:].T
        means = 1.0 * (kinds == POLYNOMIAL)
        means[kinds == BUMP] = 1 / bump_places(indices[kinds == BUMP])[1]
        atoms, is_periodic = self.atoms.copy(), np.isin(self.atoms[:, 1], self.phases)
        atoms[is_periodic, 2:] = POLYNOMIAL, 0
        coefficients = self.coefficients * np.where(is_periodic, means, 1)
        return replace(self, atoms=atoms, coefficients=coefficients)

    def _unpinned(self, term: int) -> Array:
        """The rows of the factor that carries a term's scale."""
        return min(self.terms[term].values(), key=lambda rows: self.logs[rows].max())

    def _slope(self, factor: Factor) -> Array:
        """A factor's derivative, less the spikes at its jumps."""
        kinds, indices = self.atoms[factor.rows, 2:].T
        coefficients, steps = self.coefficients[factor.rows], self.steps(factor.rows)
        # The waves of a phase come in pairs, and each is the other's derivative but for a factor.
        waves = np.flatnonzero(kinds == WAVE)
        pairs = waves[np.argsort(indices[waves])].reshape(-1, 2)
        rates, others = np.zeros(len(kinds)), (kinds > WAVE) & ~steps
        rates[pairs] = np.pi * indices[pairs[:, :1]] * coefficients[pairs[:, ::-1]] * (1, -1)
        slope = rates @ factor.columns - coefficients @ steps
        if others.any():
            rises = (
                self.columns(factor.rows[others], factor.t + SLOPE_STEP) - factor.columns[others]
            )
            slope += coefficients[others] @ rises / SLOPE_STEP
        return slope
