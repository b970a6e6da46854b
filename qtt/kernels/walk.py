"""A Gaussian random walk observed with noise."""

import numpy as np

from qtt.kernels.compiler import Array, kernel

NEWTON_STEPS = 4


@kernel
def smooth_walk(precisions: Array, pulls: Array, rate: float) -> tuple[Array, float, float]:
    """Smooth the readings pulls / precisions of a walk whose steps have variance `rate`.

    Returns the mean path, the degrees of freedom in its steps, and the log of the ratio of their
    prior volume to their posterior volume.
    """
    size = len(precisions)
    known, path = np.empty(size), np.empty(size)
    known[0], path[0] = precisions[0], pulls[0]
    total, volume, growth = precisions[0], 0.0, 1.0
    for i in range(1, size):
        kept = 1.0 / (1.0 + rate * known[i - 1])
        known[i], path[i] = precisions[i] + kept * known[i - 1], pulls[i] + kept * path[i - 1]
        total += precisions[i]
        growth /= kept
        if growth > 1e100:  # One logarithm serves many steps.
            volume, growth = volume + np.log(growth), 1.0
    path[-1] /= known[-1]
    ahead, dof = 0.0, 0.0
    for i in range(size - 2, -1, -1):
        path[i] = (rate * path[i] + path[i + 1]) / (1.0 + rate * known[i])
        ahead += precisions[i + 1]
        sharpness = rate * known[i] * ahead / (known[i] + ahead)
        dof += sharpness / (1.0 + sharpness)
        ahead /= 1.0 + rate * ahead
    return path, dof, (volume + np.log(growth * known[-1] / total)) / 2


@kernel
def improve_walk(start: Array, energy: Array, dof: Array, rate: float) -> Array:
    """Newton steps towards the log weights that maximise ½Σ(dof·log − energy·e^(log − start))."""
    logs, curvature, pulls = start, np.empty(len(start)), np.empty(len(start))
    for _ in range(NEWTON_STEPS):
        for i in range(len(start)):
            now = energy[i] * np.exp(logs[i] - start[i])
            # With the mean of the observed and expected curvature, no step exceeds 2.
            curvature[i] = (now + dof[i]) / 4
            pulls[i] = curvature[i] * logs[i] + (dof[i] - now) / 2
        logs = smooth_walk(curvature, pulls, rate)[0]
    return logs
