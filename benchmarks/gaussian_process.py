"""An exact Gaussian process in one variable: the peer that the default has to match.

The kernel (squared exponential, or Matérn 1/2, 3/2, 5/2), its length and the noise maximise the
marginal likelihood on a grid that is refined around the best point.
"""

from math import comb, factorial

import numpy as np
from scipy.linalg import lapack, solve, solve_continuous_lyapunov

KERNELS = {
    0: lambda d: np.exp(-(np.minimum(d, 20) ** 2) / 2),
    1: lambda d: np.exp(-np.minimum(d, 200)),
    2: lambda d: (1 + d) * np.exp(-np.minimum(d, 200)),
    3: lambda d: (1 + d + d**2 / 3) * np.exp(-np.minimum(d, 200)),
}


def matern_deviances(order, x, y, lengths, noises):
    """-2 log likelihood for every length and noise ratio, by Kalman's filter on sorted x."""
    drift = np.eye(order, k=1)
    drift[-1] = [-comb(order, k) for k in range(order)]
    stationary = solve_continuous_lyapunov(drift, -np.diag(np.eye(order)[-1]))
    stationary /= stationary[0, 0]
    gaps = (np.diff(x, prepend=x[0])[:, None] / lengths)[:, :, None, None, None]
    nilpotent = drift + np.eye(order)
    moves = np.exp(-gaps) * sum(
        np.linalg.matrix_power(nilpotent, k) * gaps**k / factorial(k) for k in range(order)
    )
    mean = np.zeros((len(lengths), len(noises), order, 1))
    explained = np.zeros((len(lengths), len(noises), order, order))
    squares = log_determinant = 0.0
    for move, value in zip(moves, y, strict=True):
        mean, explained = move @ mean, move @ explained @ move.mT
        column = stationary[:, :1] - explained[..., :1]
        variance = np.abs(column[..., :1, :]) + noises[:, None, None]
        surprise = value - mean[..., :1, :]
        mean = mean + column * surprise / variance
        explained = explained + column * column.mT / variance
        squares = squares + surprise**2 / variance
        log_determinant = log_determinant + np.log(variance)
    return (len(x) * np.log(squares) + log_determinant)[..., 0, 0]


def gaussian_deviances(x, y, lengths, noises):
    """The same for the squared exponential, from the spectrum of each kernel matrix."""
    table = []
    for length in lengths:
        factor, pivots, rank, _ = lapack.dpstrf(KERNELS[0](np.abs(x[:, None] - x) / length))
        root = np.triu(factor[:rank])
        spectrum, vectors = np.linalg.eigh(root @ root.T)
        spectrum = np.abs(spectrum)[:, None]
        energies = (vectors.T @ (root @ y[pivots - 1]))[:, None] ** 2
        squares = np.abs(y @ y - (energies / (spectrum + noises)).sum(axis=0)) / noises
        log_determinant = np.log1p(spectrum / noises).sum(axis=0) + len(x) * np.log(noises)
        table.append(len(x) * np.log(squares) + log_determinant)
    return np.array(table)


def tune(kernel, x, y):
    """The best deviance, length and noise ratio of one kernel."""
    span = x[-1] - x[0]
    lengths = np.geomspace(span / len(x), 10 * span, 9)
    noises = np.geomspace(1e-10, 1e2, 13)
    for _ in range(3):
        if kernel:
            table = matern_deviances(kernel, x, y, lengths, noises)
        else:
            table = gaussian_deviances(x, y, lengths, noises)
        row, column = np.unravel_index(np.argmin(table), table.shape)
        best = table[row, column], lengths[row], noises[column]
        lengths = lengths[row] * (lengths[1] / lengths[0]) ** np.linspace(-0.75, 0.75, 7)
        noises = noises[column] * (noises[1] / noises[0]) ** np.linspace(-2, 2, 13)
    return best


def predict(x, y, points):
    """The posterior mean at `points`."""
    order = np.argsort(x)
    x, centred = x[order], y[order] - y.mean()
    (_, length, noise), kernel = min((tune(kernel, x, centred), kernel) for kernel in KERNELS)
    gram = KERNELS[kernel](np.abs(x[:, None] - x) / length) + noise * np.eye(len(x))
    cross = KERNELS[kernel](np.abs(points[:, None] - x) / length)
    return y.mean() + cross @ solve(gram, centred, assume_a="pos")
