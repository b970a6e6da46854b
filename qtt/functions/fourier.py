"""The Fourier integral of piecewise polynomials, by the operator of `dft`.

Let x = a + Wu over the box, and k = (κ₀ + κ)/W with κ in [0, 2^m). Then exp(−2πikx) is a wave in u,
times exp(−2πiκu), times a wave in κ. The middle factor pairs the first m digits of u with those of
κ, in reverse. The fraction of κ comes before them, and the rest of u is integrated after them.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache
from math import ceil, floor, pi
from typing import TYPE_CHECKING, Any

import numpy as np

from qtt.functions.arguments import read_parts
from qtt.functions.dft import FULL_RANK, digit_core, waves
from qtt.functions.regridding import in_binary, refined
from qtt.functions.simplification import rounded, tidy
from qtt.functions.windows import cut_off
from qtt.kernels.cells import legendre
from qtt.network.operators import Operator, operate_within
from qtt.network.regraft import regraft
from qtt.network.surgery import Node, assembled, branch_of, without
from qtt.spaces.bases import Legendre, gauss_rule
from qtt.spaces.checks import interval
from qtt.spaces.space import Axis
from qtt.spaces.tensorization import Tensorization, largest_level
from qtt.spaces.tree import Tree
from qtt.spaces.variables import Variable

if TYPE_CHECKING:
    from qtt.functions.function import Function

WAVE = 21  # So many polynomials hold one period of a wave to rounding.
SPARE_LEVELS = 3  # The frequencies need cells that floats resolve, as the places do.
FAINT = 1e-4  # The band may hold only this share of what the box of frequencies around it does.


def fourier(f: Function, columns: Sequence[int], band: Any, tol: float, inverse: bool) -> Function:
    f = tidy(f).conj() if inverse else tidy(f)
    for column, part in zip(columns, read_parts(f.variables, columns, band, "band"), strict=True):
        f = in_binary(f, column, "Fourier transform")
        ends = _resolved(f.space.axes[column]) if part is None else interval(part, "band")
        f = _along(f, column, ends, FAINT * tol)
        if len(f.variables) == 1:
            f = f.with_network(regraft(f.network, f.space.grouped(Tree(0))))
        f = rounded(f, 0.9 * tol if column == columns[-1] else FAINT * tol)
    return replace(f.conj() if inverse else f, precision=max(f.precision, tol))


def modulated(f: Function, column: int, cycles: Fraction, phase: Fraction) -> Function:
    """The function times exp(−2πi(phase + cycles·u)), where u runs from 0 to 1 over the box.

    Fractions keep the phase of each digit exact, however many cycles there are.
    """
    f = refined(f, column, max(f.space.axes[column].grid.level, _bits(cycles), 1))
    axis, (*digits, local) = f.space.axes[column], f.space.leaves[column]
    matrices = {
        leaf: np.diag([1, np.exp(-2j * pi * float(cycles / 2**place % 1))])
        for place, leaf in enumerate(digits, 1)
    }
    basis = Legendre(axis.basis.size + WAVE - 2)
    nodes, weights = gauss_rule(basis.size)
    wave = np.exp(-2j * pi * (float(phase % 1) + float(cycles / axis.grid.count) * nodes))
    matrices[local] = (basis(nodes) * weights * wave) @ axis.basis(nodes).T
    return f.with_network(f.network.transformed(matrices), {column: replace(axis, basis=basis)})


def _bits(count: Fraction | float) -> int:
    """The least l with 2^l ≥ |count|."""
    return max(ceil(max(count, -count)) - 1, 0).bit_length()


def _resolved(axis: Axis) -> tuple[float, float]:
    """Nyquist's band, for as many samples as there are coefficients."""
    level = min(axis.grid.level + _bits(axis.basis.size), _deepest(axis))
    limit = 2.0 ** (level - 1) / (axis.grid.domain[1] - axis.grid.domain[0])
    return -limit, limit


def _deepest(axis: Axis) -> int:
    return largest_level(2, axis.grid.domain) - SPARE_LEVELS


def _along(f: Function, column: int, band: tuple[float, float], tol: float) -> Function:
    axis = f.space.axes[column]
    low, high = axis.grid.domain
    width, origin = high - low, Fraction(low) / Fraction(high - low)
    if max(map(abs, band)) * width > 2.0 ** _deepest(axis):
        raise ValueError(
            f"Floats cannot resolve frequencies above {2.0 ** _deepest(axis) / width:.3g} along "
            f"{axis.variable.name}. Narrow the band, or shift the function towards 0."
        )
    # An end that rounding has moved past a whole number must not double the box.
    ends = [
        round(k * width)
        if abs(k * width - round(k * width)) <= 4e-16 * abs(k * width)
        else k * width
        for k in band
    ]
    first = floor(ends[0])
    level = max(_bits(ends[1] - first), 1)
    f = refined(f, column, max(axis.grid.level, level))
    f = cut_off(modulated(f, column, Fraction(first), Fraction(0)), column)

    leaves, size = f.space.leaves[column], f.space.axes[column].basis.size
    network = operate_within(f.network, _operator(leaves, level, size), tol).scaled(width)
    network = without(network, dict.fromkeys(leaves[level:], np.ones(1)))
    # The first leaf holds both the fraction of κ and its last digit. The others are in reverse.
    paired = leaves[:level]
    branch = branch_of(network, lambda k: (paired.start, -k) if k in paired else (k, 0))
    node = network.tree.leaf_nodes[paired.start]
    both = Node(network.tensors[node].reshape(WAVE, 2, -1))
    fraction, digit = (
        Node(np.eye(WAVE), (paired.start, 1)),
        Node(np.eye(2), branch[node].label, True),
    )
    branch[node : node + 1] = [fraction, digit, both]

    box = (
        band[0] if ends[0] == first else first / width,
        band[1] if ends[1] == first + 2**level else (first + 2**level) / width,
    )
    variable = Variable(axis.variable.name, band, named=axis.variable.named)
    axis = Axis(variable, Tensorization(level, 2, box), Legendre(WAVE - 1))
    f = f.with_network(assembled(branch), {column: axis})
    return modulated(f, column, origin * 2**level, origin * first) if origin else f


@lru_cache(maxsize=32)
def _operator(leaves: range, level: int, size: int) -> Operator:
    """The integral over u of exp(−2πiκu) times a function with `size` polynomials in a cell."""
    (nodes, projection), core = waves(FULL_RANK), digit_core(FULL_RANK)
    places, weights = gauss_rule(2 * WAVE)
    kernel = np.exp(-2j * pi * np.outer(places, nodes))
    start = (legendre(places, WAVE) * weights) @ kernel @ projection.T
    cores = [core / 2] * level + [core[:, :1] / 2**0.5] * (len(leaves) - 1 - level)
    cores[0] = np.tensordot(start, cores[0], 1).reshape(1, 2 * WAVE, 2, -1)
    places, weights = gauss_rule(size + WAVE)
    basis = np.exp(-1j * pi * places) * legendre(places, FULL_RANK)
    end = (basis * weights) @ legendre(places, size).T
    return Operator(leaves, [*cores, end[:, None, :, None]])
