"""The values that a callable has given, so that it is not asked for one twice."""

from collections.abc import Callable

import numpy as np

from qtt.kernels.compiler import Array
from qtt.kernels.memory import numbered, refill

MOST_NUMBERS = 2**23  # A callable that has given more is cheap, and its values are forgotten.
FIRST_ROOM, FREE = 2**16, 2**31 - 1


class Memory:
    """Points are known by a hash of 64 bits, as their coordinates could fill gigabytes."""

    def __init__(self, compute: Callable[[Array], Array]) -> None:
        self.compute, self.count = compute, 0
        self.is_whole = True  # A call that fails leaves points in the table that have no value.
        self.keys, self.values = np.empty(0, np.uint64), np.empty((0, 1))

    def __call__(self, points: Array) -> Array:
        """The values (n, outputs) at points (n, variables)."""
        if self.count + len(points) > len(self.keys) or not self.is_whole:
            self._make_room(len(points))
        points = np.add(points, 0.0, order="C")  # This turns −0 into 0.
        numbers, fresh = numbered(points.view(np.uint64), self.table, self.keys, self.count)
        if len(fresh):
            self.is_whole = False
            found = self.compute(points if len(fresh) == len(points) else points[fresh])
            shape, kind = (len(self.keys), found.shape[1]), np.result_type(self.values, found)
            if (shape, kind) != (self.values.shape, self.values.dtype):
                known, self.values = self.values[: self.count], np.empty(shape, kind)
                self.values[: self.count] = known if self.count else 0
            self.values[self.count : self.count + len(fresh)] = found
            self.count, self.is_whole = self.count + len(fresh), True
        return self.values.take(numbers, axis=0)

    def _make_room(self, more: int) -> None:
        if self.count * self.values.shape[1] > MOST_NUMBERS:
            self.count = 0
        room = max(FIRST_ROOM, 2 ** (self.count + more).bit_length())
        known, self.keys = self.keys[: self.count], np.empty(room, np.uint64)
        self.keys[: self.count], self.table = known, np.full(2 * room, FREE, np.int32)
        refill(self.table, self.keys[: self.count])
        self.is_whole = True
