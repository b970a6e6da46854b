"""Least squares under skewed noise, whose longest residuals would each buy a spike in the fit.

A robust loss would move the fit towards the mode. So residuals are cut at a few deviations
(Huber, 1964), and what was cut off is spread over all the samples, which keeps the mean.
"""

from dataclasses import dataclass

import numpy as np

from qtt.inference.likelihoods.normal import Normal
from qtt.kernels.compiler import Array

LIMIT = 3.0  # In deviations of the cut residuals. Lower would trust the tail more to be even.
UPDATES = 5


@dataclass(frozen=True)
class Winsorised(Normal):
    def working(self, y: Array, latent: Array, scales: Array | float) -> tuple[Array, Array]:
        kept = scores = (y - latent) / scales
        for _ in range(UPDATES):
            kept = np.clip(scores, *(kept.mean() + LIMIT * kept.std() * np.array([-1, 1])))
        return latent + scales * (kept + np.mean(scores - kept)), np.ones(y.shape)
