"""Polynomials fitted apart on dyadic cells of unequal width, as a sparse train."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from qtt.data.samples import Samples
from qtt.functions.function import Function
from qtt.inference.estimates import Estimate
from qtt.kernels.chain import cell_moments
from qtt.kernels.compiler import Array
from qtt.kernels.packed import places
from qtt.models import train
from qtt.models.network import overshoot
from qtt.selection.criterion import residual_variance
from qtt.spaces.bases import Legendre
from qtt.spaces.space import Axis

JITTER = 1e-13  # What no sample sees gets a huge variance, and not an infinite one.
TRAIN_ERROR = 1e-14
PLACES = np.linspace(0, 1, 17)  # In a cell, where its polynomials are held to the range of y.


class CellFits:
    """Least squares of every degree below `size` in each of some sorted cells of (0, 1).

    Attributes
    ----------
    rows
        The number of distinct inputs in each cell.
    roots, sides
        For each cell, the lower triangular F with FᵀF = (ΦᵀWΦ)⁻¹, and FΦᵀWy. The first k rows of
        both give the fit of k coefficients.
    squares, guards
        By cell and degree: the residual squares, and n times the cell's part in the mean variance
        at a new point. That point is a sample left out or, if worse, is uniform on the domain.
        The guards also hold the charge for overshoot.
    """

    def __init__(self, samples: Samples, starts: Array, widths: Array, size: int) -> None:
        x, count = _unit(samples.variables[0].domain, samples.x), len(starts)
        cells, local = _located(starts, widths, x)
        inside = (cells >= 0) & (local < 1)
        cells, features = cells[inside], Legendre(size - 1)(local[inside])
        weights, y = samples.weights[inside], samples.y[inside, 0]
        packed, crosses = cell_moments(cells, count, features, weights, y)
        self.rows = np.bincount(cells, minlength=count)
        jitter = np.where(self.rows, JITTER * packed[:, 0], 1.0)[:, None, None] * np.eye(size)
        self.roots = np.tril(np.linalg.inv(np.linalg.cholesky(packed[:, places(size)] + jitter)))
        self.sides = np.einsum("cij,cj->ci", self.roots, crosses)

        # Subtracting the explained squares from the total would cancel on precise data.
        fullest = np.einsum("cij,ci->cj", self.roots, self.sides)
        residuals = y - np.einsum("ik,ki->i", fullest[cells], features)
        later = np.cumsum(self.sides[:, ::-1] ** 2, axis=1)[:, ::-1] - self.sides**2
        self.squares = np.bincount(cells, weights * residuals**2, count)[:, None] + later

        sizes, counts = np.arange(1, size + 1), np.bincount(cells, samples.counts[inside], count)
        left_out = sizes * counts[:, None] / np.maximum(counts[:, None] - sizes, 0.5)
        masses = np.maximum(samples.n * widths, counts)[:, None]
        uniform = masses * np.square(self.roots).sum(axis=2).cumsum(axis=1)
        is_determined = sizes <= np.maximum(self.rows, 1)[:, None]
        self.guards = np.where(is_determined, np.maximum(left_out, uniform), np.inf)
        self.guards += self._overshoots(
            (np.array([[x.min()], [x.max()]]) - starts) / widths, samples.y
        )

    def _overshoots(self, ends: Array, y: Array) -> Array:
        """The charge by cell and degree, between the `ends` of the samples in each cell's units."""
        count, size = self.sides.shape
        probes = Legendre(size - 1)(PLACES.clip(*ends[:, :, None]).clip(0, 1).ravel())
        terms = np.einsum("cij,jcp->cip", self.roots, probes.reshape(size, count, -1))
        squares = overshoot.squares((self.sides[:, :, None] * terms).cumsum(axis=1), y[:, 0])
        gaps = np.where(self.rows > 0, self.rows + 1, 0)[:, None]
        # Without noise any charge is worth paying, so the functions are bounded, as in the paper.
        is_unbounded = squares.max(axis=2) > np.ptp(y) ** 2 + np.finfo(float).eps
        return 2 * gaps * squares.mean(axis=2) + overshoot.HUGE * is_unbounded


@dataclass(frozen=True, eq=False)
class CellVariance:
    """Independent polynomials between `edges` in (0, 1), with covariances ``rootsᵀ roots``."""

    axis: Axis
    edges: Array
    roots: Array

    def __call__(self, points: Array) -> Array:
        x = _unit(self.axis.variable.domain, points)
        return np.sum([_values(self.edges, row, x) ** 2 for row in self.roots.swapaxes(0, 1)], 0)

    def draw(self, rng: np.random.Generator) -> Function:
        """A deviation from the fit."""
        normals = rng.normal(size=self.roots.shape[:2])
        return _function(self.axis, self.edges, np.einsum("cij,ci->cj", self.roots, normals))


def estimate(
    axis: Axis, edges: Array, degrees: Array, model_weight: float, samples: Samples
) -> Estimate:
    """The fit of these `degrees` between these `edges`, stored at the axis's level and degree."""
    x, widths = _unit(axis.variable.domain, samples.x), np.diff(edges)
    fits = CellFits(samples, edges[:-1], widths, int(degrees.max()) + 1)
    used = np.minimum(degrees, np.maximum(fits.rows - 1, 0))
    roots = fits.roots * (np.arange(fits.sides.shape[1]) <= used[:, None])[:, :, None]
    coefficients = np.einsum("cij,ci->cj", roots, fits.sides)
    empty = fits.rows == 0
    coefficients[empty, 0] = np.interp((edges[:-1] + widths / 2)[empty], x, samples.y[:, 0])

    risk, dof = samples.risk(_values(edges, coefficients, x))[0], float((used + ~empty).sum())
    inflation = float(fits.guards[np.arange(len(used)), used].sum() / samples.n)
    leverages = samples.weights * CellVariance(axis, edges, roots)(samples.x)
    roots *= np.sqrt(samples.noise or residual_variance(risk, dof, samples.n))
    # Over an empty cell, y may wander as a Brownian motion with its own variance over the domain.
    roots[empty, 0, 0] = np.hypot(roots[empty, 0, 0], np.sqrt(widths[empty]))
    return Estimate(
        "pruned low rank" if len(degrees) > 1 else "low rank",
        risk,
        dof,
        model_weight,
        lambda: inflation,
        partial(_function, axis, edges, coefficients),
        partial(CellVariance, axis, edges, roots),
        refit=partial(estimate, axis, edges, degrees, model_weight),
        noise=samples.noise,
        is_network=True,
        leverages=leverages,
    )


def _unit(domain: tuple[float, float], points: Array) -> Array:
    return np.clip((points[:, 0] - domain[0]) / (domain[1] - domain[0]), 0, np.nextafter(1, 0))


def _located(starts: Array, widths: Array, x: Array) -> tuple[Array, Array]:
    cells = np.searchsorted(starts, x, "right") - 1
    return cells, (x - starts[cells]) / widths[cells]


def _values(edges: Array, coefficients: Array, x: Array) -> Array:
    cells, local = _located(edges[:-1], np.diff(edges), x)
    return np.einsum("ik,ki->i", coefficients[cells], Legendre(coefficients.shape[1] - 1)(local))


def _function(axis: Axis, edges: Array, coefficients: Array) -> Function:
    curve, level = partial(_values, edges, coefficients), axis.grid.level
    split = train.split_cells(edges, 1.0, level)
    cores = train.cores(curve, split, axis.basis.size - 1, TRAIN_ERROR, level)
    return Function.from_train([axis], cores)
