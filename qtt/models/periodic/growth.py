"""Score tests on the residual that propose more atoms for the factors."""

from __future__ import annotations

from enum import IntEnum

import numpy as np

from qtt.kernels.compiler import Array
from qtt.models.periodic.atoms import (
    CATEGORY,
    POLYNOMIAL,
    WAVE,
    Coordinate,
    are_resolved,
    groups,
    harmonics,
    polynomials,
)
from qtt.models.periodic.expansion import GROUP_COST, Expansion, Factor
from qtt.models.periodic.local import bumps, with_jumps, with_new
from qtt.models.periodic.posterior import Posterior
from qtt.models.periodic.spectrum import excess

FIRST_ORDER = 7  # The degree or harmonic that a new factor begins with.
MOST_DEGREE, ROUGH_DEGREE = 22, 11  # A variable's factor that needs this degree may take cosines.
# These trade detail for time, which is cubic in the number of atoms.
MOST_COSINES, MOST_HARMONICS, MOST_OBLIQUE = 90, 255, 45
MOST_ATOMS, MOST_CATEGORIES = 600, 40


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
        expansion = with_new(expansion, factor, atoms, logs)
        coordinate, local = expansion.coordinates[factor.coordinate], 0.0
        if len(coordinate.variables) == 1 and (coordinate.periodic or is_fine):
            local, atoms, logs = bumps(fit, factor)
            jumped = with_jumps(fit, expansion, factor, local) if coordinate.periodic else expansion
            # Bumps beside a new jump would hold it at its first place.
            is_same = len(jumped.logs) == len(expansion.logs)
            expansion = with_new(expansion, factor, atoms, logs) if is_same else jumped
        total += max(gain, local)
    return total, expansion


def first_atoms(fit: Posterior, coordinate: Coordinate) -> Array:
    if coordinate.periodic:
        atoms = harmonics(FIRST_ORDER)
        return atoms[are_resolved(coordinate(fit.samples.x), *atoms.T)]
    if count := len(fit.samples.variables[coordinate.variables[0]].categories):
        codes = range(count if count <= MOST_CATEGORIES else 0)
        return np.array([(POLYNOMIAL, 0), *((CATEGORY, code) for code in codes)])
    return polynomials(FIRST_ORDER)


def scored(fit: Posterior, atoms: Array, columns: Array) -> tuple[Array, Array]:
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
        atoms = atoms[are_resolved(factor.t, *atoms.T)]
    elif not is_fine:
        atoms = first_atoms(fit, coordinate)
    else:
        atoms = polynomials(min(max(2 * degree + 1, FIRST_ORDER), MOST_DEGREE))
        if degree >= ROUGH_DEGREE or index:
            cosines = range(FIRST_ORDER + 1, min(max(index + 1, 31), MOST_COSINES) + 1)
            atoms = np.vstack([atoms, [(WAVE, 2 * k) for k in cosines]])
    atoms = atoms[~np.isin(groups(*atoms.T), groups(*known[:, 2:].T))]
    if not len(atoms):
        return 0.0, atoms, np.empty(0)
    gains, logs = scored(fit, atoms, coordinate.columns(factor.t, *atoms.T) * factor.cofactor)
    labels = groups(*atoms.T)
    chosen = (gains > 0) & ~np.isin(labels, labels[np.cumsum(gains > 0) > room])
    return float(gains[chosen].sum()), atoms[chosen], logs[chosen]
