"""Bringing two functions onto the same variables, cells and tree."""

from __future__ import annotations

from dataclasses import replace
from math import ceil, isclose, log2
from typing import TYPE_CHECKING

import numpy as np

from qtt.functions.arguments import warn
from qtt.functions.broadcasting import broadcast, named_alike
from qtt.functions.layouts import is_interleaved, on_one_tree
from qtt.functions.regridding import in_polynomials, moved, refined, resampled
from qtt.network.surgery import Node, assembled, branch_of
from qtt.spaces.bases import Categories, Hermite, Legendre, Trigonometric
from qtt.spaces.cellwise import Spline, holding
from qtt.spaces.knots import KnotSplines
from qtt.spaces.quadrature import collocation
from qtt.spaces.space import Axis, Space
from qtt.spaces.variables import Variable

if TYPE_CHECKING:
    from qtt.functions.function import Function

# In these families a basis begins with the features of each smaller one, and holds their products.
FAMILIES = (Legendre, Hermite, Trigonometric, Categories)
FEW_STEPS = 128  # Each jump that is moved to other cells takes one more rank.


def aligned(f: Function, g: Function, for_product: bool = False) -> tuple[Function, Function]:
    """Both functions with equal variables, cells, outputs and trees.

    Their bases are equal too for a sum. For a product they are splines, or of one family.
    """
    if g.precision > f.precision:
        f = replace(f, precision=g.precision)
    if f.space == g.space and _is_closed(f, for_product) and f.network.tree == g.network.tree:
        return f, g
    counts = len(f.variables), len(g.variables)
    f, g = broadcast(*named_alike(f, g))
    trees = f.network.tree, g.network.tree
    f, g = same_outputs(*_same_variables(f, g))
    closed = _is_closed(f, for_product)
    for column in range(len(f.variables)):
        if not closed or f.space.axes[column] != g.space.axes[column]:
            f, g = _same_cells(f, g, column)
            if not for_product:
                f, g = _same_basis(f, g, column)
    # A tree that was chosen for a function suits it better than one that grew here.
    is_second = (counts[0], f.network.tree in trees) < (counts[1], g.network.tree in trees)
    options = [f.network.tree, g.network.tree][:: -1 if is_second else 1]
    first, second = on_one_tree(f, g, options)
    return f.with_network(first), g.with_network(second)


def _is_closed(f: Function, for_product: bool) -> bool:
    return not for_product or all(isinstance(axis.basis, FAMILIES) for axis in f.space.axes)


def are_splines(one: Axis, other: Axis) -> bool:
    """Whether two axes meet best in splines, as digits would never line up with their knots."""
    bases = one.basis, other.basis
    whole = one.grid == other.grid and not one.grid.level
    knotted = any(isinstance(basis, KnotSplines) for basis in bases)
    return whole and knotted and all(isinstance(basis, Spline) for basis in bases)


def _same_variables(f: Function, g: Function) -> tuple[Function, Function]:
    if not all(map(_agree, f.variables, g.variables)):
        first, second = (", ".join(v.describe() for v in each.variables) for each in (f, g))
        raise ValueError(
            f"The functions have different domains: {first} against {second}. Build both with the "
            "same variables and domain, or move one with qtt.interpolate(f, domain)."
        )
    return f, _with_variables(g, f.variables)


def _agree(one: Variable, other: Variable) -> bool:
    same_kind = (one.dates, one.categories) == (other.dates, other.categories)
    ends = zip(one.domain, other.domain, strict=True)
    return same_kind and all(isclose(a, b, rel_tol=1e-15) for a, b in ends)


def _with_variables(f: Function, variables: tuple[Variable, ...]) -> Function:
    axes = [replace(axis, variable=v) for axis, v in zip(f.space.axes, variables, strict=True)]
    return f.with_network(f.network, dict(enumerate(axes)))


def same_outputs(f: Function, g: Function) -> tuple[Function, Function]:
    outputs = max(f.outputs, g.outputs)
    if min(f.outputs, g.outputs) not in (1, outputs):
        raise ValueError(
            f"The functions have {f.outputs} and {g.outputs} outputs: pick some with f.output(k)."
        )
    return repeated(f, outputs), repeated(g, outputs)


