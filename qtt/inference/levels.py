"""The doubt between the few levels that an input takes in a designed experiment.

A polynomial of degree m − 1 passes through any values at m levels. The next Legendre polynomial
would add a multiple of Π(x − level), which no sample sees. Its coefficient is taken to be as large
as the last two that the samples do see.
"""

from collections.abc import Iterator
from math import comb

import numpy as np
from numpy.polynomial.legendre import legvander

from qtt.data.samples import Samples
from qtt.functions.function import Function
from qtt.inference.noise import Factor

MOST_LEVELS = 24  # No network's degree is high enough to pass through more.
LINES, PLACES = 16, 8  # The rows that it is read through; and the points in each gap.


def unseen_terms(function: Function, samples: Samples) -> Iterator[Factor]:
    """That term's square along each input of few levels on which the function is a polynomial."""
    rows = np.random.default_rng(0).choice(samples.x, LINES)
    for column, axis in enumerate(function.space.axes):
        count = len(levels := np.unique(samples.x[:, column]))
        is_few = 2 < count <= min(MOST_LEVELS, len(samples.x) / 2)
        if not is_few or axis.variable.categories or axis.grid.level or axis.basis.size < count - 1:
            continue
        points = np.repeat(rows, count, axis=0)
        points[:, column] = np.tile(levels, LINES)
        nodes = np.interp(levels, levels[[0, -1]], [-1, 1])
        terms = np.linalg.qr(legvander(nodes, count - 1))[0][:, max(count - 2, 2) :]
        square = np.mean((function.values(points).reshape(LINES, count) @ terms) ** 2) / count
        places = np.interp(np.arange((count - 1) * PLACES + 1) / PLACES, range(count), levels)
        product = np.prod(np.interp(places, levels, nodes)[:, None] - nodes, axis=1)
        leading = np.sqrt(2 * count + 1) * comb(2 * count, count) / 2**count
        # Uneven levels can make the product huge, but the error will hardly pass the spread of y.
        yield Factor(0, column, places, np.minimum(square * (leading * product) ** 2, 1))
