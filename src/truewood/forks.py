"""polars in a forked process.

polars' threads do not survive a fork, and a call that needs them then waits for ever. Estimators,
and predictions from typed frames, make no such call: they sort, rank and fill with NumPy, and take
a frame a column at a time. Whatever cannot do without those threads checks for them first.
"""

import os
import threading

import polars as pl

_PATIENCE_SECONDS = 5
_is_doubtful = False


def _doubt() -> None:
    global _is_doubtful
    _is_doubtful = True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_doubt)


def may_lack_threads() -> bool:
    """Whether this process was forked, and polars has not been seen to work since."""
    return _is_doubtful


def require_threads() -> None:
    """Raise an error where polars would hang."""
    global _is_doubtful
    if _is_doubtful:
        probe = threading.Thread(target=pl.Series([2, 1]).rank, daemon=True)
        probe.start()
        probe.join(_PATIENCE_SECONDS)
        if probe.is_alive():
            raise RuntimeError(
                "polars cannot read files or text in a process that was forked after its use. "
                "Read the table before the fork, or start workers with 'spawn' or 'forkserver'."
            )
        _is_doubtful = False
