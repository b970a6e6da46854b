"""The first pass over the blocks: check every row, find the extremes, and draw a subsample."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from qtt.data.lots import lots
from qtt.data.source import Layout, Source
from qtt.kernels.compiler import Array
from qtt.spaces.columns import first_of

FINITE = float(np.finfo(float).max)
# The least and the greatest value of each factor, and the remedy for one past them.
FACTORS = {
    "weights": (0, FINITE, "use 0 or more"),
    "sigma": (1e-150, 1e150, "an error bar must be positive, from 1e-150 to 1e150"),
    "counts": (0, 2**53, "use 0 to 2^53, and for relative precisions, pass weights"),
}


@dataclass(frozen=True, eq=False)
class Survey:
    """What is known of the rows that count in some blocks.

    Attributes
    ----------
    drawn, positions
        Some of those rows and their numbers, in pieces.
    low, high, holes, bad
        For each column: its extremes, and its numbers of missing and of refused values.
    tallies
        For each categorical input, by its place: the number of rows in each category.
    fault
        The row, column and value of the first value that is refused.
    """

    rows: int
    drawn: list[Array]
    positions: list[Array]
    low: Array
    high: Array
    holes: Array
    bad: Array
    tallies: dict[int, Array]
    fault: tuple[int, int, float] | None

    def __add__(self, other: Survey) -> Survey:
        return Survey(
            self.rows + other.rows,
            self.drawn + other.drawn,
            self.positions + other.positions,
            np.fmin(self.low, other.low),
            np.fmax(self.high, other.high),
            self.holes + other.holes,
            self.bad + other.bad,
            {place: own + other.tallies[place] for place, own in self.tallies.items()},
            self.fault or other.fault,
        )


def surveyed(source: Source, draws: float) -> Survey:
    """Check all the rows, and draw about so many. Raises for the first bad value."""
    found = _pass(source, draws / source.rows)
    if draws < source.rows and found.rows < max(source.rows / 2, draws):
        return _pass(source, draws / found.rows)
    return found


def _pass(source: Source, share: float) -> Survey:
    found = source.total(partial(_survey, source.layout, share), Survey.__add__)
    if found.fault:
        raise ValueError(_refusal(source, *found.fault, int(found.bad[found.fault[1]])))
    if not found.rows:
        reason = "" if source.layout.missing == "raise" else ", or its row has a missing value"
        raise ValueError(f"There are no samples: every weight or count is zero{reason}.")
    return found


def _survey(layout: Layout, share: float, start: int, block: Array) -> Survey:
    counted = layout.counted(block)
    rows = block if counted.all() else block.T[:, counted].T
    low, high = np.fmin.reduce(rows, initial=np.inf), np.fmax.reduce(rows, initial=-np.inf)
    least, most = _allowed(layout)
    bad = ~((least <= block) & (block <= most))
    holes, fault = np.zeros(layout.width, int), None
    if bad.any():
        holes = np.isnan(rows).sum(axis=0)
        bad[~counted, : layout.width - len(layout.factors)] = False
        if layout.missing != "raise":
            bad &= ~np.isnan(block)
    if bad.any():
        row, column = np.argwhere(bad)[0].tolist()
        fault = start + row, column, float(block[row, column])
    tallies = {
        place: np.bincount(own[~np.isnan(own)].astype(int), minlength=len(variable.categories))
        for place, (variable, own) in enumerate(zip(layout.variables, rows.T, strict=False))
        if variable.categories
    }
    chosen = np.flatnonzero(counted if share >= 1 else counted & (lots(start, len(block)) < share))
    drawn = rows if share >= 1 else block[chosen]
    refused = bad.sum(axis=0) if fault else 0 * holes
    return Survey(len(rows), [drawn], [start + chosen], low, high, holes, refused, tallies, fault)


def _allowed(layout: Layout) -> tuple[Array, Array]:
    """The least and the greatest value that each column may hold."""
    pairs = [(-FINITE, FINITE)] * len(layout.outputs) + [FACTORS[f][:2] for f in layout.factors]
    others = np.array(pairs, float).reshape(-1, 2).T
    least, greatest = np.concatenate([layout.limits.clip(-FINITE, FINITE), others], axis=1)
    return least, greatest


def _refusal(source: Source, row: int, column: int, value: float, count: int) -> str:
    layout, name = source.layout, source.layout.names[column]
    variable = layout.variables[column] if column < len(layout.variables) else None
    if np.isinf(value):
        return f"{name} is infinite in {first_of(row, count)}: drop or fill them."
    if np.isnan(value):
        is_text = variable is not None and (variable.categories or variable.dates)
        is_masked = np.ma.isMaskedArray(source.column(column))
        what = "missing" if is_text else "masked" if is_masked else "NaN"
        hint = ', as missing="drop" does in qtt.fit_select' * bool(layout.outputs)
        return f"{name} is {what} in {first_of(row, count)}: drop or fill them{hint}."
    if variable is not None:
        return (
            f"{name} = {variable.text(value)} in row {row} is outside the domain, "
            f"{variable.describe()}. Widen the domain, or drop such samples."
        )
    return f"{name} is {'negative' if value < 0 else value} in row {row}: {FACTORS[name][2]}."
