"""A Gaussian process in several variables, with a length for each.

The kernel is Matérn 5/2 or the squared exponential. It, the lengths and the noise maximise the
marginal likelihood of a subsample, and the prediction uses more rows.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import cho_factor, cho_solve, lapack
from scipy.optimize import OptimizeResult, minimize
from scipy.spatial.distance import cdist

TUNING_ROWS = 600
PREDICTING_ROWS = 4096
# From squared distances s to the kernel k, and −2 dk/ds.
Kernel = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


def matern(squares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    r = np.sqrt(5 * squares)
    decay = np.exp(-np.minimum(r, 100))  # Subnormal numbers would slow the factorisation.
    return (1 + r + r * r / 3) * decay, 5 / 3 * (1 + r) * decay


def squared_exponential(squares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values = np.exp(-np.minimum(squares / 2, 100))
    return values, values


def deviance(
    logs: np.ndarray, kernel: Kernel, x: np.ndarray, y: np.ndarray
) -> tuple[float, np.ndarray]:
    """−2 log likelihood per row at the best amplitude, and its gradient in the logarithms."""
    n, z, noise = len(x), x / np.exp(logs[:-1]), np.exp(logs[-1])
    gram, slope = kernel(cdist(z, z, "sqeuclidean"))
    factor = np.linalg.cholesky(gram + noise * np.eye(n))
    weights = cho_solve((factor, True), y)
    inverse = lapack.dpotri(factor, lower=True)[0]
    residual = inverse + np.tril(inverse, -1).T - np.outer(weights, weights) * n / (y @ weights)
    pulls = residual * slope
    lengths = 2 * (pulls.sum(axis=1) @ z**2 - np.sum(z * (pulls @ z), axis=0))
    value = n * np.log(y @ weights) + 2 * np.log(factor.diagonal()).sum()
    return value / n, np.r_[lengths, noise * np.trace(residual)] / n


def _tune(kernel: Kernel, start: np.ndarray, x: np.ndarray, y: np.ndarray) -> OptimizeResult:
    bounds = [(-4, 7)] * x.shape[1] + [(np.log(1e-11), 5)]
    limits = {"maxfun": 50, "ftol": 1e-5}
    return minimize(deviance, start, (kernel, x, y), jac=True, bounds=bounds, options=limits)


def predict(x: np.ndarray, y: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The posterior mean. Inputs and output are standardised."""
    rows = np.random.default_rng(0).permutation(len(x))[:PREDICTING_ROWS]
    x, y, d = x[rows], y[rows], x.shape[1]
    few = x[:TUNING_ROWS], y[:TUNING_ROWS]
    starts = [
        np.r_[np.full(d, np.log(length * np.sqrt(d))), np.log(noise)]
        for length in (0.15, 0.5, 1.5)
        for noise in (1e-3, 0.3)
    ]
    start = min(starts, key=lambda logs: deviance(logs, matern, *few)[0])
    rough = _tune(matern, start, *few)
    smooth = _tune(squared_exponential, rough.x - np.r_[np.full(d, 0.5), 0], *few)
    kernel, logs = (matern, rough.x) if rough.fun < smooth.fun else (squared_exponential, smooth.x)
    z, at = x / np.exp(logs[:-1]), points / np.exp(logs[:-1])
    gram = kernel(cdist(z, z, "sqeuclidean"))[0] + np.exp(logs[-1]) * np.eye(len(z))
    return kernel(cdist(at, z, "sqeuclidean"))[0] @ cho_solve(cho_factor(gram), y)
