"""Entropies, penalties and risk bounds. Arguments broadcast, so a column of models is one call."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from qtt.kernels.compiler import Array
from qtt.selection import shapes
from qtt.theory.checks import at_least, between
from qtt.theory.counts import weight_sum


@dataclass(frozen=True)
class Contrast:
    """A loss's `bound` and `lipschitz` constant on functions whose values stay within `radius`.

    Examples
    --------
    >>> Contrast.regression(radius=2)
    Contrast(bound=16, lipschitz=8, radius=2)
    """

    bound: float
    lipschitz: float
    radius: float

    def __post_init__(self) -> None:
        for name in ("radius", "bound", "lipschitz"):
            between(getattr(self, name), name)

    @staticmethod
    def regression(radius: float = 1.0, outputs: int = 1) -> Contrast:
        """‖y - f(x)‖², where y too stays within the radius."""
        return Contrast(4 * outputs * radius**2, 4 * outputs * radius, radius)

    @staticmethod
    def density(radius: float = 1.0, volume: float = 1.0) -> Contrast:
        """‖f‖² - 2f(x), on a domain of some volume."""
        between(volume, "volume")
        return Contrast(radius * (volume * radius + 2), 2 * (volume * radius + 1), radius)

    @staticmethod
    def log_loss(radius: float = 1.0, classes: int = 2) -> Contrast:
        """Minus the logarithm of a label's softmax."""
        return Contrast(2 * radius + float(np.log(at_least(classes, "classes", 2))), 2, radius)

    def beta(self, nodes: Any) -> Array:
        """β: at most (β/ε)^C functions come within εB/2 of every loss of a model."""
        return 6 * self.lipschitz * self.radius * at_least(nodes, "nodes") / self.bound


def metric_entropy(eps: Any, complexity: Any, nodes: Any, radius: float = 1.0) -> Array:
    """A bound on the log of how many balls of radius `eps` cover a model, in the supremum norm.

    Examples
    --------
    >>> print(metric_entropy(0.1, complexity=10, nodes=3).round(1))
    45.0
    """
    ratio = between(radius, "radius") / between(eps, "eps")
    entropy = at_least(complexity, "complexity") * np.log(3 * at_least(nodes, "nodes") * ratio)
    return np.where(ratio > 1, entropy, 0.0)[()]


def bracketing_entropy(
    eps: Any, complexity: Any, nodes: Any, radius: float = 1.0, volume: float = 1.0, p: float = 2
) -> Array:
    """A bound on the log of how many brackets of width `eps` in L^p cover a model.

    Examples
    --------
    >>> print(bracketing_entropy(0.2, complexity=10, nodes=3).round(1))
    45.0
    """
    width = 2 * between(volume, "volume") ** (1 / at_least(min(p, 1e300), "p"))
    return metric_entropy(between(eps, "eps") / width, complexity, nodes, radius)


def estimation_tail(error: Any, complexity: Any, nodes: Any, n: Any, contrast: Contrast) -> Array:
    """A bound on the probability that a fit's risk is over `error` above the best in its model.

    Examples
    --------
    >>> print(f"{estimation_tail(1.6, 10, 3, 15_000, Contrast.regression()):.0e}")
    2e-10
    """
    eps = between(error, "error") / (4 * contrast.bound)
    entropy = at_least(complexity, "complexity") * np.log(np.maximum(contrast.beta(nodes) / eps, 1))
    return np.exp(np.minimum(np.log(2) + entropy - at_least(n, "n") * eps**2 / 2, 0))


def estimation_error(complexity: Any, nodes: Any, n: Any, contrast: Contrast) -> Array:
    """A bound on the mean amount by which a fit's risk is above the best in its model.

    Examples
    --------
    >>> print(estimation_error(10, 3, 10**6, Contrast.regression()).round(2))
    0.22
    """
    n = at_least(n, "n")
    logarithm = np.maximum(np.log(contrast.beta(nodes)), 1) + np.log(n) / 2
    shape = shapes.square_root(at_least(complexity, "complexity"), 0, n)
    return 4 * contrast.bound * np.sqrt(2 * logarithm) * shape


def general_penalty(complexity: Any, weight: Any, nodes: Any, n: Any, contrast: Contrast) -> Array:
    """The penalty that suits any bounded Lipschitz contrast.

    Examples
    --------
    >>> print(general_penalty(10, 5000, 3, 10**6, Contrast.regression()).round(2))
    0.62
    """
    deviation = shapes.square_root(0, 2 * at_least(weight, "weight", 0), at_least(n, "n"))
    return estimation_error(complexity, nodes, n, contrast) + contrast.bound * deviation


def general_oracle_bound(
    errors: Any, complexities: Any, weights: Any, nodes: Any, n: float, contrast: Contrast
) -> float:
    """A bound on the mean excess risk of the model that `general_penalty` selects.

    `errors` holds the models' approximation errors: the least excess risk within each.

    Examples
    --------
    >>> contrast = Contrast.regression()
    >>> round(general_oracle_bound([1, 0.1], [5, 20], [1, 2], 3, 10**6, contrast), 2)
    0.43
    """
    totals = at_least(errors, "errors", 0) + general_penalty(
        complexities, weights, nodes, n, contrast
    )
    total_weight = weight_sum(np.broadcast_to(weights, totals.shape))
    return float(totals.min() + contrast.bound * total_weight * np.sqrt(np.pi / (2 * n)))


def least_squares_penalty(
    complexity: Any,
    weight: Any,
    nodes: Any,
    n: Any,
    *,
    eps: float = 0.5,
    radius: float = 1.0,
    constant: float = 1.0,
) -> Array:
    """The penalty for least squares with one output. It is known only up to its `constant`.

    Examples
    --------
    >>> print(least_squares_penalty(10, 5, 3, 1000).round(3))
    0.139
    """
    shape = shapes.logarithmic(
        at_least(complexity, "complexity"),
        at_least(weight, "weight", 0),
        at_least(n, "n"),
        at_least(nodes, "nodes"),
        float(between(eps, "eps", 0, 1)),
    )
    return between(constant, "constant") * between(radius, "radius") ** 2 * shape


def least_squares_oracle_bound(
    errors: Any,
    complexities: Any,
    weights: Any,
    nodes: Any,
    n: float,
    *,
    eps: float = 0.5,
    radius: float = 1.0,
    constant: float = 1.0,
) -> float:
    """A bound on the mean excess risk of the model that `least_squares_penalty` selects.

    It holds if `constant` is large enough: the theorem does not say how large.

    Examples
    --------
    >>> round(least_squares_oracle_bound([1, 0.1], [5, 20], [1, 2], 3, 10**6), 3)
    0.302
    """
    totals = at_least(errors, "errors", 0) + least_squares_penalty(
        complexities, weights, nodes, n, eps=eps, radius=radius, constant=constant
    )
    remainder = constant * radius**2 * weight_sum(np.broadcast_to(weights, totals.shape)) / n
    return float((1 + eps) / (1 - eps) * (totals.min() + remainder / eps))
