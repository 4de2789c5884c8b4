"""How kernels are compiled. Every Numba flag is set here."""

import functools
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

from truewood.kernels.caching import attach_cache
from truewood.threads import interruptibly

Function = TypeVar("Function", bound=Callable[..., Any])

# Without the runtime there is no reference counting, and a kernel cannot allocate.
_FLAGS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

# A child that was forked while another thread compiled or loaded a kernel would wait for ever for
# Numba's lock. So a fork waits for that thread instead. The lock is not public, and may move.
if hasattr(os, "register_at_fork"):
    with suppress(ImportError):
        from numba.core.compiler_lock import global_compiler_lock

        os.register_at_fork(
            before=global_compiler_lock.acquire,
            after_in_parent=global_compiler_lock.release,
            after_in_child=global_compiler_lock.release,
        )


def kernel(function: Function) -> Function:
    """An entry point: called from Python, runs without the GIL and is cached on disk."""
    dispatcher: Any = numba.njit(nogil=True, **_FLAGS)(function)
    attach_cache(dispatcher, function)
    # LLVM works for seconds at a stretch, and swallows an interrupt that lands in its callbacks.
    dispatcher.compile = functools.partial(interruptibly, dispatcher.compile)
    return cast(Function, dispatcher)


def inlined(function: Function) -> Function:
    """A step on a hot path, merged into the kernel that calls it."""
    return cast(Function, numba.njit(forceinline=True, no_cpython_wrapper=True, **_FLAGS)(function))


def routine(function: Function) -> Function:
    """A step that kernels call rarely, or that does enough work to be worth a call."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_FLAGS)(function))
