"""Model weights, in nats: the logarithm of how many models a search chose among."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import lgamma, log


@dataclass(frozen=True)
class Tabulated:
    """A user's function from complexity to weight, as a file can hold it."""

    complexities: tuple[float, ...]
    weights: tuple[float, ...]

    def __call__(self, complexity: float) -> float:
        if complexity not in self.complexities:
            raise ValueError("A file holds no function: pass your model_weights again.")
        return self.weights[self.complexities.index(complexity)]


def log_binomial(total: float, chosen: float) -> float:
    return lgamma(total + 1) - lgamma(chosen + 1) - lgamma(total - chosen + 1)


def of_count(count: int) -> float:
    """The weight of 0, 1, 2, ... with no upper bound. Their exp(-weight) sum to 1."""
    return log((count + 1) * (count + 2))


def of_counts(counts: Sequence[int]) -> float:
    """The weight of several such numbers: their total, and how it is shared out."""
    if not counts:
        return 0.0
    return of_count(sum(counts)) + log_binomial(sum(counts) + len(counts) - 1, len(counts) - 1)


def of_binary_trees(leaves: int) -> float:
    """The logarithm of (2 leaves - 3)!!, the number of binary trees."""
    return sum(map(log, range(1, 2 * leaves - 2, 2)), 0.0)


def of_ranks(complexity: int, nodes: int, arity: int = 2) -> float:
    """A bound on the logarithm of the number of models of one complexity on one tree.

    The tensors share out the entries, and a tensor of k entries has at most k^arity shapes.
    """
    share = max(complexity / nodes, 1)
    return log_binomial(complexity + nodes, nodes) + arity * nodes * log(share)
