"""The threads on which kernels run.

Numba's own `parallel=True` kills forked children and aborts when two threads call it, so kernels
release the GIL instead, and are called from here.
"""

import functools
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import TypeVar

import joblib

Task = TypeVar("Task")
Result = TypeVar("Result")

_MOST_THREADS = 1024
_here = threading.local()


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
        return getattr(_here, "allowed", None) or (1 if backend.nesting_level else _cores())
    return max(1, _cores() + 1 + n_jobs) if n_jobs < 0 else min(n_jobs, _MOST_THREADS)


@contextmanager
def allowing(threads: int) -> Iterator[None]:
    """Make `n_jobs=None` mean this many threads, for whatever this thread calls meanwhile."""
    before, _here.allowed = getattr(_here, "allowed", None), threads
    try:
        yield
    finally:
        _here.allowed = before


@contextmanager
def alongside(function: Callable[[Task], None], tasks: Iterable[Task]) -> Iterator[None]:
    """Give each task a thread of its own, and wait for them all at the end of the block."""
    helpers = [_pool().submit(function, task) for task in tasks]
    try:
        yield
    finally:
        wait(helpers)
    for helper in helpers:
        helper.result()


def share(worker: Callable[[Iterator[Task]], None], tasks: Iterable[Task], threads: int) -> None:
    """Call `worker` on up to `threads` threads, each with an iterator that takes the next task.

    A worker sets up its working space once, then loops. If one fails or is interrupted, the others
    finish the task in hand and take no more.
    """
    remaining = list(tasks)[::-1]
    if (threads := min(threads, len(remaining))) <= 1:
        worker(reversed(remaining))
        return

    def take() -> Iterator[Task]:
        while True:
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
