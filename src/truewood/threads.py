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
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext
from typing import Any, Generic, TypeVar

import joblib
import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

import truewood

Task = TypeVar("Task")
Result = TypeVar("Result")

_MOST_THREADS = 1024
_GRACE_SECONDS = 0.3
"""After Ctrl-C, a helper that takes longer than this to stop is left to do so by itself."""


class _Here(threading.local):
    """What a thread knows of the job that it is part of."""

    allowed: int | None = None
    halt: NDArray[np.int64] | None = None
    blas_depth = 0  # how many blocks of `one_blas_thread` it is in


_here = _Here()


@functools.cache
def _pool() -> ThreadPoolExecutor:
    """The threads, which are started as they are needed."""
    return ThreadPoolExecutor(_MOST_THREADS, thread_name_prefix="truewood")


class _Call(Generic[Result]):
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
        while wait([self.future], _GRACE_SECONDS / 5).not_done:
            pass
        return self.future


@functools.cache
def _cores() -> int:
    """How many cores this process may use."""
    return int(joblib.cpu_count())


@functools.cache
def _controller() -> Any:
    """The BLAS and OpenMP libraries. Call it only once scikit-learn has loaded those it uses."""
    return ThreadpoolController()


@functools.cache
def _blas_libraries() -> list[Any]:
    """threadpoolctl's controller of each BLAS library."""
    return _controller().select(user_api="blas").lib_controllers


@functools.cache
def _openmp_libraries() -> list[Any]:
    """threadpoolctl's controller of each OpenMP library whose limit only the user sets."""
    # If BLAS runs on OpenMP, `one_blas_thread` lowers OpenMP's limit too.
    if any(getattr(blas, "threading_layer", None) == "openmp" for blas in _blas_libraries()):
        return []
    return _controller().select(user_api="openmp").lib_controllers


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
    if not is_from_dask and "sklearn" in sys.modules and _openmp_libraries():
        # threadpoolctl sets every copy of OpenMP. A package that sets only its own does not count.
        limit = min(limit, max(library.num_threads for library in _openmp_libraries()))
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
    return max(1, _cores() + 1 + n_jobs) if n_jobs < 0 else min(n_jobs, _MOST_THREADS)


@contextmanager
def allowing(threads: int) -> Iterator[None]:
    """Make `n_jobs=None` mean this many threads, for whatever this thread calls meanwhile."""
    before, _here.allowed = _here.allowed, threads
    try:
        yield
    finally:
        _here.allowed = before


def _set_blas_threads(library: Any, threads: int) -> None:
    """Set a BLAS library's limit from any thread, and leave every thread free to set it again."""
    # In newer versions of threadpoolctl, the first thread to set OpenBLAS's limit owns it, and
    # the others are ignored in silence.
    disown = getattr(library, "clear_controlling_thread", lambda force: None)
    disown(force=True)
    library.set_num_threads(threads)
    disown(force=True)


class _OneBlasThread:
    """Inside this, BLAS keeps no threads of its own spinning beside ours, and its sums do not
    depend on how many it has. Blocks may nest, and those on several threads may overlap.

    A limit on the whole process, such as that of the OpenBLAS in NumPy's wheels, is restored by
    the last thread to leave. A limit on one thread, such as MKL's, is restored by that thread.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._is_process_wide: dict[Any, bool] = {}
        # What to restore, by library: for the process, and for each thread that is inside.
        self._process_limits: dict[Any, int] = {}
        self._thread_limits: dict[int, dict[Any, int]] = {}

    def __enter__(self) -> None:
        if not _here.blas_depth:
            with self.lock:
                self._limit()
        _here.blas_depth += 1

    def __exit__(self, *_: object) -> None:
        _here.blas_depth -= 1
        if not _here.blas_depth:
            with self.lock:
                self._restore(self._thread_limits.pop(threading.get_ident()))

    def _limit(self) -> None:
        """Put each library on one thread, and note how many it had."""
        own = self._thread_limits.setdefault(threading.get_ident(), {})
        for library in _blas_libraries():
            before = library.num_threads
            if before in (1, None):
                continue
            _set_blas_threads(library, 1)
            if library not in self._is_process_wide:
                # It depends on the library, its build and the version of threadpoolctl.
                seen_elsewhere = _Call(library.get_num_threads).finish().result()
                self._is_process_wide[library] = seen_elsewhere == 1
            limits = self._process_limits if self._is_process_wide[library] else own
            limits.setdefault(library, before)

    def _restore(self, own: dict[Any, int]) -> None:
        """Restore a thread's own limits, and those of the process if no thread is inside."""
        if not self._thread_limits:
            own, self._process_limits = own | self._process_limits, {}
        for library, threads in own.items():
            _set_blas_threads(library, threads)

    def after_fork_in_child(self) -> None:
        """Forget the blocks of the parent's other threads, which will never end here."""
        this = threading.get_ident()
        self._thread_limits = {this: self._thread_limits[this]} if _here.blas_depth else {}
        self._restore({})
        self.lock.release()


one_blas_thread = _OneBlasThread()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
    os.register_at_fork(
        before=one_blas_thread.lock.acquire,
        after_in_parent=one_blas_thread.lock.release,
        after_in_child=one_blas_thread.after_fork_in_child,
    )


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
    blas_limit = one_blas_thread if _here.blas_depth else nullcontext()

    def help_with(task: Task) -> None:
        with watching(halt), blas_limit:
            function(task)

    helpers: list[_Call[None]] = []
    try:
        try:
            helpers += (_Call(functools.partial(help_with, task)) for task in tasks)
            with watching(halt):
                yield
        except Exception:
            for helper in helpers:
                helper.finish()
            raise
        outcomes = [helper.finish() for helper in helpers]
    except (KeyboardInterrupt, SystemExit):
        halt[0] = 1
        wait([helper.future for helper in helpers], _GRACE_SECONDS)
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

    coming = _Call(take)
    try:
        while made := coming.finish().result():
            coming = _Call(take)
            yield made[0]
    finally:
        coming.finish()
