"""Alternating least squares: solve for one tensor at a time, walking round the tree."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from qtt.kernels.compiler import Array
from qtt.kernels.solve import damped_update
from qtt.models.network.environments import environment_for
from qtt.models.network.problem import Problem
from qtt.network.network import Network
from qtt.network.rounding import edges_towards, shift
from qtt.spaces.tree import Tree

NO_RIDGE = np.empty(0)


def sweep(
    problem: Problem,
    network: Network,
    sweeps: int,
    enough: float = -1.0,
    ridge: Callable[[int, Array], Array] | None = None,
) -> Network:
    """Sweep so many times, or until one lowers the sum of squares by less than `enough`.

    `ridge` gives, for a node and its tensor, the penalty on each squared entry.
    """
    tree, tensors = network.tree, list(network.tensors)
    environment = environment_for(problem, network)
    steps = tour(tree, network.bare, frozenset() if ridge else _spanned(network))
    for source, target in edges_towards(tree, steps[0][0]):
        if source not in network.bare:
            shift(tensors, tree, source, target)
            environment.leave(tensors, source, target)
    for _ in range(sweeps):
        total = 0.0
        for centre, solve, following in steps:
            if solve:
                penalty = ridge(centre, tensors[centre]).ravel() if ridge else NO_RIDGE
                tensor, fall = damped_update(*environment.equations(tensors, centre), penalty)
                tensors[centre] = tensor.reshape(tensors[centre].shape)
                total += fall
            if following != centre:
                shift(tensors, tree, centre, following)
                environment.leave(tensors, centre, following)
        if total < enough:
            break
    return network.with_tensors(tensors)


def _spanned(network: Network) -> frozenset[int]:
    """The nodes that are square towards a neighbour, whose solve then covers all of theirs."""
    tensors, idle = network.tensors, set()
    for node, parent in enumerate(network.tree.parents[:-1]):
        smaller = node if tensors[node].size <= tensors[parent].size else parent
        if node not in network.bare and tensors[smaller].size == tensors[node].shape[-1] ** 2:
            idle.add(smaller)
    return frozenset(idle)


@lru_cache(maxsize=256)
def tour(
    tree: Tree, bare: frozenset[int], idle: frozenset[int]
) -> tuple[tuple[int, bool, int], ...]:
    """The shortest round of all nodes that need a solve, as (node, solve there, next node).

    A node is solved for on its last visit, and a train's cores on the way out too.
    """
    wanted = set(range(len(tree.children))) - bare - idle
    first = min(wanted)
    beyond: dict[int, list[int]] = {}
    for source, target in edges_towards(tree, first):
        if source in wanted or source in beyond:
            beyond.setdefault(target, []).append(source)
    is_train = len(bare) == len(tree.leaves) - 1
    steps, trail, first_visit = [], [first], True
    while len(trail) > 1 or beyond.get(first):
        node, ahead = trail[-1], bool(beyond.get(trail[-1]))
        trail = [*trail, beyond[node].pop(0)] if ahead else trail[:-1]
        is_due = not ahead or (first_visit and (is_train or node == first))
        steps.append((node, is_due and node in wanted, trail[-1]))
        first_visit = ahead
    return tuple(steps) or ((first, True, first),)
