"""How kernels are compiled and cached. Every Numba flag is set here."""

import contextlib
import hashlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs

Function = TypeVar("Function", bound=Callable[..., Any])

# Without the runtime there is no reference counting, and a kernel cannot allocate.
_FLAGS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def _cache_directory() -> Path | None:
    """A writable folder named after all kernel sources, or None if there is none.

    Numba stamps a cached kernel with its own file alone, so it would go on running the old code
    of a callee that was edited in another file.
    """
    digest = hashlib.sha256(str(numba.config.BOUNDSCHECK).encode())
    for source in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(source.read_bytes())
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("truewood")
    directory = Path(root) / f"kernels-{digest.hexdigest()[:16]}"
    with contextlib.suppress(OSError):
        directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
        return directory
    return None


_CACHE = _cache_directory()


def kernel(function: Function) -> Function:
    """An entry point: called from Python, runs without the GIL and is cached on disk."""
    dispatcher = numba.njit(nogil=True, **_FLAGS)(function)
    if _CACHE is not None:
        # Numba reads this setting once per function, so other libraries' kernels are unaffected.
        config: Any = numba.config
        theirs, config.CACHE_DIR = config.CACHE_DIR, str(_CACHE)
        try:
            dispatcher.enable_caching()
        finally:
            config.CACHE_DIR = theirs
    return cast(Function, dispatcher)


def inlined(function: Function) -> Function:
    """A step on a hot path, merged into the kernel that calls it."""
    return cast(Function, numba.njit(forceinline=True, no_cpython_wrapper=True, **_FLAGS)(function))


def routine(function: Function) -> Function:
    """A step that kernels call rarely, or that does enough work to be worth a call."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_FLAGS)(function))
