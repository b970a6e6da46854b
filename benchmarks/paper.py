"""The problems of Michel and Nouy, "Learning with tree tensor networks", and their figures."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

import qtt


@dataclass(frozen=True)
class Problem:
    """A target, its inputs, noise of `gamma` times its root mean square, and the paper's risks."""

    name: str
    target: Callable[[np.ndarray], np.ndarray]
    draw: Callable[[np.random.Generator, int], np.ndarray]
    domain: object
    gamma: float
    risks: dict[int, float]

    @cached_property
    def test_points(self) -> np.ndarray:
        return self.draw(np.random.default_rng(10**6), 20_000)

    @cached_property
    def noise_variance(self) -> float:
        return self.gamma**2 * float(np.mean(self.target(self.test_points) ** 2))

    def sample(self, n: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng([seed, n])
        x = self.draw(rng, n)
        return x, self.target(x) + rng.normal(0, np.sqrt(self.noise_variance), n)

    def excess_risk(self, model: Callable[[np.ndarray], np.ndarray]) -> float:
        return float(np.mean((model(self.test_points) - self.target(self.test_points)) ** 2))


def published_protocol(x: np.ndarray, y: np.ndarray) -> qtt.Fit:
    """Levels 1 to 12 of degree 0, 25 models each, and the jump rule on the plain complexity."""
    return qtt.fit_select(x, y, domain=(0, 1), method="paper")


def tent(x):
    return (1 - 2 * np.abs(0.5 - 2 * np.abs(x - 0.5))) ** 2


def corner_peak(x):
    return 1 / (1 + x @ np.arange(1.0, 11) ** -2)


def borehole(u):
    u1, u2, u3, u4, u5, u6, u7, u8 = u.T
    q = u2 - np.log(u1)
    return 2 * np.pi * u3 * (u4 - u6) / (q * (1 + 2 * u7 * u3 / (q * u1**2 * u8) + u3 / u5))


BOREHOLE_UNIFORM = [
    (63070, 115600),
    (990, 1110),
    (63.1, 116),
    (700, 820),
    (1120, 1680),
    (9855, 12045),
]


def borehole_inputs(rng, n):
    normal = rng.normal([0.1, 7.71], [0.0161812, 1.0056], (n, 2))
    return np.c_[normal, rng.uniform(*np.transpose(BOREHOLE_UNIFORM), (n, 6))]


def _curve(name, target, risks):
    return Problem(name, target, lambda rng, n: rng.random(n), (0, 1), 1e-3, risks)


ONE_VARIABLE = [
    _curve("√x", np.sqrt, {100: 5.0e-5, 200: 5.1e-6, 500: 1.2e-6, 1000: 1.4e-6}),
    _curve("1/(1 + x)", lambda x: 1 / (1 + x), {100: 1e-6, 200: 6.6e-7, 500: 6.9e-7, 1000: 5.3e-7}),
    _curve("tent", tent, {200: 1.6e-6, 500: 4.1e-7, 1000: 3.5e-7}),
]
CORNER_PEAK = Problem(
    "corner peak",
    corner_peak,
    lambda rng, n: rng.random((n, 10)),
    (0, 1),
    1e-5,
    {100: 1.1e-5, 500: 1.0e-10, 1000: 6.7e-11},
)
BOREHOLE = Problem(
    "borehole",
    borehole,
    borehole_inputs,
    [(0.01, 0.19), (2, 13.5), *BOREHOLE_UNIFORM],
    1e-6,
    {100: 9.3e-4, 200: 1.1e-7, 500: 1.8e-8, 1000: 1.2e-8},
)
