"""The pass over the samples that fits a sum of products."""

import numpy as np

from qtt.kernels.compiler import Array, kernel


@kernel
def share_out(cells: Array, counts: Array, table: Array, weights: Array) -> tuple[Array, Array]:
    """Each row's value, and each cell's count shared among the terms as they explain its rows.

    At a row, term k is ``weights[k] * table[cells[row], k].prod()``.
    """
    values, shared = np.empty(len(cells)), np.zeros(table.shape)
    terms = np.empty(len(weights))
    for row in range(len(cells)):
        for k in range(len(terms)):
            terms[k] = weights[k]
        for column in range(cells.shape[1]):
            cell = np.uint64(cells[row, column])
            for k in range(len(terms)):
                terms[k] *= table[cell, k]
        total = 1e-290
        for k in range(len(terms)):
            total += terms[k]
        values[row], scale = total, counts[row] / total
        for column in range(cells.shape[1]):
            cell = np.uint64(cells[row, column])
            for k in range(len(terms)):
                shared[cell, k] += scale * terms[k]
    return values, shared
