"""Matching the variables of two functions by name, and giving each those that it lacks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from qtt.network.network import Network
from qtt.network.surgery import Node, assembled, branch_of, without
from qtt.spaces.bases import Categories, Hermite, Legendre, Trigonometric
from qtt.spaces.space import Axis, Space

if TYPE_CHECKING:
    from qtt.functions.function import Function


def names(f: Function) -> list[str]:
    return [variable.name for variable in f.variables]


def named_alike(f: Function, g: Function) -> tuple[Function, Function]:
    """Variables that the user never named take the other function's names, by position."""
    if len(f.variables) != len(g.variables) or set(names(f)) == set(names(g)):
        return f, g
    if not any(variable.named for variable in g.variables):
        return f, _renamed(g, f)
    return (f if any(variable.named for variable in f.variables) else _renamed(f, g)), g


def broadcast(f: Function, g: Function) -> tuple[Function, Function]:
    """Both as functions of all their variables, each constant in those that it lacks."""
    if names(f) == names(g):
        return f, g
    for one, other in ((f, g), (g, f)):
        if not set(names(one)) & set(names(other)) and not one.variables[0].named:
            raise ValueError(
                f"A function of {names(one)} has no names to match with {names(other)}. "
                'Name the variables of both, as in domain={"x": (0, 1), "y": (0, 1)}.'
            )
    order = names(g) if set(names(f)) < set(names(g)) else [*dict.fromkeys(names(f) + names(g))]
    return _extended(f, g, order), _extended(g, f, order)


def _renamed(f: Function, like: Function) -> Function:
    axes = [
        replace(axis, variable=replace(axis.variable, name=other.name, named=other.named))
        for axis, other in zip(f.space.axes, like.variables, strict=True)
    ]
    return f.with_network(f.network, dict(enumerate(axes)), f.loose)


def _extended(f: Function, other: Function, order: Sequence[str]) -> Function:
    """The function of the variables in `order`. New ones keep the other's cells and tree."""
    axes = {axis.variable.name: _constant_on(axis) for axis in other.space.axes}
    axes |= {axis.variable.name: axis for axis in f.space.axes}
    branch = _labelled(f.space, f.network, order)
    if new := tuple(axes[name] for name in names(other) if name not in names(f)):
        ones = Network.rank_one(other.network.tree, other.space.constant(), other.network.bare)
        places = other.space.places
        known = [leaf for leaf, (k, _) in enumerate(places) if names(other)[k] in names(f)]
        vectors = {leaf: np.ones(ones.sizes[leaf]) for leaf in known}
        if other.outputs > 1:
            vectors[len(places)] = np.ones(other.outputs)
        shape = without(ones, vectors) if vectors else ones
        ones = Network.rank_one(shape.tree, Space(new).constant(), shape.bare)
        # The outputs stay at the top of the tree.
        below, top = (branch[:-2], branch[-2:]) if f.outputs > 1 else (branch, [])
        joint = Node(np.eye(below[-1].tensor.shape[-1])[:, None])
        branch = [*below, *_labelled(Space(new), ones, order), joint, *top]
    space = Space(tuple(axes[name] for name in order), f.outputs)
    return replace(f, space=space, network=assembled(branch))


def _labelled(space: Space, network: Network, order: Sequence[str]) -> list[Node]:
    labels = [(order.index(space.variables[column].name), place) for column, place in space.places]
    return branch_of(network, [*labels, (len(order), 0)].__getitem__)


def _constant_on(axis: Axis) -> Axis:
    is_kept = isinstance(axis.basis, Categories | Hermite | Trigonometric)
    return replace(axis, basis=axis.basis.nested()[0] if is_kept else Legendre(0))
