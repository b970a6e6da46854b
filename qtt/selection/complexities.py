"""The size of a network, from the shapes of its tensors: rank last, and the root's tensor last."""

from collections.abc import Sequence
from math import prod
from typing import TypeAlias

Shapes: TypeAlias = Sequence[tuple[int, ...]]


def representation(shapes: Shapes) -> int:
    """The number of entries."""
    return sum(map(prod, shapes))


def dimension(shapes: Shapes) -> int:
    """The entries that change the function: a change of basis along an edge does not."""
    return representation(shapes) - sum(shape[-1] ** 2 for shape in shapes[:-1])
