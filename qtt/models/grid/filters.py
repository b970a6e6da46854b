"""Shrink values on a grid in cosines: over the whole grid, and in blocks that follow edges."""

from typing import NamedTuple

import numpy as np

from qtt.execution.executor import threaded
from qtt.kernels.compiler import Array
from qtt.models.cosines import band_powers, bands
from qtt.network.network import apply

FEWEST_IN_BAND = 12
# For each side of a block, in deviations of the noise. Large blocks hold more chances to be fooled.
THRESHOLDS = {4: 3.0, 8: 3.0, 16: 3.4, 32: 4.0, 64: 4.6}
LARGEST_BLOCK = 4096  # In values. Larger ones are mostly padding, and seldom get a share.
SINGLE = 1e-5  # Under noise of more variance, single precision is enough, and twice as fast.
SHIFTS = 8
NUDGE = 0.01
SUPPORT = 0.1  # What a sparse fit pays, for each degree of freedom, for where it spends them.


class Filtered(NamedTuple):
    """Fitted values, how much each moves with its own sample, and the nats as in `Estimate`.

    The `leverages` may be one number for all, or unbiased but noisy estimates.
    """

    values: Array
    leverages: Array | float
    model_weight: float
    surcharge: float = 0.0


def wiener(values: Array, known: float) -> tuple[Filtered, float]:
    """The empirical Wiener filter, and the noise's mean variance, which may be `known`.

    A stationary prior is diagonal in cosines. With one variance for each band of frequencies, the
    likeliest gives a band the gain 1 − noise / power.
    """
    from scipy.fft import dctn, idctn

    spectrum = dctn(values, norm="ortho")
    powers, sizes = band_powers(spectrum)
    noise = known or _noise(powers, sizes)
    # The margin keeps bands of pure noise at 0, and so the ranks low.
    loud = powers > noise * (1 + 2 * np.sqrt(2 / sizes))
    gains = np.zeros(len(sizes))
    gains[loud] = 1 - noise / powers[loud]
    surcharge = 2 * (1 - gains[loud]).sum()  # The part of the trace due to the gains' change.
    fitted = idctn(spectrum * gains[bands(values.shape)], norm="ortho")
    return Filtered(fitted, float(gains @ sizes) / values.size, 0.0, surcharge), noise


def thresholded(values: Array, weights: Array, variances: Array, smooth: Filtered) -> Filtered:
    """The blend of a `smooth` fit with thresholded blocks that has the least Stein's risk.

    The noise has these `variances`. Each part's leverages are read from how it follows a random
    nudge of the values, which is the Monte Carlo SURE of Ramani, Blu and Unser (2008).
    """
    from scipy.optimize import nnls

    signs = np.random.default_rng(0).choice([-1.0, 1.0], values.shape)
    nudge = NUDGE * np.sqrt(variances) * signs
    is_coarse = variances.mean() > SINGLE
    both = np.stack([values, values + nudge], dtype=np.float32 if is_coarse else float)
    sides = [side for side in THRESHOLDS if side**values.ndim <= LARGEST_BLOCK]

    def in_blocks(side: int) -> tuple[Array, Array]:
        part, moved = _thresholded(both, variances, side)
        return part, (moved - part) / np.where(nudge, nudge, np.inf)

    own = np.full(values.shape, smooth.leverages + smooth.surcharge / values.size)
    found = [(smooth.values, own), *threaded(in_blocks, sides)]
    design, leverages = (np.reshape(each, (len(found), -1)) for each in zip(*found, strict=True))
    weighted = design * weights.ravel()
    gram = weighted @ design.T
    root = np.linalg.cholesky(gram + 1e-14 * (gram.trace() + 1) * np.eye(len(found)))
    pulls = weighted @ values.ravel() - leverages @ (weights * variances).ravel()
    shares = nnls(root.T, np.linalg.solve(root, pulls))[0]
    fitted, leverages = ((shares @ each).reshape(values.shape) for each in (design, leverages))
    used = float(np.clip(leverages[variances > 0].mean(), 0, 1))
    support = SUPPORT * np.count_nonzero(variances) * used * (1 - used) ** 2
    return Filtered(fitted, leverages, 0.0, len(found) + support)


def _thresholded(images: Array, variances: Array, side: int) -> Array:
    """Images without the small cosines of each block, on average over shifts of the blocks."""
    from scipy.fft import dct

    shape, count = np.array(variances.shape), variances.ndim
    sides, within = np.minimum(side, shape), tuple(range(1, 2 * count, 2))
    cosines = [dct(np.eye(width, dtype=images.dtype), axis=0, norm="ortho") for width in sides]
    strides = (2 * np.arange(count) + 1) * np.maximum(sides // SHIFTS, 1)
    totals, least = np.zeros_like(images), 1e-6 * variances.mean()
    variances = (variances + least).astype(images.dtype)
    for shift in range(SHIFTS):
        starts = (shift * strides + shift // sides * np.arange(count)) % sides
        margins = np.c_[starts, -(starts + shape) % sides]
        split = np.c_[(shape + margins.sum(axis=1)) // sides, sides].ravel()
        noises = np.pad(variances, margins, "symmetric").reshape(split).mean(within, keepdims=True)
        units = 1 / (THRESHOLDS[side] ** 2 * noises)
        for place, image in enumerate(images):
            padded = np.pad(image, margins, "symmetric")
            blocks = padded.reshape(split)
            for axis, matrix in zip(within, cosines, strict=True):
                blocks = apply(matrix, blocks, axis)
            # Each is kept by the share p/(1 + p), where p = (cosine/threshold)⁸.
            powers = np.minimum(np.square(blocks) * units, 1e4)
            np.square(np.square(powers, out=powers), out=powers)
            blocks *= powers
            blocks /= np.add(powers, 1, out=powers)
            for axis, matrix in zip(within, cosines, strict=True):
                blocks = apply(matrix.T, blocks, axis)
            totals[place] += blocks.reshape(padded.shape)[*map(slice, starts, starts + shape)]
    return totals / SHIFTS


def _noise(powers: Array, sizes: Array) -> float:
    """The mean power of the quiet bands: those that chance can explain, given that mean."""
    quiet = np.ones(len(sizes), bool)
    while True:
        noise = float(np.average(powers[quiet], weights=sizes[quiet]))
        fewer = quiet & (powers <= noise * (1 + 3 * np.sqrt(2 / sizes) + 6 / sizes))
        if fewer.sum() == quiet.sum() or sizes[fewer].sum() < FEWEST_IN_BAND:
            return noise
        quiet = fewer
