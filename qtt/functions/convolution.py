"""Convolution, by an operator that adds the numbers of two cells digit by digit.

Its rank is 2, for the carry (Kazeev, Khoromskij and Tyrtyshnikov, 2013). Two polynomials on cells
i and j give one on each of the cells i + j and i + j + 1, so the first carry comes from them.
"""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache, reduce
from math import ceil, floor, log2, ulp
from typing import TYPE_CHECKING

import numpy as np

from qtt.functions.alignment import is_stuck, same_outputs, warn_of_resampling
from qtt.functions.broadcasting import broadcast, named_alike, names
from qtt.functions.layouts import on_one_tree
from qtt.functions.regridding import at_level, in_binary, moved, resampled
from qtt.functions.simplification import KEPT_DEGREE, rounded, tidy
from qtt.functions.windows import cell_width, cut_off, is_plain, window_of
from qtt.kernels.cells import legendre
from qtt.kernels.compiler import Array
from qtt.network.algebra import add
from qtt.network.operators import Operator, operate
from qtt.network.sketching import contracted
from qtt.network.surgery import Node, assembled, branch_of, without
from qtt.spaces.bases import Legendre, gauss_rule
from qtt.spaces.space import Axis
from qtt.spaces.tensorization import Tensorization, largest_level

if TYPE_CHECKING:
    from qtt.functions.function import Function

ROUNDING = 32  # Places that differ by so many floating-point steps are the same.
# Whether a + b + the carry in gives a digit and a carry out: (carry out, digit, a, b, carry in).
ADDER = np.fromfunction(lambda out, d, a, b, c: 1.0 * (a + b + c == 2 * out + d), (2,) * 5)


def convolve(f: Function, g: Function, periodic: bool, tol: float) -> Function:
    f, g = named_alike(tidy(f), tidy(g))
    if set(names(f)) != set(names(g)):
        raise ValueError(f"convolve needs the same variables, not {names(f)} and {names(g)}.")
    f, g = same_outputs(*broadcast(f, g))
    periods, wrapped = f.variables, []
    for column in range(len(periods)):
        f, g = (in_binary(each, column, "convolution") for each in (f, g))
        f, g = _commensurate(f, g, column)
        wrapped.append(periodic and _wraps(f.space.axes[column], g.space.axes[column]))
        # Folding shifts by whole cells, so the period must be known to rounding.
        f, g = _on_the_sum(f, g, column, wrapped[-1], 0.0 if periodic else tol)
    network, matrix = on_one_tree(f, g, [f.network.tree, g.network.tree])
    axes, rows, guess = {}, dict[int, int](), network.largest_rank + matrix.largest_rank
    matrix, network = matrix.baring(network.bare), network.baring(matrix.bare)
    for column, (one, other) in enumerate(zip(f.space.axes, g.space.axes, strict=True)):
        leaves, sizes = f.space.leaves[column], (one.basis.size, other.basis.size)
        matrix = operate(matrix, _adder(leaves, *sizes, wrapped[column]))
        matrix = matrix.scaled(one.grid.domain[1] - one.grid.domain[0])
        axes[column] = replace(one, basis=Legendre(sum(sizes) - 1))
        rows |= dict.fromkeys(leaves[:-1], 2) | {leaves[-1]: sum(sizes)}
    folded = [column for column, done in enumerate(wrapped) if periodic and not done]
    is_last = not folded and all(axis.basis.size <= KEPT_DEGREE + 1 for axis in axes.values())
    network = contracted(matrix.tensors, network, rows, tol if is_last else tol / 30, None, guess)
    result = replace(f, precision=max(f.precision, g.precision, tol)).with_network(network, axes)
    for column in folded:
        result = _folded(tidy(result), column, periods[column].domain)
    return result if is_last else rounded(result, 0.9 * tol)


def _slack(*axes: Axis) -> float:
    return ROUNDING * max(ulp(end) for axis in axes for end in axis.grid.domain)


