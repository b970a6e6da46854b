"""Reading class labels of any hashable kind."""

from typing import Any

import numpy as np

from qtt.kernels.compiler import Array
from qtt.spaces.columns import refuse_masked

MAX_CLASSES = 100


def read_labels(labels: Any) -> tuple[Array, Array]:
    """The classes, sorted if they can be, and each sample's position among them."""
    array = _flat(labels)
    if array.dtype == object:
        found = _distinct(array)
        _check(found, array)
        places = {label: place for place, label in enumerate(found)}
        return _as_classes(found), np.array([places[label] for label in array], int)
    classes, codes = np.unique(array, return_inverse=True)
    _check(list(classes), array)
    return classes, codes


def _flat(labels: Any) -> Array:
    if isinstance(labels, list | tuple) and not any(
        isinstance(v, list | np.ndarray) for v in labels
    ):
        return np.fromiter(labels, object, len(labels))  # NumPy would unpack tuples.
    refuse_masked(labels, "labels")
    array = np.asarray(labels)
    if array.ndim == 0 or array.shape[1:] not in ((), (1,)):
        raise ValueError(f"labels must hold one label for each sample, not shape {array.shape}.")
    return array.ravel()


def _distinct(array: Array) -> list[Any]:
    try:
        found = list(dict.fromkeys(array))
    except TypeError as error:
        raise TypeError(f"Labels must be hashable, like numbers, text or tuples: {error}") from None
    try:
        return sorted(found)
    except TypeError:
        return found


def _check(found: list[Any], array: Array) -> None:
    if any(map(_is_missing, found)):
        row = next(row for row, label in enumerate(array) if _is_missing(label))
        raise ValueError(f"The label is missing (NaN or None) in row {row}: drop that sample.")
    if len(found) > MAX_CLASSES:
        raise ValueError(
            f"The labels hold {len(found)} classes, and the limit is {MAX_CLASSES}. "
            "Merge some, or use qtt.fit_select for a continuous output."
        )


def _is_missing(label: Any) -> bool:
    equal = label == label  # The NA of pandas answers with itself.
    return label is None or not isinstance(equal, bool | np.bool_) or not equal


def _as_classes(found: list[Any]) -> Array:
    """A plain array if the labels are numbers or text of one type, and else one of objects."""
    kinds = set(map(type, found))
    if len(kinds) == 1 and (kinds <= {bool, int, float, str} or isinstance(found[0], np.generic)):
        return np.array(found)
    return np.fromiter(found, object, len(found))
