"""Choosing how many features each variable gets."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import lapack

from qtt.kernels.compiler import Array
from qtt.learning.crew import THREADED_ROWS, threaded
from qtt.learning.lowrank.problem import Model, Problem
from qtt.learning.lowrank.tangent import surroundings
from qtt.network import rounding
from qtt.network.network import Network, products

PRICE = 4.0  # In noise variances: what a coefficient must gain beyond its leave-one-out cost.


def resized(network: Network, sizes: Sequence[int]) -> Network:
    """The network with the last features of some leaves dropped, or new ones added as zeros."""
    pairs = enumerate(zip(sizes, network.sizes, strict=True))
    return network.transformed({leaf: np.eye(new, old) for leaf, (new, old) in pairs if new != old})


def best_sizes(problem: Problem, model: Model, options: dict[int, list[int]]) -> list[int]:
    """For each leaf in `options`, the size at which refitting that leaf alone predicts best.

    Shrinkage makes a spare feature nearly free, so with it each leaf gets the next size.
    """
    tree, design = model.network.tree, problem.design
    nodes = {tree.leaf_nodes[leaf] for leaf in options}
    unbared = Network(tree, model.network.tensors, model.network.bare - nodes)
    network = rounding.canonical(unbared)[0]
    roots, free = np.sqrt(problem.weights), problem.freedom(model)
    # One variable has a guard of its own, and levels to turn to.
    gaps = design.in_gaps if len(design.space.axes) > 1 and len(design.points) > 1 else None
    in_gaps = (
        {n: a for n, _, a in surroundings(network, gaps.features_for(network))} if gaps else {}
    )

    def best_size(place: tuple[int, Array]) -> tuple[int, int]:
        node, above = place
        leaf, rank = tree.leaf_at[node], len(above)
        offered, present = options[leaf], network.sizes[leaf]
        most = max(2 * present + 4, next_size(offered, present))
        tried = np.array([s for s in offered if s <= most and (s - present) * rank <= free / 2])
        columns = products([design.features(leaf, tried[-1]), above * roots])
        between = (
            products([gaps.features(leaf, tried[-1]), in_gaps[node]]) if gaps else columns[:, :0]
        )
        errors = _left_out(
            problem, model, columns, between, network.tensors[node].ravel(), tried * rank
        )
        prices = PRICE * tried * rank / free
        best = int(tried[np.argmin(np.log(errors) + prices)])
        return leaf, next_size(offered, best) if problem.shrinks else best

    everywhere = surroundings(network, design.features_for(network))
    places = ((node, above) for node, _, above in everywhere if node in nodes)
    found = dict((threaded if design.count >= THREADED_ROWS else map)(best_size, places))
    return [found.get(leaf, size) for leaf, size in enumerate(network.sizes)]


def next_size(offered: Sequence[int], size: int) -> int:
    return min((other for other in offered if other > size), default=offered[-1])


def _left_out(
    problem: Problem,
    model: Model,
    columns: Array,
    between: Array,
    coefficients: Array,
    counts: Array,
) -> Array:
    """The leave-one-out squares of linear fits on the first `counts` of some weighted columns.

    A high degree can chase a few outlying samples, which the training error would reward. It can
    also explode in a gap, so its variance there, where the columns are `between`, counts too.
    """
    gram = columns @ columns.T
    np.fill_diagonal(gram, gram.diagonal() * (1 + 1e-10) + 1e-12 * gram[0, 0] + 1e-300)
    lower = lapack.dpotrf(gram, lower=True)[0]
    inverse = lapack.dtrtri(lower, lower=True)[0]
    # In this orthonormal basis, each column's part is independent of those after it.
    basis = inverse @ columns
    residuals = np.sqrt(problem.weights) * model.residuals
    update = basis @ residuals
    parts = update + coefficients @ lower[: len(coefficients)]
    dropped = np.arange(len(parts)) >= counts[:, None]
    left = (dropped * parts - update) @ basis
    left += residuals
    kept = ~dropped @ np.square(basis, out=basis)
    kept /= problem.counts
    left /= np.maximum(np.subtract(1, kept, out=kept), 1e-6, out=kept)
    squares = np.vecdot(left, left) + problem.scatter + 1e-30 * problem.n
    variances = ~dropped @ np.square(inverse @ between).sum(axis=1)
    return squares * np.maximum(variances / problem.design.count, 1)
