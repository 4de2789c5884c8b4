"""The threads on which kernels run.

Numba's own `parallel=True` kills forked children and aborts when two threads call it, so kernels
release the GIL instead, and are called from here.
"""

import functools
import itertools
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any, TypeVar

import joblib
import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

Task = TypeVar("Task")
Result = TypeVar("Result")

_MOST_THREADS = 1024
_GRACE_SECONDS = 0.3
"""After Ctrl-C, a helper that takes longer than this to stop is left to do so by itself."""


class _Here(threading.local):
    """What a thread knows of the job that it is part of."""

    allowed: int | None = None
    halt: NDArray[np.int64] | None = None


_here = _Here()


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_MOST_THREADS, thread_name_prefix="truewood")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


@functools.cache
def _cores() -> int:
    return int(joblib.cpu_count())


def thread_count(n_jobs: int | None) -> int:
    """Resolve `n_jobs`: None is every core, or one in a parallel worker; -2 is all but one."""
    if n_jobs is None:
        backend, _ = joblib.parallel.get_active_backend()
        return _here.allowed or (1 if backend.nesting_level else _cores())
    return max(1, _cores() + 1 + n_jobs) if n_jobs < 0 else min(n_jobs, _MOST_THREADS)


@contextmanager
def allowing(threads: int) -> Iterator[None]:
    """Make `n_jobs=None` mean this many threads, for whatever this thread calls meanwhile."""
    before, _here.allowed = _here.allowed, threads
    try:
        yield
    finally:
        _here.allowed = before


class _OneBlasThread:
    """Inside this, BLAS keeps no threads of its own spinning beside ours, and its sums do not
    depend on how many it has. Blocks on several threads may overlap."""

    def __init__(self) -> None:
        self._lock, self._depth = threading.Lock(), 0

    @functools.cached_property
    def _libraries(self) -> Any:
        return ThreadpoolController().select(user_api="blas")

    def __enter__(self) -> None:
        with self._lock:
            self._depth += 1
            if self._depth == 1:
                self._limit = self._libraries.limit(limits=1)

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._depth -= 1
            if not self._depth:
                self._limit.restore_original_limits()


one_blas_thread = _OneBlasThread()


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


def _await(helpers: list[Future[None]]) -> None:
    # In short spells, because a signal that lands on another thread wakes no sleeping one.
    while wait(helpers, _GRACE_SECONDS / 5).not_done:
        pass


@contextmanager
def alongside(function: Callable[[Task], None], tasks: Iterable[Task]) -> Iterator[None]:
    """Give each task a thread of its own, and wait for them all at the end of the block."""
    halt = halt_flag()

    def help_with(task: Task) -> None:
        with watching(halt):
            function(task)

    helpers: list[Future[None]] = []
    try:
        try:
            helpers += (_pool().submit(help_with, task) for task in tasks)
            with watching(halt):
                yield
        except Exception:
            _await(helpers)
            raise
        _await(helpers)
    except KeyboardInterrupt:
        halt[0] = 1
        wait(helpers, _GRACE_SECONDS)
        raise
    for helper in helpers:
        helper.result()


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


def ahead(items: Iterator[Task]) -> Iterator[Task]:
    """The same items, each made on another thread while the one before it is used."""
    coming = _pool().submit(lambda: list(itertools.islice(items, 1)))
    try:
        while made := coming.result():
            coming = _pool().submit(lambda: list(itertools.islice(items, 1)))
            yield made[0]
    finally:
        wait([coming])
