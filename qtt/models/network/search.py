"""The search over levels, degrees, ranks and trees."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, product
from math import log

import numpy as np

from qtt.data.samples import Samples
from qtt.inference.estimates import CandidateTable, Estimate
from qtt.models.network import pruning, self_similar, structure
from qtt.models.network.learner import SCOUT_ROWS
from qtt.models.network.problem import Model
from qtt.models.network.rank_growth import RankGrowth, Start, Step
from qtt.models.network.sketch import sketched
from qtt.models.network.stopping import Rival
from qtt.models.network.structure import PRECISE
from qtt.models.plan import Plan, Setting
from qtt.selection.criterion import residual_variance
from qtt.spaces.bases import Legendre
from qtt.spaces.tensorization import largest_level
from qtt.spaces.tree import Tree

PROBE_ROWS, PROMISING = 500, 1e-3
LEEWAY = 1.1  # How far behind its rival a model on fewer rows may be, and still have a chance.
EXACT = 1e-20
ROWS_PER_DOF, FEW_DOF = 10, 25  # More fits would be sketched, which is faster but may miss a level.
KINKED_ROWS = 50  # In place of ROWS_PER_DOF for a spline with kinks.
GROWTH_NUMBERS, FEWEST_LEAVES = 1_000_000, 10  # Rows times leaves that growth keeps in memory.


def jobs(
    samples: Samples, plan: Plan, rival: Estimate | None, smoother: structure.Smoother | None = None
) -> list[Iterator[Estimate]]:
    """Independent parts of the search. They give up if they cannot beat the `rival`."""
    is_curve = plan.is_free and plan.prunes_cells(samples)
    if rival and is_curve and plan.smooths and _is_faithful(samples, rival):
        climbs = [_from_sketch(samples, plan, rival)]
    else:
        climbs = _climbs(samples, plan, rival)
    if not (rival and plan.smooths) and plan.prunes_cells(samples):
        settings = list(product(plan.levels or [(None,)], plan.degrees or [(None,)]))
        climbs += [
            pruning.estimates(samples, level, degree, log(len(settings)))
            for (level,), (degree,) in settings
        ]
        climbs += [self_similar.estimates(samples)] if is_curve else []
    if not plan.probes_digits or samples.outputs > 1:
        return climbs
    smoother = smoother if plan.is_free else None
    if rival and len(samples.variables) == 1:
        return [*climbs, structure.estimates(samples, plan, rival, smoother)]
    return [_then_digits(samples, plan, chain(*climbs), rival, smoother)]


def _climbs(samples: Samples, plan: Plan, rival: Estimate | None) -> list[Iterator[Estimate]]:
    """Rank growth for each setting of the degrees: up the levels of a curve, or at each level."""
    unset = (None,) * len(samples.variables)
    levels = plan.levels or _natural_levels(samples, plan)
    lone = len(unset) == 1 and len(levels) > 1 and not any(plan.bases)
    # High degrees suit smooth functions, and deep levels of a low degree self-similar ones.
    degrees = plan.degrees or ([unset, (1,)] if lone else [unset])
    model_weight = log(len(levels) * len(degrees))
    ahead = Rival(rival.score(samples.n * samples.outputs), rival.dof) if rival else Rival()
    paths = [levels] if lone and not plan.search.exhaustive else [[level] for level in levels]
    return [
        _estimates(RankGrowth(samples, plan, degree, ahead, model_weight), path)
        for degree in degrees
        for path in paths
    ]


def _is_faithful(samples: Samples, rival: Estimate) -> bool:
    """Whether a fit errs by its noise alone. A sketch of one that does not keeps its errors."""
    is_smooth = rival.dof < max(len(samples.x) / ROWS_PER_DOF, FEW_DOF)
    # Knots that cost more than the coefficients mark kinks, which few rows leave misplaced.
    may_misplace = rival.charge > rival.dof > len(samples.x) / KINKED_ROWS
    return is_smooth and not may_misplace and rival.score(samples.n) > PRECISE


def _from_sketch(samples: Samples, plan: Plan, rival: Estimate) -> Iterator[Estimate]:
    """Up the levels from the train that compresses the rival, if that is cheaper than the rival."""
    levels = _natural_levels(samples, plan)
    cost, level, train = sketched(samples, rival, plan.search.base, len(levels) - 1)
    ahead = Rival(rival.score(samples.n), rival.dof)
    growth = RankGrowth(samples, plan, (None,), ahead, log(len(levels)), patience=1)
    if cost < 2 * (rival.dof + rival.charge):
        yield from _grown(growth, levels[level:], Start(train))
    elif len(samples.x) <= SCOUT_ROWS:
        yield next(growth.steps([levels[level]], Start(train))).estimate


def _then_digits(
    samples: Samples,
    plan: Plan,
    climb: Iterator[Estimate],
    rival: Estimate | None,
    smoother: structure.Smoother | None,
) -> Iterator[Estimate]:
    """The climb, and then the searches of the digits, each against the best model before it."""
    table = CandidateTable(samples.n, samples.scale, samples.offset, [rival] if rival else [])

    def recorded(estimates: Iterator[Estimate]) -> Iterator[Estimate]:
        for estimate in estimates:
            table.estimates.append(estimate)
            yield estimate

    yield from recorded(climb)
    climbed = table.estimates[bool(rival) :]
    if climbed and len(samples.variables) > 1 and (best := table.best()):
        yield from recorded(structure.halved(samples, plan, climbed[0], best))
    if best := table.best():
        yield from structure.estimates(samples, plan, best, smoother)


def is_promising(samples: Samples, plan: Plan) -> bool:
    """Whether rank one nearly fits a few of the rows already, as it does for many simulators."""
    few, count = samples.thinned(PROBE_ROWS), len(samples.variables)
    growth = RankGrowth(few, plan, (plan.degrees or [(None,) * count])[-1], Rival(PROMISING), 0.0)
    return growth.stopping().score(next(growth.steps([(0,) * count])).estimate) < PROMISING


def _natural_levels(samples: Samples, plan: Plan) -> list[Setting]:
    """One variable is tensorized down to cells of a fraction of a sample; several are not."""
    variable, *others = samples.variables
    if others or variable.categories or not isinstance(plan.bases[0] or Legendre(), Legendre):
        return [(0,) * len(samples.variables)]
    if isinstance(plan.tree, Tree):
        return [(len(plan.tree.leaves) - 1,)]
    base = plan.search.base
    deepest = min(int(log(16 * len(samples.x), base)), largest_level(base, variable.domain))
    return [(level,) for level in range(deepest + 1)]


def _estimates(growth: RankGrowth, levels: Sequence[Setting]) -> Iterator[Estimate]:
    """On many rows, scout on a few first."""
    samples = growth.samples
    if growth.plan.search.exhaustive or len(samples.x) <= 2 * SCOUT_ROWS:
        yield from (step.estimate for step in growth.steps(levels))
        return
    rival = growth.rival._replace(score=LEEWAY * growth.rival.score)
    scout = replace(growth, samples=samples.varied(SCOUT_ROWS), rival=rival)
    level, start, estimate = _best(scout, levels, None)
    if np.mean(residual_variance(estimate.risk, estimate.dof, scout.stopping().n)) > rival.score:
        return
    if rival.score < EXACT and estimate.refit:  # More rows would show no more.
        yield estimate.refit(samples)
    else:
        yield from _grown(replace(growth, patience=1), levels[levels.index(level) :], start)


def _grown(
    growth: RankGrowth, levels: Sequence[Setting], start: Start | Model
) -> Iterator[Estimate]:
    """Grow on as many rows as memory allows, and refit on all."""
    samples, rival = growth.samples, growth.rival._replace(score=LEEWAY * growth.rival.score)
    width = max(len(start.network.sizes), FEWEST_LEAVES) * samples.outputs
    part = samples.varied(max(GROWTH_NUMBERS // width, SCOUT_ROWS))
    if part is samples:
        yield from (step.estimate for step in growth.steps(levels, start))
    else:
        refit = _best(replace(growth, samples=part, rival=rival), levels, start).estimate.refit
        assert refit
        yield refit(samples)


def _best(growth: RankGrowth, levels: Sequence[Setting], start: Start | Model | None) -> Step:
    stopping = growth.stopping()
    return min(growth.steps(levels, start), key=lambda step: stopping.score(step.estimate))
