"""Between a function and the dense array of its values on its own cells."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import TYPE_CHECKING

import numpy as np
import scipy.linalg

from qtt.functions.layouts import DIGITS, train_tree
from qtt.kernels.compiler import Array
from qtt.network import rounding
from qtt.network.decomposition import last_cores_first
from qtt.network.network import Network
from qtt.spaces.space import Space

if TYPE_CHECKING:
    from qtt.functions.function import Function

MAX_DENSE = 2**25
FIRST_PASS = 0.05  # The share of the error spent before all singular values are known.
LEEWAY = 1.5  # A layout that stores this much more before rounding may still store less after it.


def cell_values(f: Function) -> Array:
    """An axis for each variable, over cells and then features, and one for several outputs."""
    counts = [axis.grid.count * axis.basis.size for axis in f.space.axes]
    gain = np.prod([axis.grid.count**0.5 for axis in f.space.axes])
    return gain * f.network.dense().reshape(counts + [f.outputs] * (f.outputs > 1))


def allowed_error(values: Array, tol: float) -> float:
    if not np.isfinite(error := tol * scipy.linalg.norm(values.ravel(), check_finite=False)):
        raise OverflowError("The norm of the values overflows. Divide by a typical value first.")
    return float(error)


def train_of(values: Array, space: Space, error: float, digits: str | None = None) -> Network:
    """The inverse of `cell_values` within `error`, by default in the layout that stores less.

    The array may end before the cells do. The layouts race: whichever has stored less so far
    finds its next core, so that a poor one is dropped before it becomes costly.
    """
    has_choice = sum(axis.grid.level > 1 for axis in space.axes) > 1
    layouts = [digits] if digits else DIGITS[: 1 + has_choice]
    columns = [*(column for column, _ in space.places), len(space.axes)]
    orders = {layout: train_tree(space, layout).leaves for layout in layouts}
    runs = {
        layout: last_cores_first(
            values, [(columns[k], space.sizes[k]) for k in order], FIRST_PASS * error
        )
        for layout, order in orders.items()
    }
    cores, stored = {layout: list[Array]() for layout in layouts}, dict.fromkeys(layouts, 0)
    trains, most = list[Network](), np.inf
    while runs and stored[layout := min(runs, key=stored.__getitem__)] < most:
        cores[layout].insert(0, next(runs[layout]))
        stored[layout] += cores[layout][0].size
        if len(cores[layout]) == len(space.sizes):
            trains.append(_rounded(cores[layout], space, orders[layout], (1 - FIRST_PASS) * error))
            most = LEEWAY * stored[layout]
            del runs[layout]
    return min(trains, key=lambda train: sum(map(prod, train.shapes)))


def _rounded(cores: list[Array], space: Space, order: Sequence[int], error: float) -> Network:
    network = Network.from_cores(cores)
    network = rounding.truncate(network, error / (rounding.norm(network) or 1))
    cores = [core / space.gain(leaf) for leaf, core in zip(order, network.cores(), strict=True)]
    return Network.from_cores(cores, order)
