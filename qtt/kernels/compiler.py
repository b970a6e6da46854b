"""How kernels are compiled.

Kernels that call each other share a file, as numba's cache misses changes in another one.
"""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import numba
import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Kernel = TypeVar("Kernel", bound=Callable[..., Any])


def plain(array: Array) -> Array:
    """A writable C-ordered float64 array. With any other layout a kernel would compile again."""
    return np.require(array, float, ["C", "W"])


def kernel(function: Kernel) -> Kernel:
    """Compile with sums free to be reordered, which lets them vectorise and keeps NaN intact."""
    return _compile(function, fastmath={"reassoc", "contract"})


def strict_kernel(function: Kernel) -> Kernel:
    """Compile with every operation rounded exactly as written."""
    return _compile(function, fastmath=False)


def _compile(function: Kernel, fastmath: bool | set[str]) -> Any:
    options: dict[str, Any] = {"nogil": True, "no_cfunc_wrapper": True, "error_model": "numpy", "fastmath": fastmath}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # A read-only install has nowhere to cache.
        return numba.njit(**options)(function)
