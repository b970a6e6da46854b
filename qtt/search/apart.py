"""A few outputs whose noise is not plain, each under its own likelihood, as it would be alone."""

from dataclasses import replace

import numpy as np

from qtt.execution.executor import Executor
from qtt.inference.likelihoods import Likelihood
from qtt.inference.observations import Observations
from qtt.inference.reweighting import Regression
from qtt.kernels.compiler import Array
from qtt.models.plan import Plan
from qtt.search.likelihood import explained
from qtt.search.outputs import MOST_SEPARATE, beside

KURTOSIS = 5.0  # Normal noise has 3. A lower limit would fit more outputs a second time.
SHARED = 0.75  # A model with less than this share of their freedom apart is one that outputs share.


def each_explained(
    seen: Observations, likelihood: Likelihood | None, plan: Plan, executor: Executor
) -> tuple[list[Regression], Array]:
    """One fit of all outputs or a fit of each, and the observations that they all keep."""
    outputs = seen.y.shape[1]
    if outputs > 1 and likelihood and likelihood.name != "normal":
        return _apart(seen, likelihood, plan, executor)
    together, kept = explained(seen, likelihood, plan, executor)
    is_open = 1 < outputs <= MOST_SEPARATE and not likelihood and plan.reads_noise and plan.smooths
    if is_open and not (kept.all() and _is_plain(together)):
        fits, kept_apart = _apart(seen, None, plan, executor)
        # A model that the outputs share gains more than weights would, but keeps no bounds.
        is_shared = together.best.dof < SHARED * together.table.estimates[0].dof
        if not is_shared or any(fit.likelihood.has_link for fit in fits):
            return fits, kept_apart
    return [together], kept


def _is_plain(fit: Regression) -> bool:
    squares, y = fit.scores**2, fit.seen.y
    is_heavy = np.mean(squares**2, axis=0) > KURTOSIS * np.mean(squares, axis=0) ** 2
    is_binary = ((y == 0) | (y == 1)).all(axis=0)
    return not (is_binary.any() or (fit.shows_noise() and (fit.noise.factors or is_heavy.any())))


def _apart(
    seen: Observations, likelihood: Likelihood | None, plan: Plan, executor: Executor
) -> tuple[list[Regression], Array]:
    fits, kept = [], np.ones(len(seen), bool)
    for y in seen.y.T:
        fit, own = explained(replace(seen, y=y[:, None]), likelihood, plan, executor)
        fits.append(fit)
        kept, plan = kept & own, beside(plan, fit.best.function())
    return fits, kept