def _width(axis: Axis) -> float:
    return axis.grid.domain[1] - axis.grid.domain[0]


def _commensurate(f: Function, g: Function, column: int) -> tuple[Function, Function]:
    """The same functions on boxes whose widths differ by a power of 2."""
    pair, axes = [f, g], [each.space.axes[column] for each in (f, g)]
    narrow, wide = sorted(axes, key=_width)
    if abs(
        _width(wide) / 2 ** round(log2(_width(wide) / _width(narrow))) - _width(narrow)
    ) <= _slack(narrow):
        return f, g

    def box(k: int) -> tuple[float, float]:
        (low, high), unit = axes[k].variable.domain, _width(axes[1 - k])
        return low, low + unit * 2.0 ** ceil(log2((high - low) / unit))

    # The function of higher degree is likely the smoother, and so the easier to move.
    for k in sorted((0, 1), key=lambda k: (-axes[k].basis.size, axes[k].grid.count)):
        if not is_stuck(axes[k]) and (result := moved(pair[k], column, box(k))) is not None:
            pair[k] = result
            return pair[0], pair[1]
    k = int(cell_width(axes[1]) > cell_width(axes[0]))
    grid = Tensorization(round(log2(np.ptp(box(k)) / cell_width(axes[1 - k]))), 2, box(k))
    pair[k] = resampled(pair[k], column, replace(axes[k], grid=grid))
    warn_of_resampling(axes[k].variable)
    return pair[0], pair[1]


def _wraps(one: Axis, other: Axis) -> bool:
    """Whether a periodic convolution is the sum that drops its last carry."""
    period, (low, high) = np.ptp(one.variable.domain), other.variable.domain
    if high - low > period + _slack(one, other):
        raise ValueError(
            f"The second function is wider along {one.variable.name} than the period, {period:g}, "
            "which is the first one's domain. Swap them, or narrow the second."
        )
    return is_plain(one) and is_plain(other) and (low, high) == (0, period)


def _needed_level(axis: Axis, tol: float) -> float:
    """One at which the domain ends on edges of cells, or the cells that it cuts do not matter."""
    window = window_of(axis)
    for extra in range(3):
        places = 2.0**extra * np.array([window.start, window.stop])
        if np.abs(places - places.round()).max() * cell_width(axis) <= 2**extra * _slack(axis):
            return axis.grid.level + extra
    return max(axis.grid.level + 8, ceil(-log2(tol))) if tol else np.inf


def _on_the_sum(f: Function, g: Function, column: int, wraps: bool, tol: float) -> list[Function]:
    """Both on the cells of the result's box, as if they began where it does, and zero beyond."""
    one, other = axes = [each.space.axes[column] for each in (f, g)]
    if one.variable.dates and other.variable.dates:
        raise ValueError("Dates cannot be added: give one function a domain in seconds.")
    domain = tuple(np.add(one.variable.domain, other.variable.domain).tolist())
    start, width = one.grid.domain[0] + other.grid.domain[0], 2 * max(map(_width, axes))
    box = (start, domain[1] if abs(start + width - domain[1]) <= _slack(*axes) else start + width)
    if wraps:
        domain, box, width = one.variable.domain, one.grid.domain, width / 2
    zeros = [round(log2(width / _width(axis))) for axis in axes]
    wanted = max(_needed_level(axis, tol) + n for axis, n in zip(axes, zeros, strict=True))
    limits = [largest_level(2, axis.grid.domain) + n for axis, n in zip(axes, zeros, strict=True)]
    level = int(min(wanted, min(*limits, largest_level(2, box)) - 1))
    variable = replace(
        one.variable, domain=domain, dates=one.variable.dates or other.variable.dates, law=None
    )
    results = []
    for each, axis, count in zip((f, g), axes, zeros, strict=True):
        each = cut_off(at_level(each, column, level - count), column)
        first = each.space.leaves[column][0]
        branch = branch_of(each.network, lambda leaf: (leaf, 0))
        node = each.network.tree.leaf_nodes[first]
        leading: list[Node] = []
        for place in range(-count, 0):
            leading += [Node(np.eye(2), (first, place), True), Node(np.eye(2, 1)[None] / 2**0.5)]
        if leading:
            leading[:2] = [Node(np.eye(2, 1) / 2**0.5, (first, -count))]
            joint = Node(np.eye(branch[node].tensor.shape[1])[None])
            branch[node : node + 1] = [*leading, branch[node], joint]
        axis = Axis(variable, Tensorization(level, 2, box), axis.basis)
        results.append(each.with_network(assembled(branch), {column: axis}))
    return results


