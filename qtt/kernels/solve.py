"""The small linear systems of a sweep."""

import numpy as np

from qtt.kernels.compiler import Array, kernel
from qtt.kernels.lapack import UPPER, dposv

DAMPING = 1e-9


@kernel
def damped_update(grams: Array, sides: Array, tensor: Array, ridge: Array) -> tuple[Array, float]:
    """Solve one system for each slice `tensor[:, k, :]`; return the result and the fall in risk.

    `ridge` is empty, or holds a penalty on each squared entry, flattened. The damping pulls
    towards the present tensor and not towards zero. So it biases no converged fit, and what the
    samples do not determine stays as it is.
    """
    before, blocks, after = tensor.shape
    size, trace, fall = before * after, 0.0, 0.0
    for k in range(blocks):
        for i in range(size):
            trace += grams[k, i, i]
    damping = DAMPING * trace / (blocks * size) + 1e-300
    result, failed = np.empty(tensor.shape), np.empty(1, np.int32)
    present, step = np.empty(size), np.empty(size)
    for k in range(blocks):
        for i in range(size):
            present[i] = tensor[i // after, k, i % after]
            if len(ridge):
                grams[k, i, i] += ridge[(i // after * blocks + k) * after + i % after]
        for i in range(size):
            gradient = sides[k, i]
            for j in range(size):
                gradient -= grams[k, i, j] * present[j]
            sides[k, i] = step[i] = gradient
            grams[k, i, i] += damping
        dposv((UPPER, size, 1, grams[k], size, step, size, failed))
        for i in range(size):
            change = 0.0 if failed[0] else step[i]
            result[i // after, k, i % after] = present[i] + change
            fall += change * (sides[k, i] + damping * change)
    return result, fall
