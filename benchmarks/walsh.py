"""Functions of the digits, with no hints: python -m benchmarks.walsh [WORD].

Figures are the excess risk over the noise variance. The search for periods is left out, so that
they measure the networks' own.
"""

import sys

import numpy as np

import qtt
from benchmarks.report import table
from benchmarks.targets import MULTISCALE, random_waves

SAMPLES, NOISE = 5, 0.05


def digit(x, place, base=2):
    return np.floor(x * base**place) % base


def walsh(x, *places):
    return (-1.0) ** sum(digit(x, place) for place in places)


def cell(x, count):
    return (x * count).astype(int)


def rough(x):
    return random_waves(x, 12 * np.random.default_rng(2).standard_t(3, 100)) / 7


# Each with its number of variables and of samples.
TARGETS = {
    "two Walsh functions of 12 digits": (
        1,
        2000,
        lambda x: walsh(x, 1, 3, 4, 7, 8, 11, 12) + 0.7 * walsh(x, 2, 3, 5, 6, 9, 10, 12),
    ),
    "Thue–Morse, 14 digits": (1, 2000, lambda x: walsh(x, *range(1, 15))),
    "sum of 12 digits": (1, 2000, lambda x: sum(digit(x, k) for k in range(1, 13))),
    "Cantor set, 5 digits": (
        1,
        2000,
        lambda x: np.all([digit(x, k, 3) != 1 for k in range(1, 6)], 0),
    ),
    "Rudin–Shapiro, 10 digits": (
        1,
        2000,
        lambda x: sum(digit(x, k) * digit(x, k + 1) for k in range(1, 10)) % 2,
    ),
    "Takagi": (1, 2000, MULTISCALE["takagi"]),
    "rough trend + Walsh function": (1, 2000, lambda x: rough(x) + 0.3 * walsh(x, 2, 5, 9, 10)),
    "Sierpiński's triangle, 64 × 64": (2, 4000, lambda u, v: cell(u, 64) & cell(v, 64) == 0),
    "exclusive or, 64 × 64": (2, 4000, lambda u, v: cell(u, 64) ^ cell(v, 64)),
    "digits of one column in four": (
        4,
        4000,
        lambda a, b, c, d: np.sin(3 * a) + b * c + 0.4 * (1 + a) * walsh(d, 2, 5, 6, 9),
    ),
}


def outcome(variables, n, target, seed):
    rng = np.random.default_rng(seed)
    x, new = rng.random((n, variables)), rng.random((20_000, variables))
    truth = 1.0 * target(*new.T)
    sigma = NOISE * truth.std()
    y = target(*x.T) + rng.normal(0, sigma, n)
    fit = qtt.fit_select(x, y, domain=(0, 1), periods=(), workers=1, progress=False)
    return np.mean((fit(new) - truth) ** 2) / sigma**2, fit.complexity


def rows(words):
    for name, problem in TARGETS.items():
        if all(word in name for word in words):
            risks, sizes = np.transpose([outcome(*problem, seed) for seed in range(SAMPLES)])
            yield name, problem[1], np.median(risks), risks.max(), np.median(sizes)


if __name__ == "__main__":
    table(["target", "n", "median", "worst", "complexity"], rows(sys.argv[1:]))
