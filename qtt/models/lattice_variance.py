"""The uncertainty of a function that is known on a lattice."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from qtt.functions.function import Function
from qtt.kernels.compiler import Array
from qtt.models.cosines import band_powers, bands
from qtt.models.lattice import Lattice

DRAW_ERROR = 0.2  # Of a draw's size. Cutting its ranks so takes at most 4% of its variance.


@dataclass(frozen=True, eq=False)
class LatticeVariance:
    """A stationary random field, scaled to a variance that changes from place to place.

    Attributes
    ----------
    table
        The variance at evenly spaced points that span the lattice.
    midway
        What each variable adds to it halfway between the lattice's points.
    powers
        The field's variance in each of the `bands` of cosines. Their mean over cosines is 1.
    """

    lattice: Lattice
    table: Array
    midway: Array
    powers: Array

    def __post_init__(self) -> None:
        if not self.table.ndim == len(self.midway) == len(self.lattice.shape):
            raise ValueError("A lattice's variance needs an axis and a height for each variable.")

    @staticmethod
    def of(lattice: Lattice, fitted: Array, table: Array, midway: Array) -> LatticeVariance:
        """The error's spectrum is taken as the fit's own, capped to give the mean variance.

        Under a Wiener filter it is SN/(S + N), which is near the less of signal S and noise N.
        """
        from scipy.fft import dctn

        powers, sizes = band_powers(dctn(fitted, norm="ortho"))
        total = table.mean() * fitted.size
        powers[0] += total / sizes[0] + 1e-300  # What the fit's spectrum cannot hold is smooth.
        caps = np.sort(powers)
        cap = np.interp(total, np.minimum(powers, caps[:, None]) @ sizes, caps)
        powers = np.minimum(powers, max(cap, 1e-300))
        powers /= np.average(powers, weights=sizes)
        return LatticeVariance(lattice, table.astype(np.float32), midway, powers)

    def __call__(self, points: Array) -> Array:
        from scipy.ndimage import map_coordinates

        indices = self.lattice.indices(points)
        ratios = np.subtract(self.table.shape, 1) / np.subtract(self.lattice.shape, 1)
        tabled = map_coordinates(self.table, ratios[:, None] * indices, float, 1, "nearest")
        return tabled + self.midway @ np.sin(np.pi * indices) ** 2

    def draw(self, rng: np.random.Generator) -> Function:
        from scipy.fft import idctn
        from scipy.ndimage import zoom

        shape = self.lattice.shape
        table = zoom(self.table, np.divide(shape, self.table.shape), float, 1, "nearest")
        spectrum = np.sqrt(self.powers)[bands(shape)] * rng.normal(size=shape)
        values = np.sqrt(table) * idctn(spectrum, norm="ortho")
        drawn = self.lattice.function(values, DRAW_ERROR * np.sqrt(table.mean()))
        for column in np.flatnonzero(self.midway).tolist():
            height = rng.normal(0, np.sqrt(self.midway[column]))
            drawn = drawn + self.lattice.ripple(column, drawn) * height
        return drawn
