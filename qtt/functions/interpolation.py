"""A function from a callable, checked on fresh points."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from qtt.functions.arguments import ToleranceWarning, tolerance
from qtt.functions.bisection import FEWEST_MERGED, MOST_MERGED, Bisection, Hints
from qtt.functions.checking import Check
from qtt.functions.cross import Cross
from qtt.functions.function import Function
from qtt.functions.integrals import root_mean_square
from qtt.functions.sampler import Sampler
from qtt.kernels.compiler import Array, interruptible
from qtt.network.network import Network
from qtt.network.regraft import regraft
from qtt.network.surgery import Node, assembled, hanging
from qtt.spaces.checks import whole_number
from qtt.spaces.space import Space
from qtt.spaces.tree import Tree
from qtt.spaces.variables import read_points

ATTEMPTS = 6
NEW_HINTS = 8
PROBES = 12
NOISE_MARGIN = 4
MARGIN = 30  # Each step aims this far below the tolerance, as the errors of all steps add up.
CROSS_MARGIN = 100  # Interpolation between variables magnifies them further.
BEST_ACCURACY = 1e-15
SUSPECT = 30  # One miss of this many tolerances may be the foot of a narrow peak.
MOST_DOUBT = 10
ZERO_SEARCH = 64  # A function that seems to be zero is checked at this many times the points.
MAX_CHECKS = 2**24
MAX_NUMBERS = 2**27  # In the coordinates and values of all checks.
MAX_POINTS = 1000  # In several variables, where each pair of them is sampled.
TINY = np.finfo(float).tiny


@interruptible()
def interpolate(
    f: Callable[..., Any],
    domain: Any = (0.0, 1.0),
    tol: float = 1e-10,
    *,
    points: Any = None,
    checks: int = 8192,
    rng: Any = 0,
) -> Function:
    """A function of low ranks that approximates a callable, from few of its values.

    Parameters
    ----------
    f
        Takes an array of n points and gives n values, or an array (n, outputs). Several variables
        come as one argument each, or as the columns of a single array.
    domain
        A pair (a, b), one for each variable, or a dict from names to pairs.
    tol
        The relative error allowed, in L².
    points
        Places that must not be overlooked, such as the tops of very narrow peaks.
    checks
        At how many fresh random points each attempt is checked. More find narrower features;
        fewer suit a costly `f`.
    rng
        A seed or a `numpy.random.Generator`.

    Warns
    -----
    ToleranceWarning
        If the tolerance is not met. The message gives the error, and the best attempt is returned.

    Examples
    --------
    >>> f = interpolate(np.sqrt)
    >>> print(f"{f.integrate():.10f}")
    0.6666666667
    >>> g = interpolate(lambda x, y: np.sin(x + y), domain=[(0, np.pi), (0, np.pi / 2)])
    >>> print(f"{g.integrate():.9f}")
    2.000000000
    """
    sampler, tol, rng = Sampler(f, domain), tolerance(tol), np.random.default_rng(rng)
    checks = whole_number(checks, "checks", least=64, most=MAX_CHECKS)
    hints = _first_hints(sampler, points, checks, rng)
    noise = sampler.noise(_spread(sampler, PROBES, rng))
    floor = float(np.clip(NOISE_MARGIN * noise, BEST_ACCURACY, 0.9))
    least, best, missed = np.inf, None, hints[:0, :-1]
    for attempt in range(ATTEMPTS):
        accuracy = max(tol / MARGIN / 4**attempt, floor)
        aim = accuracy if len(sampler.variables) == 1 else max(accuracy / CROSS_MARGIN, floor)
        result, known, is_last = _attempt(sampler, aim, hints, rng, attempt)
        result = result.round(accuracy)
        # Earlier misses are checked again, or a narrow feature could be seen once and then lost.
        x = np.vstack([missed, _spread(sampler, checks, rng)[len(missed) :]])
        check = Check(sampler, x, result)
        worst, largest = _largest(x, check.misses, NEW_HINTS), check.misses.max()
        size = max(check.size(check.values), root_mean_square(result) / sampler.outputs**0.5, TINY)
        even = max(check.error() / size, TINY)
        if len(sampler.variables) > 1:
            check.zoom(result, max(tol, even) * size / 4, rng)
        error = max(check.error() / size, known)
        # If one corner held far more error than the even points saw, so may another.
        doubt = np.clip(check.error() / size, even, MOST_DOUBT * even) / even
        if doubt * error <= tol / 2 and largest <= SUSPECT * tol * size:
            return result
        stalled = attempt >= 2 and error > least / 2
        if best is not None:
            least = max(least, check.error(best) / size)
        if error <= least:
            best, least = result, error
        if stalled or is_last or max(known, floor) > max(tol, error / 10):
            break
        missed = np.vstack([missed, worst[:, :-1]])
        weightiest = _largest(check.x, check.weights * check.misses, NEW_HINTS)
        hints = np.unique(np.vstack([hints, worst, weightiest]), axis=0)
    if least > tol:
        warnings.warn(
            f"The relative error is about {least:.1e}, above tol={tol:g}, after "
            f"{sampler.evaluations} evaluations. f may be noisy, unbounded or of high rank: raise "
            "tol or narrow the domain, or use qtt.fit_select on samples of a noisy f.",
            ToleranceWarning,
            stacklevel=3,
        )
    assert best is not None
    return best


def _first_hints(sampler: Sampler, points: Any, checks: int, rng: np.random.Generator) -> Array:
    """The user's points and one where the function is large."""
    x = np.empty((0, len(sampler.variables)))
    if points is not None:
        x = read_points(sampler.variables, [points], "raise", tabular=False)[0]
    if len(x) > MAX_POINTS and len(sampler.variables) > 1:
        raise ValueError(
            f"points has {len(x)} rows, and the limit in several variables is {MAX_POINTS}. Name "
            "only the narrow features, or use qtt.fit_select on samples."
        )
    given, x = len(x), np.vstack([x, _spread(sampler, PROBES, rng)])
    values = np.abs(sampler(x))
    if checks > (most := MAX_NUMBERS // (x.shape[1] + sampler.outputs)):
        raise ValueError(f"With so many variables and outputs, checks must be at most {most}.")
    hints = np.column_stack([x, values.argmax(axis=1)])[:given]
    for _ in range(ZERO_SEARCH):
        if values.any():
            break
        values = np.abs(sampler(x := _spread(sampler, checks, rng)))
    if not values.any():
        warnings.warn(
            f"f is zero at all {sampler.evaluations} points tried. If it is not zero everywhere, "
            "say where with points=, or narrow the domain.",
            ToleranceWarning,
            stacklevel=4,
        )
    return np.vstack([hints, _largest(x, values, 1)])


def _attempt(
    sampler: Sampler, accuracy: float, hints: Array, rng: np.random.Generator, attempt: int
) -> tuple[Function, float, bool]:
    """An approximation, the relative error that it is known to have, and if a rank is full."""
    outputs = sampler.outputs
    if len(sampler.variables) > 1:
        cross = Cross(sampler, accuracy, hints, rng, attempt)
        return cross.run(), cross.error, cross.is_full

    def sample(which: Array, x: Array) -> Array:
        if outputs == 1:
            return sampler(x.reshape(-1, 1)).reshape(x.shape)
        points, inverse = np.unique(x, return_inverse=True)
        return sampler(points[:, None])[inverse, which]

    variable, wanted = sampler.variables[0], Hints(hints[:, 1].astype(int), hints[:, 0])
    # After a failure, cells are slower to be taken as alike.
    domain, fewest = variable.domain, min(FEWEST_MERGED * 8**attempt, MOST_MERGED // 2)
    pieces = Bisection(sample, outputs, domain, domain, accuracy, wanted, fewest).run()
    space = Space((pieces.axis(variable),), outputs)
    if outputs == 1:
        return Function(space, Network.from_cores(pieces.cores)), pieces.error, False
    top = [Node(np.eye(outputs), len(pieces.cores)), Node(np.eye(outputs)[:, :, None])]
    network = regraft(assembled(hanging(pieces.cores, int) + top), space.grouped(Tree(0)))
    return Function(space, network), pieces.error, False


def _spread(sampler: Sampler, count: int, rng: np.random.Generator) -> Array:
    """Random points with one in each of `count` equal slices of every variable."""
    slices = rng.permuted(np.arange(count)[:, None].repeat(len(sampler.variables), 1), axis=0)
    return sampler.placed((slices + rng.random(slices.shape)) / count)


def _largest(x: Array, sizes: Array, count: int) -> Array:
    """The points with the largest `sizes`, each followed by the output at which it is."""
    rows = np.argpartition(-sizes.max(axis=1), count)[:count]
    return np.column_stack([x[rows], sizes[rows].argmax(axis=1)])
