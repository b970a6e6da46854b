"""Holding BLAS to one thread: small solves are slower on several, and fits bring their own."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from queue import SimpleQueue
from threading import Event, Lock, Thread
from typing import Any

import scipy.linalg  # noqa: F401  Only the libraries that are loaded can be limited.
from threadpoolctl import ThreadpoolController


class SharedLimit:
    """Most BLAS libraries have one limit for the process, so the last fit to end lifts it.

    threadpoolctl lets only the thread that set a limit lift it, so one is kept for that alone.
    """

    def __init__(self) -> None:
        self.lock, self.holders = Lock(), 0

    def __enter__(self) -> None:
        with self.lock:
            if not self.holders:
                limits: SimpleQueue[Any] = SimpleQueue()
                self.lifted = Event()
                self.keeper = Thread(target=_keep, args=(limits, self.lifted), daemon=True)
                self.keeper.start()
                self.limit = limits.get()
            self.holders += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.holders -= 1
            if not self.holders:
                self.lifted.set()
                self.keeper.join()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    # The second limit serves libraries that have one for each thread, such as MKL.
    with _shared, _threaded_libraries().limit(limits=1):
        yield


def _threaded_libraries() -> ThreadpoolController:
    """Those at one thread are left alone: to restore that later would outlast another's limit."""
    libraries = _controller().lib_controllers
    return _controller().select(filepath=[own.filepath for own in libraries if own.num_threads > 1])


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def _keep(limits: SimpleQueue[Any], lifted: Event) -> None:
    try:
        with _threaded_libraries().limit(limits=1) as limit:
            limits.put(limit)
            lifted.wait()
    finally:
        limits.put(None)  # The fit must not wait for ever.


def _after_fork() -> None:
    """The parent's fits do not go on in a child."""
    global _shared
    if _shared.holders:
        with _shared.limit:  # Leaving a limit restores what it found.
            pass
    _shared = SharedLimit()


_shared = SharedLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
