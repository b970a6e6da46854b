"""Regression problems that cross a target, a design, a noise and a size."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from benchmarks.survey.problems import designs, noises, targets
from benchmarks.survey.problems.problem import HALVES, Problem, Split, generator, within


class Recipe(NamedTuple):
    target: str
    variables: int
    design: str
    noise: str
    n: int
    outputs: int = 1


SHAPES = ["smooth", *(kind for kind in targets.PROFILES if kind != "flat")]
NOISES = ["exact", "normal", "normal", *noises.NOISES]
TABLE_NOISES = [kind for kind in NOISES if kind != "correlated"]
SCATTERED = ["uniform", "log-spaced", "skewed", "clustered", "replicated", "copied"]
CURVE_DESIGNS = ["uniform", "gridded", "gridded", *SCATTERED]
TABLE_DESIGNS = [*SCATTERED, "uniform", *["factorial", "rare-categories"] * 2]
STEADY = ["normal", "uneven", "heavy-tailed", "counts"]

# How many problems a half has, and the values of each field of their recipes.
SECTIONS = [
    (18, ["smooth", "smooth", "singular", "peaked"], [1], ["uniform", "gridded", "log-spaced"],
     ["exact", "normal", "multiplicative"], [5, 7, 10, 14, 20], [1]),
    (140, SHAPES, [1], CURVE_DESIGNS, NOISES, [30, 60, 120, 200, 400, 400, 1000, 3000], [1]),
    (8, ["flat"], [1], CURVE_DESIGNS, STEADY, [30, 120, 400, 3000], [1]),
    (8, SHAPES, [1], CURVE_DESIGNS, STEADY, [120, 400], [2, 3]),
    (4, SHAPES, [1], CURVE_DESIGNS, TABLE_NOISES, [20_000], [1]),
    (5, ["smooth"], [2, 3], ["factorial", "uniform"], ["exact", "normal"], [9, 16, 27], [1]),
    (56, SHAPES, [2, 2, 3, 3, 5, 8], TABLE_DESIGNS, TABLE_NOISES, [60, 150, 400, 400, 1500], [1]),
    (6, SHAPES, [15, 30], SCATTERED, TABLE_NOISES, [150, 600], [1]),
    (3, ["flat"], [2, 5, 15], SCATTERED, STEADY, [60, 400], [1]),
    (3, SHAPES, [2, 3], SCATTERED, STEADY, [150, 400], [2, 3]),
    (10, SHAPES, [2, 2, 2, 3], ["gridded"], TABLE_NOISES, [729, 4096], [1]),
    (22, SHAPES, [2, 3, 4, 6, 10], TABLE_DESIGNS, TABLE_NOISES, [800, 2500, 5000], [1]),
    (3, SHAPES, [20, 30], SCATTERED, STEADY, [2000], [1]),
]  # fmt: skip
# So few large problems are affordable that they are listed, and the halves differ only in seeds.
LARGE = [
    Recipe("self-similar", 1, "gridded", "normal", 300_000),
    Recipe("peaked", 1, "uniform", "outliers", 100_000),
    Recipe("smooth", 3, "rare-categories", "normal", 200_000),
    Recipe("singular", 5, "uniform", "uneven", 10_000),
    Recipe("stepped", 2, "gridded", "normal", 160_000),
    Recipe("peaked", 4, "skewed", "counts", 100_000),
    Recipe("periodic", 1, "uniform", "normal", 100_000),
]


def _dealt(values: Sequence, count: int, rng: Generator) -> list:
    """`count` values in random order, each as often as any other to within one."""
    deck = np.resize(rng.permutation(len(values)), count)
    return [values[i] for i in rng.permutation(deck)]


def _recipes(half: str) -> Iterator[Recipe]:
    for section, (count, *fields) in enumerate(SECTIONS):
        rng = generator(f"{half} {section}")
        yield from map(Recipe, *(_dealt(values, count, rng) for values in fields))
    yield from LARGE


def _output(
    recipe: Recipe, u: np.ndarray, n: int, rng: Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """For all rows of one output: the function, the best prediction, values and gross errors."""
    labelled = recipe.design == "rare-categories"
    numbers = u[:, :-1] if labelled else u
    sites = len(np.unique(numbers[:n], axis=0))
    f = targets.target(recipe.target, numbers.shape[1], sites, rng)(numbers)
    if labelled:
        offsets = rng.normal(0, 1, designs.CATEGORIES) * np.linspace(0.5, 3, designs.CATEGORIES)
        f = f + offsets[u[:, -1].astype(int)]
    f = (f - f.mean()) / (f.std() if f.std() > 1e-9 else 1)
    sigma = targets.log_uniform(rng, 0.01, 0.15 if n < 30 else 0.6)
    truth, values = noises.NOISES[recipe.noise](f, u[:, 0], n, sigma, rng)
    errors = np.zeros(len(u))
    if recipe.noise == "outliers":
        errors[:n] = noises.gross_errors(n, sigma, rng)
    scale, level = 10 ** rng.uniform(-2, 3), rng.choice([0, 0, 5, 50])
    if recipe.noise in ("counts", "binary"):
        scale, level = 1, 0
    elif recipe.noise == "multiplicative":
        level = 0
    function = f if recipe.noise == "correlated" else truth
    return *(scale * (level + each) for each in (function, truth, values)), errors * scale


def make(recipe: Recipe, rng: Generator) -> list[Split]:
    copies = 2 if recipe.design == "copied" else 1
    rows, fresh = designs.DESIGNS[recipe.design](recipe.n // copies, recipe.variables, rng)
    n, u = len(rows), np.vstack([rows, fresh[within(fresh, rows)]])
    outputs = [_output(recipe, u, n, rng) for _ in range(recipe.outputs)]
    function, truth, values, errors = np.stack(outputs, axis=-1)
    x, train = designs.in_units(recipe.design, u, rng), np.tile(np.arange(n), copies)
    side = round(n ** (1 / recipe.variables))
    split = Split(
        x[train],
        (values + errors)[train],
        x[n:],
        truth[n:],
        new=values[n:],
        function=function[n:],
        categories=(recipe.variables - 1,) if recipe.design == "rare-categories" else (),
        grid=(side,) * recipe.variables if _form(recipe) == "grid" else (),
        wild=errors[train].any(axis=1),
    )
    return [split]


def _form(recipe: Recipe) -> str:
    return "curve" if recipe.variables == 1 else "grid" if recipe.design == "gridded" else "table"


def problems(half: str) -> Iterator[Problem]:
    seen: Counter[str] = Counter()
    for recipe in _recipes(half):
        target, variables, design, noise, n, outputs = recipe
        stem = f"{target}/{variables}d/{design}/{noise}/n={n}"
        stem += f"/outputs={outputs}" * (outputs > 1)
        # Odd numbers tune and even ones confirm, so the halves share no seed.
        number = 1 + HALVES.index(half) + 2 * seen[stem]
        seen[stem] += 1
        kinds = {"form": _form(recipe), "source": "synthetic"}
        kinds |= {"target": target, "design": design, "noise": noise}
        kinds["size"] = (
            "tiny" if n < 30 else "small" if n < 1000 else "medium" if n < 1e4 else "large"
        )
        if outputs > 1:
            kinds["outputs"] = "several-outputs"
        yield Problem(f"{stem}#{number}", kinds, partial(make, recipe))
