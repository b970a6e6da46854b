"""Classes: −log p = −Σ_k y_k log μ_k, with μ_k = exp(η_k) / Σ_j exp(η_j).

It has a latent function for each class. Classes run along the first axis of every array here,
where sums over them are quick.
"""

import numpy as np

from qtt.kernels.compiler import Array

SUREST = 30.0  # No class is more than exp(30) times as likely as another.
LEAST_WEIGHT, LONGEST_STEP = 0.02, 10.0  # They keep a step finite where a class is all but certain.


def softmax(scores: Array) -> Array:
    odds = np.exp(np.maximum(scores - scores.max(axis=0), -SUREST))
    return odds / odds.sum(axis=0)


def log_loss(scores: Array, counts: Array) -> float:
    """The total over rows that were seen so many times in each class."""
    return -float(np.vdot(counts, np.log(softmax(scores))))


def working(shares: Array, scores: Array) -> tuple[Array, Array]:
    """The targets, and a weight for each row, whose least squares are a step from the `scores`.

    The weight 2·max μ(1 − μ) bounds the Hessian's eigenvalues, by Gershgorin's theorem.
    """
    chances = softmax(scores)
    weights = np.maximum(2 * (chances * (1 - chances)).max(axis=0), LEAST_WEIGHT)
    return scores + np.clip((shares - chances) / weights, -LONGEST_STEP, LONGEST_STEP), weights
