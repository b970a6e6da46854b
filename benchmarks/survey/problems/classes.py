"""Classes whose probabilities are known: the softmax of random targets."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.random import Generator
from scipy.special import softmax

from benchmarks.survey.problems import designs, targets
from benchmarks.survey.problems.problem import HALVES, Problem, Split, within

# The target, the variables, the design, the classes and the rows.
CASES = [
    ("smooth", 1, "uniform", 2, 60),
    ("peaked", 1, "skewed", 2, 1000),
    ("periodic", 1, "uniform", 3, 600),
    ("smooth", 2, "clustered", 3, 300),
    ("stepped", 2, "uniform", 2, 1000),
    ("singular", 3, "log-spaced", 2, 400),
    ("smooth", 5, "uniform", 4, 600),
    ("smooth", 12, "uniform", 2, 400),
]


def make(target: str, d: int, design: str, classes: int, n: int, rng: Generator) -> list[Split]:
    rows, fresh = designs.DESIGNS[design](n, d, rng)
    u = np.vstack([rows, fresh[within(fresh, rows)]])
    scores = np.column_stack([targets.target(target, d, n // 4, rng)(u) for _ in range(classes)])
    chances = softmax(1.5 * (scores - scores.mean(axis=0)) / scores.std(axis=0), axis=1)
    drawn, x = rng.multinomial(1, chances), designs.in_units(design, u, rng)
    return [Split(x[:n], drawn[:n].argmax(axis=1), x[n:], chances[n:], new=drawn[n:])]


def problems(half: str) -> Iterator[Problem]:
    for case in CASES:
        name = "classes/{}/{}d/{}/k={}/n={}#{}".format(*case, HALVES.index(half) + 1)
        yield Problem(name, {"form": "classes", "source": "synthetic"}, partial(make, *case))
