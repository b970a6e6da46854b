"""Densities whose values are known."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.random import Generator
from scipy import stats

from benchmarks.densities import DENSITIES, Mixture, correlated
from benchmarks.survey.problems.problem import FRESH_POINTS, HALVES, Problem, Split

# Each with its two sizes. The halves take them in turn.
CASES = {
    "normal/1d": (DENSITIES["normal"], 30, 100),
    "bimodal/1d": (DENSITIES["bimodal"], 100, 1000),
    "claw/1d": (DENSITIES["claw"], 500, 3000),
    "spike/1d": (DENSITIES["spike"], 500, 3000),
    "exponential/1d": (DENSITIES["exponential"], 100, 1000),
    "steps/1d": (DENSITIES["steps"], 500, 3000),
    "lognormal/1d": (DENSITIES["lognormal"], 200, 2000),
    "student/1d": (DENSITIES["Student, 2 degrees"], 200, 2000),
    "far-clusters/1d": (Mixture([stats.norm(1e4 * k) for k in range(5)]), 500, 2000),
    "ring/2d": (DENSITIES["2: ring"], 500, 2000),
    "clusters/2d": (DENSITIES["2: three clusters"], 500, 2000),
    "ridge/2d": (Mixture([correlated(2, 0.999)]), 1000, 2000),
    "edges/3d": (DENSITIES["3: edges"], 500, 2000),
    "chain/5d": (DENSITIES["5: correlated normal"], 500, 2000),
}


def make(density: Mixture, n: int, rng: Generator) -> list[Split]:
    x, points = density.sample(n, rng), density.sample(FRESH_POINTS, rng)
    return [Split(x, np.empty(0), points, density(points))]


def problems(half: str) -> Iterator[Problem]:
    turn = HALVES.index(half)
    for position, (name, (density, *sizes)) in enumerate(CASES.items()):
        n, kinds = sizes[(position + turn) % 2], {"form": "density", "source": "synthetic"}
        yield Problem(f"density/{name}/n={n}#{turn + 1}", kinds, partial(make, density, n))
