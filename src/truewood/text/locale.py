"""Settle values that read two ways, such as `1,234` and `01/02/2024`, or else ask."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, TypeAlias

import polars as pl

from truewood.errors import InputError
from truewood.text import numbers
from truewood.text.blanks import glance_at, values_of
from truewood.text.numbers import Notation

DateOrder: TypeAlias = Literal["dmy", "mdy"]

_ROWS_OF_EVIDENCE = 10_000


def _example(values: pl.Series, readings: list[pl.Series]) -> str:
    return repr(values.filter(readings[0] != readings[1])[0])


@dataclass(frozen=True)
class Locale:
    """What the user has said about a table's conventions, and what the table itself shows."""

    date_order: DateOrder | None = None
    decimal: str | None = None
    doubtful_marks: str = ","
    """Those that, before three digits, this kind of source could mean either way."""
    neighbours: pl.DataFrame = field(default_factory=pl.DataFrame)
    floats_were_text: bool = False
    """Whether any floats among the neighbours were written with a decimal point."""
    points_are_decimal: bool = False
    """Whether a point is surely a decimal mark, as it is in a workbook's own numbers."""

    @cached_property
    def _shown_decimal(self) -> str | None:
        """The decimal mark of the columns that leave no doubt, if they agree."""
        marks = {"."} if self.floats_were_text and pl.Float64 in self.neighbours.dtypes else set()
        for column in self.neighbours.head(_ROWS_OF_EVIDENCE):
            if column.dtype == pl.String and numbers.readings(glance_at(column)):
                found = list(numbers.readings(values_of(column)))
                marks |= {found[0].decimal} - {""} if len(found) == 1 else set()
        return marks.pop() if len(marks) == 1 else None

    def notation(
        self, values: pl.Series, readings: dict[Notation, pl.Series], known: Notation
    ) -> Notation:
        """Choose among the readings of a column. `known` is how it was written in training."""
        if len(readings) == 1:
            return next(iter(readings))
        by_decimal = {notation.decimal: notation for notation in readings}
        shown = "," if by_decimal["."].grouped else "."
        if shown == "." and self.points_are_decimal and not self.decimal:
            return by_decimal["."]
        as_in_training = known.decimal if known.decimal == shown or known.grouped else None
        by_default = None if shown in self.doubtful_marks else "."
        if decimal := self.decimal or self._shown_decimal or as_in_training or by_default:
            return by_decimal[decimal]
        raise InputError(
            f"In column {values.name!r}, the {shown!r} in {_example(values, [*readings.values()])} "
            "may mark either decimals or thousands. Give the decimal mark: --decimal (decimal=) "
            "'.' or ','."
        )

    def pattern(self, values: pl.Series, readings: dict[str, pl.Series]) -> str:
        """The one pattern of a column's dates."""
        if len(readings) > 1:
            raise InputError(
                f"The dates in column {values.name!r}, such as "
                f"{_example(values, [*readings.values()])}, read as both day-month and month-day. "
                "Say which with --date-order (date_order=) dmy or mdy."
            )
        return next(iter(readings))
