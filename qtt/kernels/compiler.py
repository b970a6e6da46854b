"""How kernels are compiled.

Python must not call a kernel whose name begins with an underscore.
"""

import gc
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numba
import numpy as np
from numba.core.caching import FunctionCache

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


class _Cache(FunctionCache):
    """numba stamps an entry with its own file alone, and fails if it cannot write one."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = _stamp(Path(function.__code__.co_filename))

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except OSError:
            with suppress(OSError):
                self.flush()  # The index is written first, and may name an older kernel's code.


@cache
def _stamp(path: Path) -> bytes:
    """A digest of a file of kernels, and of those that it imports."""
    source = path.read_bytes()
    names = re.findall(rb"^from qtt\.kernels\.(\w+)", source, re.MULTILINE)
    imported = (_stamp(Path(__file__).with_stem(name.decode())) for name in names)
    return sha256(source + b"".join(imported)).digest()


def _compile(function: Kernel, fastmath: bool | set[str]) -> Any:
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": fastmath}
    # Only kernels call a private one, and an entry from Python takes long to compile.
    options |= {"no_cfunc_wrapper": True, "no_cpython_wrapper": function.__name__.startswith("_")}
    dispatcher = numba.njit(**options)(function)
    if dispatcher is function:  # NUMBA_DISABLE_JIT is set.
        return np.errstate(all="ignore")(function)
    with suppress(RuntimeError, OSError):  # A read-only install may have nowhere to cache.
        dispatcher._cache = _Cache(function)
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
