"""SciPy's BLAS and LAPACK, called from kernels. Through `np.linalg` they take seconds to compile.

A routine takes one tuple of its Fortran arguments. To Fortran, a C-ordered matrix is transposed.
"""

import ctypes
from functools import partial
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba.core import cgutils, config, types
from numba.extending import get_cython_function_address, intrinsic

from qtt.kernels.compiler import Array, kernel

# As NumPy's integers these are no literals to numba, which would compile a kernel for each.
PLAIN, TRANSPOSED, UPPER = np.array([*b"NTU"], np.int64)
AB, AT_B, A_BT = (PLAIN, PLAIN), (TRANSPOSED, PLAIN), (PLAIN, TRANSPOSED)


def _address(library: str, name: str) -> int:
    return int(get_cython_function_address(f"scipy.linalg.cython_{library}", name))


def _call(address: int, arguments: tuple[Any, ...]) -> None:
    """Call a routine from Python."""
    arrays = [
        own
        if isinstance(own, np.ndarray)
        else np.array(own, "f8" if isinstance(own, float) else "i4")
        for own in arguments
    ]
    routine = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * len(arrays))(address)
    routine(*(array.ctypes.data for array in arrays))


def _check_integers() -> None:
    """LAPACK writes its version as three integers, which shows how wide they are."""
    version = np.full((3, 2), -1, np.int32)
    _call(_address("lapack", "ilaver"), tuple(version))
    if (version[:, 1] != -1).any():
        raise ImportError(
            "This SciPy was built with 64-bit BLAS integers, and qtt needs 32-bit ones. "
            "Install a standard build of SciPy, from PyPI or conda-forge."
        )


def _routine(library: str, name: str) -> Any:
    if config.DISABLE_JIT:  # type: ignore[attr-defined]
        return partial(_call, _address(library, name))
    # Cached machine code can hold a symbol's name, but not its address.
    symbol = f"qtt_{name}"
    binding.add_symbol(symbol, _address(library, name))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointers = [
            builder.bitcast(_pointer(context, builder, kind, value), cgutils.voidptr_t)
            for kind, value in zip(
                signature.args[0], cgutils.unpack_tuple(builder, values[0]), strict=True
            )
        ]
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] * len(pointers))
        builder.call(cgutils.get_or_insert_function(builder.module, kind, symbol), pointers)

    return intrinsic(lambda _, arguments: (types.void(arguments), generate))


def _pointer(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, types.Array):
        return context.make_array(kind)(context, builder, value).data
    if isinstance(kind, types.Integer):
        value = context.cast(builder, value, kind, types.int32)
    return cgutils.alloca_once_value(builder, value)


_check_integers()
dgemm, dtrmm, dtrsm = (_routine("blas", name) for name in ("dgemm", "dtrmm", "dtrsm"))
dpotrf, dtrtri = _routine("lapack", "dpotrf"), _routine("lapack", "dtrtri")
dgeqrf, dorgqr, dposv = (_routine("lapack", name) for name in ("dgeqrf", "dorgqr", "dposv"))


@kernel
def product(first: Array, second: Array, forms: tuple[int, int]) -> Array:
    """The product of two C-ordered matrices, each `PLAIN` or `TRANSPOSED`. Neither is empty."""
    rows, inner = first.shape if forms[0] == PLAIN else (first.shape[1], len(first))
    columns = second.shape[1] if forms[1] == PLAIN else len(second)
    result = np.empty((rows, columns))
    sizes = (forms[1], forms[0], columns, rows, inner)
    dgemm((*sizes, 1.0, second, second.shape[1], first, first.shape[1], 0.0, result, columns))
    return result
