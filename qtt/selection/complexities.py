"""The size of a network, from the shapes of its tensors: rank last, and the root's tensor last."""

from collections.abc import Container, Sequence
from math import prod
from typing import Any, TypeAlias

Shapes: TypeAlias = Sequence[tuple[int, ...]]
MOST_SHOWN = 14


def representation(shapes: Shapes) -> int:
    """The number of entries."""
    return sum(map(prod, shapes))


def dimension(shapes: Shapes) -> int:
    """The entries that change the function: a change of basis along an edge does not."""
    return representation(shapes) - sum(shape[-1] ** 2 for shape in shapes[:-1])


class Ranks(dict[tuple[int, ...], int]):
    """The rank of each node of a tree. It prints as a short list, from the leaves to the root.

    The list leaves out the nodes at the positions in `bare`, whose rank is that of a digit.
    """

    def __init__(self, ranks: Any = (), bare: Container[int] = ()) -> None:
        super().__init__(ranks)
        self.bare = bare

    def __repr__(self) -> str:
        ranks = [str(rank) for node, rank in enumerate(self.values()) if node not in self.bare]
        if len(ranks) <= MOST_SHOWN:
            return f"[{', '.join(ranks)}]"
        shown = ", ".join([*ranks[: MOST_SHOWN - 4], "...", *ranks[-3:]])
        return f"[{shown}] (largest {max(self.values())})"
