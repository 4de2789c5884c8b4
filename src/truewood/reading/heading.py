"""Find the row of names among a sheet's first rows, and the row at which the data begin.

The evidence is the *valued* columns, whose cells further down are numbers or dates. A row with
words in those is a title, a header or a row of units; a row with values in them is data.
"""

import itertools
import re
import statistics
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from truewood.errors import InputError
from truewood.reading.names import loosely
from truewood.reading.options import Dialect
from truewood.text import dates, numbers
from truewood.text.blanks import spells_blank
from truewood.text.units import KNOWN_UNIT

SAMPLE_ROWS = 100
_MOST_COLUMNS_JUDGED = 300
_VALUE = re.compile(f"{numbers.SHAPE}|{dates.SHAPE}|{dates.TIME_SHAPE}|^(?i:true|false)$")
_WHEN = re.compile(rf"^(19|20)\d\d$|{dates.SHAPE}")
_UNITS = re.compile(rf"[(\[].*[)\]]|{KNOWN_UNIT}|[-#mlLhsVWK]|(?i:units?|[dmy/.-]{{6,}})")
_ONLY_DIGITS = re.compile(r"-?\d+(\.\d+)?")


class Row(NamedTuple):
    """Some fields, and the line on which they start, counted from 1."""

    line: int
    fields: list[str]

    @property
    def filled(self) -> list[str]:
        """The fields that are not empty."""
        return [field for field in self.fields if field]

    def at(self, columns: Sequence[int]) -> list[str]:
        """The fields in some columns that hold anything but a blank."""
        present = (self.fields[column] for column in columns if column < len(self.fields))
        return [field for field in present if not spells_blank(field)]

    def __str__(self) -> str:
        return f"{', '.join(self.filled):.60}"


class Heading(NamedTuple):
    """The names, as written; the first line that may hold data; and what was set aside."""

    names: list[str]
    first_line: int
    notes: list[str]


def is_value(field: str) -> bool:
    """Whether a field looks like a number, a date, a time or a boolean."""
    return bool(_VALUE.match(field.replace("\xa0", " ").replace("\u202f", " ")))


def _rises(fields: list[str]) -> bool:
    if not all(map(_ONLY_DIGITS.fullmatch, fields)):
        return False
    return all(float(a) < float(b) for a, b in itertools.pairwise(fields))


