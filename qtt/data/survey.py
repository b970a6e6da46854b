"""The first pass over the blocks: check every row, find the extremes, and draw a subsample."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qtt.data import reading
from qtt.kernels.compiler import Array
from qtt.spaces.bases import Basis, Categories
from qtt.spaces.columns import RowError, as_array, labels, real_numbers


@dataclass(frozen=True, eq=False)
class Survey:
    """What is known of some blocks.

    Attributes
    ----------
    columns, drawn
        The subsample: its inputs as the user holds them, and its outputs, weights and counts.
    witnesses
        For each input, values that show its range or all its categories.
    kept, largest
        The number of rows that count, and the largest size of each output, weight and count.
    """

    columns: dict[str, list[Array]]
    drawn: list[Array]
    witnesses: dict[str, list[Array]]
    bases: list[Basis | None]
    labels: reading.Labels
    kept: int
    largest: Array


def survey(domain: Any, bases: Any, share: float, start: int, *block: Any) -> Survey | RowError:
    """Survey one block. A bad value is returned, so that the first one can be reported."""
    try:
        return _survey(reading.read_rows(*block), domain, bases, share, start)
    except RowError as error:
        what, row, remedy, count = error.args
        return RowError(what, start + row, remedy, count)


def merged(first: Survey | RowError, second: Survey | RowError) -> Survey | RowError:
    if isinstance(first, RowError):
        what, row, remedy, count = first.args
        if isinstance(second, RowError) and second.args[0] == what:
            count += second.args[3]
        return RowError(what, row, remedy, count)
    if isinstance(second, RowError):
        return second
    return replace(
        first,
        columns={name: own + second.columns[name] for name, own in first.columns.items()},
        drawn=first.drawn + second.drawn,
        witnesses={name: own + second.witnesses[name] for name, own in first.witnesses.items()},
        kept=first.kept + second.kept,
        largest=np.maximum(first.largest, second.largest),
    )


def _survey(rows: reading.Rows, domain: Any, bases: Any, share: float, start: int) -> Survey:
    names, rng = list(rows.columns), np.random.default_rng(start)
    numbers = [rows.y[rows.kept], rows.weights[rows.kept, None], rows.counts[rows.kept, None]]
    kept = len(numbers[0])
    chosen = rng.choice(kept, min(int(np.ceil(share * kept)), kept), replace=False, shuffle=False)
    columns, witnesses, bases = {}, {}, reading.read_bases(bases, names)
    for place, pair in enumerate(reading.read_domains(domain, names)):
        name = names[place]
        array = as_array(rows.columns[name], name)
        if reading.is_categorical(rows.columns[name], array, bases[place]):
            bases[place] = Categories(1)
            telling = np.unique(labels(array, name)[rows.kept], return_index=True)[1]
        else:
            if pair is not None:
                reading.read_variable(name, array, pair, bases[place], rows.kept)
            values = real_numbers(array, name)[rows.kept]
            telling = np.array([values.argmin(), values.argmax()] if kept else [], int)
        array = array[rows.kept]
        columns[name], witnesses[name] = [array[chosen]], [array[telling]]
    drawn = np.hstack([values[chosen] for values in numbers])
    largest = np.concatenate([np.abs(values).max(axis=0, initial=0) for values in numbers])
    return Survey(columns, [drawn], witnesses, bases, rows.labels, kept, largest)
