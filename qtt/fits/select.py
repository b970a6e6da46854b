"""Learning a function, with the model chosen by a complexity penalty."""

from dataclasses import replace
from typing import Any

import numpy as np

from qtt.data.dataset import Dataset
from qtt.data.reading import read_source
from qtt.data.samples import Samples
from qtt.execution.executor import running
from qtt.fits.learning import learned
from qtt.fits.options import read_likelihood, read_shape
from qtt.fits.regression import Fit
from qtt.inference.likelihoods.base import Likelihood, LogLink
from qtt.models.plan import Search, default_selection, read_plan
from qtt.search.large import regression as large
from qtt.selection.criterion import Selection
from qtt.spaces.checks import one_of
from qtt.spaces.variables import OUTSIDE

MOST_GROWTH = 3.0  # Over the largest y. More follows a true power law further, and a false one too.


def fit_select(
    x: Any,
    y: Any = None,
    *,
    method: str = "auto",
    periods: Any = None,
    noise: str = "auto",
    sigma: Any = None,
    monotone: str | None = None,
    bounds: Any = None,
    domain: Any = None,
    endpoint: bool = True,
    outside: str = "raise",
    missing: str = "raise",
    weights: Any = None,
    counts: Any = None,
    levels: Any = None,
    degrees: Any = None,
    bases: Any = None,
    tree: Any = "auto",
    search: Search | None = None,
    selection: Selection | None = None,
    rng: Any = None,
    progress: bool | None = None,
    workers: int | None = None,
) -> Fit:
    """Learn a function from samples, and choose its level, degree, ranks and tree.

    Parameters
    ----------
    x, y
        Inputs of shape (n,) or (n, variables), or a table, and outputs of shape (n,) or
        (n, outputs). A lone argument is a pair ``(x, y)``, a pandas Series on its index, or values
        on an even grid over `domain`. Memory-mapped and Dask arrays are read a block at a time.
    method
        ``"auto"`` tries every family of models, ``"tensor"`` only networks of low rank, and
        ``"paper"`` follows the published protocol of Michel and Nouy.
    periods
        Periods that are known, as numbers or durations, or ``()`` for none. By default they are
        found from the data.
    noise
        How the samples scatter about their mean. ``"auto"`` chooses from the data, and sets gross
        errors aside. ``"normal"`` is plain least squares on every row. The others are
        ``"student"`` (heavy tails), ``"poisson"`` (counts), ``"bernoulli"`` (0 or 1, or shares),
        ``"gamma"`` (noise in proportion to the mean) and ``"correlated"`` (along one variable).
    sigma
        Error bars: the noise's standard deviation, for all rows or for each.
    monotone, bounds
        What is known of a curve: that it is ``"increasing"`` or ``"decreasing"``, and a pair
        (low, high) that it stays within. Either end may be None.
    domain
        A pair (a, b), or one for each variable. By default the samples' range, widened to round
        numbers where they leave room; for gridded values, (0, 1). A `scipy.stats`
        distribution may stand for any pair: the function then covers its far tails, and its mean,
        variance, Sobol indices and probabilities follow it. Of several variables, those with no
        domain follow their samples, where these are clearly not uniform.
    endpoint
        Whether gridded values reach the right end of the domain, as in `numpy.linspace`.
    outside
        What the result does past its domain: ``"raise"``, ``"clip"``, ``"extend"`` or ``"nan"``.
    missing
        ``"raise"`` refuses a missing value, and ``"drop"`` leaves its row out. With ``"learn"`` a
        missing input is a value of its own, here and in a call, and a missing output drops its row.
    weights
        Relative precisions, such as 1/σ². Their scale is irrelevant, and zero drops a row.
    counts
        How often each row was observed.
    levels, degrees
        An integer, the values to try, or a dict from column to either. By default, from the data.
    bases
        A feature space from `qtt.bases`, or a list or dict with one for each variable.
    tree
        ``"auto"``, ``"linear"``, ``"balanced"``, ``"adaptive"`` or a `qtt.Tree`.
    search, selection
        How candidates are found, and how one is chosen.
    rng
        A seed or Generator. The default is fixed, so a call repeats.
    progress
        Whether to show a progress bar. By default, only on long work.
    workers
        The most threads to use. By default, all cores. The result does not depend on it.

    Returns
    -------
    Fit
        Call it for predictions. Its `function` is the selected network.

    References
    ----------
    B. Michel and A. Nouy, *Learning with tree tensor networks: complexity estimates and model
    selection*, Bernoulli 28(2), 2022.

    Examples
    --------
    >>> import numpy as np
    >>> x = np.random.default_rng(0).random(200)
    >>> fit = fit_select(x, np.exp(x))
    >>> print(f"{fit(0.5):.10f}")
    1.6487212707
    """
    selection = Selection.read(selection or default_selection(method))
    outside = one_of(outside, "outside", OUTSIDE)
    with running(workers, progress) as executor:
        source = read_source(
            x,
            y,
            domain=domain,
            endpoint=endpoint,
            weights=weights,
            counts=counts,
            sigma=sigma,
            may_be_complex=True,
            bases=bases,
            missing=missing,
        )
        is_default = all(option is None for option in (levels, degrees, bases, search))
        dataset = Dataset.read(source, most := large.most_searched(source, is_default))
        samples, layout = dataset.samples, dataset.layout
        plan = read_plan(
            samples, levels, degrees, dataset.bases, tree, search, rng, method, periods
        )
        likelihood = read_likelihood(noise, dataset, plan)
        plan = replace(plan, shape=read_shape(monotone, bounds, samples, likelihood, plan))
        found = learned(dataset, most, likelihood, plan, executor)
        fit = Fit(
            found.table,
            selection,
            outside,
            layout.tabular,
            layout.outputs,
            *found[1:],
            layout.is_complex,
            plan.shape.bounds if plan.shape else _ceiling(found.findings.likelihood, samples),
        )
        _ = fit.latent  # Choose now, so that any error comes from this call.
    return fit


def _ceiling(likelihood: Likelihood, samples: Samples) -> tuple[float, float]:
    """The latent bounds past the domain. Under a log link, one far input would multiply a mean."""
    if isinstance(likelihood, LogLink) and len(samples.variables) > 1:
        return -np.inf, float(np.log(MOST_GROWTH) + np.log(max(samples.observed.max(), 1e-300)))
    return -np.inf, np.inf
