"""Notices to the user, on standard error unless logging is set up otherwise."""

import logging
from collections import deque
from collections.abc import Iterable

from truewood.errors import escape_controls

_log = logging.getLogger("truewood.reading")
_recent: deque[str] = deque(maxlen=100)


def announce(notes: Iterable[str]) -> None:
    """Tell the user each of some things."""
    for note in notes:
        _recent.append(note)
        _log.warning(escape_controls(note))


def announce_once(note: str) -> None:
    """Tell the user something that each fold or member of a model would otherwise repeat."""
    if note not in list(_recent):
        announce([note])
