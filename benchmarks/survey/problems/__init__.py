"""The survey's problems. Listing them makes no data, and needs no optional package."""

from collections.abc import Sequence
from functools import cache

from benchmarks.survey.problems import classes, densities, real, simulators, synthetic
from benchmarks.survey.problems.problem import HALVES, Problem, Split

__all__ = ["HALVES", "Problem", "Split", "catalogue", "chosen"]


@cache
def catalogue(half: str) -> dict[str, Problem]:
    sources = synthetic, real, simulators, densities, classes
    return {problem.name: problem for source in sources for problem in source.problems(half)}


def chosen(half: str, only: Sequence[str] = (), skip: Sequence[str] = ()) -> list[Problem]:
    """Those that match every word of `only` and none of `skip`. Commas join alternatives."""

    def matches(problem: Problem, word: str) -> bool:
        return any(map(problem.matches, word.split(",")))

    return [
        problem
        for problem in catalogue(half).values()
        if all(matches(problem, word) for word in only)
        and not any(matches(problem, word) for word in skip)
    ]
