"""The paper's rows in one variable: under its protocol, and with networks alone."""

import argparse

import numpy as np

import qtt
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


def methods(samples=7):
    def excess(problem, n, seed, method):
        fit = qtt.fit_select(*problem.sample(n, seed), domain=(0, 1), method=method, progress=False)
        return problem.excess_risk(fit) / problem.noise_variance

    for problem in ONE_VARIABLE:
        for n in (200, 1000):
            risks = [[excess(problem, n, k, m) for k in range(samples)] for m in ("tensor", "auto")]
            yield problem.name, n, *np.median(risks, axis=1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["paper", "methods"], nargs="?", default="paper")
    if parser.parse_args().part == "methods":
        table(["target", "n", "tensor", "auto"], methods())
    else:
        table(["target", "n", "risk", "paper", "ratio", "oracle's risk", "C", "oracle's C"], rows())
