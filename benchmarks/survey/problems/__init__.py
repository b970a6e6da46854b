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


def _matches(problem: Problem, word: str, kinds: set[str]) -> bool:
    """A word is a kind, or else a whole part of a name. With a slash it is any piece of one."""
    if word in kinds:
        return word in problem.kinds.values()
    if "/" in word:
        return word in problem.name
    return word in problem.name.replace("#", "/").split("/")


def chosen(half: str, only: Sequence[str] = (), skip: Sequence[str] = ()) -> list[Problem]:
    """Those that match every word of `only` and none of `skip`. Commas join alternatives."""
    problems = catalogue(half).values()
    kinds = {kind for problem in problems for kind in problem.kinds.values()}

    def matches(problem: Problem, words: str) -> bool:
        return any(_matches(problem, word, kinds) for word in words.split(","))

    return [
        problem
        for problem in problems
        if all(matches(problem, words) for words in only)
        and not any(matches(problem, words) for words in skip)
    ]
