"""A function from a callable, checked on fresh points."""

from collections.abc import Callable
from typing import Any

import numpy as np

from qtt.execution.executor import progress_bar
from qtt.functions.approximation import Approximation
from qtt.functions.arguments import rank_cap, tolerance
from qtt.functions.callables import as_array_call
from qtt.functions.checking import default_checks
from qtt.functions.function import Function
from qtt.functions.layouts import read_digits
from qtt.functions.sampler import Sampler
from qtt.kernels.compiler import interruptible
from qtt.spaces.checks import whole_number
from qtt.spaces.variables import read_points

MAX_CHECKS = 2**24
MAX_NUMBERS = 2**27  # In the coordinates and values of all checks.
MAX_POINTS = 1000  # In several variables, where each pair of them is sampled.
LEAST_BUDGET = 100


@interruptible()
def interpolate(
    f: Callable[..., Any],
    domain: Any = (0.0, 1.0),
    tol: float = 1e-10,
    *,
    points: Any = None,
    checks: int | None = None,
    max_rank: int | None = None,
    budget: int | None = None,
    digits: str | None = None,
    progress: bool | None = None,
    rng: Any = 0,
) -> Function:
    """A function of low ranks that approximates a callable, from few of its values.

    Parameters
    ----------
    f
        Takes an array of n points and gives n real or complex values, or an array (n, outputs).
        Several variables come as one argument each, as in ``f(x, y)`` or ``f(*x)``, or as the
        columns of a single array.
    domain
        A pair (a, b), one for each variable, or a dict from names to pairs.
    tol
        The relative error allowed, in L², for each output.
    points
        Places that must not be overlooked, such as the tops of very narrow peaks.
    checks
        At how many fresh random points each attempt is checked. More find narrower features.
        The default is 8192, and 32,768 in two or three variables.
    max_rank, budget
        Caps on the result's ranks, and on the number of points at which `f` is evaluated.
        A small budget pays for fewer checks, and so may miss narrow features.
    digits
        ``"grouped"`` variable by variable, or ``"interleaved"`` from coarse to fine. By default,
        whichever stores less.
    progress
        Whether to show the count of evaluations. By default it appears if the work is long.
    rng
        A seed or a `numpy.random.Generator`.

    Returns
    -------
    Function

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
    call, variables = as_array_call(f, domain)
    tol, max_rank, digits = tolerance(tol), rank_cap(max_rank), read_digits(digits)
    limit = np.inf if budget is None else whole_number(budget, "budget", least=LEAST_BUDGET)
    count = (
        default_checks(len(variables))
        if checks is None
        else whole_number(checks, "checks", 64, MAX_CHECKS)
    )
    named = np.empty((0, len(variables)))
    if points is not None:
        named = read_points(variables, [points], "raise", tabular=False)[0]
    if len(named) > MAX_POINTS and len(variables) > 1:
        raise ValueError(
            f"points has {len(named)} rows, and the limit in several variables is {MAX_POINTS}. "
            "Name only the narrow features, or use qtt.fit_select on samples."
        )
    if len(named) > limit / 8:
        raise ValueError(f"With {len(named)} points, budget must be at least {8 * len(named)}.")
    with progress_bar(progress, "qtt: interpolating for {elapsed}, evaluations: {n}") as bar:
        sampler, rng = Sampler(call, variables, limit, bar.update), np.random.default_rng(rng)
        sampler.prepare(rng)
        if count > (most := MAX_NUMBERS // (len(variables) + sampler.outputs)):
            raise ValueError(f"With so many variables and outputs, checks must be at most {most}.")
        shares, is_stepped = sampler.shares(named), max_rank is not None or budget is not None
        return Approximation(
            sampler, tol, count, shares, shares[:0], rng, max_rank, digits, is_stepped
        ).run()
