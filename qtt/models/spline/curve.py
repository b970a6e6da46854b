"""A fitted curve on (0, 1), apart from the samples that it came from."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Protocol, Self

import numpy as np

from qtt.inference.fellner_schall import Penalty
from qtt.kernels import banded
from qtt.kernels.compiler import Array, plain
from qtt.models.spline.splines import Splines

if TYPE_CHECKING:
    from qtt.models.spline.posterior import Posterior

BLOCK = 2**14


class Part(Protocol):
    """A few functions of low tensor rank that a spline would need many coefficients for."""

    name: ClassVar[str]

    @property
    def breaks(self) -> Array:
        """The points where its functions are not smooth, all on the dyadic grid."""

    @property
    def fastest(self) -> float:
        """The most cycles that they make over (0, 1) between breaks; 0 for straight lines."""

    @property
    def terms(self) -> Array:
        """For each function, which term of the part's penalty it falls under."""

    @property
    def model_weight(self) -> float:
        """The nats that it takes to name this part."""

    def __call__(self, x: Array) -> Array:
        """The functions' values, (points, functions)."""

    def revised(self, fit: Posterior, index: int) -> tuple[Self, Penalty] | None:
        """The part and its penalty moved to suit a fit, in which it has this index; or nothing."""

    def doubt(self, x: Array, coefficients: Array) -> Array | float:
        """The variance that comes from not knowing where the part lies."""

    def placed(self, rng: np.random.Generator) -> Self:
        """The part at a place drawn from that doubt."""


def dense_columns(parts: tuple[Part, ...], x: Array) -> Array:
    """The constant and the parts' functions."""
    return np.column_stack([np.ones(len(x)), *(part(x) for part in parts)])


@dataclass(frozen=True, eq=False)
class Curve:
    """A spline, a constant and some parts, with the coefficients of each."""

    splines: Splines
    parts: tuple[Part, ...]
    spline: Array
    dense: Array

    def __call__(self, x: Array) -> Array:
        return np.concatenate(
            [self._values(block) for block in np.split(x, range(BLOCK, len(x), BLOCK))]
        )

    @property
    def breaks(self) -> Array:
        """The points where it is not smooth."""
        return np.unique(
            np.concatenate(
                [
                    self.splines.inner_edges,
                    self.splines.warp.breaks,
                    *(part.breaks for part in self.parts),
                ]
            )
        )

    @property
    def frequency(self) -> float:
        """The most cycles that it makes over (0, 1) between breaks; 0 for polynomials."""
        return max([float(bool(self.splines.warp)), *(part.fastest for part in self.parts)])

    @property
    def pieces(self) -> list[tuple[Part, Array]]:
        """Each part, and its coefficients."""
        ends = np.cumsum([1, *(len(part.terms) for part in self.parts)])
        return list(zip(self.parts, np.split(self.dense, ends)[1:-1], strict=True))

    def only(self, name: str) -> Curve:
        """The sum of its parts of one kind."""
        pieces = [(part, own) for part, own in self.pieces if part.name == name]
        dense = np.concatenate([[0.0], *(own for _, own in pieces)])
        nothing = Splines(np.arange(2.0), 1)
        return Curve(nothing, tuple(part for part, _ in pieces), np.zeros((nothing.size, 1)), dense)

    def doubt(self, x: Array) -> Array | float:
        """The variance that comes from not knowing where its parts lie."""
        return sum(part.doubt(x, own) for part, own in self.pieces)

    def _values(self, x: Array) -> Array:
        spline = banded.multiply(*self.splines.rows(x), plain(self.spline))[:, 0]
        return spline + dense_columns(self.parts, x) @ self.dense


@dataclass(frozen=True, eq=False)
class RandomCurve:
    """A curve whose coefficients are normal about those of the `mean`.

    With z and w standard normal, the dense ones deviate by dense_root·z, and the spline's by
    factor⁻¹·w − spline_root·z. The `factor` is upper triangular and banded.
    """

    mean: Curve
    factor: Array
    spline_root: Array
    dense_root: Array

    @property
    def least_error(self) -> float:
        """The standard error of its best known coefficient, were all the others given."""
        return float(min(1 / self.factor[:, 0].max(), abs(self.dense_root[0, 0])))

    def variance(self, x: Array) -> Array:
        """The variance of its values at increasing points."""
        rows = self.mean.splines.rows(x)
        dense = dense_columns(self.mean.parts, x) @ self.dense_root
        dense -= banded.multiply(*rows, plain(self.spline_root))
        return banded.variances(*rows, plain(self.factor)) + np.einsum("ij,ij->i", dense, dense)

    def draw(self, rng: np.random.Generator) -> Curve:
        """One curve, with its steps at places of their own."""
        mean, shared = self.mean, rng.normal(size=len(self.dense_root))
        own = banded.back_substitute(plain(self.factor), rng.normal(size=(len(self.factor), 1)))
        spline = mean.spline + own - self.spline_root @ shared[:, None]
        parts = tuple(part.placed(rng) for part in mean.parts)
        return Curve(mean.splines, parts, spline, mean.dense + self.dense_root @ shared)
