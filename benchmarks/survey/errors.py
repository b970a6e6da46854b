"""The error of predictions, measured alike for qtt and its peers."""

from collections.abc import Sequence

import numpy as np
from scipy.special import rel_entr

from benchmarks.survey.problems import Split

# Smaller errors count as this, so that fits near rounding do not rule the geometric means.
FLOOR = 1e-6


def spread(splits: Sequence[Split]) -> np.ndarray:
    """The unit of each output's errors: its spread, or the noise's where the truth is constant."""
    truth = np.concatenate([split.truth for split in splits]).std(axis=0)
    observed = np.concatenate([split.new for split in splits]).std(axis=0)
    return np.where(truth > 1e-6 * observed, truth, np.where(observed > 0, observed, 1))


def root_mean(squares: np.ndarray) -> float:
    value = float(np.sqrt(np.maximum(np.mean(squares), 0)))
    return np.inf if np.isnan(value) else max(value, FLOOR)


def divergences(truth: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """Kullback and Leibler's, by row. Against observed labels it is the log loss."""
    return rel_entr(truth, np.maximum(chances, 1e-12)).sum(axis=1)


def error(task: str, splits: Sequence[Split], predictions: Sequence[np.ndarray]) -> float:
    """Pooled over the splits. Each measure grows in proportion to a small mistake, as RMSE does."""
    truth = np.concatenate([split.truth for split in splits])
    values = np.concatenate(predictions).reshape(truth.shape)
    if not np.isfinite(values).all():
        return np.inf
    if task == "density":
        # Total variation: between densities of mass 1, it is the mass that the estimate lacks.
        return max(float(np.mean(np.maximum(1 - values / truth, 0))), FLOOR)
    if task == "classes":
        return root_mean(divergences(truth, values))
    return root_mean(((values - truth) / spread(splits)) ** 2)
