"""The Gaussian process of a table, with its normal equations summed over all the blocks."""

from functools import partial

from qtt.data.dataset import Dataset
from qtt.execution.executor import add
from qtt.inference.estimates import Estimate
from qtt.models import gaussian_process
from qtt.spaces.tree import Tree

FAMILY = gaussian_process.FAMILY


def estimate(dataset: Dataset, tree: Tree) -> Estimate:
    """The fit under the prior that is most likely for the subsample. Its risk is yet unknown."""
    total = partial(dataset.total, merge=add)
    return gaussian_process.estimate_from_blocks(dataset.drawn(2**15), dataset.rows, total, tree)
