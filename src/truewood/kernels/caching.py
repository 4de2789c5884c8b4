"""Compiled kernels on disk.

Numba's own cache will not do. It stamps a kernel with its own file alone, so it goes on running the
old code of a callee in another. Its index is rewritten without a lock, so two first runs can leave
one signature pointing at another's code. And a damaged entry fails every run from then on. Here an
entry is one file, named after all that it depends on, written atomically and checked when read.
"""

import functools
import hashlib
import logging
import os
import pickle
import re
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
import platformdirs

from truewood.files import replacing

# None of these is public, so any version of Numba may move them.
try:
    from numba.core.caching import NullCache
    from numba.core.compiler import CompileResult
    from numba.core.serialize import dumps

    _IS_SUPPORTED = True
except ImportError:
    NullCache, _IS_SUPPORTED = object, False

_KERNELS = Path(__file__).parent
_IMPORT = re.compile(r"^from truewood\.kernels([\w.]*) import (.*)", re.MULTILINE)
_NUMBA_CHANGED = (AttributeError, KeyError, TypeError)
"""What a private part of Numba raises once it is gone, or takes other arguments."""
_log = logging.getLogger(__name__)


def folder() -> Path:
    """Where the entries are kept."""
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("truewood")
    return Path(root) / "kernels"


@functools.cache
def _digest(source: Path) -> bytes:
    """Of a file and of all the kernel files that it imports, directly or not."""
    text = source.read_text("utf-8")
    parts = [text.encode()]
    for home, names in _IMPORT.findall(text):
        place = _KERNELS.joinpath(*home.split("."))
        modules = [place / name for name in names.split(", ")] if place.is_dir() else [place]
        parts += [_digest(module.with_suffix(".py")) for module in modules]
    return hashlib.sha256(b"".join(parts)).digest()


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4)


@functools.cache
def _announce() -> None:
    """Say, once, why the user is waiting."""
    with suppress(OSError):
        folder().mkdir(parents=True, exist_ok=True)
    later = (
        "later runs will not need to"
        if os.access(folder(), os.W_OK)
        else "set NUMBA_CACHE_DIR to a writable folder to spare later runs the wait"
    )
    _log.warning("truewood is compiling its engine for this machine; %s.", later)


@functools.cache
def _announce_unsupported() -> None:
    """Say, once, why every run will be slow to start."""
    _log.warning(
        "truewood cannot cache its engine with Numba %s, so it compiles in every run.",
        numba.__version__,
    )


def attach_cache(dispatcher: Any, function: Callable[..., Any]) -> None:
    """Have a Numba dispatcher keep a kernel on disk, if this version of Numba allows it."""
    if _IS_SUPPORTED and hasattr(dispatcher, "_cache"):
        dispatcher._cache = Cache(function)
    else:
        _announce_unsupported()


class Cache(NullCache):  # type: ignore[misc]
    """What a Numba dispatcher asks of a cache, for one kernel."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def _path(self, signature: Any, machine: Any) -> Path:
        setting = (
            sys.version,
            numba.__version__,
            vars(numba.config)["BOUNDSCHECK"],
            machine.magic_tuple(),
        )
        source = _digest(Path(self._function.__code__.co_filename))
        key = hashlib.sha256(source + repr((signature, setting)).encode())
        return folder() / f"{self._function.__name__}-{key.hexdigest()[:24]}"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """The kernel compiled for some argument types, or None if there is no sound entry."""
        try:
            entry = self._path(sig, target_context.codegen()).read_bytes()
            if (code := entry[4:]) and entry[:4] == _checksum(code):
                return CompileResult._rebuild(target_context, *pickle.loads(code))
        except OSError:
            pass
        except _NUMBA_CHANGED:
            _announce_unsupported()
            return None
        _announce()
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        """Keep a kernel, if there is somewhere to write it."""
        try:
            path, code = self._path(sig, cres.codegen), dumps(cres._reduce())
        except _NUMBA_CHANGED:
            _announce_unsupported()
            return
        with suppress(OSError), replacing(path) as file:
            file.write(_checksum(code) + code)
