"""What a user can say about a file, for when it cannot be worked out."""

import codecs
import string
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypedDict

from truewood.errors import InputError
from truewood.text.locale import DateOrder

_SEPARATORS = [*string.punctuation.replace('"', ""), " ", "\t"]


class Hints(TypedDict, total=False):
    """The keyword arguments of everything that reads a table. `read_table` explains them."""

    encoding: str | None
    separator: str | None
    sheet: str | int | None
    header: int | None
    decimal: str | None
    date_order: DateOrder | None
    blank: str | float | Iterable[str | float] | None
    as_text: str | Iterable[str] | None


def _texts(given: Any) -> tuple[str, ...]:
    is_several = isinstance(given, Iterable) and not isinstance(given, str)
    return tuple(map(str, given if is_several else [] if given is None else [given]))


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """`Hints`, checked and in one form."""

    encoding: str | None = None
    separator: str | None = None
    sheet: str | int | None = None
    header: int | None = None
    decimal: str | None = None
    date_order: DateOrder | None = None
    blank: tuple[str, ...] = ()
    as_text: tuple[str, ...] = ()
    expected: tuple[str, ...] = ()
    """The columns that a model needs, which show where the header is."""

    @classmethod
    def of(cls, hints: Hints) -> "Dialect":
        """Refuse what is wrong whatever the file."""
        if unknown := hints.keys() - Hints.__annotations__.keys():
            raise TypeError(f"Got an unexpected keyword argument {min(unknown)!r}.")
        given: dict[str, Any] = {**hints}
        given |= {name: _texts(given.get(name)) for name in ("blank", "as_text")}
        if given.get("separator") in ("tab", r"\t"):
            given["separator"] = "\t"
        return cls(**given)

    def __post_init__(self) -> None:
        mark, row = self.separator, self.header
        for name, value, is_right, wanted in (
            ("date order", self.date_order, self.date_order in ("dmy", "mdy"), "'dmy' or 'mdy'"),
            ("decimal mark", self.decimal, self.decimal in (".", ","), "'.' or ','"),
            ("header", row, type(row) is int and row >= 0, "a line's number, or 0 for none"),
            ("separator", mark, mark in _SEPARATORS, "a punctuation mark, a space or tab"),
        ):
            if value is not None and not is_right:
                raise InputError(f"The {name} must be {wanted}. Got {value!r}.")
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise InputError(f"There is no encoding called {self.encoding!r}.") from None
