"""Elementwise maps of functions: NumPy's ufuncs, division and any power."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from math import prod
from typing import Any

import numpy as np

from qtt.functions.alignment import aligned
from qtt.functions.approximation import Approximation
from qtt.functions.arithmetic import numbers
from qtt.functions.broadcasting import broadcast, named_alike, names
from qtt.functions.checking import default_checks
from qtt.functions.function import Function
from qtt.functions.grids import MAX_DENSE, allowed_error, cell_values, train_of
from qtt.functions.integrals import root_mean_square
from qtt.functions.layouts import is_interleaved
from qtt.functions.peaks import landmarks
from qtt.functions.sampler import Sampler
from qtt.functions.simplification import tidy
from qtt.functions.windows import window_of
from qtt.kernels.compiler import Array, interruptible
from qtt.network.network import apply
from qtt.spaces.bases import Legendre
from qtt.spaces.quadrature import collocation
from qtt.spaces.space import Space

EXACT: dict[np.ufunc, Callable[..., Any]] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.power: operator.pow,
    np.equal: operator.eq,
    np.not_equal: operator.ne,
    np.negative: operator.neg,
    np.positive: lambda f: f,
    np.square: lambda f: f * f,
    np.conjugate: lambda f: f.conj(),
}
ELEMENTWISE = (np.angle, np.clip, np.i0, np.sinc)
FINEST = 1e-12
UNSTATED = (1e-10, 1e-6)  # For operands of no stated precision: of up to 2 variables, and more.
LEEWAY = 10  # A tighter aim would spend its ranks on the operands' own errors.
DEGREES = (1, 2, 4)  # On a grid, these times the operands' own are tried.
FEW_CELLS = 2**8  # Fewer are better split where they need it.


def by_ufunc(ufunc: np.ufunc, method: str, operands: Sequence[Any], options: dict[str, Any]) -> Any:
    if method != "__call__" or options or ufunc.signature:
        return NotImplemented
    if ufunc in EXACT:  # A list does not hand the operation back to NumPy.
        return EXACT[ufunc](*(x if callable(x) else np.asarray(x).tolist() for x in operands))
    if ufunc.nout > 1:
        return tuple(mapped(lambda *x, k=k: ufunc(*x)[k], operands) for k in range(ufunc.nout))
    return mapped(ufunc, operands)


def by_function(call: Any, operands: Sequence[Any], options: dict[str, Any]) -> Any:
    """NumPy's elementwise functions that are no ufuncs are maps too. The rest run as usual."""
    if call not in ELEMENTWISE:
        return call.__wrapped__(*operands, **options)
    given = inspect.signature(call).bind(*operands, **options).arguments
    functions = {name: x for name, x in given.items() if isinstance(x, Function)}
    return mapped(
        lambda *x: call(**given | dict(zip(functions, x, strict=True))), [*functions.values()]
    )


@interruptible()
def mapped(
    rule: Callable[..., Any],
    operands: Sequence[Any],
    tol: float | None = None,
    max_rank: int | None = None,
) -> Function:
    """``rule(*operands)`` for functions and numbers, by default to the functions' precision."""
    given = [tidy(x) for x in operands if isinstance(x, Function)]
    like = reduce(lambda f, g: broadcast(*named_alike(f, g))[0], given)
    functions = [broadcast(*named_alike(like, f))[1] for f in given]
    precision = max(f.precision for f in functions)
    slack = LEEWAY * max(precision, FINEST) * root_mean_square(functions[0])

    def compute(values: Sequence[Array]) -> Array:
        own = iter(values)
        x = [next(own) if isinstance(each, Function) else numbers(like, each) for each in operands]
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            result = np.asarray(rule(*x)) + 0.0
            # An error must not take a function out of the rule's range, as at √0 or arcsin 1.
            for step in (slack, -slack) if len(values) == 1 else ():
                if np.isnan(result).any():
                    near = rule(*(each + step if each is values[0] else each for each in x))
                    result = np.where(np.isnan(result), near, result)
        return result

    result = _on_a_grid(compute, functions, max(tol or precision, FINEST))
    if result is None:
        tol = tol or LEEWAY * max(precision or UNSTATED[len(like.variables) > 2], FINEST)
        result = _interpolated(compute, functions, min(tol, 0.1), max_rank)
    elif max_rank is not None:
        result = result.round(0, max_rank)
    precision = max(precision, result.precision)
    return replace(result, outside=like.outside, tabular=like.tabular, precision=precision)


