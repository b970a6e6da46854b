"""A mixture as a tree tensor network: its terms run along the edges between the variables."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from qtt.functions.approximation import Approximation
from qtt.functions.checking import default_checks
from qtt.functions.function import Function
from qtt.functions.sampler import Sampler
from qtt.kernels.compiler import Array, interruptible
from qtt.models import train
from qtt.models.density.bins import depth, from_unit
from qtt.models.density.gaussians import GaussianMixture
from qtt.models.density.mixture import Factors, Mixture
from qtt.network import rounding
from qtt.network.network import Network
from qtt.spaces.bases import Categories
from qtt.spaces.space import Axis, Space
from qtt.spaces.tensorization import Tensorization
from qtt.spaces.tree import Tree, chained

LONE_ERROR, TERM_ERROR = 1e-5, 1e-3  # Relative, for one term and for each of several.
CROSS_ERROR, CROSS_POINTS = 1e-2, 2**23


def as_function(mixture: Mixture, over_variables: Tree | None = None) -> Function:
    """The mixture, on a tree over its variables that is balanced unless given."""
    if len(mixture.factors) == 1:
        (factors,) = mixture.factors
        axis, (first, *rest) = _train(factors)
        return Function.from_train([axis], [np.tensordot(mixture.weights[None], first, 1), *rest])
    over, count = over_variables or Tree.balanced(len(mixture.factors)), len(mixture.weights)
    axes, trains = zip(*map(_train, mixture.factors), strict=True)
    space, tensors = Space(axes), []
    for leaf, family in zip(over.leaf_at, over.children, strict=True):
        if family:
            tensors.append(np.zeros((count,) * (len(family) + 1)))
            np.fill_diagonal(tensors[-1], 1)
        else:
            tensors += _hanging(trains[leaf])
    tensors[-1] = tensors[-1] @ mixture.weights[:, None]
    chains = [chained(own[::-1]) for own in space.leaves]
    tree = Tree(over.grafted(chains))
    digits = [node for leaf, node in enumerate(tree.leaf_nodes) if space.is_digit(leaf)]
    return Function(space, rounding.admissible(Network(tree, tuple(tensors), frozenset(digits))))


@interruptible()
def interpolated(mixture: GaussianMixture) -> Function:
    """A Gaussian mixture has no exact network, so one is found by cross interpolation."""
    variables, rng = mixture.variables, np.random.default_rng(0)
    sampler = Sampler(mixture.values, variables, CROSS_POINTS)
    sampler.prepare(rng)
    peaks = sampler.shares(np.column_stack([*map(from_unit, variables, mixture.means.T)]))
    checks = default_checks(len(variables))
    return Approximation(sampler, CROSS_ERROR, checks, peaks, peaks[:0], rng).run()


def _hanging(cores: Sequence[Array]) -> list[Array]:
    """A train's tensors from its local leaf up to its first digit."""
    tensors = [np.ascontiguousarray(cores[-1][:, :, 0].T)]
    for core in cores[-2::-1]:
        tensors += [np.eye(core.shape[1]), np.ascontiguousarray(core.T) / np.sqrt(core.shape[1])]
    return tensors


def _train(factors: Factors) -> tuple[Axis, list[Array]]:
    """An axis and cores on it, whose first rank runs over the terms."""
    variable, pieces, count = factors.variable, factors.pieces, factors.shares.shape[1]
    if size := len(variable.categories):
        axis = Axis(variable, Tensorization(0, domain=variable.domain), Categories(size))
        return axis, [(axis.features(np.arange(size), 0) @ pieces.left).T[:, :, None] / size**2]

    axis = factors.axis or Axis.polynomial(variable, depth(variable), 1)
    split = train.split_cells(pieces.edges, 1.0, axis.grid.level)
    # The terms are laid side by side, so that a few leading digits name one.
    naming = (count - 1).bit_length()
    firsts = np.arange(2**naming)[:, None]
    split = [np.arange(2**level) for level in range(naming)] + [
        (firsts * 2**level + cells).ravel() for level, cells in enumerate(split)
    ]

    def curve(at: Array) -> Array:
        terms, places = np.divmod(at * 2**naming, 1)
        return pieces(places)[np.arange(len(at)), np.minimum(terms.astype(int), count - 1)]

    error = (TERM_ERROR if naming else LONE_ERROR) * np.sqrt(pieces.gram().diagonal().min())
    cores = train.cores(curve, split, axis.basis.size - 1, error)
    top = np.ones((1, 1))
    for core in cores[:naming]:
        top = np.tensordot(top, core, 1).reshape(-1, core.shape[2])
    cores = [np.tensordot(top[:count] / factors.width, cores[naming], 1), *cores[naming + 1 :]]
    return replace(axis, grid=replace(axis.grid, level=len(cores) - 1)), cores
