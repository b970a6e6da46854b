"""Choosing how many features each variable gets."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import lapack

from qtt.learning.lowrank.environments import Problem, normal_equations
from qtt.learning.lowrank.newton import Model
from qtt.learning.lowrank.tangent import surroundings
from qtt.network import rounding
from qtt.network.network import Network

PRICE = 3.0  # Of a coefficient, in noise variances: Mallows's 2, and 1 for having been chosen.


def resized(network: Network, sizes: Sequence[int]) -> Network:
    """The network with the last features of some leaves dropped, or new ones added as zeros."""
    pairs = enumerate(zip(sizes, network.sizes, strict=True))
    return network.transformed({leaf: np.eye(new, old) for leaf, (new, old) in pairs if new != old})


def best_sizes(
    problem: Problem, model: Model, options: dict[int, list[int]], free: float
) -> list[int]:
    """For each leaf in `options`, the size at which refitting that leaf alone pays best.

    `free` is the number of degrees of freedom that the model leaves to its residual.
    """
    tree, design, sizes = model.network.tree, problem.design, list(model.network.sizes)
    nodes = {tree.leaf_nodes[leaf] for leaf in options}
    network = rounding.canonical(Network(tree, model.network.tensors, model.network.bare - nodes))[
        0
    ]
    roots = np.sqrt(problem.weights)
    for node, _, above in surroundings(network, design.features_for(network)):
        if node not in nodes:
            continue
        leaf, rank = tree.leaf_at[node], len(above)
        present = sizes[leaf]
        most = max(2 * present + 6, min((s for s in options[leaf] if s > present), default=0))
        allowed = np.array(
            [s for s in options[leaf] if s <= most and (s - present) * rank <= free / 2]
        )
        features = design.features(leaf, max(allowed[-1], present))
        gram, side = normal_equations([features, above], roots[None], roots * model.residuals)
        np.fill_diagonal(gram, gram.diagonal() * (1 + 1e-10) + 1e-300)
        lower, failed = lapack.dpotrf(gram, lower=True)
        if failed:
            continue
        # In this orthogonal basis, each feature's gain is independent of those after it.
        coefficients = np.zeros(len(gram))
        coefficients[: present * rank] = network.tensors[node].ravel()
        update = lapack.dtrtrs(lower, side, lower=True)[0]
        gains = np.square(lower.T @ coefficients + update).reshape(-1, rank).sum(axis=1)
        lost = np.r_[np.cumsum(gains[::-1])[::-1], 0.0][allowed]
        squares = max(model.squares - update @ update, 1e-10 * model.squares, 1e-30 * free) + lost
        left = np.maximum(free - (allowed - present) * rank, 1)
        sizes[leaf] = int(allowed[np.argmin(np.log(squares) - PRICE * np.log(left))])
    return sizes
