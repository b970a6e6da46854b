"""The complexities, entropies, weights, penalties and risk bounds of Michel and Nouy's method.

A model is `radius` times the networks of given shapes whose tensors have norm at most 1, on
features of norm at most 1. Its `complexity` counts the tensors' entries, and `nodes` the tensors.
"""

from qtt.theory.bounds import (
    Contrast,
    bracketing_entropy,
    estimation_error,
    estimation_tail,
    general_oracle_bound,
    general_penalty,
    least_squares_oracle_bound,
    least_squares_penalty,
    metric_entropy,
)
from qtt.theory.counts import complexity, count_models, log_count_bound, model_weight, weight_sum

__all__ = [
    "Contrast",
    "bracketing_entropy",
    "complexity",
    "count_models",
    "estimation_error",
    "estimation_tail",
    "general_oracle_bound",
    "general_penalty",
    "least_squares_oracle_bound",
    "least_squares_penalty",
    "log_count_bound",
    "metric_entropy",
    "model_weight",
    "weight_sum",
]
