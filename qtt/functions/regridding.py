"""The same function with one variable on other cells, or in another basis."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from math import isclose
from typing import TYPE_CHECKING

import numpy as np
import scipy.linalg

from qtt.functions.arguments import refuse_categories
from qtt.functions.bisection import Bisection, Hints
from qtt.functions.integrals import root_mean_square
from qtt.functions.layouts import LayoutError, regrouped
from qtt.functions.pieces import MAX_RANK
from qtt.functions.windows import window_of
from qtt.kernels.compiler import Array
from qtt.network import rounding
from qtt.network.decomposition import decompose
from qtt.network.network import Network
from qtt.network.operators import Operator, operate
from qtt.network.regraft import regraft
from qtt.network.surgery import Node, assembled, branch_of, hanging, span, without
from qtt.spaces.bases import Hermite, Legendre, Piecewise, refinement
from qtt.spaces.knots import KnotSplines
from qtt.spaces.quadrature import collocation
from qtt.spaces.space import Axis, Space
from qtt.spaces.tensorization import Tensorization
from qtt.spaces.tree import Tree

if TYPE_CHECKING:
    from qtt.functions.function import Function

ACCURACY = 1e-14
MAX_SAMPLES = 2**23
SLACK = 10
MAX_HINTS = 2**13
NORM_CHECK = 1e-8  # Looser, as the norm of features that a user wrote is known only by quadrature.
NEAR_ROUNDING = 1e-11  # The largest error that a move to other cells may make unasked.


def refined(f: Function, column: int, level: int) -> Function:
    """The same piecewise polynomials on the finer cells of a deeper level."""
    axis, leaf = f.space.axes[column], f.space.leaves[column][-1]
    if level == axis.grid.level:
        return f
    node, size, base = f.network.tree.leaf_nodes[leaf], axis.basis.size, axis.grid.base
    cores = [refinement(size, base) / np.sqrt(base)] * (level - axis.grid.level)
    cores[0] = np.tensordot(f.network.tensors[node].T, cores[0], 1)
    finer = replace(axis, grid=replace(axis.grid, level=level))
    return with_train(f, column, finer, node, [*cores, np.eye(size)[:, :, None]])


def at_level(f: Function, column: int, level: int) -> Function:
    """Piecewise polynomials on finer cells, or their projection on coarser ones."""
    return refined(coarsened(f, column, level), column, level)


def in_binary(f: Function, column: int, what: str) -> Function:
    """The same function with binary digits and polynomials in a variable, for a transform."""
    variable = f.variables[column]
    refuse_categories(variable, what)
    if not np.isfinite(variable.domain).all():
        raise ValueError(f"{variable.name} is unbounded: a {what} needs a bounded domain.")
    axis = (f := in_polynomials(f, column)).space.axes[column]
    if not axis.grid.level:
        return f.with_network(f.network, {column: replace(axis, grid=replace(axis.grid, base=2))})
    if (result := f if axis.grid.base == 2 else moved(f, column, variable.domain)) is None:
        raise ValueError(f"A {what} needs binary digits along {variable.name}: fit with base 2.")
    return result


def coarsened(f: Function, column: int, level: int) -> Function:
    """The projection on the piecewise polynomials of a level, unless the function has no more."""
    axis, leaves = f.space.axes[column], f.space.leaves[column][level:]
    if level >= axis.grid.level:
        return f
    size, base = axis.basis.size, axis.grid.base
    digit = refinement(size, base)[:, None] / np.sqrt(base)
    cores = [
        digit.transpose(1, 0, 2, 3),
        *[digit] * (len(leaves) - 2),
        np.eye(size)[:, None, :, None],
    ]
    network = operate(f.network, Operator(leaves, cores))
    network = without(network, dict.fromkeys(leaves[1:], np.ones(1)))
    return f.with_network(
        network, {column: replace(axis, grid=replace(axis.grid, level=level))}, True
    )


def in_polynomials(f: Function, column: int) -> Function:
    """The same function with piecewise polynomials in a bounded variable."""
    axis = f.space.axes[column]
    if isinstance(axis.basis, Legendre):
        return f
    if isinstance(axis.basis, Piecewise) and (axis.grid.base == 2 or not axis.grid.level):
        return _unfolded(f, column, axis.basis)
    if (result := moved(f, column, axis.variable.domain)) is None:
        raise ValueError(
            f"The features of {axis.variable.name} are too rough to turn into polynomials. Fit "
            "with a basis of qtt.bases, or approximate the function with qtt.interpolate."
        )
    return result


def moved(f: Function, column: int, box: tuple[float, float]) -> Function | None:
    """The function on the binary cells of another box, if they hold it to its own precision."""
    axis = f.space.axes[column]
    try:
        f, node, fibres = centred_on(f, column)
    except LayoutError:
        return None
    count = fibres.tensors[-1].shape[-1]

    def sample(which: Array, x: Array) -> Array:
        points, inverse = np.unique(x, return_inverse=True)
        return fibres.messages(lambda place: axis.features(points, place))[-1][which, inverse]

    # Rounding leaves small jumps between cells, which are not worth moving.
    accuracy = max(ACCURACY, f.precision if axis.grid.level else 0)
    # Nor can samples show more than x resolves, which is little on a short domain far from 0.
    accuracy = max(accuracy, SLACK * np.spacing(np.abs(box).max()) / np.ptp(box))
    # Hints keep narrow features from being lost.
    spots = min(axis.grid.count, max(1, MAX_HINTS // count))
    x = np.linspace(*axis.variable.domain, 2 * spots + 1)[1::2]
    hints = Hints(np.arange(count).repeat(spots), np.tile(x, count))
    pieces = Bisection(sample, count, axis.variable.domain, box, accuracy, hints).run()
    result = with_train(f, column, pieces.axis(axis.variable), node, pieces.cores)
    if pieces.error > max(NEAR_ROUNDING, SLACK * accuracy):
        return None
    norms = root_mean_square(f), root_mean_square(result)
    is_weighted = isinstance(axis.basis, Hermite)
    same_norm = is_weighted or isclose(*norms, rel_tol=max(NORM_CHECK, SLACK * accuracy))
    return result if same_norm else None


def resampled(f: Function, column: int, like: Axis) -> Function:
    """The piecewise polynomials that match the function at the Gauss nodes of other cells."""
    axis, grid = f.space.axes[column], like.grid
    f, node, fibres = centred_on(f, column)
    bases = [each for each in (axis.basis, like.basis) if not isinstance(each, KnotSplines)]
    count, basis = fibres.tensors[-1].shape[-1], max(bases, key=lambda b: b.size)
    if count * grid.count * basis.size > MAX_SAMPLES:
        raise ValueError(
            f"The functions' cells along {axis.variable.name} do not line up, and are too many to "
            "resample. Build both on one grid, or approximate the result with qtt.interpolate."
        )
    cells, (nodes, to_coefficients) = np.arange(window_of(like).last + 1), collocation(basis)
    x = np.clip(grid.points(cells[:, None], nodes), *axis.grid.domain).ravel()
    values = [
        fibres.messages(partial(axis.features, part))[-1]
        for part in np.array_split(x, 1 + len(x) // 2**13)
    ]
    table = np.hstack(values).reshape(count, len(cells), -1) @ to_coefficients.T
    cores = _train_of(table, grid, max(ACCURACY, f.precision))
    return with_train(f, column, replace(like, basis=basis), node, cores)


def centred_on(f: Function, column: int) -> tuple[Function, int, Network]:
    """The function with a node that holds just one variable's leaves, that node, and its branch.

    The rest is orthonormal towards the node, and so passes its errors on unchanged.
    """
    network, leaves = f.network, tuple(f.space.leaves[column])
    if leaves not in network.tree.nodes:
        network = regrouped(f, f.space.grouped(Tree.linear(len(f.space.axes))), MAX_RANK)
    node = network.tree.nodes.index(leaves)
    network = replace(network, bare=network.bare - {node})
    network = rounding.orthogonalise(network, node)
    return f.with_network(network), node, assembled(branch_of(network)[span(network.tree, node)])


def _unfolded(f: Function, column: int, basis: Piecewise) -> Function:
    """Splines or wavelets as digits and polynomials."""
    axis = f.space.axes[column]
    node = f.network.tree.leaf_nodes[f.space.leaves[column][-1]]
    table = np.tensordot(f.network.tensors[node].T, basis.coefficients, 1)
    grid = replace(axis.grid, level=axis.grid.level + basis.level, base=2)
    cores = _train_of(table, Tensorization(basis.level), 0.0)
    return with_train(f, column, Axis(axis.variable, grid, Legendre(basis.degree)), node, cores)


def _train_of(table: Array, grid: Tensorization, tol: float) -> list[Array]:
    """Cores for coefficients (functions, cells, polynomials), the functions as the first rank."""
    table = table / np.sqrt(grid.count)
    splits = [(0, len(table)), *[(1, grid.base)] * grid.level, (2, table.shape[2])]
    first, second, *others = decompose(table, splits, tol * scipy.linalg.norm(table.ravel()))
    return [np.tensordot(first[0], second, 1), *others]


def as_train(fibres: Network) -> list[Array]:
    """The cores of a branch from `centred_on`, its open rank first, orthonormal from the left."""
    if fibres.tensors[-1].shape[-1] == 1 and fibres.tree == Tree.linear(len(fibres.sizes)):
        return fibres.cores()
    identity = np.eye(fibres.tensors[-1].shape[-1])
    picked = assembled([*branch_of(fibres), Node(identity, -1), Node(identity[:, :, None])])
    train = regraft(picked, Tree.linear(len(picked.tree.leaves)))
    first, second, *others = rounding.orthogonalise(train).cores()
    return [np.tensordot(first[0], second, 1), *others]


def with_train(f: Function, column: int, axis: Axis, node: int, cores: list[Array]) -> Function:
    """The function with a train in place of a node and all below it."""
    tree = f.network.tree
    if len(f.space.axes) == f.outputs == 1 and node == tree.root:
        return f.with_network(Network.from_cores(cores), {column: axis})
    branch: list[Node] = branch_of(f.network, lambda leaf: (leaf, 0))
    branch[span(tree, node)] = hanging(cores, lambda place: (tree.nodes[node][0], place))
    network = assembled(branch)
    if len(f.space.axes) == 1:  # A plain train is the fastest to evaluate.
        network = regraft(network, Space((axis,), f.outputs).grouped(Tree(0)))
    return f.with_network(network, {column: axis})
