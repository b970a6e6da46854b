"""Random numbers that decide which rows are drawn."""

import numpy as np

from qtt.kernels.compiler import Array

# No plain seed gives this stream. On one that also made x, low lots would pick low values of x.
STREAM = np.random.SeedSequence(0, spawn_key=tuple(b"qtt"))


def lots(start: int, count: int) -> Array:
    """A uniform random number for each row. It depends on the row alone, not on the blocks."""
    return np.random.Generator(np.random.PCG64(STREAM).advance(start)).random(count)
