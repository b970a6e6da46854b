"""A curve as SciPy's piecewise polynomial, on cells that are no narrower than it needs."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.polynomial import Legendre, Polynomial

from qtt.functions.integrals import root_mean_square
from qtt.functions.regridding import in_polynomials
from qtt.functions.windows import window_of
from qtt.kernels.compiler import Array
from qtt.network.factors import qr
from qtt.network.regraft import regraft
from qtt.spaces.bases import refinement
from qtt.spaces.cellwise import cellwise
from qtt.spaces.knots import KnotSplines
from qtt.spaces.tree import Tree, chained

if TYPE_CHECKING:
    from scipy.interpolate import PPoly

    from qtt.functions.function import Function

MAX_NUMBERS = 2**24
NOISE = 1e-13


def to_ppoly(f: Function) -> PPoly:
    from scipy.interpolate import PPoly

    if len(f.variables) > 1 or f.variables[0].categories or np.isinf(f.variables[0].domain).any():
        raise ValueError("A PPoly has one bounded variable: hold the others with f.fix.")
    lefts, widths, coefficients = _cells(f)
    # The first cell may begin before the domain does.
    low, high = f.variables[0].domain
    edges, size = np.append(lefts.clip(low), high), coefficients.shape[1]
    powers = np.einsum("jk,ijo->kio", _powers(size, 0.0), coefficients)
    powers[:, 0] = _powers(size, (edges[0] - lefts[0]) / widths[0]).T @ coefficients[0]
    powers /= (widths ** np.arange(size)[:, None])[..., None]
    kept = np.diff(edges) > 0
    powers = powers[::-1, kept] if f.outputs > 1 else powers[::-1, kept, 0]
    return PPoly(powers, np.append(edges[:-1][kept], high), extrapolate=False)


@lru_cache(maxsize=64)
def _powers(size: int, origin: float) -> Array:
    """Each orthonormal Legendre polynomial of (0, 1), in powers of the distance from `origin`."""
    rows = np.zeros((size, size))
    for j in range(size):
        shifted = Legendre.basis(j, (-origin, 1 - origin)).convert(kind=Polynomial)
        rows[j, : j + 1] = np.sqrt(2 * j + 1) * shifted.coef
    return rows


def _cells(f: Function) -> tuple[Array, Array, Array]:
    """In order, each cell's left edge, its width, and its coefficients (polynomials, outputs)."""
    axis = f.space.axes[0]
    if isinstance(axis.basis, KnotSplines) and not axis.grid.level:
        edges, parts = cellwise(axis.basis)
        edges = axis.grid.domain[0] + np.ptp(axis.grid.domain) * edges
        table = np.tensordot(parts, f.network.dense().reshape(axis.basis.size, -1), (0, 0))
        inside = (edges[1:] > axis.variable.domain[0]) & (edges[:-1] < axis.variable.domain[1])
        return edges[:-1][inside], np.diff(edges)[inside], table[inside]
    f = in_polynomials(f, 0)
    axis, count = f.space.axes[0], len(f.space.places)
    cores = regraft(
        f.network, Tree(chained([*range(count, len(f.space.sizes)), *range(count)]))
    ).cores()
    states = cores.pop(0) if f.outputs > 1 else np.ones((1, 1, 1))  # Cells, outputs and rank.
    grid, window, numbers, found = axis.grid, window_of(axis), np.zeros(1, np.int64), []
    noise = max(f.precision, NOISE) * root_mean_square(f)
    for level, (smooth, rough) in enumerate(_parts(cores)):
        # The smoothest cells are done, as many as the error in L² allows.
        misses = np.linalg.norm(states @ rough, axis=(1, 2)) / grid.base ** (level / 2)
        order = np.argsort(misses)
        done = (np.hypot.accumulate(misses[order]) <= noise)[np.argsort(order)]
        span = grid.base ** (grid.level - level)
        lefts = grid.points(numbers[done] * span, np.zeros(1))
        widths = np.full(len(lefts), np.ptp(grid.domain) / grid.base**level)
        found.append((lefts, widths, (states[done] @ smooth).transpose(0, 2, 1)))
        if done.all():
            break
        if states[~done].size * grid.base > MAX_NUMBERS:
            raise ValueError(
                f"The function needs over {np.count_nonzero(~done)} pieces, too many for a PPoly. "
                "Round it first with f.round(tol), or sample it where it is wanted."
            )
        numbers = (grid.base * numbers[~done, None] + np.arange(grid.base)).ravel()
        states = grid.base**0.5 * states[~done, None] @ cores[level].transpose(1, 0, 2)
        inside = (numbers >= window.first * grid.base // span) & (
            numbers <= window.last * grid.base // span
        )
        numbers, states = numbers[inside], states.reshape(-1, *states.shape[2:])[inside]
    lefts, widths, table = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort(lefts)
    return lefts[order], widths[order], table[order]


def _parts(cores: list[Array]) -> list[tuple[Array, Array]]:
    """For the functions on a cell of each level: their polynomials, and what those leave."""
    parts = [(cores[-1][:, :, 0], np.zeros((len(cores[-1]), 1)))]
    for core in reversed(cores[:-1]):
        fine, rough = (np.tensordot(core, each, 1).reshape(len(core), -1) for each in parts[-1])
        size, base = cores[-1].shape[1], core.shape[1]
        basis = refinement(size, base).reshape(size, -1) / base**0.5
        smooth = fine @ basis.T
        parts.append((smooth, qr(np.hstack([fine - smooth @ basis, rough]).T)[1].T))
    return parts[::-1]


def jumps_of(f: Function, least: float) -> Array:
    """Where a function of one variable jumps by more than `least`."""
    if not f.space.axes[0].grid.level:
        return np.empty(0)
    edges = to_ppoly(f).x[1:-1]
    after, before = (f.values(x[:, None]) for x in (edges, np.nextafter(edges, -np.inf)))
    return edges[np.abs(after - before) > least]
