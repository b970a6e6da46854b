"""What the parts of a file must satisfy beyond their own constructors, as kernels check nothing."""

from collections.abc import Callable
from functools import cache
from inspect import signature
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

from qtt.learning.bands import Noise
from qtt.learning.density.mixture import Mixture
from qtt.learning.density.pieces import Pieces
from qtt.learning.estimates import Variance
from qtt.learning.lowrank.uncertainty import TangentVariance
from qtt.learning.surfaces.patches import LatticeVariance
from qtt.network.network import Network
from qtt.spaces.space import Space

# A letter for each axis of a field. A capital has one length in a file, and others in a record.
AXES = {
    "board": {"scale": "O", "offset": "O", "estimates": "C"},
    "classifier": {"labels": "O"},
    "density": {"mixtures": "C"},
    "factors": {"places": "p", "shares": "pt"},
    "fit": {"outputs": "O"},
    "grid variance": {"origins": "V"},
    "kernel": {"curves": "V"},
    "lattice variance": {"low": "V"},
    "mixture": {"weights": "t", "factors": "V"},
    "noise": {"variance": "O", "points": "p"},
    "pieces": {"edges": "e", "left": "ct", "right": "ct"},
    "posterior": {"points": "nV", "noises": "n"},
    "samples": {
        "variables": "V",
        "x": "rV",
        "y": "rO",
        "weights": "r",
        "scale": "O",
        "offset": "O",
    },
    "space": {"axes": "V"},
    "sum variance": {"parts": "k", "loadings": "kO", "turning": "O"},
    "tabulated weights": {"complexities": "c", "weights": "c"},
}


def check_types(kind: type, parts: dict[str, Any]) -> None:
    """Raise unless each part is what its field's annotation says."""
    for name, value in parts.items():
        if not _conforms(value, _hints(kind)[name]):
            raise TypeError(f"{name} of {kind.__name__} has the wrong type, or holds NaN")


def check_axes(kind: str, parts: dict[str, Any], shared: dict[str, int]) -> None:
    """Raise unless lengths agree within a record, and with those `shared` by the records so far."""
    own: dict[str, int] = {}
    for name, letters in AXES.get(kind, {}).items():
        shape = parts[name].shape if isinstance(parts[name], np.ndarray) else (len(parts[name]),)
        if len(shape) != len(letters) or not all(
            0 < length == (shared if letter.isupper() else own).setdefault(letter, length)
            for letter, length in zip(letters, shape, strict=True)
        ):
            raise ValueError(f"{name} of {kind} has the wrong shape")


def check_values(part: Any) -> None:
    """Raise for what neither the types nor the lengths of a record's own fields show."""
    match part:
        case Network():
            part.check()
        case Mixture() if any(each.shares.shape[1] != len(part.weights) for each in part.factors):
            raise ValueError("a mixture's factors do not match its terms")
        case Pieces() if len(part.edges) != len(part.left) + 1:
            raise ValueError("a density's cells do not match their edges")
        case LatticeVariance() if not (part.table.size and (part.low < part.high).all()):
            raise ValueError("a lattice is empty")
        case Space() if part.outputs < 1:
            raise ValueError("a function has no output")
        case Noise() if part.freedom <= 0:
            raise ValueError("the noise has no degrees of freedom")
        case TangentVariance() if any(d.ndim != 2 for d in (*part.draws, part.offset_draws)):
            raise ValueError("a variance's draws are not matrices")


@cache
def _hints(kind: type) -> dict[str, Any]:
    return get_type_hints(kind)


def _conforms(value: Any, hint: Any) -> bool:
    origin, arguments = get_origin(hint) or hint, get_args(hint)
    if hint is Any:
        return True
    if hint is Variance:  # Densities and classifiers have none.
        return value is None or list(signature(value).parameters) == ["points"]
    if origin is UnionType:
        return any(_conforms(value, option) for option in arguments)
    if origin in (tuple, list, frozenset):
        is_sequence = isinstance(value, tuple if origin is list else origin)
        is_fixed = origin is tuple and ... not in arguments
        if not is_sequence or (is_fixed and len(value) != len(arguments)):
            return False
        return all(map(_conforms, value, arguments if is_fixed else arguments[:1] * len(value)))
    if origin is Callable and not arguments[0]:  # A part that is found on first use.
        return _conforms(value(), arguments[1])
    if origin is float:
        return isinstance(value, int | float) and value == value
    return isinstance(value, origin) and not (origin is np.ndarray and np.isnan(value).any())
