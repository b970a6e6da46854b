"""Raising the ranks of the nodes with the largest truncation error."""

from dataclasses import replace

import numpy as np

from qtt.learning.lowrank.environments import Problem
from qtt.learning.lowrank.features import resized
from qtt.learning.lowrank.newton import Model, shifted
from qtt.learning.lowrank.starts import admissible_ranks
from qtt.learning.lowrank.sweeps import sweep
from qtt.network import rounding
from qtt.network.algebra import add
from qtt.network.network import Network
from qtt.selection.complexities import dimension

NEAR_THE_WORST = 0.8
SIGNIFICANT = 8.0


def grow(
    problem: Problem, model: Model, sizes: list[int], bold: bool, rng: np.random.Generator
) -> Network | None:
    """The model's network with some ranks raised by one, or None if none can be.

    A rank-one fit to the residual adds a singular value at each node, which estimates the error
    of truncating there. It may use `sizes` features of each leaf. If `bold`, every node whose
    error stands clear of the residual is raised, and not just the worst.
    """
    network = resized(model.network, sizes)
    tree = network.tree
    start = _rank_one_start(problem, network, rng)
    enriched = add(network, sweep(replace(problem, targets=model.residuals), start, 2))
    count = problem.design.count
    if bold and dimension(rounding.admissible(enriched).shapes) < count / 2:
        enriched = sweep(shifted(problem, model.offset), enriched, 1)
    enriched, spectra = rounding.canonical(enriched)

    ranks = [tensor.shape[-1] for tensor in network.tensors]
    errors = {
        node: values[ranks[node]] for node, values in spectra.items() if len(values) > ranks[node]
    }
    present = admissible_ranks(tree, ranks, sizes)
    wanted, least = list(ranks), np.inf
    for node in sorted(errors, key=errors.__getitem__, reverse=True):
        cost = _cost(network, node)
        clear = bold and (errors[node] * count) ** 2 > SIGNIFICANT * cost * model.squares
        # Some ranks can rise only together, so the list goes on until one really does.
        if errors[node] < NEAR_THE_WORST * least and not clear:
            if admissible_ranks(tree, wanted, sizes) != present:
                break
            least = errors[node]
        least = errors[node] if least == np.inf else least
        wanted[node] += 1
    raised = admissible_ranks(tree, wanted, sizes)
    if raised == present:
        return None
    return rounding.leading(enriched, {node: raised[node] for node in spectra})


def pruned(network: Network, price: float) -> Network:
    """The network less the directions whose squared singular value is under `price` an entry."""
    network, spectra = rounding.canonical(network)
    ranks = {
        node: max(int(np.count_nonzero(values**2 > price * _cost(network, node) / 2)), 1)
        for node, values in spectra.items()
    }
    return rounding.admissible(rounding.leading(network, ranks))


def _cost(network: Network, node: int) -> float:
    """The entries that one direction of a node takes up."""
    tensor, above = network.tensors[node], network.tensors[network.tree.parents[node]]
    return float((tensor.size + above.size) / tensor.shape[-1])


def _rank_one_start(problem: Problem, network: Network, rng: np.random.Generator) -> Network:
    """The constant, perturbed: from the constant itself, a fitted residual has no gradient."""
    vectors = [
        constant[:size] + rng.normal(size=size) * 0.3 / np.sqrt(size)
        for constant, size in zip(problem.design.space.constant(), network.sizes, strict=True)
    ]
    return Network.rank_one(network.tree, vectors, network.bare)