@lru_cache(maxsize=32)
def _adder(leaves: range, size: int, other_size: int, wraps: bool) -> Operator:
    """It turns the second function into a matrix, with features (result's, first function's)."""
    digit = ADDER.reshape(2, 4, 2, 2) / 2**0.5
    local = _within_cells(size, other_size).reshape(2, -1, other_size, 1)
    first, *others = [*[digit] * (len(leaves) - 1), local]
    return Operator(leaves, [first.sum(axis=0, keepdims=True) if wraps else first[:1], *others])


def _within_cells(size: int, other_size: int) -> Array:
    """The coefficients (carry, c, a, b) in P_c(y) of ∫ P_a(t) P_b(y + carry − t) dt."""
    y, weights = gauss_rule(count := size + other_size)
    parts = []
    for carry, (start, length) in enumerate([(0 * y, y), (y, 1 - y)]):
        t = start[:, None] + length[:, None] * y
        one = legendre(t.ravel(), size).reshape(size, count, count) * np.outer(length, weights)
        other = legendre((y[:, None] + carry - t).ravel(), other_size).reshape(-1, count, count)
        integrals = one.transpose(1, 0, 2) @ other.transpose(1, 2, 0)
        parts.append(np.tensordot(legendre(y, count) * weights, integrals, 1))
    return np.array(parts)


def _folded(h: Function, column: int, domain: tuple[float, float]) -> Function:
    """The sum of a function's shifts by all whole periods, on the domain of one period."""
    axis, leaves = h.space.axes[column], h.space.leaves[column]
    grid, cell, period = axis.grid, cell_width(axis), domain[1] - domain[0]
    lead = (domain[0] - grid.domain[0]) / cell
    is_on_edge = abs(lead - round(lead)) * cell <= _slack(axis)
    lead = round(lead) if is_on_edge else floor(lead)
    start = domain[0] if is_on_edge else grid.domain[0] + lead * cell
    low, high = ((end - domain[0]) / period for end in axis.variable.domain)
    terms = []
    for turn in range(floor(low + 1e-15), ceil(high - 1e-15)):
        offset = lead + round(turn * period / cell)  # Cell i takes the values of cell i + offset.
        bits = [offset >> place & 1 for place in reversed(range(grid.level))]
        cores = [ADDER[:, :, :, bit].transpose(0, 2, 1, 3) for bit in bits]
        cores[0] = cores[0][[int(offset < 0)]]
        cores[-1] = cores[-1][..., :1]
        if abs(offset) < grid.count:
            terms.append(operate(h.network, Operator(leaves[:-1], cores)))
    network, end, level = reduce(add, terms), start + _width(axis), grid.level
    if is_on_edge and abs(_width(axis) - 2 * period) <= _slack(axis):  # Half of the box will do.
        network, end, level = (
            without(network, {leaves[0]: np.array([2**0.5, 0])}),
            domain[1],
            level - 1,
        )
    axis = Axis(
        replace(axis.variable, domain=domain), Tensorization(level, 2, (start, end)), axis.basis
    )
    return h.with_network(network, {column: axis}, loose=True)
