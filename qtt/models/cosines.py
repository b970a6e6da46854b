"""Bands of frequencies in the discrete cosine transform of a lattice."""

import numpy as np

from qtt.kernels.compiler import Array


def bands(shape: tuple[int, ...]) -> Array:
    """Number the frequencies by band. Along each axis, bands widen in proportion to frequency."""
    ratio = 1 + 0.08 * len(shape) ** 2
    labels = [
        np.unique(np.floor(np.log1p(np.arange(n) / 2) / np.log(ratio)), return_inverse=True)[1]
        for n in shape
    ]
    return np.ravel_multi_index(np.ix_(*labels), [label[-1] + 1 for label in labels])


def band_powers(spectrum: Array) -> tuple[Array, Array]:
    """Each band's mean square, and its number of cosines."""
    labels = bands(spectrum.shape).ravel()
    sizes = np.bincount(labels)
    return np.bincount(labels, spectrum.ravel() ** 2) / sizes, sizes
