"""The error for bad input, and wording that several messages share."""

import difflib
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

# C0 and C1 codes but the tab and the line feed; and the codes that reorder text for display.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def _escaped(match: re.Match[str]) -> str:
    """A control code as Python spells it. Those that JSON may hold raw get a form valid there."""
    code = ord(match[0])
    return repr(match[0])[1:-1] if code < ord(" ") else f"\\u{code:04x}"


def escape_controls(text: str) -> str:
    r"""Spell out the codes that would drive a terminal. Tabs and line feeds are kept.

    Examples
    --------
    >>> print(escape_controls("price\x1b[2J\r\u202e"))
    price\x1b[2J\r\u202e
    """
    return _CONTROL.sub(_escaped, text)


class InputError(ValueError):
    """Something is wrong with what the user gave. The message is one line, and names the cause."""

    def __str__(self) -> str:
        """The message, with any control codes from a name as text."""
        return escape_controls(super().__str__())


class InputTypeError(InputError, TypeError):
    """Bad input for which scikit-learn raises `TypeError`, so that programs may catch either."""


def listing(names: Iterable[object], most: int = 6) -> str:
    """`'a', 'b' and 3 more`."""
    quoted = [repr(name) for name in names]
    if len(quoted) > most:
        quoted[most - 1 :] = [f"{len(quoted) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(quoted[:-1]), *quoted[-1:]]))


def suggestion(name: str, known: Sequence[str]) -> str:
    """A sentence that offers the known name nearest to `name`, or else lists the known ones."""
    by_folded = {option.casefold(): option for option in known}
    near = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    return f"Did you mean {by_folded[near[0]]!r}?" if near else f"There are {listing(known, 12)}."


def check_choice(choice: object, known: Sequence[str], what: str) -> None:
    """Refuse a word that is not one of some."""
    if choice not in known:
        raise InputError(f"There is no {what} {choice!r}. {suggestion(str(choice), known)}")


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Say which extra to install, if an import in the block fails."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(f"This needs {error.name}: install truewood[{extra}].") from None
