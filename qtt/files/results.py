"""A fit reduced to its results: every choice made, and only what its answers still need."""

from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from qtt.files.recipes import giving, is_costly
from qtt.fits.base import Selected
from qtt.fits.density import Density
from qtt.inference.estimates import SIZES
from qtt.inference.stored import StoredTable
from qtt.selection.criterion import by_name

AnyFit = TypeVar("AnyFit", bound=Selected)


def settled(fit: AnyFit) -> AnyFit:
    """The same fit on a `StoredTable`."""
    table, count = fit.table, len(fit.table.estimates)
    rivals = table.plausible() if fit.is_guarded else ()
    # A density's values come from its mixture, so even its selected network may stay a recipe.
    evaluated = None if isinstance(fit, Density) else fit.index
    estimates = [
        replace(
            each,
            risk=float(np.mean(each.risk)),
            function=giving(each.function()) if row == evaluated else each.function,
            variance=each.variance if row in dict(rivals) else giving(None),
        )
        for row, each in enumerate(table.estimates)
    ]
    # To measure a function is to build it. Where that is slow, it waits until it is asked for.
    sizes = () if any(is_costly(each.function) for each in estimates) else SIZES
    stored = StoredTable(
        table.n,
        table.scale,
        table.offset,
        estimates,
        columns={name: table.column(name) for name in sizes},
        guard_terms=by_name(partial(table.guards, fit.pilot), count) if fit.is_guarded else {},
        pilot_row=fit.pilot.row,
        constant=fit.pilot.constant,
        new_risks=np.array([fit.new_risk(row) for row in range(count)]),
        rivals=rivals,
        selection=fit.selection,
        verdict=fit.verdict.settled(),
    )
    return replace(fit, table=stored)
