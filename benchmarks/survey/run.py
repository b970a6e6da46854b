"""Running qtt or its peers on a list of problems, in one process or several."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from typing import TypeVar

from tqdm import tqdm

from benchmarks.survey import cache, source
from benchmarks.survey.problems import Problem
from benchmarks.survey.records import Row

T = TypeVar("T")


def each(
    job: Callable[[Problem], T], problems: Sequence[Problem], jobs: int, folder: Path | None = None
) -> Iterator[T]:
    """The results in order. `folder` is the checkout whose qtt the workers import."""
    bar = {"total": len(problems), "disable": None, "leave": False}
    if jobs == 1:
        yield from tqdm(map(job, problems), **bar)
    else:
        with ProcessPoolExecutor(jobs, get_context("spawn"), source.use, (folder,)) as pool:
            yield from tqdm(pool.map(job, problems), **bar)


def cache_peers(problems: Sequence[Problem], folder: Path, jobs: int) -> None:
    """Run the peers on those of the problems that the cache lacks."""
    from benchmarks.survey.peers import peer_errors

    known = cache.read(folder)
    missing = [problem for problem in problems if problem.name not in known]
    for problem, errors in zip(missing, each(peer_errors, missing, jobs), strict=True):
        cache.add(folder, problem.name, errors)


def with_peer(row: Row, cached: dict[str, dict[str, float]], recorded: dict[str, Row]) -> Row:
    """Add the best peer from the cache, or else the one recorded with the baseline."""
    if errors := cached.get(row.name):
        best = min(errors, key=errors.__getitem__)
        return replace(row, peer=best, peer_error=errors[best])
    old = recorded.get(row.name, row)
    return replace(row, peer=old.peer, peer_error=old.peer_error)
