"""Where to sample next: the points whose observation would remove the most posterior variance."""

import numpy as np

from qtt.kernels.compiler import Array


def most_informative(deviations: Array, noises: Array, weights: Array, count: int) -> list[int]:
    """Greedy choice of the points that most lower Σ weights × variance (Cohn, 1996).

    Parameters
    ----------
    deviations
        Centred draws at the points, (draws, points), whose Gram matrix is the covariance.
    noises
        The variance of an observation at each point.
    """
    chosen: list[int] = []
    for _ in range(count):
        totals = np.square(deviations).sum(axis=0) + noises
        # Observing point i lowers the variance at j by cov(i, j)² / (var(i) + noise(i)).
        gram = (weights * deviations) @ deviations.T
        gains = np.sum(deviations * (gram @ deviations), axis=0) / totals
        gains[chosen] = -np.inf
        chosen.append(best := int(gains.argmax()))
        # Potter's update: the draws' covariance becomes that after the observation.
        step = deviations[:, best] / (totals[best] + np.sqrt(totals[best] * noises[best]))
        deviations = deviations - np.outer(step, deviations[:, best] @ deviations)
    return chosen


def near_threshold(means: Array, variances: Array, threshold: float) -> Array:
    """Weights that follow each point's density of being at a threshold (Picheny et al., 2010)."""
    logs = -((means - threshold) ** 2 / variances + np.log(variances)) / 2
    return np.exp(logs - logs.max())
