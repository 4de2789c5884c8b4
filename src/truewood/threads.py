"""The threads on which kernels run.

Numba's own `parallel=True` kills forked children and aborts when two threads call it, so kernels
release the GIL instead, and are called from here.
"""

import functools
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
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
        return 1 if getattr(_here, "busy", False) or backend.nesting_level else _cores()
    return max(1, _cores() + 1 + n_jobs) if n_jobs < 0 else min(n_jobs, _MOST_THREADS)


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
        was_busy, _here.busy = getattr(_here, "busy", False), True
        try:
            worker(take())
        finally:
            remaining.clear()
            _here.busy = was_busy

    helpers = [_pool().submit(work) for _ in range(threads - 1)]
    try:
        work()
    finally:
        wait(helpers)
    for helper in helpers:
        helper.result()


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
    pieces = -(-count // max(1, longest))
    if pieces > 1:
        pieces = min(count, -(-pieces // threads) * threads)
    return [slice(count * at // pieces, count * (at + 1) // pieces) for at in range(pieces)]
