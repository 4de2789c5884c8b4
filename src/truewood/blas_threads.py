"""The threads of BLAS and OpenMP, which are not ours, and are put back as they were found."""

import functools
import os
import threading
from typing import Any

from threadpoolctl import ThreadpoolController

from truewood.pool import Call


class _Here(threading.local):
    """How many blocks of `one_blas_thread` a thread is in."""

    depth = 0


_here = _Here()


@functools.cache
def _controller() -> Any:
    """The BLAS and OpenMP libraries. Call it only once scikit-learn has loaded those it uses."""
    return ThreadpoolController()


@functools.cache
def _blas_libraries() -> list[Any]:
    """threadpoolctl's controller of each BLAS library."""
    return _controller().select(user_api="blas").lib_controllers


@functools.cache
def openmp_libraries() -> list[Any]:
    """threadpoolctl's controller of each OpenMP library whose limit only the user sets."""
    # If BLAS runs on OpenMP, `one_blas_thread` lowers OpenMP's limit too.
    if any(getattr(blas, "threading_layer", None) == "openmp" for blas in _blas_libraries()):
        return []
    return _controller().select(user_api="openmp").lib_controllers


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

    @property
    def is_entered(self) -> bool:
        """Whether this thread is inside a block."""
        return _here.depth > 0

    def __enter__(self) -> None:
        if not _here.depth:
            with self.lock:
                self._limit()
        _here.depth += 1

    def __exit__(self, *_: object) -> None:
        _here.depth -= 1
        if not _here.depth:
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
                seen_elsewhere = Call(library.get_num_threads).finish().result()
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
        self._thread_limits = {this: self._thread_limits[this]} if _here.depth else {}
        self._restore({})
        self.lock.release()


one_blas_thread = _OneBlasThread()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=one_blas_thread.lock.acquire,
        after_in_parent=one_blas_thread.lock.release,
        after_in_child=one_blas_thread.after_fork_in_child,
    )
