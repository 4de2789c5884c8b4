"""How the command ends: each failure's exit code, and its one line on standard error."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

from truewood.cli import streams
from truewood.errors import InputError

NOT_BETTER, BAD_INPUT, INTERRUPTED, CLOSED_PIPE = 1, 2, 130, 141


@contextmanager
def _exiting_on_interrupt() -> Iterator[None]:
    """Have Ctrl-C raise `SystemExit`. Searches and comparisons catch `KeyboardInterrupt` and
    return what they have so far, which the command would save over a finished result."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    # A shell starts its background jobs with Ctrl-C ignored.
    if not is_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    signal.signal(signal.SIGINT, lambda *_: sys.exit(INTERRUPTED))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def let_interrupt_end_waiting() -> None:
    """Have Ctrl-C end a wait for a stalled pipe. polars, as it is imported, tells the system to
    resume such a wait, and Python then never runs its handler."""
    import polars  # noqa: F401

    if hasattr(signal, "siginterrupt"):
        signal.siginterrupt(signal.SIGINT, True)


def _refuse(message: str) -> NoReturn:
    """Exit with an error, even if standard error is on the full disk that caused it."""
    with suppress(OSError):
        streams.tell(f"Error: {message}")
    sys.exit(BAD_INPUT)


@contextmanager
def exit_codes() -> Iterator[None]:
    """Turn the failures of the block into the exit codes of docs/command.md."""
    try:
        with _exiting_on_interrupt():
            yield
    except InputError as error:
        _refuse(str(error))
    except MemoryError:
        _refuse("The table is too large for this machine's memory. Try --sample N.")
    except BrokenPipeError:
        sys.exit(CLOSED_PIPE)
    except OSError as error:
        if error.filename and error.strerror:
            _refuse(f"{error.filename}: {error.strerror}.")
        _refuse(str(error))
    except SystemExit as leaving:
        if leaving.code == INTERRUPTED:
            # Python would wait for any thread that is still inside another library's fit.
            os._exit(INTERRUPTED)
        # Typer and Rich catch a closed pipe, and exit with the code that here means "not better".
        if isinstance(leaving.__context__, BrokenPipeError):
            sys.exit(CLOSED_PIPE)
        raise
    finally:
        streams.drop_unwritten()
