"""Reading class labels of any hashable kind."""

from typing import Any

import numpy as np

from qtt.kernels.compiler import Array
from qtt.spaces.columns import as_series, is_lazy, named_columns, unparsed

MAX_CLASSES = 100


def read_labels(labels: Any, may_miss: bool = False) -> tuple[Array, Array]:
    """The classes, sorted if they can be, and each sample's position among them: −1 if missing."""
    array, is_missing = _flat(labels)
    if not len(array):
        raise ValueError("There are no samples: pass at least one.")
    if is_missing.all() or (is_missing.any() and not may_miss):
        raise ValueError(
            f"The label is missing (NaN, None or masked) in row {is_missing.argmax()}: "
            'drop that sample, or pass missing="drop".'
        )
    array, codes = array[~is_missing], np.full(len(array), -1)
    if array.dtype == object:
        found = _distinct(array)
        places = {label: place for place, label in enumerate(found)}
        classes, codes[~is_missing] = _as_classes(found), [places[label] for label in array]
    else:
        classes, codes[~is_missing] = np.unique(array, return_inverse=True)
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"The labels hold {len(classes)} classes, and the limit is {MAX_CLASSES}. "
            "Merge some, or use qtt.fit_select for a continuous output."
        )
    return classes, codes


def _flat(labels: Any) -> tuple[Array, Array]:
    """The labels, and which are missing."""
    if is_lazy(labels):
        labels = labels.compute()
    if (table := named_columns(labels)) and len(table) == 1:
        (labels,) = table.values()
    if isinstance(labels, list | tuple):
        if any(isinstance(label, list | np.ndarray) for label in labels):
            labels = unparsed(labels, "labels")
        else:
            labels = np.fromiter(labels, object, len(labels))  # NumPy would unpack tuples.
    array, series = np.asarray(labels), as_series(labels)
    if array.ndim == 0 or array.shape[1:] not in ((), (1,)):
        raise ValueError(f"labels must hold one label for each sample, not shape {array.shape}.")
    array = array.ravel()
    hidden = np.ma.getmask(labels).ravel() if series is None else series.is_null().to_numpy()
    if array.dtype == object:
        return array, hidden | np.fromiter(map(_is_missing, array), bool, len(array))
    return array, hidden | (array != array)


def _distinct(array: Array) -> list[Any]:
    try:
        found = list(dict.fromkeys(array))
    except TypeError as error:
        raise TypeError(f"Labels must be hashable, like numbers, text or tuples: {error}") from None
    try:
        return sorted(found)
    except TypeError:
        return found


def _is_missing(label: Any) -> bool:
    equal = label == label  # The NA of pandas answers with itself.
    return label is None or not isinstance(equal, bool | np.bool_) or not equal


def _as_classes(found: list[Any]) -> Array:
    """A plain array if the labels are numbers or text of one type, and else one of objects."""
    kinds = set(map(type, found))
    if len(kinds) == 1 and (kinds <= {bool, int, float, str} or isinstance(found[0], np.generic)):
        return np.array(found)
    return np.fromiter(found, object, len(found))
