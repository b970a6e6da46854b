"""Processor time, less that spent on compiling kernels or loading them from the cache."""

from collections.abc import Callable
from time import process_time
from typing import TypeVar

from numba.core import event

T = TypeVar("T")


class _Compiling(event.Listener):
    """Numba holds its compiler's lock for both, and takes it again in nested calls."""

    def __init__(self) -> None:
        self.depth, self.seconds = 0, 0.0

    def on_start(self, _: event.Event) -> None:
        if self.depth == 0:
            self.seconds -= process_time()
        self.depth += 1

    def on_end(self, _: event.Event) -> None:
        self.depth -= 1
        if self.depth == 0:
            self.seconds += process_time()


def timed(job: Callable[[], T]) -> tuple[T, float]:
    with event.install_listener("numba:compiler_lock", _Compiling()) as compiling:
        start = process_time()
        result = job()
        return result, process_time() - start - compiling.seconds
