"""Standard output and standard error.

Output is written whole or raises an error, and no name from a table can drive the terminal.
"""

import io
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from truewood.errors import escape_controls


class _NoticeFormatter(logging.Formatter):
    """Formats the notices of truewood, and of the libraries that it calls."""

    def format(self, record: logging.LogRecord) -> str:
        """The message alone, with control codes as text."""
        return escape_controls(super().format(record))


def set_up_streams() -> None:
    """Prepare both streams for a run of the command."""
    if sys.stdout is None:
        # It is closed, and `print` would drop a result in silence. Every write to this one fails.
        sys.stdout = os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    if sys.stderr is None:
        # It is closed, and `print` would put notices among the results.
        sys.stderr = os.fdopen(os.open(os.devnull, os.O_WRONLY), "w")
    if isinstance(sys.stdout, io.TextIOWrapper):
        if sys.stdout is sys.__stdout__ and isinstance(sys.stdout.buffer, io.RawIOBase):
            # Under PYTHONUNBUFFERED, Python does not notice a write that is cut short.
            sys.stdout = io.TextIOWrapper(io.BufferedWriter(sys.stdout.buffer), sys.stdout.encoding)
        # A name that the terminal's encoding lacks is no reason to lose a result.
        sys.stdout.reconfigure(errors="backslashreplace")
    handler = logging.StreamHandler()
    handler.setFormatter(_NoticeFormatter())
    logging.basicConfig(handlers=[handler])


@contextmanager
def _writing_output() -> Iterator[None]:
    """Flush what the block writes to standard output, and name that stream in any error."""
    try:
        yield
        sys.stdout.flush()
    except OSError as error:
        error.filename = "standard output"
        raise


def show(text: str) -> None:
    """Print a result."""
    with _writing_output():
        print(escape_controls(text))


def tell(message: str) -> None:
    """Print a notice or an error, on standard error."""
    print(escape_controls(message), file=sys.stderr)


class DataOutput:
    """Standard output, as a file for CSV or JSON."""

    def write(self, data: bytes | memoryview, /) -> None:
        """Write whole characters of UTF-8: as they are, unless they go to a terminal."""
        if sys.stdout.isatty():
            data = escape_controls(str(data, "utf-8")).encode()
        with _writing_output():
            sys.stdout.buffer.write(data)


def drop_unwritten() -> None:
    """Empty the buffer of a stream that has failed. Otherwise Python tries it again at exit,
    prints the error, and changes the exit code to 120."""
    for stream in sys.stdout, sys.stderr:
        try:
            stream.flush()
        except OSError:
            with suppress(OSError):
                stream.close()
