"""The mean: the limit of an infinite penalty, and what a few or useless samples support."""

from functools import partial

import numpy as np

from qtt.data.samples import Samples
from qtt.functions.function import Function
from qtt.inference.estimates import Estimate
from qtt.models.grid.candidates import GridVariance
from qtt.network.network import Network
from qtt.selection.criterion import residual_variance
from qtt.spaces.space import Space
from qtt.spaces.tree import Tree


def estimate(samples: Samples, space: Space, tree: Tree) -> Estimate:
    """The weighted mean, as a network of rank one."""
    n, mean = samples.n, float(np.average(samples.y[:, 0], weights=samples.weights))
    risk = float(samples.risk(np.full(len(samples.x), mean))[0])
    function = Function(space, Network.rank_one(tree, space.constant()).scaled(mean))
    zeros = np.zeros(len(space.axes))
    # A few degrees of freedom of signal in each input would have gone unnoticed.
    unnoticed = float(residual_variance(risk, 1, n)) * min((1 + 2 * len(zeros)) / n, 1)
    variance = GridVariance(zeros, zeros + 1, unnoticed, zeros)
    parts = (lambda: 1 / n), (lambda: function), (lambda: variance)
    # It was not picked for a lucky residual, so it pays for none.
    return Estimate(
        "constant",
        risk,
        1.0,
        0.0,
        *parts,
        freedom=10 * n,
        refit=partial(estimate, space=space, tree=tree),
    )
