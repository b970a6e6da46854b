"""Cross approximation of functions of one variable, a digit at a time.

Each function, or fibre, starts as one cell. A cell is sampled, and is done if a polynomial fits it.
Where the other cells prove to be combinations of a few of them, only those few go on. They are
halved for the next level. So a singularity costs two cells a level, and so does a fast wave.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qtt.functions.pieces import Level, Pieces, joined_levels
from qtt.kernels.cells import legendre
from qtt.kernels.compiler import Array
from qtt.network.decomposition import row_skeleton
from qtt.network.factors import least_squares
from qtt.spaces.bases import Legendre, gauss_rule
from qtt.spaces.quadrature import collocation
from qtt.spaces.tensorization import Tensorization, largest_level

NODES = 20  # The Gauss nodes of a cell. An even number spares its middle, where 0/0 often lies.
GUARD = 2.0**-20  # Two more samples lie this near a cell's edges, where Gauss nodes miss a jump.
GUARD_WEIGHT = 0.1
SMALL_CELL = 0.03  # Cells of less weight are judged by their part in the norm, not by their error.
MAX_CELLS = 2**15  # Over all levels.
SPIKE = 100  # A miss of this many times the norm, between neighbouring floats, is no mere jump.
FEWEST_MERGED, MOST_MERGED = 8, 1024
LONELY = 0.1  # A cell of more leverage has fewer than ten like it.
MERGE_GAIN = 4  # Cells with jumps can look alike by chance, so only a large drop in rank counts.


class Hints(NamedTuple):
    """Points at which a fibre must be right, however narrow its feature there."""

    fibres: Array
    x: Array


class _Cells(NamedTuple):
    """Cells of one level, in order. A weight is the root of the share of the box it stands for."""

    fibres: Array
    numbers: Array
    weights: Array

    def take(self, rows: Array) -> "_Cells":
        return _Cells(*(field[rows] for field in self))

    def halved(self) -> "_Cells":
        numbers = (2 * self.numbers[:, None] + (0, 1)).ravel()
        return _Cells(self.fibres.repeat(2), numbers, self.weights.repeat(2) / np.sqrt(2))


@dataclass
class Bisection:
    """The approximation of `count` fibres on a domain, by cells of a box around it.

    `sample(fibres, x)` gives their values, and broadcasts. `accuracy` is the relative error aimed
    at.
    """

    sample: Callable[[Array, Array], Array]
    count: int
    domain: tuple[float, float]
    box: tuple[float, float]
    accuracy: float
    hints: Hints
    fewest_merged: int = FEWEST_MERGED

    def run(self) -> Pieces:
        nodes, self.projection = collocation(Legendre(NODES - 1))
        self.places = np.array([*nodes, GUARD, 1 - GUARD])
        self.at_guards = legendre(self.places[NODES:], NODES)
        self.hinted = self.sample(*self.hints) if len(self.hints.x) else np.empty(0)
        fibres = np.arange(self.count)
        cells = _Cells(fibres, np.zeros_like(fibres), np.full(self.count, self.count**-0.5))
        levels: list[Level] = []
        norm, error, deepest = 0.0, 0.0, largest_level(2, self.box)
        roots = np.sqrt(gauss_rule(NODES)[1])
        budget = MAX_CELLS
        while len(cells.numbers):
            self.grid = Tensorization(len(levels), 2, self.box)
            x, values, coefficients, errors, special = self._fit(cells)
            parts = cells.weights * np.hypot.reduce(np.abs(values[:, :NODES]) * roots, axis=1)
            allowed = self.accuracy * np.hypot.reduce(parts, initial=norm)
            limits = allowed * np.maximum(1, SMALL_CELL / cells.weights) + self._jitter(x, values)
            going = errors > limits
            budget -= len(going)
            if len(levels) == deepest or 2 * np.count_nonzero(going) > budget:
                going[:] = False
            norm = np.hypot.reduce(parts[~going], initial=norm)
            if len(levels) > deepest - 8:  # A jump is placed as well as x can be written.
                errors[errors < SPIKE * norm] = 0.0
            error = np.hypot.reduce(
                np.minimum(cells.weights * errors, parts)[~going], initial=error
            )
            rows = np.flatnonzero(going)
            following, mixing = cells.take(rows), None
            # Around jumps, half of the cells are done at each level. Waves leave none done.
            if len(rows) >= max(self.fewest_merged, 0.75 * len(going)):
                following, mixing = self._merged(following, values[rows], special[rows], allowed)
            levels.append(Level(coefficients, cells.weights, going, mixing, x[~going, :NODES]))
            cells = following.halved()
        points = np.unique(np.vstack([level.points for level in levels]))
        cores = joined_levels(levels, self.accuracy * norm)
        return Pieces(cores, self.box, error / (norm or 1), points)

    def _points(self, numbers: Array, places: Array) -> Array:
        """Points in each cell, spread over the part of it that the domain covers."""
        low, width = self.box[0], (self.box[1] - self.box[0]) / self.grid.count
        left, right = np.clip(low + width * (numbers + [[0], [1]]), *self.domain)
        return left[:, None] + (right - left)[:, None] * places

    def _fit(self, cells: _Cells) -> tuple[Array, ...]:
        """Each cell's points, values, polynomial and error, and whether it is unlike all others."""
        x = self._points(cells.numbers, self.places)
        values = self.sample(cells.fibres[:, None], x)
        coefficients = values[:, :NODES] @ self.projection.T
        misses = GUARD_WEIGHT * (coefficients @ self.at_guards - values[:, NODES:])
        errors = np.abs(np.hstack([coefficients[:, -2:], misses])).max(axis=1)
        special = np.zeros(len(x), bool)
        if self.box != self.domain:
            (first, last), _ = self.grid.locate(np.array(self.domain))
            special = (cells.numbers <= first) | (cells.numbers >= last)
            coefficients[special] = 0.0
            for row in np.flatnonzero(np.isin(cells.numbers, (first, last))):
                places = self._places(x[row], cells.numbers[row])
                polynomials = legendre(places, NODES).T
                coefficients[row] = least_squares(polynomials, values[row], self.accuracy)
        if len(self.hinted):
            rows, misses = self._hint_misses(cells, coefficients)
            special[rows] = True
            np.maximum.at(errors, rows, GUARD_WEIGHT * misses)
        return x, values, coefficients, errors, special

    def _places(self, x: Array, number: Array) -> Array:
        return (x - self.box[0]) / (self.box[1] - self.box[0]) * self.grid.count - number

    def _hint_misses(self, cells: _Cells, coefficients: Array) -> tuple[Array, Array]:
        """For each hint in one of the cells: that cell's row, and its polynomial's error there."""
        numbers, places = self.grid.locate(self.hints.x)
        keys = cells.fibres * self.grid.count + cells.numbers
        wanted = self.hints.fibres * self.grid.count + numbers
        rows = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        found = keys[rows] == wanted
        fitted = np.einsum("ik,ki->i", coefficients[rows[found]], legendre(places[found], NODES))
        return rows[found], np.abs(fitted - self.hinted[found])

    def _jitter(self, x: Array, values: Array) -> Array:
        """The error in each cell's values that the rounding of its points explains."""
        width = (self.box[1] - self.box[0]) / self.grid.count
        spread = np.ptp(values.real, axis=1)
        if values.dtype.kind == "c":
            spread += np.ptp(values.imag, axis=1)
        return 2 * np.spacing(np.abs(x[:, -1])) / width * spread + (
            8 * np.spacing(np.abs(values).max(axis=1))
        )

    def _merged(
        self, cells: _Cells, values: Array, special: Array, error: float
    ) -> tuple[_Cells, Array | None]:
        """A few cells, and the matrix that mixes them into all, if there are such."""
        free, count = np.flatnonzero(~special), len(special)
        if not FEWEST_MERGED <= len(free) <= MOST_MERGED:
            return cells, None
        samples = values[free]
        if (extra := len(free) // MERGE_GAIN - len(self.places)) > 0:
            x = self._points(cells.numbers[free], np.random.default_rng(0).random(extra))
            samples = np.hstack([samples, self.sample(cells.fibres[free, None], x)])
        weights, columns = cells.weights[free, None], samples.shape[1]
        # The rounding of x makes a fast wave noisy, by as much as one step of x changes it.
        x = self._points(cells.numbers[free], self.places[NODES // 2 :][:1])
        steps = self.sample(cells.fibres[free, None], np.nextafter(x, np.inf))
        noise = 2 * np.hypot.reduce(weights * np.abs(steps - samples[:, [NODES // 2]]), axis=None)
        rows, chosen, shares = _alike(weights * samples, max(error, noise) * np.sqrt(columns))
        free, weights = free[rows], weights[rows]
        if len(chosen) > min(len(free) / MERGE_GAIN, columns / 2) or 2 * len(free) < count:
            return cells, None
        kept = np.union1d(free[chosen], np.setdiff1d(np.arange(count), free))
        mixing = (np.arange(count)[:, None] == kept).astype(shares.dtype)
        mixing[free[:, None], np.searchsorted(kept, free[chosen])] = (
            shares * weights[chosen].T / weights
        )
        gathered = np.linalg.norm(cells.weights[:, None] * mixing, axis=0)
        return cells.take(kept)._replace(weights=gathered), mixing


def _alike(samples: Array, error: float) -> tuple[Array, Array, Array]:
    """The rows that have company, a few of those, and the matrix that mixes the few into all.

    What only a few cells share may be a jump between the same two samples, at different places.
    """
    chosen, shares = row_skeleton(samples, error)
    leverage = np.square(np.abs(np.linalg.qr(shares)[0])).sum(axis=1)
    rows = np.flatnonzero(leverage <= (LONELY if len(chosen) > 2 else 1 / 2 - 1e-6))
    if 0 < len(rows) < len(samples):
        chosen, shares = row_skeleton(samples[rows], error)
    return rows, chosen, shares
