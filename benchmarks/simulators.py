"""The default on the paper's rows in several variables, and its speed beside tensap."""

import argparse
from time import perf_counter

import numpy as np
from threadpoolctl import threadpool_limits

import qtt
from benchmarks.paper import BOREHOLE, CORNER_PEAK
from benchmarks.report import table
from benchmarks.timing import seconds

SEEDS = range(100, 140)  # The search was tuned on others.


def accuracy():
    for problem in (CORNER_PEAK, BOREHOLE):
        for n, published in problem.risks.items():
            fits = (
                qtt.fit_select(*problem.sample(n, seed), domain=problem.domain, progress=False)
                for seed in SEEDS
            )
            excess = [problem.excess_risk(fit) for fit in fits]
            paper = published - problem.noise_variance
            yield problem.name, n, paper, np.median(excess) / paper, np.mean(excess) / paper


def tensap_models(x, y):
    """Every model of tensap's rank adaptation on a balanced tree, with adaptive bases."""
    import tensap

    polynomials = tensap.UniformRandomVariable(0, 1).orthonormal_polynomials()
    basis = tensap.PolynomialFunctionalBasis(polynomials, range(9))
    tree = tensap.DimensionTree.balanced(x.shape[1])
    solver = tensap.TreeBasedTensorLearning(
        tree, np.full(tree.nb_nodes, True), tensap.SquareLossFunction()
    )
    solver.bases = tensap.FunctionalBases([basis] * x.shape[1])
    solver.bases_eval, solver.training_data = solver.bases.eval(x), [None, y]
    solver.tolerance.update(on_stagnation=1e-8, on_error=1e-14)
    solver.initialization_type = "canonical"
    solver.linear_model_learning.basis_adaptation = True
    solver.linear_model_learning.error_estimation = True
    solver.rank_adaptation = solver.store_iterates = True
    solver.rank_adaptation_options.update(max_iterations=25, theta=0.8, early_stopping=False)
    solver.alternating_minimization_parameters.update(max_iterations=10, display=False)
    solver.display = False
    return [model for model in solver.solve()[1]["iterates"] if model is not None]


def speed():
    x, y = CORNER_PEAK.sample(1000, 0)

    def fit():
        return qtt.fit_select(x, y, domain=(0, 1), tree="balanced", workers=1, progress=False)

    yield "qtt, selected", CORNER_PEAK.excess_risk(fit()), seconds(fit, budget=2)
    with threadpool_limits(1):
        start = perf_counter()
        models = tensap_models(x, y)
        elapsed = perf_counter() - start
    yield f"tensap, best of {len(models)}", min(map(CORNER_PEAK.excess_risk, models)), elapsed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["accuracy", "speed"])
    if parser.parse_args().part == "accuracy":
        table(["target", "n", "paper's excess risk", "median ratio", "mean ratio"], accuracy())
    else:
        ours, theirs = table(["corner peak, n = 1000", "excess risk", "seconds"], speed())
        print(f"\nqtt is {theirs[2] / ours[2]:.0f} times faster.")
