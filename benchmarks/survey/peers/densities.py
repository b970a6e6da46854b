"""Peers for densities: kernel estimates with a full covariance."""

import numpy as np
from scipy import stats

from benchmarks.densities import cross_validated
from benchmarks.survey.problems import Split


def scott(split: Split) -> np.ndarray:
    return stats.gaussian_kde(split.x.T)(split.points.T)


def tuned(split: Split) -> np.ndarray:
    return cross_validated(split.x)(split.points.T)


PEERS = {"kernel, Scott": scott, "kernel, cross-validated": tuned}
