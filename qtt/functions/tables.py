"""A network merged into a few look-up tables, for fast evaluation.

A point's digits pick an entry of a table, at no cost however many they are. The entry is then
contracted with vectors: features of the point, and what other tables gave.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from heapq import heapify, heappop, heappush
from typing import NamedTuple

import numpy as np

from qtt.kernels.compiler import Array
from qtt.network.network import Network
from qtt.spaces.bases import Categories, Piecewise
from qtt.spaces.cellwise import cellwise
from qtt.spaces.knots import KnotSplines
from qtt.spaces.space import Space

CELLWISE = (Piecewise, KnotSplines, Categories)
SHARED_COST = 0.25  # A multiplication is this much cheaper in a table that has only one entry.
SPLINE_GROWTH, SPLINE_BUDGET = 4, 2**14
TABLE_COST = 40  # The multiplications that take as long as turning to one more table.
MOST_AXES = 32  # Legs of size 1 cost nothing, but NumPy allows 64 axes.


class Digits(NamedTuple):
    """A run of digits in the number of a variable's cell: ``cell // divisor % size``."""

    column: int
    divisor: int
    size: int


@dataclass(eq=False)
class Table:
    """An entry for each value of the `digits`, along the first axis of a tensor.

    Each other axis leads to another table, to the features of a variable, or to the outputs.
    """

    tensor: Array
    digits: list[Digits] = field(default_factory=list)
    legs: list[object] = field(default_factory=list)
    is_spline: bool = False
    done: bool = False

    def open_legs(self) -> list[Table | str]:
        return [
            leg
            for leg in self.legs
            if isinstance(leg, str) or (isinstance(leg, Table) and not leg.done)
        ]

    def absorb(self, tip: Table, budget: int) -> bool:
        """Take in a neighbour, if that saves time and the result fits the budget."""
        own, other = self.legs.index(tip) + 1, tip.legs.index(self) + 1
        rank, entries = self.tensor.shape[own], len(self.tensor) * len(tip.tensor)
        size = self.tensor.size * tip.tensor.size // rank**2
        apart = _cost(self.tensor.size, len(self.tensor)) + _cost(tip.tensor.size, len(tip.tensor))
        is_digit = tip.tensor.ndim == 2 and len(tip.tensor) <= 2 * rank
        # A spline leaf grows its neighbour only once, by the few polynomials of a cell.
        growth = SPLINE_GROWTH if tip.is_spline and budget >= SPLINE_BUDGET else 1
        fits = size <= max(budget, growth * (self.tensor.size + tip.tensor.size))
        too_wide = self.tensor.ndim + tip.tensor.ndim > MOST_AXES
        if too_wide or not (is_digit or (fits and _cost(size, entries) <= apart)):
            return False
        coarse, fine = sorted((self, tip), key=lambda t: [(d.column, -d.divisor) for d in t.digits])
        own, other = (own, other) if coarse is self else (other, own)
        merged = np.tensordot(coarse.tensor, fine.tensor, (own, other))
        second = coarse.tensor.ndim - 1
        merged = merged.transpose(0, second, *range(1, second), *range(second + 1, merged.ndim))
        self.tensor = merged.reshape(entries, *merged.shape[2:])
        self.legs = [leg for leg in coarse.legs + fine.legs if leg is not self and leg is not tip]
        self.digits = _joined(coarse.digits, fine.digits)
        for leg in tip.legs:
            if isinstance(leg, Table) and leg is not self:
                leg.legs[leg.legs.index(tip)] = self
        return True


def merged_tables(space: Space, network: Network, budget: int) -> list[Table]:
    """Tables of at most `budget` numbers, or no more than their parts, each after those it needs.

    They grow inwards from the tips of the tree, the smallest first.
    """
    tables = _one_for_each_node(space, network)
    turns = {table: turn for turn, table in enumerate(tables)}
    tips = [(t.tensor.size, turns[t]) for t in tables if len(t.open_legs()) <= 1]
    heapify(tips)
    finished: list[Table] = []
    while True:
        tip = tables[heappop(tips)[1]]
        inner = next(iter(tip.open_legs()), None)
        if not isinstance(inner, Table):
            return [*finished, tip]
        tip.done = True
        if not inner.absorb(tip, budget):
            finished.append(tip)
        if len(inner.open_legs()) == 1:
            heappush(tips, (inner.tensor.size, turns[inner]))


def _one_for_each_node(space: Space, network: Network) -> list[Table]:
    tables: list[Table] = []
    tree = network.tree
    for tensor, family, leaf in zip(network.tensors, tree.children, tree.leaf_at, strict=True):
        table = Table(tensor[None]) if family else _leaf_table(space, leaf, tensor)
        for child in family:
            table.legs.append(tables[child])
            tables[child].legs.append(table)
        tables.append(table)
    tables[-1].tensor = tables[-1].tensor[..., 0]
    return tables


def _leaf_table(space: Space, leaf: int, tensor: Array) -> Table:
    if leaf == len(space.places):
        return Table(tensor[None], [], ["outputs"])
    column, place = space.places[leaf]
    grid, basis = space.axes[column].grid, space.axes[column].basis
    if place < grid.level:
        digit = Digits(column, grid.base ** (grid.level - 1 - place), grid.base)
        return Table(np.sqrt(grid.base) * tensor, [digit])
    if isinstance(basis, CELLWISE) and not grid.level:
        entries = np.tensordot(cellwise(basis).coefficients, tensor, (0, 0))
        return Table(entries, [Digits(column, 1, len(entries))], [column], is_spline=True)
    return Table(tensor[None], [], [column])


def _cost(size: int, entries: int) -> float:
    return TABLE_COST + (size / entries if entries > 1 else SHARED_COST * size)


def _joined(coarse: list[Digits], fine: list[Digits]) -> list[Digits]:
    if coarse and fine:
        last, (column, divisor, size) = coarse[-1], fine[0]
        if (last.column, last.divisor) == (column, divisor * size):
            return [*coarse[:-1], Digits(column, divisor, last.size * size), *fine[1:]]
    return coarse + fine
