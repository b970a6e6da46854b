"""Exact runs of the simulators in the `uqtestfuns` package, at 10 and 40 runs an input."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.random import Generator

from benchmarks.survey.problems.problem import FRESH_POINTS, Problem, Split, share, within

SIMULATORS = [
    "Borehole", "WingWeight", "OTLCircuit", "Piston", "Ishigami", "Friedman6D",
    "Sulfur", "DampedOscillator", "Flood", "UndampedOscillator", "RobotArm", "Dette8D",
    "Franke1", "Franke2", "LimNonPoly", "Cheng2D", "DetteExp", "DetteCurved",
    "CantileverBeam2D", "RSCircularPipeCrack", "RSSpeedReducerShaft", "Moon3D",
    "FourBranch", "McLainS5", "Friedman10D", "LinkletterSine", "Welch20D", "Piston20D",
    "Portfolio3D", "RSDampedOscillator", "Franke5", "McLainS4", "Alemazkoor2D", "Webster2D",
]  # fmt: skip


def make(name: str, runs: int, rng: Generator) -> list[Split]:
    import uqtestfuns

    simulator = getattr(uqtestfuns, name)()
    marginals = simulator.prob_input.marginals
    n = runs * len(marginals)
    x = np.column_stack([each.icdf(rng.random(n + FRESH_POINTS)) for each in marginals])
    x = x[within(x, x[:n])]
    y = simulator(x).reshape(len(x), -1)
    return [Split(x[:n], y[:n], x[n:], y[n:], new=y[n:], function=y[n:])]


def problems(half: str) -> Iterator[Problem]:
    for name in share(SIMULATORS, half):
        for runs in (10, 40):
            kinds = {"form": "table", "source": "simulator", "runs": f"runs={runs}"}
            yield Problem(f"simulator/{name}/runs={runs}", kinds, partial(make, name, runs))
