"""Smoothers in several variables: tables, grids and rough surfaces."""

from collections.abc import Iterator, Sequence

import numpy as np

from qtt.data.samples import LARGE_GRID, Samples
from qtt.inference.estimates import Estimate
from qtt.models import constant, gaussian_process, grid, linear
from qtt.models.lattice import MOST_AXES, Lattice
from qtt.models.plan import Plan, Setting
from qtt.search import grouped
from qtt.spaces.bases import Categories
from qtt.spaces.tree import Tree

SMALL_GRID = 400  # On fewer rows, filters lose to the models of a table.
ROUGH = 0.4  # A change of log weight at which ignoring it costs about 5% in error.
FEWEST_SCATTERED = 160  # Fewer rows would make one patch.


def estimates(samples: Samples, plan: Plan) -> Iterator[Estimate]:
    """The candidates for one output."""
    given = [basis for basis in plan.bases if basis and not isinstance(basis, Categories)]
    if given or not plan.search.smoothing or not samples.y.any():
        return
    rows, count = samples.x.shape
    lattice = grid.lattice_of(samples, plan.search)
    if lattice and rows >= SMALL_GRID and _allows(plan, lattice):
        yield from grid.estimates(samples, lattice, plan.search.sparse)
        if rows > LARGE_GRID and not _has_rough_weights(samples):
            return
    yield from (plain := list(_as_table(samples, plan)))
    is_surface = count <= MOST_AXES and not any(v.categories for v in samples.variables)
    if is_surface and rows >= FEWEST_SCATTERED and not lattice:
        lattice = gaussian_process.fine_lattice(samples, plan)
        if _allows(plan, lattice) and (not plain or _is_rough(samples, plain[0])):
            yield gaussian_process.estimate_in_patches(samples, lattice)


def _has_rough_weights(samples: Samples) -> bool:
    """Whether neighbours' weights differ, which a filter cannot use to the full."""
    return bool(np.median(np.abs(np.diff(np.log(samples.weights)))) > ROUGH)


def _is_rough(samples: Samples, smooth: Estimate) -> bool:
    """Whether a table's fit needs a term for every few rows, or took fine detail for noise."""
    rows = len(samples.x)
    terms = min(rows, gaussian_process.most_inducing(rows))
    return smooth.dof > terms / 4 or gaussian_process.leaves_detail(samples, smooth)


def _as_table(samples: Samples, plan: Plan) -> Iterator[Estimate]:
    """The fit on untensorized splines and the mean, unless the options exclude them."""
    zeros = (0,) * len(samples.variables)
    if plan.degrees or not _among(zeros, plan.levels):
        return
    if isinstance(plan.tree, Tree) and len(plan.tree.leaves) != len(zeros):
        return
    space = plan.space(samples, zeros, zeros)
    tree = plan.first_tree(space)
    if plan.tree in ("auto", "adaptive") and grouped.crowded(space):
        yield grouped.estimate(samples, space)
    elif plan.tree in ("auto", "adaptive"):
        yield gaussian_process.estimate(samples, None)
        if linear.is_affordable(samples.variables):
            yield linear.estimate(samples)
    elif max(map(len, tree.children)) == 2:
        yield gaussian_process.estimate(samples, tree)
    yield constant.estimate(samples, space, tree)


def _allows(plan: Plan, lattice: Lattice) -> bool:
    levels = [axis.grid.level for axis in lattice.axes]
    degrees = [axis.basis.size - 1 for axis in lattice.axes]
    is_train = plan.tree in ("auto", "adaptive", "linear")
    return is_train and _among(levels, plan.levels) and _among(degrees, plan.degrees)


def _among(values: Sequence[int], settings: tuple[Setting, ...] | None) -> bool:
    return settings is None or any(
        all(asked in (None, value) for asked, value in zip(setting, values, strict=True))
        for setting in settings
    )
