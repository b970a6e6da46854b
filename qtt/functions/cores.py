"""Functions to and from the plain tensor trains of other libraries."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from qtt.functions.arguments import variables_on
from qtt.kernels.compiler import Array
from qtt.network.regraft import regraft
from qtt.spaces.bases import Legendre
from qtt.spaces.checks import one_of, whole_number
from qtt.spaces.columns import real_numbers
from qtt.spaces.space import Axis, Space
from qtt.spaces.tree import Tree, chained
from qtt.spaces.variables import Variable

if TYPE_CHECKING:
    from qtt.functions.function import Function

ORDERS = ("msb", "lsb")


def to_cores(f: Function, order: str) -> list[Array]:
    space = f.space
    backwards = one_of(order, "order", ORDERS) == "lsb"
    mirrored = backwards and len(space.axes) == space.outputs == 1  # Then no SVD is needed.
    leaves = _leaf_order(space, backwards and not mirrored)
    cores = regraft(f.network, Tree(chained(leaves))).cores()
    result: list[Array] = []
    pending = np.ones((1, 1))
    for leaf, core in zip(leaves, cores, strict=True):
        core = np.tensordot(pending, core, 1) * np.sqrt(
            core.shape[1] if space.is_digit(leaf) else 1
        )
        pending = core[:, 0] if _is_implied(space, leaf) else np.eye(core.shape[2])
        if not _is_implied(space, leaf):
            result.append(core)
    result[-1] = result[-1] @ pending
    return _mirror(result) if mirrored else result


def read_cores(
    cores: Any, domain: Any, degree: int | None, order: str
) -> tuple[list[Axis], list[Array], list[int]]:
    """The arguments of `Function.from_train` for a user's cores."""
    cores, variables = _checked(cores), variables_on(domain)
    backwards = one_of(order, "order", ORDERS) == "lsb"
    if backwards and len(variables) == 1:
        cores, backwards = _mirror(cores), False
    count, left_over = divmod(len(cores), len(variables))
    if left_over:
        raise ValueError(
            f"{len(cores)} cores cannot be shared equally among {len(variables)} variables: "
            "give domain one pair (a, b) for each variable."
        )
    axes: list[Axis] = []
    complete: list[Array] = []
    for column, variable in enumerate(variables):
        own = cores[column * count : (column + 1) * count]
        own = _mirror(own) if backwards else own
        if not degree and own[-1].shape[1] > 1:
            own.append(np.eye(own[-1].shape[2])[:, None])
        axes.append(_axis(variable, [core.shape[1] for core in own], degree or 0))
        complete += _mirror(own) if backwards else own
    return axes, complete, _leaf_order(Space(tuple(axes)), backwards)


def _checked(cores: Any) -> list[Array]:
    arrays = [np.array(real_numbers(core, f"Core {k}")) for k, core in enumerate(cores)]
    shapes = [array.shape for array in arrays]
    solid = shapes and all(len(shape) == 3 and min(shape) for shape in shapes)
    if not solid or [shape[0] for shape in shapes] + [1] != [1] + [shape[2] for shape in shapes]:
        raise ValueError(
            "cores must have shapes (left rank, size, right rank), with neighbours' ranks equal "
            f"and 1 at both ends, not {shapes}."
        )
    return arrays


def _axis(variable: Variable, sizes: list[int], degree: int) -> Axis:
    *digits, local = sizes
    if local != whole_number(degree, "degree") + 1 or len(set(digits)) > 1:
        raise ValueError(
            f"The cores of {variable.name} have sizes {sizes}, most significant first. Its digits "
            "need one size, the base, and a given degree needs a last core of size degree + 1."
        )
    return Axis.polynomial(variable, len(digits), degree, base=digits[0] if digits else 2)


def _leaf_order(space: Space, backwards: bool) -> list[int]:
    leaves = [leaf for own in space.leaves for leaf in own[:: -1 if backwards else 1]]
    return leaves + list(range(len(leaves), len(space.sizes)))


def _is_implied(space: Space, leaf: int) -> bool:
    """Whether a leaf is the constant within a variable's cells, which needs no core."""
    axes = zip(space.axes, space.leaves, strict=True)
    return any(own[-1] == leaf > own[0] and axis.basis == Legendre(0) for axis, own in axes)


def _mirror(cores: Sequence[Array]) -> list[Array]:
    return [np.ascontiguousarray(core.T) for core in reversed(cores)]
