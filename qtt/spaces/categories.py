"""Reading a column of categories."""

import re
from collections.abc import Sequence
from numbers import Integral, Number
from typing import Any

import narwhals as nw
import numpy as np

from qtt.kernels.compiler import Array
from qtt.spaces.columns import as_series, real_numbers, unparsed
from qtt.spaces.dates import is_missing

DECIMAL = re.compile(r" *[-+]?\d*[.,]\d+([eE][-+]?\d+)? *")
OTHER_DATE = re.compile(r"(\d+/\d+/\d+|\d\d?-\w{1,3}-\d{2,4}|\d\d?\.\d\d?\.\d{4})([T ].*)?")
INTEGER = re.compile(r" *[-+]?\d+ *")
NO_ENTRY = frozenset(["", "-", "?", "na", "n/a", "nan", "none", "null"])
FEW_LABELS = 20  # So many may look like numbers, as versions and sizes do.
ABSENT = "(missing)"  # The category of a missing value, under missing="learn".


def is_declared(column: Any) -> bool:
    """Whether a column has a categorical type."""
    series = as_series(column)
    return series is not None and series.dtype in (nw.Categorical, nw.Enum)


def categorised(values: Any, name: str) -> tuple[list[str], Array]:
    """The categories as sorted text, and each value's place among them: −1 if it is missing."""
    array = unparsed(values, name)
    if array.dtype.kind in "mMc":
        array = real_numbers(array, name, finite=False)
    if array.dtype.kind in "OT":
        array = array.astype(object, copy=False)
        places = {value: place for place, value in enumerate(dict.fromkeys(array.flat))}
        distinct, inverse = [*places], np.fromiter(map(places.get, array.flat), int, array.size)
    else:
        found, inverse = np.unique(array, return_inverse=True)
        distinct = (found.astype(str) if found.dtype.kind == "S" else found).tolist()
    texts = [None if is_missing(value) else _text(value) for value in distinct]
    labels = sorted({text for text in texts if text is not None})
    return labels, places_among(labels, texts)[inverse].reshape(array.shape)


def places_among(labels: Sequence[str], texts: Sequence[str | None]) -> Array:
    """The place of each text among the labels, or −1."""
    places: dict[str | None, int] = {label: place for place, label in enumerate(labels)}
    return np.array([places.get(text, -1) for text in texts], int)


def refuse_numbers_as_text(texts: Sequence[str], name: str) -> None:
    """Raise if text is measurements or dates that a table's reader left as they were."""
    has_hole = any(text.strip().lower() in NO_ENTRY for text in texts)
    # Whole numbers may be codes, unless a missing entry explains why they are text.
    kinds = [(DECIMAL, "numbers"), (OTHER_DATE, "dates"), *[(INTEGER, "numbers")] * has_hole]
    for pattern, kind in kinds:
        found = [*filter(pattern.fullmatch, texts)]
        if len(found) > max(FEW_LABELS, len(texts) / 2):
            raise ValueError(
                f"{name} holds {kind} as text, such as {found[0]!r}. Convert it to {kind}, or "
                "declare it categorical."
            )


def _text(value: Any) -> str:
    """Equal numbers give equal text, whatever their type."""
    if not isinstance(value, Number | np.bool_):
        return str(value)
    number: Any = value
    is_whole = isinstance(number, Integral) or (abs(number) < 2**63 and number == int(number))
    return str(int(number)) if is_whole else f"{float(number):.15g}"
