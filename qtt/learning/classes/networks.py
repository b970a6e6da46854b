"""From a sum over centres to one network, whose last leaf picks a class."""

from dataclasses import replace

import numpy as np

from qtt.functions.function import Function
from qtt.kernels.compiler import Array
from qtt.learning.surfaces.kernel import Kernel
from qtt.learning.surfaces.train import Part, leaf_parts, suited_train, sum_of_products
from qtt.network.algebra import add
from qtt.network.network import Network
from qtt.network.rounding import admissible
from qtt.spaces.tree import Tree

ERROR = 0.02  # In the scores, near the samples.


def as_function(kernel: Kernel, centres: Array, weights: Array, probes: Array) -> Function:
    """The classes' scores, given each centre's `weights` (centres, classes)."""
    count = weights.shape[1]
    space = replace(kernel.space, outputs=count)
    tree = space.tree(suited_train(kernel))
    curves, *factors = kernel.embed(centres)
    starts = np.cumsum([1, *(root.shape[1] for root in kernel.curves[:-1])])
    constants, *parts = np.split(curves.T @ weights, starts)
    additive = _sum_of_curves(tree, list(map(np.matmul, kernel.curves, parts)), constants)

    # Each probe stands for one class, as it does for one value of every input.
    weights = np.where(weights == 0, 1e-100, weights)
    rows = np.arange(max(len(probes), count))
    probes, classes = probes[rows % len(probes)], Part(weights.T, weights.T[rows % count])
    leaves = [*leaf_parts(kernel, factors, probes, len(centres)), classes]
    amplitudes = np.full(len(centres), kernel.amplitude)
    product = sum_of_products(tree, leaves, amplitudes, ERROR / np.sqrt(2 * len(factors) + 1))
    return Function(space, admissible(add(product, additive)))


def _sum_of_curves(train: Tree, curves: list[Array], constants: Array) -> Network:
    """Along the train pass the function 1, and each class's sum of the curves so far."""
    count, (first, *rest, _) = constants.shape[1], train.leaves
    tensors = [np.c_[np.eye(len(curves[first]), 1), curves[first]]]
    for leaf in rest:
        basis, mixing = np.linalg.qr(curves[leaf])
        join = np.zeros((count + 1, len(mixing) + 1, count + 1))
        join[:, 0], join[0, 1:, 1:] = np.eye(count + 1), mixing
        tensors += [np.c_[np.eye(len(basis), 1), basis], join]
    return Network(train, (*tensors, np.eye(count), np.r_[constants, np.eye(count)][:, :, None]))
