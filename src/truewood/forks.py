"""polars in a forked process.

polars' threads do not survive a fork, and a call that needs them then waits for ever. Estimators,
and predictions from typed frames, make no such call: they sort, rank and fill with NumPy, and take
a frame a column at a time. Whatever cannot do without those threads checks for them first.
"""

import os
import sys
import threading
from functools import cached_property
from pathlib import Path

import polars as pl

_PATIENCE_SECONDS = 5
_PF_FORKNOEXEC = 0x40


def _was_forked() -> bool:
    """Whether Linux says that this process is a fork, which may predate this module's import."""
    try:
        fields = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()
        return bool(int(fields[6]) & _PF_FORKNOEXEC)
    except (OSError, IndexError, ValueError):
        return False


_is_doubtful = _was_forked()
_probe: threading.Thread | None = None


def _renew_property_locks() -> None:
    """Free the lock that Python 3.11 holds while any thread computes a `cached_property`. All the
    instances of a class share it, and the thread that held it is gone after a fork."""
    for name, module in list(sys.modules.items()):
        if not name.startswith("truewood."):
            continue
        for owner in vars(module).values():
            if isinstance(owner, type) and owner.__module__ == name:
                for member in vars(owner).values():
                    if isinstance(member, cached_property):
                        vars(member)["lock"] = threading.RLock()


def _after_fork() -> None:
    """Note, in the child, that the parent's other threads are gone."""
    global _is_doubtful, _probe
    _is_doubtful, _probe = True, None
    if sys.version_info < (3, 12):
        _renew_property_locks()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def may_lack_threads() -> bool:
    """Whether this process was forked, and polars has not been seen to work since."""
    return _is_doubtful


def _use_threads() -> None:
    """Give a small job to polars' threads for computing, and one to those for reading and writing.
    The parent may have started either kind alone."""
    pl.Series([2, 1]).rank().to_frame().write_csv()


def require_threads() -> None:
    """Raise an error where polars would hang. Only the first call in a child has to wait."""
    global _is_doubtful, _probe
    if not _is_doubtful:
        return
    if _probe is None:
        probe = threading.Thread(target=_use_threads, daemon=True)
        probe.start()
        probe.join(_PATIENCE_SECONDS)
        _probe = probe
    if _probe.is_alive():
        raise RuntimeError(
            "polars cannot work in a process that was forked after its use, and this call needs "
            "it. Make the call before the fork, or start workers with 'spawn' or 'forkserver'."
        )
    _is_doubtful = False
