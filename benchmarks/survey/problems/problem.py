"""What a problem is: a name, its kinds, and a seeded way to make its data."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

import numpy as np

HALVES = ("tuning", "confirmation")
FRESH_POINTS = 4000
T = TypeVar("T")


@dataclass(frozen=True)
class Split:
    """Rows to learn from, and points to be scored at. Inputs and outputs are matrices."""

    x: np.ndarray
    y: np.ndarray  # A vector of labels for classes; empty for a density.
    points: np.ndarray
    truth: np.ndarray  # The best prediction at the points; for real data, the held-out values.
    new: np.ndarray | None = None  # Fresh observations at the points.
    function: np.ndarray | None = None  # What the function's band should cover, where known.
    categories: tuple[int, ...] = ()  # The columns that hold codes of labels.
    grid: tuple[int, ...] = ()  # The shape, if the rows are a full grid in C order.
    wild: np.ndarray | None = None  # A mask of the rows with gross errors.


@dataclass(frozen=True)
class Problem:
    name: str
    kinds: dict[str, str]  # Such as {"form": "curve", "noise": "counts"}.
    make: Callable[[np.random.Generator], list[Split]]

    @property
    def task(self) -> Literal["regression", "density", "classes"]:
        form = self.kinds["form"]
        return form if form in ("density", "classes") else "regression"

    def splits(self) -> list[Split]:
        return self.make(generator(self.name))


def generator(name: str) -> np.random.Generator:
    """Seeded by name, so that no problem's data depend on which others exist."""
    return np.random.default_rng(zlib.crc32(name.encode()))


def share(items: Sequence[T], half: str) -> Sequence[T]:
    """Every second item."""
    return items[HALVES.index(half) :: 2]


def within(points: np.ndarray, x: np.ndarray) -> np.ndarray:
    """A mask of the points in the samples' bounding box, so that no method has to extrapolate."""
    return ((x.min(axis=0) <= points) & (points <= x.max(axis=0))).all(axis=1)
