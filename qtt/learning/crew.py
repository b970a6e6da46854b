"""Running a search's jobs: threads, a progress bar, and one BLAS thread each."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache
from threading import Event, Lock
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from qtt.spaces.checks import whole_number

Item = TypeVar("Item")

LONG_WORK = 2.0  # Seconds before a bar appears unasked.
MOST_READERS = 4  # Each holds a block, and more would only queue for memory.
THREADED_ROWS = 4000  # On fewer rows, threads would only queue for the interpreter.


@dataclass(frozen=True)
class Crew:
    """Runs jobs that do not depend on each other, so the result is the same on any threads."""

    workers: int
    bar: Any
    stopped: Event = field(default_factory=Event)

    def run(self, jobs: Sequence[Iterable[Item]], rows: int = 0) -> list[Item]:
        """All that the jobs yield, in order, given how many rows of samples they work on."""
        if min(self.workers, len(jobs)) < 2 or rows < THREADED_ROWS:
            return [item for job in jobs for item in self._finish(job)]
        with ThreadPoolExecutor(self.workers) as pool:
            try:
                return [item for items in pool.map(self._finish, jobs) for item in items]
            except BaseException:
                self.stopped.set()
                raise

    def each(self, job: Callable[[Any], Item], inputs: Iterable[Any]) -> Iterator[Item]:
        """The job's result for each input, in order. Only a few wait in memory at a time."""
        with ThreadPoolExecutor(threads := min(self.workers, MOST_READERS)) as pool:
            pending: deque[Future[Item]] = deque()
            for argument in inputs:
                pending.append(pool.submit(job, argument))
                if len(pending) > threads:
                    yield pending.popleft().result()
                self.bar.update()
            yield from (future.result() for future in pending)

    def _finish(self, job: Iterable[Item]) -> list[Item]:
        items, pending = [], iter(job)
        while not self.stopped.is_set() and (item := next(pending, None)) is not None:
            items.append(item)
            self.bar.update()
        return items


@contextmanager
def crew(workers: int | None, progress: bool | None) -> Iterator[Crew]:
    from tqdm import tqdm

    count = (os.cpu_count() or 1) if workers is None else whole_number(workers, "workers", 1)
    hidden, delay = progress is not None and not progress, 0 if progress else LONG_WORK
    with (
        one_blas_thread(),
        tqdm(desc="qtt", unit=" steps", disable=hidden, delay=delay, leave=bool(progress)) as bar,
    ):
        yield Crew(count, bar)


_lock, _limit, _holders = Lock(), ExitStack(), 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Small solves are slower on several. The limit is global, so the last fit lifts it."""
    global _holders
    with _lock:
        if not _holders:
            _limit.enter_context(_controller().limit(limits=1, user_api="blas"))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _limit.close()


_controller = cache(ThreadpoolController)
