"""The error for bad input, and wording that several messages share."""

import difflib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager


class InputError(ValueError):
    """Something is wrong with what the user gave. The message is one line, and names the cause."""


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
