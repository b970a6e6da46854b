"""How near the kernels of a fit come to this machine's arithmetic and memory."""

from functools import partial

import numpy as np

from benchmarks.report import table
from benchmarks.timing import seconds
from qtt.data.summaries.gauss import Partition
from qtt.kernels import banded, chain, tree

COUNT = 10**4
random = np.random.default_rng(0).random


def rate(amount, work):
    work()
    return amount / seconds(work, 0.3) / 1e9


def arithmetic():
    """Rows of a kernel, the operations that it needs, and a call."""
    for rank in (3, 8):
        pairs, messages = rank * (rank + 1) // 2, random((3, rank, COUNT))
        work = partial(tree.normal_equations, *messages, random((1, COUNT)))
        yield f"a tree's normal equations, rank {rank}", 2 * COUNT * (pairs**3 + rank**3), work
        work = partial(tree.contract, random((rank**2, rank, 1)), *messages[:2])
        yield f"a tree's message, rank {rank}", 2 * COUNT * rank**3, work
        moments = random((COUNT, rank)), random((COUNT, pairs)), random((COUNT, rank))
        groups = np.arange(COUNT), np.array([0, COUNT // 2, COUNT])
        work = partial(chain.normal_equations, *moments, *groups)
        yield f"a train's normal equations, rank {rank}", 2 * COUNT * (pairs**2 + rank**2), work
    rows = np.arange(COUNT) // 10, random((COUNT, 4)), random((COUNT, 2)), np.ones(COUNT)
    yield "a cubic spline's rotations", 108 * COUNT, partial(banded.triangularise, *rows, COUNT)


def shares():
    matrix = random((1000, 1000))
    peak = rate(2e9, lambda: matrix @ matrix)
    yield "a large matrix product", f"{peak:.3g} Gflop/s", 1.0
    for name, operations, work in arithmetic():
        yield name, f"{(own := rate(operations, work)):.3g} Gflop/s", own / peak

    x, y, weights, counts = columns = random((4, 10**7))
    peak = rate(columns.nbytes, columns.max)
    yield "reading memory", f"{peak:.3g} GB/s", 1.0
    cells = Partition(np.linspace(0, 1, 2**14 + 1), np.arange(2.0), np.zeros((2, 1)))
    own = rate(columns.nbytes, partial(cells.sums, x, y[:, None], weights, counts))
    yield "moments in 2¹⁴ cells", f"{own:.3g} GB/s", own / peak


if __name__ == "__main__":
    table(["work", "rate", "share of the machine's"], shares())