def _on_a_grid(
    compute: Callable[..., Array], functions: list[Function], tol: float
) -> Function | None:
    """The map of all values in all cells, if they are few and a polynomial in each will do."""
    sizes = [prod(f.space.sizes) for f in functions]
    axes = [axis for f in functions for axis in f.space.axes]
    is_smooth = any(axis.basis.size > 1 for axis in axes)
    cells = max(prod(axis.grid.count for axis in f.space.axes) for f in functions)
    if max(sizes) > MAX_DENSE or not all(isinstance(axis.basis, Legendre) for axis in axes):
        return None
    if is_smooth and (cells < FEW_CELLS or len({f.space for f in functions}) > 1):
        return None
    like = reduce(lambda f, g: aligned(f, g)[0], functions)
    functions = [aligned(like, f)[1] for f in functions]
    for factor in DEGREES:
        bases = [
            Legendre(a.basis.size * factor + 2 if a.basis.size > 1 else 0) for a in like.space.axes
        ]
        axes = [replace(a, basis=basis) for a, basis in zip(like.space.axes, bases, strict=True)]
        space = Space(tuple(axes), like.outputs)
        if prod(space.sizes) > MAX_DENSE or max(basis.size for basis in bases) > 40:
            break
        values = compute([_at_nodes(f, space) for f in functions])
        if not np.isfinite(values).all():
            if is_smooth:  # It may be so only past the domain.
                break
            raise ValueError(
                f"The result is {values[~np.isfinite(values)][0]} in some cells. Keep the operand "
                "in range first, as with abs(f) or np.maximum(f, least)."
            )
        error, tails = allowed_error(values, tol), 0.0
        for column, axis in enumerate(axes):
            if (size := axis.basis.size) > 1:
                blocks = values.reshape(
                    *values.shape[:column], -1, size, *values.shape[column + 1 :]
                )
                blocks = apply(collocation(axis.basis)[1], blocks, column + 1)
                tails += allowed_error(blocks.take([-2, -1], column + 1), 1.0)
                values, error = blocks.reshape(values.shape), error / size**0.5
        if tails <= error / 2:
            return Function(
                space,
                train_of(values[..., 0] if like.outputs == 1 else values, space, error / 2),
                precision=tol,
            )
    return None


def _at_nodes(f: Function, space: Space) -> Array:
    """The values at the nodes of each cell up to the domain's end, with an axis for outputs."""
    axes = zip(f.space.axes, space.axes, space.leaves, strict=True)
    matrices = {leaves[-1]: a.basis(collocation(b.basis)[0]).T for a, b, leaves in axes}
    values = cell_values(replace(f, space=space, network=f.network.transformed(matrices)))
    values = values[tuple(slice((window_of(a).last + 1) * a.basis.size) for a in space.axes)]
    return values if f.outputs > 1 else values[..., None]


def _interpolated(
    compute: Callable[..., Array], functions: list[Function], tol: float, max_rank: int | None
) -> Function:
    variables = functions[0].variables
    for f in functions:
        for name, own, first in zip(names(f), f.variables, variables, strict=True):
            if not np.isfinite(own.domain).all():
                raise ValueError(f"{name} is unbounded: use qtt.interpolate on a bounded domain.")
            if not np.allclose(own.domain, first.domain, 1e-15, 0):
                raise ValueError(
                    f"The functions have different domains: {first.describe()} against "
                    f"{own.describe()}. Move one with qtt.interpolate(f, domain)."
                )

    def call(points: Array) -> Array:
        return compute([f.values(points).reshape(len(points), -1) for f in functions])

    sampler, rng = Sampler(call, variables), np.random.default_rng(0)
    sampler.prepare(rng)
    spots = sampler.shares(
        np.vstack([landmarks(f.output(k)) for f in functions for k in range(min(f.outputs, 8))])
    )
    digits = "interleaved" if all(map(is_interleaved, functions)) else None
    checks = default_checks(len(variables))
    return Approximation(sampler, tol, checks, spots[:0], spots, rng, max_rank, digits).run()
