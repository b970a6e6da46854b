"""The layout of digits: grouped by variable, or interleaved from coarse to fine."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from math import inf
from typing import TYPE_CHECKING, Any

from qtt.network.limits import RankError
from qtt.network.network import Network
from qtt.network.regraft import regraft
from qtt.spaces.checks import one_of
from qtt.spaces.space import Space
from qtt.spaces.tree import Tree, chained

if TYPE_CHECKING:
    from qtt.functions.function import Function

DIGITS = ("grouped", "interleaved")
RANK_STEPS = (32, 128, 512)


class LayoutError(ValueError):
    """A function has low ranks only while its digits are interleaved."""


def read_digits(digits: Any) -> str | None:
    return None if digits is None else one_of(digits, "digits", DIGITS)


def is_interleaved(f: Function) -> bool:
    """Whether, in the order of the tree, some variable's digits have another's between them."""
    space = f.space
    columns = [space.places[leaf][0] for leaf in f.network.tree.leaves if space.is_digit(leaf)]
    runs = 1 + sum(one != other for one, other in zip(columns, columns[1:], strict=False))
    return runs > max(len(set(columns)), 1)


def leaf_order(space: Space, digits: str) -> list[int]:
    """The variables' leaves along a train."""
    return space.interleaved() if digits == "interleaved" else list(range(len(space.places)))


def train_tree(space: Space, digits: str) -> Tree:
    return space.tree(Tree(chained(leaf_order(space, digits))))


def regrouped(f: Function, tree: Tree, most: int) -> Network:
    """The network on another tree, unless only interleaved digits keep its ranks below `most`."""
    try:
        return regraft(f.network, tree, most if is_interleaved(f) else inf)
    except RankError:
        raise LayoutError(
            f"With its digits grouped by variable, the function has ranks over {most}. Keep them "
            'interleaved: give cores digits="interleaved", and build operands on the same cells.'
        ) from None


def on_one_tree(f: Function, g: Function, trees: Sequence[Tree]) -> tuple[Network, Network]:
    """Both networks on the first of the trees, or on another if that spares high ranks."""
    if f.network.tree != g.network.tree and (is_interleaved(f) or is_interleaved(g)):
        for most in RANK_STEPS:
            for tree in dict.fromkeys([*trees, train_tree(f.space, "interleaved")]):
                with suppress(RankError):
                    return regraft(f.network, tree, most), regraft(g.network, tree, most)
    return regraft(f.network, trees[0]), regraft(g.network, trees[0])
