"""Column names, as users type them."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

from truewood.errors import InputError, listing, suggestion
from truewood.limits import MOST_COLUMNS, check_limit
from truewood.tables.frames import refuse_repeated


def check_names(names: list[str]) -> None:
    """Refuse names that cannot pick out one column."""
    check_limit(len(names), MOST_COLUMNS, "The table", "columns")
    refuse_repeated(names)
    if patterns := [name for name in names if name == "*" or (name[:1], name[-1:]) == ("^", "$")]:
        raise InputError(
            f"Rename the column {listing(patterns)}: polars takes such a name for a pattern."
        )


def loosely(name: object) -> str:
    """A name without its case, spaces or underscores."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", str(name)).casefold())


def namesakes(wanted: Iterable[str], present: Sequence[str]) -> dict[str, str]:
    """For each wanted name that can be found, the column that is meant. Spelling matters only if
    it tells two columns apart."""
    known, wanted = set(present), list(wanted)
    found = {name: name for name in wanted if name in known}
    if len(found) < len(wanted):
        alike: dict[str, list[str]] = {}
        for column in known.difference(found):
            alike.setdefault(loosely(column), []).append(column)
        for name in wanted:
            if name not in found and len(alike.get(loosely(name), ())) == 1:
                found[name] = alike.pop(loosely(name))[0]
    return found


def find_column(name: str, present: Sequence[str], role: str) -> str:
    """The column that the user means."""
    if not (found := namesakes([name], present)):
        raise InputError(
            f"The table has no column {name!r} {role}. {suggestion(str(name), present)}"
        )
    return found[name]


def find_columns(names: Any, present: Sequence[str], role: str) -> list[str]:
    """`find_column` for None, one name or several. pandas' names need not be text."""
    if names is None:
        return []
    if isinstance(names, str) or not isinstance(names, Iterable):
        names = [names]
    return list(dict.fromkeys(find_column(name, present, role) for name in names))
