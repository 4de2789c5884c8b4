"""The pool of threads, and one call on it."""

import functools
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Generic, TypeVar

Result = TypeVar("Result")

MOST_THREADS = 1024
GRACE_SECONDS = 0.3
"""After Ctrl-C, a helper that takes longer than this to stop is left to do so by itself."""


@functools.cache
def _pool() -> ThreadPoolExecutor:
    """The threads, which are started as they are needed."""
    return ThreadPoolExecutor(MOST_THREADS, thread_name_prefix="truewood")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


class Call(Generic[Result]):
    """A call on another thread. If no thread can be had, `finish` makes the call itself."""

    def __init__(self, function: Callable[[], Result]) -> None:
        self.future: Future[Result] = Future()
        self._function, self._claim = function, threading.Lock()
        self._has_thread = self._start()

    def _start(self) -> bool:
        """Give the call to a thread, and return whether there was one."""
        try:
            _pool().submit(self._run)
        except RuntimeError:
            # No pool takes work once the main thread has ended. And one that has failed to start
            # a thread miscounts its idle ones from then on.
            _pool.cache_clear()
            try:
                threading.Thread(target=self._run, name="truewood").start()
            except RuntimeError:
                return False
        return True

    def _run(self) -> None:
        """Make the call once only, since a pool may have queued it before raising an error."""
        if self._claim.acquire(blocking=False):
            try:
                self.future.set_result(self._function())
            except BaseException as error:
                self.future.set_exception(error)

    def finish(self) -> Future[Result]:
        """Wait for the call to end, and return its outcome."""
        if not self._has_thread:
            self._run()
        # In short spells, because a signal that lands on another thread wakes no sleeping one.
        while wait([self.future], GRACE_SECONDS / 5).not_done:
            pass
        return self.future
