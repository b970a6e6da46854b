"""The small linear systems of a sweep."""

import numpy as np

from qtt.kernels.compiler import Array, kernel


@kernel
def damped_update(grams: Array, sides: Array, tensor: Array, damping: float) -> tuple[Array, float]:
    """Solve one system for each slice `tensor[:, k, :]`; return the result and the fall in risk.

    The damping pulls towards the present tensor and not towards zero. So it biases no converged
    fit, and what the samples do not determine stays as it is.
    """
    before, blocks, after = tensor.shape
    size, trace, fall = before * after, 0.0, 0.0
    for k in range(blocks):
        for i in range(size):
            trace += grams[k, i, i]
    ridge = damping * trace / (blocks * size) + 1e-300
    result, present, gradient = tensor.copy(), np.empty(size), np.empty(size)
    for k in range(blocks):
        for i in range(size):
            present[i] = tensor[i // after, k, i % after]
        for i in range(size):
            gradient[i] = sides[k, i] - _dot(grams[k, i], present, size)
            grams[k, i, i] += ridge
        step = _solve(np.linalg.cholesky(grams[k]), gradient)
        for i in range(size):
            result[i // after, k, i % after] += step[i]
            fall += step[i] * (gradient[i] + ridge * step[i])
    return result, fall


@kernel
def _solve(lower: Array, side: Array) -> Array:
    x = np.empty(len(side))
    for i in range(len(x)):
        x[i] = (side[i] - _dot(lower[i], x, i)) / lower[i, i]
    for i in range(len(x) - 1, -1, -1):
        x[i] /= lower[i, i]
        for j in range(i):
            x[j] -= lower[i, j] * x[i]
    return x


@kernel
def _dot(first: Array, second: Array, count: int) -> float:
    total = 0.0
    for i in range(count):
        total += first[i] * second[i]
    return total
