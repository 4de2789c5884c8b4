"""Deadlines, on a clock that stands still while Numba compiles."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from numba.core import event

from truewood.threads import halt_flag, watching

_POLL_SECONDS = 0.01


class _Clock(event.Listener):  # type: ignore[misc]
    def __init__(self) -> None:
        self._depth, self._lost, self._stopped_at = 0, 0.0, 0.0

    def on_start(self, _: Any) -> None:
        self._stopped_at = self._stopped_at if self._depth else time.monotonic()
        self._depth += 1

    def on_end(self, _: Any) -> None:
        self._lost += (time.monotonic() - self._stopped_at) * (self._depth == 1)
        self._depth -= 1

    def now(self) -> float:
        """Seconds from some moment."""
        return (self._stopped_at if self._depth else time.monotonic()) - self._lost


event.register("numba:compile", _clock := _Clock())
now = _clock.now
_hurry = threading.local()


class OutOfTimeError(Exception):
    """A deadline passed."""


class Deadline:
    """Some seconds from now; or never."""

    def __init__(self, seconds: float | None) -> None:
        self._at = now() + (math.inf if seconds is None else seconds)

    def __reduce__(self) -> tuple[Any, ...]:
        # Another machine has another clock.
        return Deadline, (self.left,)

    @property
    def left(self) -> float:
        """The seconds until it, or less than 0."""
        return self._at - now()

    @contextmanager
    def enforced(self) -> Iterator[None]:
        """When it passes, stop the block as Ctrl-C would, but with `OutOfTimeError`."""
        if (left := self.left) <= 0:
            raise OutOfTimeError
        if math.isinf(left):
            yield
            return
        outer, halt, finished = halt_flag(), np.zeros(1, np.int64), threading.Event()

        def watch() -> None:
            while not finished.wait(_POLL_SECONDS):
                halt[0] |= outer[0] or self.left <= 0

        # Early releases of Python 3.12 start no thread at exit. The block then runs to its end.
        with suppress(RuntimeError):
            threading.Thread(target=watch, daemon=True).start()
        try:
            with watching(halt):
                yield
        except KeyboardInterrupt:
            if self.left > 0 or outer[0]:
                raise
            raise OutOfTimeError from None
        finally:
            finished.set()

    @contextmanager
    def advised(self) -> Iterator[None]:
        """When it passes, have early stopping on this thread make do with what it has."""
        _hurry.deadline = self
        try:
            yield
        finally:
            _hurry.deadline = None


def is_hurried() -> bool:
    """Whether a deadline that this thread was advised of has passed."""
    return (deadline := getattr(_hurry, "deadline", None)) is not None and deadline.left <= 0
