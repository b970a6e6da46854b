"""A tall matrix with a few neighbouring entries in each row: B-splines at some points."""

from __future__ import annotations

from dataclasses import dataclass, replace

from qtt.kernels import banded
from qtt.kernels.compiler import Array, plain


@dataclass(frozen=True, eq=False)
class Band:
    """A matrix B of `size` columns, whose row i holds `entries[i]` from column `starts[i]` on."""

    starts: Array
    entries: Array
    size: int

    def __matmul__(self, matrix: Array) -> Array:
        return banded.multiply(self.starts, self.entries, plain(matrix))

    def gathered(self, matrix: Array) -> Array:
        """Bᵀ @ matrix."""
        return banded.multiply_transposed(self.starts, self.entries, plain(matrix), self.size)

    def scaled(self, factors: Array) -> Band:
        """With each row times its factor."""
        return replace(self, entries=self.entries * factors[:, None])

    def diagonals(self, matrices: Array, right: Array) -> Array:
        """For each of the matrices, a column with the diagonal of B @ matrix @ right."""
        return banded.forms(self.starts, self.entries, plain(matrices), plain(right.T))

    def at_points(self, symmetric: Array) -> Array:
        """B @ symmetric @ Bᵀ."""
        return self @ (self @ symmetric).T

    def at_splines(self, symmetric: Array) -> Array:
        """Bᵀ @ symmetric @ B."""
        return self.gathered(self.gathered(symmetric).T)