def repeated(f: Function, outputs: int) -> Function:
    if f.outputs == outputs:
        return f
    top = [Node(np.ones((outputs, 1)), len(f.space.places)), Node(np.ones((1, 1, 1)))]
    network = assembled(branch_of(f.network) + top)
    return replace(f, space=Space(f.space.axes, outputs), network=network)


def _same_cells(f: Function, g: Function, column: int) -> tuple[Function, Function]:
    one, other = f.space.axes[column], g.space.axes[column]
    related = type(one.basis) is type(other.basis) and isinstance(one.basis, FAMILIES)
    if are_splines(one, other) or (related and one.grid == other.grid):
        return f, g
    if related and isinstance(one.basis, Hermite):
        return f, _restandardised(g, column, one)
    f, g = _same_box(in_polynomials(f, column), in_polynomials(g, column), column)
    level = max(each.space.axes[column].grid.level for each in (f, g))
    return refined(f, column, level), refined(g, column, level)


def is_stuck(axis: Axis) -> bool:
    """Whether an axis has too many jumps to be moved to other cells."""
    return axis.basis.size == 1 and axis.grid.count > FEW_STEPS


def _same_box(f: Function, g: Function, column: int) -> tuple[Function, Function]:
    grids = [each.space.axes[column].grid for each in (f, g)]
    if (grids[0].domain, grids[0].base) == (grids[1].domain, grids[1].base):
        return f, g
    # The function of higher degree is likely the smoother, and so the easier to move.
    by_degree = sorted((f, g), key=lambda each: each.space.axes[column].basis.size)
    for box in dict.fromkeys(each.space.axes[column].grid.domain for each in by_degree):
        if any(
            is_stuck(axis := each.space.axes[column]) and axis.grid.domain != box for each in (f, g)
        ):
            continue
        first, second = (
            each if (grid.domain, grid.base) == (box, 2) else moved(each, column, box)
            for each, grid in zip((f, g), grids, strict=True)
        )
        if first is not None and second is not None:
            return first, second
    widths = [np.ptp(grid.domain) / grid.count for grid in grids]
    # Interleaved digits may have no grouped form, so they stay, on cells that are made finer.
    pair, kept = [f, g], min((0, 1), key=lambda k: (not is_interleaved((f, g)[k]), widths[k]))
    finer = max(0, ceil(log2(widths[kept] / widths[1 - kept])))
    pair[kept] = refined(pair[kept], column, grids[kept].level + finer)
    pair[1 - kept] = resampled(pair[1 - kept], column, pair[kept].space.axes[column])
    warn_of_resampling(f.variables[column])
    return pair[0], pair[1]


def warn_of_resampling(variable: Variable) -> None:
    warn(
        f"The functions' cells along {variable.name} do not line up, so the coarser was "
        "resampled on the finer, which moves its jumps by up to one fine cell. To avoid that, "
        "compress both on one grid, or smooth values with degree=3."
    )


def _restandardised(f: Function, column: int, like: Axis) -> Function:
    """Hermite polynomials about another mean and standard deviation."""
    old = f.space.axes[column]
    nodes, to_coefficients = collocation(old.basis)
    mean, std = like.grid.domain[0], like.grid.domain[1] - like.grid.domain[0]
    change = to_coefficients @ old.features(mean + std * nodes, 0).T
    network = f.network.transformed({f.space.leaves[column][0]: change})
    return f.with_network(network, {column: replace(old, grid=like.grid)})


def _same_basis(f: Function, g: Function, column: int) -> tuple[Function, Function]:
    one, other = f.space.axes[column], g.space.axes[column]
    basis = max(one.basis, other.basis, key=lambda basis: basis.size)
    changes = [np.eye(basis.size, axis.basis.size) for axis in (one, other)]
    if are_splines(one, other):
        assert isinstance(one.basis, Spline) and isinstance(other.basis, Spline)
        basis = holding(one.basis, other.basis, max(one.basis.degree, other.basis.degree))
        nodes, to_coefficients = collocation(basis)
        changes = [to_coefficients @ axis.basis(nodes).T for axis in (one, other)]
    leaf, axes = f.space.leaves[column][-1], {column: replace(one, basis=basis)}
    other_leaf = g.space.leaves[column][-1]
    return (
        f.with_network(f.network.transformed({leaf: changes[0]}), axes),
        g.with_network(g.network.transformed({other_leaf: changes[1]}), axes),
    )
