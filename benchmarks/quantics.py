"""Transforms and products at level 30, beside seemps: ``python -m benchmarks.quantics``.

Each row runs seemps first, and then asks qtt for ever tighter tolerances until its error is no
larger. A ratio is seemps's time over qtt's.
"""

from functools import partial

import numpy as np
from seemps.qft import iqft, qft, qft_flip
from seemps.state import DEFAULT_STRATEGY, MPS, Simplification, simplify

import qtt
from benchmarks.report import table
from benchmarks.timing import seconds

LEVEL, TOL = 30, 1e-10
COUNT = 2**LEVEL
STRATEGY = DEFAULT_STRATEGY.replace(
    tolerance=TOL**2, simplification_tolerance=TOL**2, simplify=Simplification.CANONICAL_FORM
)
CELLS = np.random.default_rng(0).integers(COUNT, size=4000) / COUNT


def staircase(f):
    return qtt.Function.from_cores(qtt.interpolate(f, tol=2e-12).to_cores(level=LEVEL)).round(1e-12)


def packet(x, width=0.02, cycles=1000, centre=0.5):
    return np.exp(-np.pi * ((x - centre) / width) ** 2 + 2j * np.pi * cycles * x)


def error(f, x, expected):
    return float(np.linalg.norm(f(x) - expected) / np.linalg.norm(expected))


def compared(name, ours, theirs, their_function, x, expected, our_x=None):
    target = error(their_function(theirs()), x, expected)
    for tol in 10.0 ** np.arange(-8, -14.1, -0.5):
        if (reached := error(ours(tol=tol), x if our_x is None else our_x, expected)) <= target:
            break
    mine, peer = seconds(partial(ours, tol=tol)), seconds(theirs)
    return name, reached, target, 1e3 * mine, 1e3 * peer, peer / mine


def transform():
    f, k = staircase(packet), np.arange(700, 1301)
    state = MPS(f.to_cores())
    expected = COUNT * 0.02 * np.exp(-np.pi * (0.02 * (k - 1000)) ** 2) * (-1.0) ** k
    return compared(
        "dft of a wave packet",
        f.dft,
        lambda: qft_flip(qft(state, STRATEGY)),
        lambda result: qtt.Function.from_cores(result) * COUNT**0.5,
        k / COUNT,
        expected,
    )


def convolution():
    f, g = staircase(partial(packet, cycles=40)), staircase(partial(packet, cycles=0, centre=0.2))
    one, other, x = (
        MPS(f.to_cores()),
        MPS(g.to_cores()),
        0.6 + np.floor(0.2 * COUNT * CELLS) / COUNT,
    )
    x = np.floor(x * COUNT) / COUNT
    gain = 0.02 / 2**0.5 * np.exp(-np.pi * 0.8**2 / 2 + 2j * np.pi * 40 * 0.5)
    expected = gain * packet(x - 0.7, 0.02 * 2**0.5, 20, 0)

    def theirs():
        spectra = [qft_flip(qft(state, STRATEGY)) for state in (one, other)]
        return qft_flip(iqft(simplify(spectra[0] * spectra[1], STRATEGY), STRATEGY))

    def their_function(result):
        return qtt.Function.from_cores(result) / COUNT**0.5

    # The sum over cells is the convolution of the staircases at each cell's right edge.
    ours = partial(f.convolve, g, periodic=True)
    return compared("convolution", ours, theirs, their_function, x, expected, x + 1 / COUNT)


def product(rank, highest):
    """Sums of waves, with frequencies up to `highest`."""
    rng, factors = np.random.default_rng(rank), []
    for _ in range(2):
        k, phases = rng.uniform(0, highest, rank // 2), rng.uniform(0, 7, rank // 2)
        turns = [np.exp(2j * np.pi * np.outer([0, 2.0**-j], k)) for j in range(1, LEVEL + 1)]
        cores = [np.eye(len(k))[:, None] * turn for turn in turns]
        cores[0] = np.tensordot(np.exp(1j * phases), cores[0], 1)[None]
        cores[-1] = cores[-1].sum(axis=2, keepdims=True)
        factors.append(qtt.Function.from_cores(cores).real.round(1e-12))
    (f, g), (one, other) = factors, (MPS(each.to_cores()) for each in factors)
    return compared(
        f"product at rank {f.network.largest_rank}",
        partial(f.multiply, g),
        lambda: simplify(one * other, STRATEGY),
        qtt.Function.from_cores,
        CELLS,
        f(CELLS) * g(CELLS),
    )


def ridge():
    def f(x, y):
        return np.exp(-(((x - y) / 1e-3) ** 2))

    work, rng = partial(qtt.interpolate, f, tol=1e-8, progress=False), np.random.default_rng(0)
    x = np.column_stack([CELLS, (CELLS + rng.uniform(-5e-3, 5e-3, len(CELLS))).clip(0, 1)])
    found = work()
    return error(found, x, f(*x.T)), found.network.largest_rank, 1e3 * seconds(work)


def rows():
    yield transform()
    yield convolution()
    yield product(30, 1000)
    yield product(60, 2000)


if __name__ == "__main__":
    table(["work", "error", "seemps's", "qtt, ms", "seemps, ms", "ratio"], rows())
    table(["error on the ridge of width 1e-3, at tol 1e-8", "rank", "ms"], [ridge()])
