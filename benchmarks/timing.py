"""Timing one call."""

from collections.abc import Callable
from time import perf_counter

from threadpoolctl import threadpool_limits


def seconds(work: Callable[[], object], budget: float = 1.0) -> float:
    """The least time of a few calls on one BLAS thread. A call over `budget` is not repeated.

    Compile first: call anything slow once on a small input.
    """
    times: list[float] = []
    with threadpool_limits(1):
        while sum(times) < budget and len(times) < 1000:
            start = perf_counter()
            work()
            times.append(perf_counter() - start)
    return min(times)
