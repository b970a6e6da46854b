"""The least-squares problem of one node while all others are held."""

from typing import Protocol

import numpy as np

from qtt.execution.executor import total
from qtt.kernels import chain
from qtt.kernels import tree as tree_kernels
from qtt.kernels.compiler import Array, plain
from qtt.models.network.design import spans, train_core
from qtt.models.network.problem import Problem
from qtt.network.network import Network, contract, products

KEPT_NUMBERS = 2**21
WIDEST_SQUARED = 64  # The outer products of a wider message would not stay in the cache.


class Environment(Protocol):
    """What the rest of a network looks like from one node, the centre."""

    def leave(self, tensors: list[Array], source: int, target: int) -> None:
        """Take in a node, now that the centre lies at or beyond its neighbour `target`."""

    def equations(self, tensors: list[Array], centre: int) -> tuple[Array, Array, Array]:
        """The arguments of `kernels.solve.damped_update`: Gram matrices, sides and the tensor."""


def environment_for(problem: Problem, network: Network) -> Environment:
    kind = TrainEnvironment if problem.design.is_train(network) else TreeEnvironment
    return kind(problem, network)


class TreeEnvironment:
    """Any tree: each edge holds its message towards the centre, a vector for each sample."""

    def __init__(self, problem: Problem, network: Network) -> None:
        self.tree, self.bare = network.tree, network.bare
        self.features = problem.design.features_for(network)
        roots = np.sqrt(problem.weights)[None]
        self.ones, self.targets = np.ones(roots.shape), roots * problem.targets
        # Every solve meets each leaf once, so the first can carry the weights for all.
        self.weighted = roots * self.features(self.tree.leaf_at[0])
        self.outputs, self.rows = problem.design.space.outputs, len(problem.design.points)
        self.picker = self.tree.root - 1 if self.outputs > 1 else -1  # The leaf of the outputs.
        # A leaf's message is cheap to find again, and on many samples costly to keep.
        self.keeps_leaves = problem.design.count * len(network.tensors) < KEPT_NUMBERS
        self.messages: dict[int, Array] = {}  # By the lower node of the edge.

    def leave(self, tensors: list[Array], source: int, target: int) -> None:
        if self.tree.children[source]:
            incoming, leg = self._incoming(tensors, source, target), self.tree.leg(source, target)
            self.messages[min(source, target)] = contract(tensors[source], incoming, leg)
        elif self.keeps_leaves:
            self.messages[source] = self._rising(tensors, source)
        else:
            self.messages.pop(source, None)

    def equations(self, tensors: list[Array], centre: int) -> tuple[Array, Array, Array]:
        if centre == self.picker:  # Each output has its own small system.
            rows = self.messages[centre].reshape(-1, self.outputs, self.rows).swapaxes(0, 1)
            sides = np.vecdot(rows, self.targets.reshape(self.outputs, 1, -1))
            return plain(rows @ rows.mT), plain(sides), tensors[centre][None]
        messages = self._incoming(tensors, centre)
        if len(messages) > 3:
            third = len(messages) // 3
            groups = messages[: -2 * third], messages[-2 * third : -third], messages[-third:]
            messages = [products(group) for group in groups]
        first, second, last = messages
        is_wide = max(map(len, messages)) > WIDEST_SQUARED
        kernel = _wide_equations if is_wide else tree_kernels.normal_equations
        grams, sides = kernel(first, second, last, self.targets)
        return grams, sides, tensors[centre].reshape(1, 1, -1)

    def _incoming(self, tensors: list[Array], node: int, skipped: int = -1) -> list[Array]:
        """The messages from all neighbours but one. Ones stand in for those that a node lacks."""
        family, known = self.tree.children[node], self.messages
        incoming = [
            known[child] if child in known else self._rising(tensors, child)
            for child in family
            if child != skipped
        ] or [self.ones, self._features(node)]
        if node == self.tree.root:
            return [self.ones, *incoming]
        return incoming if skipped > node else [*incoming, known[node]]

    def _rising(self, tensors: list[Array], node: int) -> Array:
        if node == self.picker:
            return tensors[node].T.repeat(self.rows, axis=1)
        features = self._features(node)
        return features if node in self.bare else tensors[node].T.dot(features)

    def _features(self, node: int) -> Array:
        return self.features(self.tree.leaf_at[node]) if node else self.weighted


def _wide_equations(
    first: Array, second: Array, third: Array, targets: Array
) -> tuple[Array, Array]:
    """`tree_kernels.normal_equations`, by BLAS on the products themselves."""

    def of_rows(rows: slice) -> tuple[Array, Array]:
        columns = products([plain(message[:, rows]) for message in (first, second, third)])
        return (columns @ columns.T)[None], targets[:, rows] @ columns.T

    return total(of_rows, spans(targets.shape[1], len(first) * len(second) * len(third)))


class TrainEnvironment:
    """A train in one variable: left vectors before the centre, and moments after it."""

    def __init__(self, problem: Problem, network: Network) -> None:
        design = problem.design
        self.branchings, cells = design.groups
        local = design.features(len(design.sizes) - 1, network.sizes[-1])
        count = len(self.branchings[-1][0])
        moments = chain.cell_moments(cells, count, local, problem.weights, problem.targets)
        # Both by core: what it meets on its left, and on its right.
        self.left, self.moments = {0: np.ones((1, 1))}, {len(self.branchings) - 1: moments}

    def leave(self, tensors: list[Array], source: int, target: int) -> None:
        place, core = source // 2, train_core(tensors, source)
        if target > source:
            self.left[place + 1] = chain.descend(self.left[place], core, *self.branchings[place])
        else:
            count = len(self.branchings[place - 1][0])
            self.moments[place - 1] = chain.ascend(
                *self.moments[place], core, *self.branchings[place], count
            )

    def equations(self, tensors: list[Array], centre: int) -> tuple[Array, Array, Array]:
        place = centre // 2
        grams, sides = chain.normal_equations(
            self.left[place], *self.moments[place], *self.branchings[place]
        )
        return grams, sides, train_core(tensors, centre)
