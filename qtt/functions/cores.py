"""Functions to and from the plain tensor trains of other libraries."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np

from qtt.functions.arguments import variables_on, warn
from qtt.functions.broadcasting import names
from qtt.functions.layouts import read_digits, regrouped
from qtt.functions.regridding import in_binary, moved, refined
from qtt.functions.windows import is_plain
from qtt.kernels.compiler import Array
from qtt.network.network import Network
from qtt.network.regraft import regraft
from qtt.network.surgery import without
from qtt.spaces.bases import Legendre
from qtt.spaces.checks import one_of, whole_number
from qtt.spaces.columns import real_or_complex
from qtt.spaces.domains import per_variable
from qtt.spaces.space import Axis, Space
from qtt.spaces.tree import Tree, chained
from qtt.spaces.variables import Variable

if TYPE_CHECKING:
    from qtt.functions.function import Function

ORDERS = ("msb", "lsb")
MOST_REGROUPED = 1024


class Cores(list[Array]):
    """A list of cores that knows what they stand for, which their shapes alone do not tell."""

    space: Space
    order: str
    digits: str


def to_cores(f: Function, order: str, digits: str, level: Any) -> Cores:
    result = Cores()
    result.order, result.digits = one_of(order, "order", ORDERS), read_digits(digits) or "grouped"
    if level is not None:
        f = sampled(f, range(len(f.variables)), level)
    space = result.space = f.space
    leaves = _leaf_order(space, order, digits)
    if len(space.sizes) == len(space.leaves[0]) and order == "lsb":  # Then no SVD is needed.
        cores = _mirror(regraft(f.network, Tree(chained(leaves[::-1]))).cores())
    else:
        cores = regrouped(f, Tree(chained(leaves)), MOST_REGROUPED).cores()
    cores = [core * space.gain(leaf) for leaf, core in zip(leaves, cores, strict=True)]
    result += _without_single_features(cores)
    return result


def read_cores(
    cores: Any, domain: Any, degree: Any, order: str | None, digits: str | None, levels: Any
) -> tuple[Space, Network]:
    known = cores if isinstance(cores, Cores) else None
    order = one_of(order or (known.order if known else "msb"), "order", ORDERS)
    arrays = _checked(cores)
    counts = [array.ndim - 2 for array in arrays]
    if counts != sorted(counts, reverse=order == "msb"):
        raise ValueError("Cores that hold several digits must be those of the coarsest digits.")
    usual = "interleaved" if max(counts) > 1 else "grouped"
    digits = read_digits(digits) or (known.digits if known else usual)
    arrays = _without_single_features([core for array in arrays for core in _by_digit(array)])
    sizes = [array.shape[1] for array in arrays if array.shape[1] > 1]
    space = _recalled(known.space, domain, degree, levels) if known else None
    if space is None or sizes != _sizes(space, order, digits):
        variables = variables_on((0.0, 1.0) if domain is None else domain)
        space = _described(variables, sizes, degree, levels, order, digits)
        if levels is None and min(counts) < len(variables) and len(space.sizes) > len(variables):
            warn(
                f"The cores do not say whose digits they hold, so each variable was given "
                f"{space.axes[0].grid.level}, {digits}. Say which with levels= and digits=."
            )
    leaves, complete = _leaf_order(space, order, digits), list[Array]()
    for leaf in leaves:
        if arrays and space.sizes[leaf] == arrays[0].shape[1]:
            complete.append(arrays.pop(0) / space.gain(leaf))
        else:
            complete.append(np.eye(complete[-1].shape[2] if complete else 1)[:, None])
    if len(space.sizes) == len(space.leaves[0]) and order == "lsb":
        complete, leaves = _mirror(complete), leaves[::-1]
    return space, Network.from_cores(complete, leaves)


def sampled(f: Function, columns: Sequence[int], level: Any) -> Function:
    """The staircase of the values at the left edges of 2^level cells along some variables."""
    levels = _for_each(level, [names(f)[column] for column in columns], "level")
    for column, each in zip(columns, levels, strict=True):
        f = _staircase(f, column, each)
    return f


def _staircase(f: Function, column: int, level: int) -> Function:
    axis = (f := in_binary(f, column, "train of binary cores")).space.axes[column]
    if axis.basis.size > 1 and not is_plain(axis):  # A staircase keeps the cells of its grid.
        f = moved(f, column, axis.variable.domain) or f
    f = refined(f, column, max(level, f.space.axes[column].grid.level))
    axis, (*digits, local) = f.space.axes[column], f.space.leaves[column]
    network = f.network.transformed({local: axis.basis(np.zeros(1)).T})
    if finer := digits[level:]:
        network = without(network, dict.fromkeys(finer, np.array([2**0.5, 0])))
    axis = Axis(axis.variable, replace(axis.grid, level=level), Legendre(0))
    return f.with_network(network, {column: axis})


def _recalled(space: Space, domain: Any, degree: Any, levels: Any) -> Space | None:
    """The space that cores came from, unless the user says otherwise."""
    axes, own = list(space.axes), [variable.name for variable in space.variables]
    if domain is not None:
        if len(variables := variables_on(domain)) != len(axes):
            return None
        for k, (axis, variable) in enumerate(zip(space.axes, variables, strict=True)):
            if variable.domain != axis.variable.domain:
                axes[k] = Axis(variable, replace(axis.grid, domain=variable.domain), axis.basis)
            elif variable.named:
                axes[k] = replace(axis, variable=variable)
    stated = [
        (degree, "degree", [getattr(axis.basis, "degree", None) for axis in axes]),
        (levels, "levels", [axis.grid.level for axis in axes]),
    ]
    agrees = all(given is None or _for_each(given, own, what) == it for given, what, it in stated)
    return Space(tuple(axes), space.outputs) if agrees else None


def _described(
    variables: Sequence[Variable],
    sizes: list[int],
    degree: Any,
    levels: Any,
    order: str,
    digits: str,
) -> Space:
    """The space of cores with these sizes, from what the user says of them."""
    own = [variable.name for variable in variables]
    degrees = _for_each(0 if degree is None else degree, own, "degree")
    count = len(sizes) - sum(each > 0 for each in degrees)
    levels = _for_each(max(count, 0) // len(own) if levels is None else levels, own, "levels")
    if sum(levels) == count:
        space = Space(tuple(map(Axis.polynomial, variables, levels, degrees)))
        leaves = [leaf for leaf in _leaf_order(space, order, digits) if space.sizes[leaf] > 1]
        size_of = dict(zip(leaves, sizes, strict=True))
        bases = [size_of[each[0]] if len(each) > 1 else 2 for each in space.leaves]
        space = Space(tuple(map(Axis.polynomial, variables, levels, degrees, bases)))
        if sizes == _sizes(space, order, digits):
            return space
    raise ValueError(
        f"Cores of sizes {sizes} do not fit the variables {own} with levels {levels} and degrees "
        f"{degrees}. Give domain a pair (a, b) for each variable, levels= the number of each one's "
        "digits, which share a size, and degree= if it has a last core of degree + 1 coefficients."
    )


def _for_each(given: Any, own: Sequence[str], what: str) -> list[int]:
    entries = per_variable(given, own, what) if np.iterable(given) else [given] * len(own)
    return [whole_number(entry, what) for entry in entries]


def _checked(cores: Any) -> list[Array]:
    arrays = [np.array(real_or_complex(core, f"Core {k}")) for k, core in enumerate(cores)]
    shapes = [array.shape for array in arrays]
    solid = shapes and all(len(shape) >= 3 and min(shape) for shape in shapes)
    if not solid or [shape[0] for shape in shapes] + [1] != [1] + [shape[-1] for shape in shapes]:
        raise ValueError(
            "cores must have shapes (left rank, size, right rank), with neighbours' ranks equal "
            f"and 1 at both ends, not {shapes}."
        )
    return arrays


def _by_digit(core: Array) -> list[Array]:
    """A core that holds a digit of several variables, as trainsum's may, as one for each."""
    if core.ndim == 3:
        return [core]
    rows = prod(core.shape[:2])
    return [
        np.eye(rows).reshape(*core.shape[:2], rows),
        *_by_digit(core.reshape(rows, *core.shape[2:])),
    ]


def _without_single_features(cores: Sequence[Array]) -> list[Array]:
    """The constant within a cell needs no core, unless there is no other."""
    kept = [cores[0]]
    for core in cores[1:]:
        if 1 in (core.shape[1], kept[-1].shape[1]):
            kept[-1] = np.tensordot(kept[-1], core, 1).reshape(len(kept[-1]), -1, core.shape[2])
        else:
            kept.append(core)
    return kept


def _leaf_order(space: Space, order: str, digits: str) -> list[int]:
    sign = -1 if order == "lsb" else 1

    def turn(leaf: int) -> tuple[float, float]:
        column, place = space.places[leaf]
        if digits == "grouped":
            return column, sign * place
        return sign * (place if space.is_digit(leaf) else np.inf), column

    count = len(space.places)
    return [*sorted(range(count), key=turn), *range(count, len(space.sizes))]


def _sizes(space: Space, order: str, digits: str) -> list[int]:
    return [
        space.sizes[leaf] for leaf in _leaf_order(space, order, digits) if space.sizes[leaf] > 1
    ]


def _mirror(cores: Sequence[Array]) -> list[Array]:
    return [np.ascontiguousarray(core.T) for core in reversed(cores)]
