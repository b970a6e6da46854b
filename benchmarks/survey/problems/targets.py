"""Random functions on the unit cube, by kind.

A profile is a random function of one variable. `detail` is about the number of features along a
variable that the samples could resolve.
"""

from collections.abc import Callable

import numpy as np
from numpy import pi
from numpy.random import Generator

Map = Callable[[np.ndarray], np.ndarray]


def log_uniform(rng: Generator, low: float, high: float, size: int | None = None) -> np.ndarray:
    return np.exp(rng.uniform(np.log(low), np.log(max(low, high)), size))


def smooth(rng: Generator, detail: float) -> Map:
    a, centre = rng.uniform(1, 4), rng.uniform(0.2, 0.8)
    rates, phases = rng.normal(0, min(2 + detail, 7), 8), rng.uniform(0, 2 * pi, 8)
    shapes = [
        lambda t: np.exp(-a * t),
        lambda t: t / (t + 0.4 / a),
        lambda t: np.tanh(2 * a * (t - centre)),
        lambda t: (t - centre) ** 2 + (a - 2) * t**3 / 3,
        lambda t: t * np.exp(-2 * a * t),
        lambda t: np.cos(t[:, None] * rates + phases).sum(axis=1),
        lambda t: np.cos(t[:, None] * rates + phases).sum(axis=1) + a * t,
    ]
    return shapes[rng.integers(len(shapes))]


def singular(rng: Generator, detail: float) -> Map:
    power, centre, gap = rng.uniform(0.25, 0.8), rng.uniform(0.2, 0.8), log_uniform(rng, 1e-3, 3e-2)
    shapes = [
        lambda t: t**power,
        lambda t: np.log(t + gap),
        lambda t: (1 + gap - t) ** -power,
        lambda t: np.abs(t - centre) ** (2 * power),
        lambda t: np.sign(t - centre) * np.abs(t - centre) ** power,
        lambda t: np.maximum(t - centre, 0) + 0.2 * t**2,
    ]
    return shapes[rng.integers(len(shapes))]


def stepped(rng: Generator, detail: float) -> Map:
    count = rng.integers(1, 2 + min(int(detail / 3), 8))
    places = rng.uniform(0.1, 0.9, count)
    heights = rng.choice([-1, 1], count) * rng.uniform(0.5, 2, count)
    drift = rng.choice([0, 1])
    return lambda t: (t[:, None] > places) @ heights + drift * np.sin(4 * t)


def peaked(rng: Generator, detail: float) -> Map:
    count = rng.integers(1, 5)
    places, heights = rng.uniform(0.1, 0.9, count), rng.uniform(0.3, 1, count)
    widths = log_uniform(rng, np.clip(0.3 / detail, 2e-3, 0.1), 0.08, count)
    shapes = [lambda z: np.exp(-(z**2) / 2), lambda z: 1 / (1 + z**2), lambda z: np.exp(-abs(z))]
    shape, slope = shapes[rng.integers(len(shapes))], rng.choice([0, 0.3])
    return lambda t: shape((t[:, None] - places) / widths) @ heights + slope * t


def periodic(rng: Generator, detail: float) -> Map:
    cycles, phase = log_uniform(rng, max(1.5, detail / 12), detail), rng.random()
    shapes = [
        lambda p: np.sin(2 * pi * p),
        lambda p: np.sin(2 * pi * p) + 0.5 * np.cos(4 * pi * p + 1),
        lambda p: 2 * np.exp(4 * np.cos(2 * pi * p) - 4),
        lambda p: 2 * np.abs(np.sin(pi * p)),
        lambda p: 2 * p**2,
        lambda p: np.sign(p - 0.5),
    ]
    shape, (decay, trend) = shapes[rng.integers(len(shapes))], rng.choice([0, 1], 2)
    return lambda t: np.exp(-decay * t) * shape((cycles * t + phase) % 1) + trend * np.sin(3 * t)


def self_similar(rng: Generator, detail: float) -> Map:
    ratio, base = rng.uniform(0.45, 0.7), rng.choice([2, 2, 3])
    shapes = [
        lambda s: np.abs(s - np.round(s)),  # Takagi's and Landsberg's functions.
        lambda s: np.cos(pi * s),  # Weierstrass's.
        lambda s: (s % 1 >= 0.5) * 1.0,  # A weighted sum of digits.
    ]
    shape = shapes[rng.integers(len(shapes))]
    return lambda t: sum(ratio**k * shape(float(base) ** k * t) for k in range(14))


def flat(rng: Generator, detail: float) -> Map:
    return np.zeros_like


PROFILES = {
    "smooth": smooth,
    "singular": singular,
    "stepped": stepped,
    "peaked": peaked,
    "periodic": periodic,
    "self-similar": self_similar,
    "flat": flat,
}


def _standard(profile: Map) -> Map:
    values = profile(np.linspace(0, 1, 1001))
    return lambda t: (profile(t) - values.mean()) / (values.std() or 1)


def target(kind: str, variables: int, sites: int, rng: Generator) -> Map:
    """A function of that kind, with no more detail than `sites` distinct rows could show."""
    detail = min(sites ** (1 / min(variables, 2)) / (8 if variables == 1 else 4), 3000)
    first, second = (_standard(PROFILES[kind](rng, detail)) for _ in range(2))
    if variables == 1 or kind == "flat":
        return lambda u: first(u[:, 0])
    i, j, *others = rng.permutation(variables)[: rng.integers(min(variables, 3), 9)]
    mix, centre = rng.uniform(0.3, 0.7), rng.uniform(0.3, 0.7, 2)
    pairs = [
        lambda u: first(u[:, i]) + 0.7 * second(u[:, j]),
        lambda u: first(u[:, i]) * (1 + 0.7 * second(u[:, j])),
        lambda u: first(u[:, i]) * (0.5 + u[:, j]),
        lambda u: first(mix * u[:, i] + (1 - mix) * u[:, j]),
        lambda u: first(np.hypot(*(u[:, [i, j]] - centre).T)),
    ]
    pair = pairs[rng.integers(len(pairs))]
    # Up to six further variables have ever weaker smooth effects. The rest are idle.
    effects = [(k, 0.6 * 0.7**rank, _standard(smooth(rng, 1))) for rank, k in enumerate(others)]
    return lambda u: pair(u) + (0.5 + u[:, i]) * sum(w * g(u[:, k]) for k, w, g in effects)
