"""Running a search's jobs: threads, a progress bar, and one BLAS thread each."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field, replace
from functools import cache, reduce
from itertools import chain, islice
from threading import Event, Lock, Thread
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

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
    pool: ThreadPoolExecutor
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
        return self.pool.submit(context.run, one_blas_thread()(job), argument)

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
    from tqdm import tqdm

    count = _cores() if workers is None else whole_number(workers, "workers", 1)
    # A notebook shows stderr as a warning, and a log file should hold no bar that nobody asked for.
    file = sys.stdout if "ipykernel" in sys.modules else sys.stderr
    is_watched = file is not sys.stderr or getattr(file, "isatty", bool)()
    bar = tqdm(
        bar_format="qtt: fitting for {elapsed}, steps done: {n}",
        file=file,
        disable=not (is_watched if progress is None else progress),
        delay=0 if progress else LONG_WORK,
        leave=bool(progress),
        miniters=0,
    )
    # Once it has freed so large a block, glibc reuses smaller ones and spares their page faults.
    np.empty(2**21)
    executor = Executor(count, ThreadPoolExecutor(count), bar)
    token = _current.set(executor)
    if not bar.disable:
        Thread(target=_tick, args=(executor,), daemon=True).start()
    try:
        with interruptible(), one_blas_thread(), bar:
            yield executor
    finally:
        # After Ctrl-C nobody waits: running jobs end at their next report.
        executor.stopped.set()
        executor.pool.shutdown(wait=False, cancel_futures=True)
        _current.reset(token)


def _tick(executor: Executor) -> None:
    """Keep the clock going through a long step, such as compiling."""
    while not executor.stopped.wait(0.5):
        executor.bar.update(0)


def _cores() -> int:
    """Those that this process may use, which under a batch system are not all."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


_lock, _limit, _holders = Lock(), ExitStack(), 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Small solves are slower on several, and fits bring their own threads."""
    with _limited_for_all(), _controller().limit(limits=1, user_api="blas"):
        yield


@contextmanager
def _limited_for_all() -> Iterator[None]:
    """Most BLAS libraries have one limit for the process, so the last fit to end lifts it.

    Only the thread that set a limit may lift it, so a thread is kept for that alone.
    """
    global _holders
    with _lock:
        if not _holders:
            keeper = _limit.enter_context(ThreadPoolExecutor(1))
            limit = keeper.submit(_controller().limit, limits=1, user_api="blas").result()
            _limit.callback(keeper.submit, limit.restore_original_limits)
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _limit.close()


_controller = cache(ThreadpoolController)
