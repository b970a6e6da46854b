"""An additive function as a network on a binary tree. Its ranks are 1 more than its outputs."""

import numpy as np

from qtt.kernels.compiler import Array
from qtt.network.network import Network
from qtt.spaces.tree import Tree


def sum_of_curves(tree: Tree, curves: list[Array], constants: Array) -> Network:
    """The constants plus each input's curves (features, outputs).

    Each node passes on the function 1, and others whose mixings are the sums of its inputs' curves.
    """
    count = constants.shape[1]
    tensors: list[Array] = []
    mixings: list[Array] = []
    for leaf in tree.leaf_at:
        if leaf >= 0:
            basis, mixing = np.linalg.qr(curves[leaf])
            tensor = np.c_[np.eye(len(basis), 1), basis]
        else:
            first, second, mixing = mixings.pop(-2), mixings.pop(), np.eye(count)
            tensor = np.zeros((len(first) + 1, len(second) + 1, count + 1))
            tensor[0, 0, 0], tensor[1:, 0, 1:], tensor[0, 1:, 1:] = 1, first, second
        tensors.append(tensor)
        mixings.append(mixing)
    top = np.r_[constants, mixings.pop()]
    if count == 1:
        return Network(tree, (*tensors[:-1], tensors[-1] @ top))
    return Network(Tree((tree.nested, len(curves))), (*tensors, np.eye(count), top[:, :, None]))