class _Sample:
    """The first rows that are at least half full, which titles and notes are not."""

    def __init__(self, rows: list[Row]) -> None:
        fills = sorted(len(row.filled) for row in rows)
        usual = fills[len(fills) * 3 // 4]
        is_opening = lambda row: 2 * len(row.filled) < usual  # noqa: E731
        self.rows = list(itertools.dropwhile(is_opening, rows))
        self.width = max(len(row.fields) for row in self.rows)
        # A row with too many fields is to be refused as that, and not to move the columns here.
        usual_width = statistics.mode(len(row.fields) for row in self.rows)
        later = self.rows[max(1, min(len(self.rows) // 2, 10)) :]
        self.body = [row for row in later if not any(row.fields[usual_width:])] or later
        judged = range(min(self.width, _MOST_COLUMNS_JUDGED))
        self.valued = [column for column in judged if self._is_valued(column)]
        self.others = [column for column in judged if column not in self.valued]

    def below(self, column: int) -> list[str]:
        """What a column holds, further down than any header."""
        return [field for row in self.body for field in row.at([column])]

    def _is_valued(self, column: int) -> bool:
        counts = Counter(row.fields[column] for row in self.body if column < len(row.fields))
        present = {field: count for field, count in counts.items() if not spells_blank(field)}
        values = sum(count for field, count in present.items() if is_value(field))
        return 3 * values > 2 * sum(present.values())

    def _is_axis(self, row: Row) -> bool:
        """Whether values serve as names: years or dates over amounts, 0, 1, 2, or wavelengths."""
        named = [column for column in self.valued if row.at([column])]
        fields = row.at(named)
        if all(map(_WHEN.match, fields)) and not any(
            all(map(_WHEN.match, self.below(column))) for column in named
        ):
            return True
        counts_up = row.filled == [str(number) for number in range(max(2, len(row.filled)))]
        return (counts_up or (len(fields) > 3 and _rises(fields))) and not all(
            _rises(other.at(named)) for other in self.body
        )

    def is_worded(self, row: Row) -> bool:
        """Whether a row could name the valued columns."""
        fields = row.at(self.valued)
        values = [field for field in fields if is_value(field)]
        if not values:
            return any(row.fields[at] for at in self.valued if at < len(row.fields))
        return 2 * len(values) < len(fields) or (row is self.rows[0] and len(values) < len(fields))

    def is_units(self, row: Row) -> bool:
        """Whether a row gives units: it has no values, and no labels of the other columns."""
        if not (words := row.at(self.valued)):
            # Dashes say "no unit" if the row has nothing else, not even a label.
            return bool(self.others) and set(row.filled) == {"-"} and "" in row.fields
        if any(map(is_value, words)):
            return False
        is_bare = self.others and all(map(_UNITS.fullmatch, row.at(self.others)))
        return bool(is_bare) or 2 * len(list(filter(_UNITS.fullmatch, words))) >= len(words)

    def is_second_header(self, row: Row) -> bool:
        """Whether a row has more words among its values than a row of data would."""
        words = row.at(self.valued)
        is_wordy = len(set(words)) > 1 or (len(words) > 0 and not self.others)
        return is_wordy and not any(map(is_value, words))

    def _opening(self) -> list[Row]:
        """The rows that may be the header: those with words, above the first two of data."""
        found: list[Row] = []
        for at, (row, after) in enumerate(itertools.zip_longest(self.rows, self.rows[1:])):
            if self.is_worded(row) or (at < 3 and row.at(self.valued) and self._is_axis(row)):
                found.append(row)
            elif row.at(self.valued) and not (after and self.is_worded(after)):
                break
        return found

    def _header_over_values(self, source: str) -> Row | None:
        if not (rows := self._opening()):
            return None
        fills = [len(row.filled) for row in rows]
        rows = [
            row
            for at, row in enumerate(rows)
            if not (self.is_units(row) and max([0, *fills[:at]]) >= fills[at])
        ]

        def names_in(row: Row) -> int:
            # A frame's index is often written with no name.
            return len(set(row.filled)) + (not row.fields[0])

        most = max(map(names_in, rows))
        header, *rivals = [row for row in rows if names_in(row) == most]
        for rival in rivals:
            if rival.fields == header.fields or not self.is_second_header(rival):
                continue
            if rival.line == header.line + 1 and not header.fields[0].startswith("#"):
                raise InputError(
                    f"Lines {header.line} and {rival.line} of {source} both look like names. "
                    f"Choose one with --header (header=) {header.line} or {rival.line}."
                )
            header = rival
        return header

    def _header_over_text(self) -> Row | None:
        header = next((row for row in self.rows if len(row.filled) > 1), self.rows[0])
        header = self.rows[0] if len(self.rows[0].fields) == self.width > 2 else header
        rest = [row for row in self.rows if row.line > header.line and row.fields != header.fields]
        recurring = sum(
            bool(name) and row.at([column]) == [name]
            for column, name in enumerate(header.fields[:_MOST_COLUMNS_JUDGED])
            for row in rest
        )
        unnamed = [at for at, name in enumerate(header.fields) if at and not name]
        is_unnamed = 4 * sum(bool(row.at(unnamed)) for row in rest) > len(rest)
        return None if recurring > 1 or is_unnamed else header

    def header(self, source: str) -> Row:
        """The row of names. If there is none, or there are two, the user is asked."""
        found = self._header_over_values(source) if self.valued else self._header_over_text()
        if found is None:
            first = self.rows[0]
            raise InputError(
                f"Line {first.line} of {source} looks like data, not names: {str(first)!r}. Give "
                "--header (header=) 0 if the columns have no names, or else the number of the line "
                "that has them."
            )
        return found


def _named_by_user(rows: list[Row], dialect: Dialect, source: str) -> Row | None:
    if dialect.header:
        if not (found := [row for row in rows if row.line == dialect.header]):
            raise InputError(f"{source} has nothing on line {dialect.header:,} to take as names.")
        return found[0]
    wanted = set(map(loosely, dialect.expected))
    holding = (row for row in rows[:20] if wanted and wanted <= set(map(loosely, row.fields)))
    return next(holding, None)


def find_heading(first_rows: list[Row], dialect: Dialect, source: str) -> Heading:
    """Titles, notes, units and a second row of names are set aside."""
    rows = [Row(line, [field.strip() for field in fields]) for line, fields in first_rows]
    if not (rows := [row for row in rows if row.filled]):
        raise InputError(f"{source} is empty.")
    sample = _Sample(rows)
    if dialect.header == 0:
        names, top, first = [""] * sample.width, sample.rows[0].line, sample.rows[0].line
        notes = []
    else:
        header = _named_by_user(rows, dialect, source) or sample.header(source)
        names, top = header.fields, header.line
        later = [row for row in rows if row.line > top]
        extra = list(
            itertools.takewhile(
                lambda row: sample.is_units(row) or sample.is_second_header(row), later[:3]
            )
        )
        notes = [
            f"Set aside line {row.line} of {source}, which holds units or more names: {str(row)!r}."
            for row in extra
        ]
        first = [header, *extra][-1].line + 1
    if above := [row for row in rows if row.line < top]:
        more = f" and {len(above) - 1} more" * (len(above) > 1)
        notes.insert(0, f"Set aside what is above the table in {source}: {str(above[0])!r}{more}.")
    return Heading(names, first, notes)
