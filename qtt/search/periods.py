"""The candidates with periods: a network on aligned cells, alone and added to a smoother."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from qtt.data.samples import Samples
from qtt.functions.function import Function
from qtt.inference.estimates import Estimate, Part
from qtt.inference.sums import less, summed
from qtt.models import periodic
from qtt.models.plan import Plan
from qtt.spaces.bases import Splines, gauss_rule
from qtt.spaces.knots import KnotSplines

Smoother = Callable[[Samples, Plan], Iterable[Estimate]]

# The shares of the freedom up to which the network is fitted again to a smoother's residuals. One
# with more leaves too little, and on a curve the network allows for it as correlated noise.
CURVE_SHARE, SURFACE_SHARE, FEW = 0.02, 0.25, 30
SMALL = 100  # Degrees of freedom.
FINEST_KNOTS = 8  # A level.


def estimates(
    samples: Samples, plan: Plan, rival: Estimate | None, smoother: Smoother
) -> Iterator[Estimate]:
    """The candidates for one output, given the best so far."""
    known = periodic.known_frequencies(plan.periods, samples.variables)
    search = plan.search
    is_open = plan.is_free and plan.is_centred and search.sparse and search.base == 2
    is_open = is_open and not search.exhaustive and plan.method != "paper"
    if known and not is_open:
        raise ValueError(
            "Periods set the cells, so they cannot be combined with levels, degrees, bases, tree, "
            'search or method="paper". Leave out one or the other.'
        )
    if not is_open or not samples.y.any() or (plan.periods is not None and not known):
        return
    if samples.is_image and rival and rival.dof < SMALL and plan.smooths and not known:
        return  # So small a model beat the filters, and holds the pattern already.
    residuals = less(samples, rival).y if rival else samples.y
    cost = rival.dof + rival.charge if rival else np.inf
    if not (found := periodic.estimate(samples, residuals[:, 0], known, cost)):
        return
    yield found.whole
    # On the network's wider box an image is no grid, and its smoothers would be far slower.
    if not found.seasonal or not plan.smooths or samples.is_image:
        return
    seasonal = found.seasonal()
    trends = smoother(_left_by(samples, seasonal), plan)
    trend = min(trends, key=lambda each: each.score(samples.n), default=None)
    if trend and trend.dof > 2:  # The network holds a line itself.
        whole = trend
        # A trend with jumps may spend half its freedom on undoing the network's.
        if trend.jumps and trend.refit and _is_slight(replace(trend, dof=trend.dof / 2), samples):
            left, slow = _left_by(samples, seasonal), seasonal.parts()[0].function
            whole = trend.refit(replace(left, y=left.y + slow.values(samples.x)[:, None]))
        if _is_slight(whole, samples):
            # Without the trend's detail in the noise, more of the periodic part shows.
            detrended = less(samples, whole)
            if again := periodic.estimate(detrended, less(detrended, seasonal).y[:, 0], known):
                seasonal = again.whole
                trend = whole.refit(_left_by(samples, seasonal)) if whole.refit else whole
        yield _sum(samples, seasonal, trend)


def _is_slight(trend: Estimate, samples: Samples) -> bool:
    share = CURVE_SHARE if len(samples.variables) == 1 else SURFACE_SHARE
    return trend.dof < max(share * samples.n, min(FEW, SURFACE_SHARE * samples.n))


def _left_by(samples: Samples, seasonal: Estimate) -> Samples:
    """The residuals, on the network's box: a smoother's cells there line up with the network's."""
    axes = seasonal.function().space.axes
    variables = tuple(replace(axis.variable, domain=axis.grid.domain) for axis in axes)
    return replace(less(samples, seasonal), variables=variables)


def _beside(trend: Function, network: Function) -> Function:
    """A smoother's function on the network's domain, with its knots on the network's digits."""
    axes, changes = {}, {}
    for column, (axis, like) in enumerate(zip(trend.space.axes, network.space.axes, strict=True)):
        axes[column] = replace(axis, variable=like.variable)
        if like.grid.level and isinstance(axis.basis, KnotSplines):
            basis = Splines(min(axis.basis.size.bit_length() + 2, FINEST_KNOTS), 3)
            nodes, weights = gauss_rule(4)
            places = ((np.arange(2**basis.level)[:, None] + nodes) / 2**basis.level).ravel()
            shares = np.tile(weights, 2**basis.level) / 2**basis.level
            changes[trend.space.leaves[column][0]] = basis(places) * shares @ axis.basis(places).T
            axes[column] = replace(axes[column], basis=basis)
    return trend.with_network(trend.network.transformed(changes), axes)


def _sum(samples: Samples, seasonal: Estimate, trend: Estimate) -> Estimate:
    def parts() -> tuple[Part, ...]:
        first, *others = seasonal.parts()
        return Part(first.name, first.function + inside.function()), *others

    inside = replace(trend, function=lambda: _beside(trend.function(), seasonal.function()))
    total = summed(samples, {"periods": seasonal, "trend": inside})
    # Each leaves a share of the freedom that the other leaves.
    return replace(
        total,
        dof=total.dof - seasonal.dof * trend.dof / samples.n,
        inflation=lambda: (1 + seasonal.inflation()) * (1 + trend.inflation()) - 1,
        freedom=trend.freedom,
        left_out=trend.left_out * (1 + seasonal.inflation()) ** 2,
        parts=parts,
        jumps=tuple(sorted(total.jumps)),
        refit=partial(_refitted, seasonal, trend, samples.scale[0]),
        weighs_noise=trend.weighs_noise,
    )


def _refitted(seasonal: Estimate, trend: Estimate, scale: float, samples: Samples) -> Estimate:
    assert seasonal.refit and trend.refit
    fitted = scale / samples.scale * trend.function().values(samples.x)[:, None]
    seasonal = seasonal.refit(replace(samples, y=samples.y - fitted * _is_slight(trend, samples)))
    return _sum(samples, seasonal, trend.refit(_left_by(samples, seasonal)))
