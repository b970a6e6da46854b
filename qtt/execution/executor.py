"""Running a search's jobs: threads, a progress bar, and one BLAS thread each."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent import futures
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field, replace
from functools import cache, reduce
from itertools import chain, islice
from threading import Event, Thread
from typing import Any, TypeVar

import numpy as np

from qtt.execution.blas import one_blas_thread
from qtt.kernels.compiler import interruptible
from qtt.network.waiting import awaited
from qtt.spaces.checks import whole_number

Item = TypeVar("Item")

LONG_WORK = 2.0  # Seconds before a bar appears unasked.
THREADED_ROWS = 4000  # On fewer rows, threads would only queue for the interpreter.
MOST_AT_ONCE = 8  # Each piece of work holds its own block of memory.


@dataclass(frozen=True)
class Executor:
    """Runs jobs that do not depend on each other, so the result is the same on any threads."""

    workers: int
    pool: futures.Executor
    bar: Any
    stopped: Event = field(default_factory=Event)

    def run(self, jobs: Sequence[Iterable[Item]], rows: int = 0) -> list[Item]:
        """All that the jobs yield, in order, given how many rows of samples they work on."""
        if min(self.workers, len(jobs)) < 2 or rows < THREADED_ROWS:
            return [item for job in jobs for item in self._finish(job)]
        # Later jobs have larger models, and should not be left to run alone at the end.
        started = [self.start(self._finish, job) for job in jobs[::-1]]
        return [item for future in started[::-1] for item in awaited(future)]

    def start(self, job: Callable[[Any], Item], argument: Any) -> Future[Item]:
        # A job gets no threads of its own, or all of them could end up waiting for each other.
        context = copy_context()
        context.run(_current.set, replace(self, workers=1))
        with suppress(RuntimeError):
            return self.pool.submit(context.run, one_blas_thread()(job), argument)
        # Once the main thread has ended, no pool takes work.
        done: Future[Item] = Future()
        done.set_result(context.run(job, argument))
        return done

    def report(self, steps: int = 0) -> None:
        """Show progress, and end a job whose fit was interrupted."""
        if self.stopped.is_set():
            raise CancelledError
        self.bar.update(steps)

    def _finish(self, job: Iterable[Item]) -> list[Item]:
        items = []
        for item in job:
            items.append(item)
            self.report(1)
        return items


_current: ContextVar[Executor | None] = ContextVar("executor", default=None)


def threaded(job: Callable[[Any], Item], arguments: Iterable[Any]) -> Iterator[Item]:
    """Like `map`, on the threads of the fit under way. Only a few results wait at a time."""
    executor, arguments = _current.get(), iter(arguments)
    first = deque(islice(arguments, 2))
    is_alone = len(first) < 2
    arguments = chain((first.popleft() for _ in range(len(first))), arguments)
    if executor is None or executor.workers < 2 or is_alone:
        for argument in arguments:
            report()
            yield job(argument)
        return
    pending: deque[Future[Item]] = deque()
    for argument in arguments:
        pending.append(executor.start(job, argument))
        if len(pending) > min(2 * executor.workers, MOST_AT_ONCE):
            report()
            yield awaited(pending.popleft())
    while pending:
        yield awaited(pending.popleft())


def total(job: Callable[[Any], tuple[Any, ...]], arguments: Iterable[Any]) -> Any:
    """The sum of the job's results, entry by entry, and always in the same order."""
    return reduce(add, threaded(job, arguments))


def add(first: tuple[Any, ...], second: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(a + b for a, b in zip(first, second, strict=True))


def report(steps: int = 0) -> None:
    """Tell the fit under way, if any, that work goes on."""
    if executor := _current.get():
        executor.report(steps)


@contextmanager
def running(workers: int | None, progress: bool | None) -> Iterator[Executor]:
    count = _cores() if workers is None else whole_number(workers, "workers", 1)
    # Once it has freed so large a block, glibc reuses smaller ones and spares their page faults.
    np.empty(2**21)
    with progress_bar(progress, "qtt: fitting for {elapsed}, steps done: {n}") as bar:
        executor = Executor(1, futures.Executor(), bar)
        with suppress(RuntimeError):  # Once the main thread has ended, no pool can be imported.
            executor = Executor(count, futures.ThreadPoolExecutor(count), bar)
        token = _current.set(executor)
        try:
            with interruptible(), one_blas_thread():
                yield executor
        finally:
            # After Ctrl-C nobody waits: running jobs end at their next report.
            executor.stopped.set()
            executor.pool.shutdown(wait=False, cancel_futures=True)
            _current.reset(token)


@contextmanager
def progress_bar(progress: bool | None, text: str) -> Iterator[Any]:
    """A tqdm bar with this format. By default it appears only on long work that someone watches."""
    # A notebook shows stderr as a warning, and a log file should hold no bar that nobody asked for.
    file = sys.stdout if "ipykernel" in sys.modules else sys.stderr
    is_watched = file is not sys.stderr or getattr(file, "isatty", bool)()
    bar = _bar_class()(
        bar_format=text,
        file=file,
        disable=not (is_watched if progress is None else progress),
        delay=0 if progress else LONG_WORK,
        leave=bool(progress),
        miniters=0,
    )
    ended = Event()
    if not bar.disable:
        Thread(target=_tick, args=(bar, ended), daemon=True).start()
    try:
        with bar:
            yield bar
    finally:
        ended.set()


@cache
def _bar_class() -> Any:
    """tqdm's own lock would fix the start method of `multiprocessing`. Its thread lock serves."""
    from tqdm.std import TqdmDefaultWriteLock, tqdm

    return type("Bar", (tqdm,), {"_lock": TqdmDefaultWriteLock.th_lock, "monitor_interval": 0})


def _tick(bar: Any, ended: Event) -> None:
    """Keep the clock going through a long step, such as compiling."""
    while not ended.wait(0.5):
        bar.update(0)


def _cores() -> int:
    """Those that this process may use, which under a batch system are not all."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
