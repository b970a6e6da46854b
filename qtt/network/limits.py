"""Refusing results that are too large for memory or for floating point."""

import numpy as np

from qtt.kernels.compiler import Array

MAX_ENTRIES = 2**28


class SizeError(ValueError):
    """A result would not fit in memory."""


class RankError(Exception):
    """A rank has passed the most that a trial was allowed."""


def check_size(entries: float) -> None:
    if entries > MAX_ENTRIES:
        raise SizeError(
            f"The result would hold {entries:.2g} numbers, over the limit of {MAX_ENTRIES:.2g}. "
            "Lower the ranks first, with f.round(tol)."
        )


def check_finite(*tensors: Array) -> None:
    for tensor in tensors:
        if not np.isfinite(tensor).all():
            raise OverflowError("The result overflows. Divide by a typical value first.")
