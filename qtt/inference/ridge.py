"""The likeliest penalty of a ridge regression (Hoerl and Kennard, 1970)."""

import numpy as np

from qtt.kernels.compiler import Array

RATIOS = np.geomspace(1e-4, 1e8, 49)  # Of a slope's variance to the noise's.


def likeliest_ratio(
    gram: Array, side: Array, squares: float, n: float, noise: float = 0.0
) -> tuple[float, float]:
    """A slope's prior variance over the noise's, and the noise's unless it is given.

    The samples enter by ΦᵀWΦ, ΦᵀWy and yᵀWy.
    """
    values, vectors = np.linalg.eigh(gram)
    odds = 1 + np.outer(RATIOS, values.clip(0))
    shown = (squares - RATIOS * np.sum((side @ vectors) ** 2 / odds, axis=1)).clip(0) / n + 1e-12
    noises = np.full(len(RATIOS), noise) if noise else shown
    best = np.argmin(n * (np.log(noises) + shown / noises) + np.log(odds).sum(axis=1))
    return float(RATIOS[best]), float(noises[best])
