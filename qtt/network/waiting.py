"""Letting Ctrl-C through while a large tensor is in LAPACK, which would not return for it."""

from collections.abc import Callable
from concurrent import futures
from concurrent.futures import Future, wait
from contextvars import copy_context
from functools import wraps
from threading import current_thread, main_thread
from typing import Any, TypeVar, cast

from qtt.kernels.compiler import Array

LARGE = 2**19  # A factorisation of fewer numbers takes well under a second.

Result = TypeVar("Result")
Work = TypeVar("Work", bound=Callable[..., Any])


def stoppable(work: Work) -> Work:
    """The same function, which runs `aside` if its first argument is large."""

    @wraps(work, updated=())
    def run(tensor: Array, *others: Any) -> Any:
        return work(tensor, *others) if tensor.size < LARGE else aside(work, tensor, *others)

    return cast(Work, run)


def aside(work: Callable[..., Any], *arguments: Any) -> Any:
    """Wait for a call on another thread. After Ctrl-C, that one call ends in the background."""
    # Ctrl-C reaches only the main thread, and once that has ended no pool takes work.
    if current_thread() is not main_thread() or not main_thread().is_alive():
        return work(*arguments)
    pool = futures.ThreadPoolExecutor(1)
    try:
        return awaited(pool.submit(copy_context().run, work, *arguments))
    finally:
        pool.shutdown(wait=False)


def awaited(future: Future[Result]) -> Result:
    """A wait with no timeout sleeps through a Ctrl-C that the system hands to another thread."""
    while not future.done():
        wait([future], timeout=0.1)
    return future.result()
