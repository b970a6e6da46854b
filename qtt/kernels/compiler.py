"""How kernels are compiled.

Kernels that call each other share a file, as numba's cache misses changes in another one.
Python must not call a kernel whose name begins with an underscore.
"""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeAlias, TypeVar

import numba
import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Kernel = TypeVar("Kernel", bound=Callable[..., Any])


def plain(array: Array) -> Array:
    """A writable C-ordered float64 array. With any other layout a kernel would compile again."""
    array = np.asarray(array, float, "C")
    return array if array.flags.writeable else array.copy()


def kernel(function: Kernel) -> Kernel:
    """Compile with sums free to be reordered, which lets them vectorise and keeps NaN intact."""
    return _compile(function, fastmath={"reassoc", "contract"})


def strict_kernel(function: Kernel) -> Kernel:
    """Compile with every operation rounded exactly as written."""
    return _compile(function, fastmath=False)


@contextmanager
def interruptible() -> Iterator[None]:
    """numba reports Ctrl-C as a SystemError if it comes while a kernel hands back its arrays."""
    try:
        yield
    except SystemError as error:
        cause: BaseException | None = error
        while isinstance(cause, SystemError):
            cause = cause.__cause__
        raise (cause if isinstance(cause, KeyboardInterrupt) else error) from None


def _compile(function: Kernel, fastmath: bool | set[str]) -> Any:
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": fastmath}
    # Only kernels call a private one, and an entry from Python takes long to compile.
    options |= {"no_cfunc_wrapper": True, "no_cpython_wrapper": function.__name__.startswith("_")}
    dispatcher = numba.njit(**options)(function)
    with suppress(RuntimeError):  # A read-only install may have nowhere to cache.
        dispatcher.enable_caching()
    dispatcher.compile = _without_collection()(dispatcher.compile)
    return dispatcher


@contextmanager
def _without_collection() -> Iterator[None]:
    """numba makes so many objects that collecting garbage would be a tenth of its time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
