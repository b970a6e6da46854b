"""Shrink values on a grid in cosines: over the whole grid, and in blocks that follow edges."""

from typing import NamedTuple

import numpy as np

from qtt.execution.executor import threaded
from qtt.kernels.compiler import Array
from qtt.network.network import apply

FEWEST_IN_BAND = 12
# For each side of a block, in deviations of the noise. Large blocks hold more chances to be fooled.
THRESHOLDS = {4: 3.0, 8: 3.0, 16: 3.4, 32: 4.0, 64: 4.6}
SHIFTS = 8
NUDGE = 0.01
SUPPORT = 0.1  # What a sparse fit pays, for each degree of freedom, for where it spends them.


class Filtered(NamedTuple):
    """Fitted values, their degrees of freedom, and the choices that those do not count."""

    values: Array
    dof: float
    model_weight: float


def stationary(values: Array) -> tuple[Filtered, float]:
    """The fit under the likeliest penalty that is the same everywhere, and the noise's variance.

    Such a penalty is diagonal in cosines. With one weight for each band of frequencies, the
    likeliest gives a band the gain 1 - noise / power.
    """
    from scipy.fft import dctn, idctn

    spectrum, bands = dctn(values, norm="ortho"), _bands(values.shape)
    sizes = np.bincount(bands.ravel())
    powers = np.bincount(bands.ravel(), spectrum.ravel() ** 2) / sizes
    noise = _noise(powers, sizes)
    # The margin keeps bands of pure noise at 0, and so the ranks low.
    loud = powers > noise * (1 + 2 * np.sqrt(2 / sizes))
    gains = np.zeros(len(sizes))
    gains[loud] = 1 - noise / powers[loud]
    dof = float(gains @ sizes)
    model_weight = 2 * (1 - gains[loud]).sum()  # The part of the trace due to the gains' change.
    return Filtered(idctn(spectrum * gains[bands], norm="ortho"), dof, model_weight), noise


def sparse(values: Array, smooth: Filtered, noise: float) -> Filtered:
    """The blend of a `smooth` fit with thresholded blocks that has the least Stein's risk.

    Each part's degrees of freedom are read from how it follows a random nudge of the values.
    """
    from scipy.optimize import nnls

    # Edges pass for noise in the spectrum, but not in the median of the finest details.
    sigma = np.clip(1.03 * _median_detail(values), 1e-4 * np.sqrt(noise), np.sqrt(noise))
    nudge = NUDGE * sigma * np.random.default_rng(0).choice([-1.0, 1.0], values.shape)

    def thresholded(side: int) -> tuple[Array, float]:
        least = THRESHOLDS[side] * sigma
        part, moved = (_thresholded(v, side, least) for v in (values, values + nudge))
        return part, np.vdot(nudge, moved - part) / (NUDGE * sigma) ** 2

    blocks = threaded(thresholded, THRESHOLDS)
    parts, dofs = zip((smooth.values, smooth.dof + smooth.model_weight), *blocks, strict=True)

    design = np.reshape(parts, (len(parts), -1))
    gram = design @ design.T
    root = np.linalg.cholesky(gram + 1e-14 * (gram.trace() + 1) * np.eye(len(parts)))
    pulls = design @ values.ravel() - sigma**2 * np.array(dofs)
    weights = nnls(root.T, np.linalg.solve(root, pulls))[0]
    dof = max(weights @ dofs, 0)
    model_weight = len(parts) + SUPPORT * dof * max(1 - dof / values.size, 0) ** 2
    return Filtered((weights @ design).reshape(values.shape), dof, model_weight)


def _median_detail(values: Array) -> float:
    """The deviation of a normal noise whose second differences have the same median size."""
    for axis, count in enumerate(values.shape):
        if count > 2:
            values = np.diff(values, 2, axis) / np.sqrt(6)
    return float(np.median(np.abs(values))) / 0.6745


def _thresholded(values: Array, side: int, threshold: float) -> Array:
    """Without the small cosines of each block, on average over shifts of the blocks."""
    from scipy.fft import dct

    shape, sides = np.array(values.shape), np.minimum(side, values.shape)
    cosines = [dct(np.eye(width), axis=0, norm="ortho") for width in sides]
    strides = (2 * np.arange(values.ndim) + 1) * np.maximum(sides // SHIFTS, 1)
    total = np.zeros(values.shape)
    for shift in range(SHIFTS):
        starts = (shift * strides + shift // sides * np.arange(values.ndim)) % sides
        padded = np.pad(values, np.c_[starts, -(starts + shape) % sides], "symmetric")
        blocks = padded.reshape(np.c_[padded.shape // sides, sides].ravel())
        for axis, matrix in enumerate(cosines):
            blocks = apply(matrix, blocks, 2 * axis + 1)
        powers = np.square(np.square(np.square(blocks / threshold)))
        blocks *= powers / (1 + powers)
        for axis, matrix in enumerate(cosines):
            blocks = apply(matrix.T, blocks, 2 * axis + 1)
        total += blocks.reshape(padded.shape)[*map(slice, starts, starts + shape)]
    return total / SHIFTS


def _bands(shape: tuple[int, ...]) -> Array:
    """Number the frequencies by band. Along each axis, bands widen in proportion to frequency."""
    ratio = 1 + 0.08 * len(shape) ** 2
    labels = [
        np.unique(np.floor(np.log1p(np.arange(n) / 2) / np.log(ratio)), return_inverse=True)[1]
        for n in shape
    ]
    return np.ravel_multi_index(np.ix_(*labels), [label[-1] + 1 for label in labels])


def _noise(powers: Array, sizes: Array) -> float:
    """The mean power of the quiet bands: those that chance can explain, given that mean."""
    quiet = np.ones(len(sizes), bool)
    while True:
        noise = float(np.average(powers[quiet], weights=sizes[quiet]))
        fewer = quiet & (powers <= noise * (1 + 3 * np.sqrt(2 / sizes) + 6 / sizes))
        if fewer.sum() == quiet.sum() or sizes[fewer].sum() < FEWEST_IN_BAND:
            return noise
        quiet = fewer
