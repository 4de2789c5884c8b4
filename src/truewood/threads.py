"""The threads on which kernels run.

Numba's own `parallel=True` kills forked children and aborts when two threads call it, so kernels
release the GIL instead, and are called from here.
"""

import functools
import itertools
import os
import sys
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import wait
from contextlib import contextmanager, nullcontext
from typing import Any, TypeVar

import joblib
import numpy as np
from numpy.typing import NDArray

import truewood
from truewood.blas_threads import one_blas_thread, openmp_libraries
from truewood.pool import GRACE_SECONDS, MOST_THREADS, Call

Task = TypeVar("Task")
Result = TypeVar("Result")


class _Here(threading.local):
    """What a thread knows of the job that it is part of."""

    allowed: int | None = None
    halt: NDArray[np.int64] | None = None


_here = _Here()


@functools.cache
def _cores() -> int:
    """How many cores this process may use."""
    return int(joblib.cpu_count())


def is_in_dask_task() -> bool:
    """Whether this thread is running a task for a Dask worker."""
    get_worker = getattr(sys.modules.get("distributed"), "get_worker", None)
    if get_worker is None:
        return False
    try:
        get_worker()
    except ValueError:
        return False
    return True


def _openmp_limit() -> int:
    """The cores, or fewer if `OMP_NUM_THREADS` or threadpoolctl limits OpenMP to fewer."""
    limit, setting = _cores(), os.environ.get("OMP_NUM_THREADS", "")
    # A local Dask cluster sets the variable for its workers, and leaves it set in this process.
    has_become_one = setting == "1" and truewood._OMP_NUM_THREADS_AT_IMPORT != "1"
    is_from_dask = has_become_one and "distributed" in sys.modules
    if is_from_dask:
        setting = truewood._OMP_NUM_THREADS_AT_IMPORT
    # The variable may list a number for each level of nesting.
    outermost = setting.partition(",")[0].strip()
    if outermost.isdecimal() and int(outermost) > 0:
        limit = min(limit, int(outermost))
    if not is_from_dask and "sklearn" in sys.modules and openmp_libraries():
        # threadpoolctl sets every copy of OpenMP. A package that sets only its own does not count.
        limit = min(limit, max(library.num_threads for library in openmp_libraries()))
    return limit


def _default_thread_count() -> int:
    """What `n_jobs=None` means, outside any block of `allowing`."""
    # With a preference for threads, joblib would report one job whatever the user has set.
    backend, n_jobs = joblib.parallel.get_active_backend(prefer=None, require=None)
    # joblib's Dask backend counts no nesting, and offers each task the whole cluster.
    if hasattr(backend, "client") and is_in_dask_task():
        return 1
    if n_jobs:
        return thread_count(n_jobs)
    return 1 if backend.nesting_level else _openmp_limit()


def thread_count(n_jobs: int | None) -> int:
    """Resolve `n_jobs`, where -1 is every core and -2 all but one.

    None is the `n_jobs` of joblib's `parallel_config`; or else one in a joblib worker; or else
    every core, up to any limit from `OMP_NUM_THREADS` or threadpoolctl.
    """
    if n_jobs is None:
        return _here.allowed or _default_thread_count()
    return max(1, _cores() + 1 + n_jobs) if n_jobs < 0 else min(n_jobs, MOST_THREADS)


@contextmanager
def allowing(threads: int) -> Iterator[None]:
    """Make `n_jobs=None` mean this many threads, for whatever this thread calls meanwhile."""
    before, _here.allowed = _here.allowed, threads
    try:
        yield
    finally:
        _here.allowed = before


def halt_flag() -> NDArray[np.int64]:
    """One number, for kernels to watch, that stops being 0 when this thread's job is
    interrupted."""
    return np.zeros(1, np.int64) if _here.halt is None else _here.halt


def check_halt() -> None:
    """Raise the interrupt that only the main thread is sent, if this thread's job has had one."""
    if _here.halt is not None and _here.halt[0]:
        raise KeyboardInterrupt


@contextmanager
def watching(halt: NDArray[np.int64]) -> Iterator[None]:
    """Make this the flag of whatever this thread calls meanwhile."""
    before, _here.halt = _here.halt, halt
    try:
        yield
    finally:
        _here.halt = before


@contextmanager
def alongside(function: Callable[[Task], None], tasks: Iterable[Task]) -> Iterator[None]:
    """Give each task a thread of its own, and wait for them all at the end of the block. A task
    for which no thread can be started runs then, so the block must not wait for it."""
    halt = halt_flag()
    blas_limit = one_blas_thread if one_blas_thread.is_entered else nullcontext()

    def help_with(task: Task) -> None:
        with watching(halt), blas_limit:
            function(task)

    helpers: list[Call[None]] = []
    try:
        try:
            helpers += (Call(functools.partial(help_with, task)) for task in tasks)
            with watching(halt):
                yield
        except Exception:
            for helper in helpers:
                helper.finish()
            raise
        outcomes = [helper.finish() for helper in helpers]
    except (KeyboardInterrupt, SystemExit):
        halt[0] = 1
        wait([helper.future for helper in helpers], GRACE_SECONDS)
        raise
    for outcome in outcomes:
        outcome.result()


def interruptibly(function: Callable[..., Result], *arguments: Any) -> Result:
    """Call something that may stay long in compiled code, where Python cannot hear Ctrl-C. The
    main thread hands it to another, and listens."""
    if threading.current_thread() is not threading.main_thread():
        return function(*arguments)
    results, threads = [], thread_count(None)

    def call(_: None) -> None:
        with allowing(threads):
            results.append(function(*arguments))

    with alongside(call, [None]):
        pass
    return results[0]


def share(worker: Callable[[Iterator[Task]], None], tasks: Iterable[Task], threads: int) -> None:
    """Call `worker` on up to `threads` threads, each with an iterator that takes the next task.

    A worker sets up its working space once, then loops. If one fails or is interrupted, the others
    take no more.
    """
    remaining = list(tasks)[::-1]

    def take() -> Iterator[Task]:
        while True:
            check_halt()
            try:
                task = remaining.pop()
            except IndexError:
                return
            yield task

    def work() -> None:
        try:
            with allowing(1):
                worker(take())
        finally:
            remaining.clear()

    if (threads := min(threads, len(remaining))) <= 1:
        worker(take())
        return
    with alongside(lambda _: work(), range(threads - 1)):
        work()


def each(function: Callable[[Task], Result], tasks: Iterable[Task], threads: int) -> list[Result]:
    """`list(map(function, tasks))`, on up to `threads` threads."""
    results: dict[int, Result] = {}
    share(
        lambda mine: results.update((at, function(task)) for at, task in mine),
        enumerate(tasks),
        threads,
    )
    return [results[at] for at in range(len(results))]


def stretches(count: int, longest: int, threads: int = 1) -> list[slice]:
    """Cut `range(count)` into nearly equal slices of at most `longest`, the same number for each
    thread."""
    if (pieces := -(-count // max(1, longest))) == 1:
        return [slice(0, count)]
    pieces = min(count, -(-pieces // threads) * threads)
    return [slice(count * at // pieces, count * (at + 1) // pieces) for at in range(pieces)]


def ahead(items: Iterator[Task]) -> Generator[Task, None, None]:
    """The same items, each made on another thread while the one before it is used."""

    def take() -> list[Task]:
        return list(itertools.islice(items, 1))

    coming = Call(take)
    try:
        while made := coming.finish().result():
            coming = Call(take)
            yield made[0]
    finally:
        coming.finish()
