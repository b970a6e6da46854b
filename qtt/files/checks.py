"""What the parts of a file must satisfy beyond their own constructors, as kernels check nothing."""

from collections.abc import Callable
from functools import cache
from inspect import signature
from operator import call
from types import UnionType
from typing import Any, TypeAlias, Union, get_args, get_origin, get_type_hints

import numpy as np

from qtt.fits.base import Selected
from qtt.fits.regression import Fit
from qtt.functions.function import Function
from qtt.inference.estimates import CandidateTable, Variance
from qtt.inference.smoother import WidenedVariance
from qtt.kernels.compiler import Array
from qtt.models.density.mixture import Mixture
from qtt.models.density.pieces import Pieces
from qtt.models.gaussian_process.patches import LatticeVariance
from qtt.models.gaussian_process.posterior import Posterior
from qtt.models.network.uncertainty import TangentVariance
from qtt.network.network import Network
from qtt.search.outputs import SumVariance
from qtt.spaces.checks import one_of
from qtt.spaces.variables import OUTSIDE, Variable

Test: TypeAlias = Callable[[Any], bool]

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
    "pooled posterior": {"points": "nV", "noises": "n", "levels": "l", "shifts": "l"},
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
    "sum variance": {"parts": "k", "functions": "k", "loadings": "kO", "turning": "O"},
    "tabulated weights": {"complexities": "c", "weights": "c"},
}
MOST_POINTS = 10_000  # A posterior builds a matrix of points by points.
POSITIVE = 5e-324
LEAST: dict[str, dict[str, float]] = {
    "board": {"n": POSITIVE, "scale": POSITIVE},
    "grid variance": {"steps": POSITIVE},
    "kernel": {"amplitude": 0},
    "lattice variance": {"table": 0},
    "noise": {"variance": 0, "freedom": POSITIVE, "ratios": 0},
    "pooled posterior": {"noises": 0},
    "posterior": {"noises": 0},
    "widened variance": {"factor": 0},
}


def check_types(kind: type, parts: dict[str, Any]) -> None:
    """Raise unless each part is what its field's annotation says."""
    tests = _tests(kind)
    for name, value in parts.items():
        if not tests[name](value):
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


def check_ranges(kind: str, parts: dict[str, Any]) -> None:
    for name, least in LEAST.get(kind, {}).items():
        if not least <= np.min(parts[name]) < np.inf:
            raise ValueError(f"{name} of {kind} is out of range")


def check_values(part: Any) -> None:
    """Raise for what neither the types nor the lengths of a record's own fields show."""
    match part:
        case Network():
            _check_network(part)
        case Mixture() if any(each.shares.shape[1] != len(part.weights) for each in part.factors):
            raise ValueError("a mixture's factors do not match its terms")
        case Mixture() if abs(part.weights.sum() - 1) > 1e-6 or part.weights.min() < 0:
            raise ValueError("a mixture's weights are no probabilities")
        case Pieces() if len(part.edges) != len(part.left) + 1 or np.diff(part.edges).min() <= 0:
            raise ValueError("a density's cells do not match their edges")
        case Function() if part.outputs < 1:
            raise ValueError("a function has no output")
        case Variable() if not part.domain[0] < part.domain[1]:
            raise ValueError("a domain is empty")
        case LatticeVariance() if (part.low >= part.high).any():
            raise ValueError("a lattice is empty")
        case TangentVariance() if len({d.shape[1:] for d in _draws(part)}) > 1:
            raise ValueError("a variance's draws differ in number")
        case Posterior() if len(part.points) > MOST_POINTS:
            raise ValueError("a posterior has too many points")
        case SumVariance() if any(_outputs(each) != 1 for each in (*part.parts, *part.functions)):
            raise ValueError("a component has several outputs")
        case CandidateTable() if any(
            each.function().outputs != len(part.scale) for each in part.estimates
        ):
            raise ValueError("the candidates differ in their outputs")
        case CandidateTable() if any(
            np.size(e.left_out) not in (1, len(part.scale)) for e in part.estimates
        ):
            raise ValueError("a candidate's errors do not match the outputs")
        case Fit() if any(
            _outputs(e.variance()) != len(part.outputs) for e in part.table.estimates
        ):
            raise ValueError("a variance does not match the outputs")
    if isinstance(part, Selected):
        one_of(part.outside, "outside", OUTSIDE)
        with np.errstate(invalid="raise", divide="raise"):
            _ = part.index  # Its numbers must allow a choice.


def _draws(variance: TangentVariance) -> list[Array]:
    return [variance.offset_draws, *filter(len, variance.draws)]


def _outputs(part: Any) -> int:
    """How many values a variance or a function gives at a point."""
    match part:
        case None:
            return 0
        case WidenedVariance():
            return _outputs(part.known)
        case SumVariance():
            return len(part.turning)
        case TangentVariance() | Function():
            return part.space.outputs
    return 1


def _check_network(network: Network) -> None:
    tensors, tree = network.tensors, network.tree
    ranks = [tensor.shape[-1] for tensor in tensors]
    for tensor, family in zip(tensors, tree.children, strict=True):
        legs = tuple([ranks[child] for child in family]) or tensor.shape[:1]
        if tensor.shape[:-1] != legs or not tensor.size or tensor.dtype.kind != "f":
            raise ValueError("a tensor does not fit its neighbours")
    if ranks[-1] != 1:
        raise ValueError("a network's last rank is not 1")
    leaves = set(tree.leaf_nodes) - {tree.root}
    if not all(node in leaves and _is_identity(tensors[node]) for node in network.bare):
        raise ValueError("a node is marked bare but is not")


def _is_identity(matrix: Array) -> bool:
    rows, columns = matrix.shape
    return rows == columns == np.count_nonzero(matrix) == matrix.diagonal().tolist().count(1)


@cache
def _tests(kind: type) -> dict[str, Test]:
    return {name: _test(hint) for name, hint in get_type_hints(kind).items()}


def _test(hint: Any) -> Test:
    """What tells whether a value is of the type that an annotation names."""
    origin, arguments = get_origin(hint) or hint, get_args(hint)
    if hint is Any:
        return lambda value: True
    if hint is Variance:  # Densities and classifiers have none.
        return lambda value: (
            value is None or (callable(value) and _takes_points(type(value).__call__))
        )
    if origin is Callable and not arguments[0]:  # A part that is found on first use.
        result = _test(arguments[1])
        return lambda value: result(value())
    if origin is float:
        return lambda value: isinstance(value, int | float) and value == value
    if origin not in (Union, UnionType, tuple, list, frozenset):
        return lambda value: isinstance(value, origin)
    tests = [_test(argument) for argument in arguments if argument is not ...]
    if origin in (Union, UnionType):
        return lambda value: any(test(value) for test in tests)
    if origin is tuple and ... not in arguments:
        return lambda value: (
            type(value) is tuple and len(value) == len(tests) and all(map(call, tests, value))
        )
    stored = tuple if origin is list else origin
    return lambda value: type(value) is stored and all(map(tests[0], value))


@cache
def _takes_points(method: Callable[..., Any]) -> bool:
    return list(signature(method).parameters) == ["self", "points"]
