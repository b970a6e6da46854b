"""Penalty shapes: how a penalty grows with complexity C, model weight x and sample size n."""

from typing import Any

import numpy as np

from qtt.kernels.compiler import Array


def linear(complexity: Any, weight: Any, n: Any) -> Array:
    return np.add(complexity, weight) / n


def square_root(complexity: Any, weight: Any, n: Any) -> Array:
    return np.sqrt(np.divide(complexity, n)) + np.sqrt(np.divide(weight, n))


def logarithmic(complexity: Any, weight: Any, n: Any, nodes: Any, eps: float = 1.0) -> Array:
    """The shape of the least-squares theorem, for networks of so many nodes."""
    factor = 1 + np.log(np.maximum(np.multiply(nodes, 3 / (4 * np.e)), 1))
    share = factor * np.maximum(complexity, 1e-300) / (n * eps**2)
    # Without the floor, the penalty of a large model would fall and then turn negative.
    return share * np.maximum(-np.log(share), 1) + np.divide(weight, n * eps)
