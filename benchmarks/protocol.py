"""The paper's protocol on its eleven rows in one variable: medians over 20 samples."""

import numpy as np

from benchmarks.paper import ONE_VARIABLE, published_protocol
from benchmarks.report import table

SAMPLES = 20


def outcome(problem, n, seed):
    fit = published_protocol(*problem.sample(n, seed))
    risks = [problem.excess_risk(c.function) + problem.noise_variance for c in fit.candidates]
    best = int(np.argmin(risks))
    return risks[fit.index], risks[best], fit.complexity, fit.candidates[best].complexity


def rows(samples=SAMPLES):
    for problem in ONE_VARIABLE:
        for n, published in problem.risks.items():
            outcomes = [outcome(problem, n, seed) for seed in range(samples)]
            risk, oracle, size, oracle_size = np.median(outcomes, axis=0)
            yield problem.name, n, risk, published, risk / published, oracle, size, oracle_size


if __name__ == "__main__":
    table(["target", "n", "risk", "paper", "ratio", "oracle's risk", "C", "oracle's C"], rows())
