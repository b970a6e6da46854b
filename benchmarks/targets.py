"""Functions on (0, 1) to learn. Doppler, heavisine, blocks and bumps are Donoho and Johnstone's."""

import numpy as np
from numpy import pi

from benchmarks.paper import tent

PLACES = np.array([0.1, 0.13, 0.15, 0.23, 0.25, 0.4, 0.44, 0.65, 0.76, 0.78, 0.81])
JUMPS = np.array([4, -5, 3, -4, 5, -4.2, 2.1, 4.3, -3.1, 2.1, -4.2])
HEIGHTS = np.array([4, 5, 3, 4, 5, 4.2, 2.1, 4.3, 3.1, 5.1, 4.2])
WIDTHS = np.array([5, 5, 6, 10, 10, 30, 10, 10, 5, 8, 5]) / 1000


def zigzag(x):
    return np.abs(x - np.round(x))


def random_waves(x, frequencies):
    """Close to a draw from a Gaussian process whose spectrum the frequencies were drawn from."""
    phases = np.random.default_rng(0).uniform(0, 2 * pi, len(frequencies))
    return sum(np.cos(rate * x + phase) for rate, phase in zip(frequencies, phases, strict=True))


def sobolev(x):
    """A cosine series that has just under two derivatives in L²."""
    signs = np.random.default_rng(0).choice([-1, 1], 200)
    return sum(sign * k**-2.5 * np.cos(pi * k * x) for k, sign in enumerate(signs, 1))


ORDINARY = {
    "sqrt": np.sqrt,
    "reciprocal": lambda x: 1 / (1 + x),
    "runge": lambda x: 1 / (1 + 25 * (2 * x - 1) ** 2),
    "cusp": lambda x: np.abs(x - 1 / 3) ** 1.5,
    "chirp": lambda x: np.sin(80 * pi * x**2),
    "doppler": lambda x: np.sqrt(x * (1 - x)) * np.sin(2.1 * pi / (x + 0.05)),
    "heavisine": lambda x: 4 * np.sin(4 * pi * x) - np.sign(x - 0.3) - np.sign(0.72 - x),
    "blocks": lambda x: (x[:, None] > PLACES) @ JUMPS,
    "bumps": lambda x: (1 + np.abs(x[:, None] - PLACES) / WIDTHS) ** -4 @ HEIGHTS,
}
MULTISCALE = {
    "tent": tent,
    "takagi": lambda x: sum(zigzag(2**k * x) / 2**k for k in range(20)),
    "damped": lambda x: np.exp(-2 * x) * np.sin(2 * pi * 173.3 * x),
    "two-scale": lambda x: np.sin(7 * x) + 0.3 * (1 + x) * np.cos(2 * pi * 301.7 * x),
}

# The default was not tuned against the Gaussian process on these.
FRESH_ORDINARY = {
    "cube root": lambda x: np.cbrt(x - 0.58),
    "logistic": lambda x: 1 / (1 + np.exp(9 - 22 * x)),
    "planck": lambda x: (12 * x + 0.01) ** 3 / np.expm1(12 * x + 0.01),
    "three lines": lambda x: np.exp(-(((x[:, None] - [0.2, 0.26, 0.8]) / 0.012) ** 2)) @ [1, 2, 3],
    "charging": lambda x: np.where(x < 0.43, 1 - np.exp(-9 * x), 0.4 * np.exp(5 * (0.43 - x))),
    "rectified": lambda x: np.abs(np.sin(11 * x + 0.4)),
    "falling chirp": lambda x: (1 + x) * np.cos(90 * np.sqrt(x + 0.02)),
    "stairs": lambda x: np.floor(6.4 * x**1.3),
    "smooth draw": lambda x: random_waves(x, np.random.default_rng(1).normal(0, 40, 300)),
    "rough draw": lambda x: random_waves(x, 12 * np.random.default_rng(2).standard_t(3, 300)),
}
FRESH_MULTISCALE = {
    "beats": lambda x: np.sin(2 * pi * 211.4 * x) + 0.8 * np.sin(2 * pi * 219.9 * x + 1),
    "packet": lambda x: x**2 + np.exp(-30 * (x - 0.45) ** 2) * np.cos(2 * pi * 140.6 * x),
    "overtones": lambda x: np.exp(np.sin(2 * pi * 47.3 * x)) + 2 * x,
    "weierstrass": lambda x: sum(0.55**k * np.cos(2**k * pi * x) for k in range(16)),
    "ripple on a step": lambda x: (x > 0.37) + 0.2 * np.sin(2 * pi * 417.2 * x),
}

# Each with the minimax slope of log error on log n. The cusp's is that of two derivatives in L^p
# for small p, which no linear smoother reaches.
RATES = [
    ("Sobolev, r = 2", sobolev, -0.8),
    ("Besov, √abs(x − 0.4)", lambda x: np.sqrt(np.abs(x - 0.4)), -0.8),
    ("analytic, 1/(1 + x)", ORDINARY["reciprocal"], -1.0),
]
