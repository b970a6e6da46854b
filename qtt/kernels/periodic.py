"""The passes over all samples and atoms that a periodic fit spends its time in."""

import numpy as np

from qtt.kernels.compiler import Array, kernel


@kernel
def waves(cosines: Array, sines: Array, indices: Array, rows: Array, values: Array) -> None:
    """Fill some rows with √2 cos kθ at index 2k and √2 sin kθ at 2k + 1. The indices increase."""
    real, imaginary, reached = np.sqrt(2.0) * cosines, np.sqrt(2.0) * sines, 1
    for atom in range(len(indices)):
        while reached < indices[atom] // 2:
            reached += 1
            for i in range(len(real)):
                turned = real[i] * cosines[i] - imaginary[i] * sines[i]
                imaginary[i] = real[i] * sines[i] + imaginary[i] * cosines[i]
                real[i] = turned
        source, target = imaginary if indices[atom] % 2 else real, values[rows[atom]]
        for i in range(len(real)):
            target[i] = source[i]


@kernel
def bumps(t: Array, centres: Array, counts: Array, wraps: float) -> Array:
    """Cubic B-splines with knots 1/count apart. `wraps` is 1 on a circle, and 0 on a line."""
    values = np.empty((len(centres), len(t)))
    for atom in range(len(centres)):
        target, centre, count = values[atom], centres[atom], counts[atom]
        for i in range(len(t)):
            offset = t[i] - centre
            distance = abs(offset - wraps * np.rint(offset)) * count
            outer, inner = max(2 - distance, 0.0), max(1 - distance, 0.0)
            target[i] = (outer * outer * outer - 4 * inner * inner * inner) / 6
    return values


@kernel
def bidiagonal(rows: Array, diagonal: Array, below: Array) -> Array:
    """Each row times the transpose of a lower bidiagonal matrix. `below[0]` is not read."""
    product = np.empty(rows.shape)
    for row in range(len(rows)):
        source, target = rows[row], product[row]
        target[0] = diagonal[0] * source[0]
        for i in range(len(source) - 1):
            target[i + 1] = diagonal[i + 1] * source[i + 1] + below[i + 1] * source[i]
    return product
