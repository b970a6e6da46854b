"""Noticing the functions that a callable is made of, as their cells suit it far better than any."""

from collections.abc import Callable
from contextvars import ContextVar

import numpy as np

from qtt.kernels.compiler import Array
from qtt.spaces.space import Axis, Space

_calls: ContextVar[list[tuple[Space, Array]] | None] = ContextVar("calls", default=None)


def note(space: Space, points: Array) -> None:
    if (calls := _calls.get()) is not None:
        calls.append((space, points))


def traced_axes(call: Callable[[Array], object], points: Array) -> list[Axis | None]:
    """For each column of the points, the axis of a function that the call passes it to unchanged.

    Of several, it is the one of lowest degree, whose jumps are hardest to place.
    """
    token = _calls.set(calls := list[tuple[Space, Array]]())
    try:
        call(points)
    finally:
        _calls.reset(token)
    fed = [pair for space, x in calls for pair in zip(space.axes, x.T, strict=True)]
    fed.sort(key=lambda pair: (not pair[0].grid.level, pair[0].basis.size, -pair[0].grid.level))
    return [next((axis for axis, x in fed if np.array_equal(x, own)), None) for own in points.T]
