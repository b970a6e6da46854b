"""The points to run next, chosen from a pool that fills the domain."""

import numpy as np

from qtt.data.samples import Samples
from qtt.inference.bands import Bands
from qtt.inference.draws import draws
from qtt.inference.next_points import most_informative, near_threshold
from qtt.kernels.compiler import Array
from qtt.spaces.variables import Variable

DRAWS = 256  # Their covariances are off by about 1/16 of a variance.
POOL = 2048


def suggested(
    bands: Bands,
    samples: Samples | None,
    count: int,
    threshold: float | None,
    output: int,
    rng: np.random.Generator,
) -> Array:
    """An array (count, variables)."""
    table, likelihood = bands.table, bands.likelihood
    pool = _pool(table.estimates[bands.row].function().variables, samples, rng)
    if count > len(pool):
        raise ValueError(f"The inputs have {len(pool)} combinations, so k can be no more.")
    values = np.array([each.values(pool)[:, output] for each in draws(bands, DRAWS, rng, True)])
    deviations = (values - values.mean(axis=0)) / np.sqrt(DRAWS - 1)
    variances = np.square(deviations).sum(axis=0) + 1e-30

    centre = table.estimates[bands.row].function().values(pool).reshape(len(pool), -1)
    mean = likelihood.mean(table.scale * centre + table.offset)
    slopes = np.maximum(likelihood.slope(mean), 1e-100)
    noises = bands.noise(pool, centre) * (likelihood.deviation(mean) / slopes) ** 2
    weights = slopes[:, output] ** 2
    if threshold is not None:
        with np.errstate(all="ignore"):
            level = (likelihood.link(np.array(threshold)) - table.offset) / table.scale
        if not np.isfinite(level[output]):
            raise ValueError(f"The fit can never reach the threshold {threshold}.")
        weights = near_threshold(centre[:, output], variances, level[output])
    # The floor keeps a few hundred draws from being used up by fewer points than were asked.
    floor = variances * max(count / DRAWS, 1e-3)
    return pool[most_informative(deviations, noises[:, output] + floor, weights, count)]


def _pool(
    variables: tuple[Variable, ...], samples: Samples | None, rng: np.random.Generator
) -> Array:
    """Distinct Sobol points, under the inputs' given laws. Unbounded ones keep to the samples."""
    from scipy.stats import qmc

    pool = qmc.Sobol(len(variables), seed=rng).random(POOL)
    for column, (variable, places) in enumerate(zip(variables, pool.T, strict=True)):
        low, high = variable.domain
        if variable.categories or variable.flags:
            places[:] = np.floor(places * len(variable.categories)) * (not variable.flags)
            continue
        if variable.law and variable.law.is_given:
            places[:] = variable.law.ppf(places).clip(low, high)
            continue
        if not np.isfinite(high - low):
            if samples is None:
                raise ValueError(f"{variable.name} has no bounds, and the fit kept no samples.")
            low, high = samples.x[:, column].min(), samples.x[:, column].max()
        places[:] = np.interp(places, (0, 1), (low, high))
        if samples and len(variables) > 1 and _is_count(samples.x[:, column]):
            places[:] = np.clip(places.round(), np.ceil(low), np.floor(high))
    return np.unique(pool, axis=0)


def _is_count(values: Array) -> bool:
    """Whether a column holds whole numbers that repeat, as one of gears or of 0 and 1 does."""
    return bool((values % 1 == 0).all() and len(np.unique(values)) <= len(values) / 4)
