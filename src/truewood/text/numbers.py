"""Numbers, with the marks and units that people write in and around them."""

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

import polars as pl

from truewood.text.blanks import GLANCE
from truewood.text.units import (
    AMBIGUOUS_MULTIPLIER,
    ANY_UNIT,
    EXPONENTS,
    KNOWN_UNIT,
    MONEY,
    is_same_unit,
)

NUMBER = "number"
CODE = r"^0\d+$"
"""A leading zero marks a code, such as a postcode, whose spelling is part of its value."""
_POINTED_CODE = r"^0\d+\.\d\d?$"

_FEWEST_AMOUNTS = 11
"""Any word is a unit, and a letter a multiplier, after this many different numbers. With fewer,
such as `2 Valve` and `4K`, they are labels."""
_MOST_MIXED_UNITS = 3


def _shape(unit: str) -> str:
    """A pattern for a number with its sign, its marks and a unit."""
    return (
        rf"^(?P<open>\()?(?P<sign>[-+])? ?(?P<before>{MONEY})? ?"
        rf"(?P<body>[-+]?[.,]?\d(?:[\d.,' ]*\d)?(?:[eE][-+]?\d+)?) ?"
        rf"(?P<after>{unit})?(?P<close>\))?$"
    )


SHAPE, SHAPE_WITH_ANY_UNIT = _shape(KNOWN_UNIT), _shape(ANY_UNIT)
_PLAIN_SIGNS = {"\N{MINUS SIGN}": "-", "\N{RIGHT SINGLE QUOTATION MARK}": "'"}
_AS_PLAIN_SIGNS = str.maketrans(_PLAIN_SIGNS)
_OTHER_MARK = {".": ",", ",": "."}
_EXAMPLES = {
    ("", False): "1234",
    (".", False): "1234.5",
    (",", False): "1234,5",
    (".", True): "1,234.5",
    (",", True): "1.234,5",
}
_MAY_BE_THOUSANDS = r"^[-+]?(0|[1-9]\d{0,2}(\.\d{3})?)$"


class Notation(NamedTuple):
    """How a column writes its numbers."""

    decimal: str = ""  # empty if no value shows it
    grouped: bool = False  # whether the other mark stands between thousands
    unit: str = ""

    @property
    def form(self) -> str:
        """The format: `number 1.234,5 €`."""
        return f"{NUMBER} {_EXAMPLES[self.decimal, self.grouped]} {self.unit}".rstrip()

    @classmethod
    def of(cls, form: str) -> "Notation":
        """The inverse of `form`. A bare `number` has a decimal point."""
        example, _, unit = form.removeprefix(NUMBER).strip().partition(" ")
        marks = {text: marks for marks, text in _EXAMPLES.items()}[example or "1234.5"]
        return cls(*marks, unit)


def plain(values: pl.Series) -> pl.Series:
    """Whole numbers if all the values are, or else floats; null for a value that is neither."""
    glance = values.head(GLANCE)
    for dtype in pl.Int64, pl.Int128:
        if glance.cast(dtype, strict=False).count() == glance.count():
            whole = values.cast(dtype, strict=False)
            if whole.count() == values.count():
                return whole
    return values.cast(pl.Float64, strict=False)


def has_codes(values: pl.Series) -> bool:
    """Whether some value has a leading zero. Amounts that are padded with zeros, as in 07.50, all
    have as many decimals; codes such as 007.1 and 038.11 have one or two."""
    with_zero = values.filter(values.str.starts_with("0"))
    if with_zero.str.contains(CODE).any():
        return True
    if not with_zero.str.contains(_POINTED_CODE).any():
        return False
    decimals = values.str.extract(r"\.(\d+)").drop_nulls().str.len_bytes().unique()
    return set(decimals) == {1, 2} and not values.str.starts_with("-").any()


def merged_spellings(values: Iterable[str]) -> list[str]:
    """Two values such as 1.1 and 1.10, which are one number but would be two codes; or none."""
    first_spellings: dict[str, str] = {}
    for value in values:
        if "." in value:
            first = first_spellings.setdefault(value.rstrip("0"), value)
            if first != value:
                return [first, value]
    return []


def _all_match(values: pl.Series, pattern: str) -> bool:
    return all(part.str.contains(pattern).all() for part in (values.head(GLANCE), values))


def _pattern(decimal: str) -> str:
    mark, between = re.escape(decimal), f"[{_OTHER_MARK[decimal]}' ]"
    # The third form is India's: 12,34,567.
    whole = rf"\d*|[1-9]\d?\d?({between}\d{{3}})+|[1-9]\d?(,\d\d)+{between}\d{{3}}"
    return rf"^[-+]?({whole})({mark}\d+)?([eE][-+]?\d+)?$"


def may_be_number(value: str) -> bool:
    """Whether one value is shaped like a number with any unit. For a few, this is the quick way."""
    tidy = unicodedata.normalize("NFKC", value).translate(_AS_PLAIN_SIGNS)
    return bool(re.match(SHAPE_WITH_ANY_UNIT, tidy))


def _taken_apart(values: pl.Series) -> pl.DataFrame:
    """Each value's `figure`, with its sign and any multiplier as an exponent; its `unit`; and
    whether it `is_multiplied`. A misfit has no figure."""
    tidy = values.str.normalize("NFKC").str.replace_many(_PLAIN_SIGNS)
    parts = tidy.str.extract_groups(SHAPE_WITH_ANY_UNIT).struct.unnest().with_columns(text=tidy)
    # Accountants put a loss in brackets.
    sign = pl.when(pl.col("open").is_not_null()).then(pl.lit("-")).otherwise("sign").fill_null("")
    is_balanced = pl.col("open").is_null() == pl.col("close").is_null()
    before, after = pl.col("before"), pl.col("after").str.strip_chars()
    exponent = pl.when(
        before.is_not_null() | ~pl.col("text").str.contains(AMBIGUOUS_MULTIPLIER)
    ).then(after.str.to_lowercase().replace_strict(EXPONENTS, default=None))
    repeats_currency = before.is_not_null() & after.str.contains(f"^({MONEY})$")
    measure = pl.when(exponent.is_null() & ~repeats_currency).then(after)
    return parts.select(
        figure=pl.when(is_balanced).then(sign + pl.col("body") + exponent.fill_null("")),
        unit=pl.concat_str(before, measure, ignore_nulls=True).replace("", None),
        is_multiplied=exponent.is_not_null(),
    )


def _read_with(figures: pl.Series, decimal: str) -> pl.Series:
    marks = dict.fromkeys([_OTHER_MARK[decimal], " ", "'"], "") | {decimal: "."}
    fitting = figures.set(~figures.str.contains(_pattern(decimal)).fill_null(True), None)
    return plain(fitting.str.replace_many(marks))


def _is_spaced(unit: str, values: pl.Series) -> bool:
    """Whether a space stands between some value's number and its unit."""
    return bool(values.str.contains(rf"\s{re.escape(unit)}\)?$").any())


def _is_known_unit(unit: str, values: pl.Series) -> bool:
    """Whether the values' unit is one that is known by name, in any case."""
    if len(unit) > 1:
        return bool(re.fullmatch(KNOWN_UNIT, unit) or re.fullmatch(KNOWN_UNIT, unit.lower()))
    is_letter_apart = unit.isalpha() and _is_spaced(unit, values)
    return bool(re.fullmatch(KNOWN_UNIT, f" {unit}" if is_letter_apart else unit))


def _are_surely_amounts(values: pl.Series, parts: pl.DataFrame, unit: str) -> bool:
    """Whether numbers with the same `unit`, or none, are amounts and not labels such as `3B`."""
    figures, units, is_multiplied = parts
    if unit and _is_known_unit(unit, values):
        return True
    if not unit and not is_multiplied.any():
        return True
    # A letter with no space is part of a code, and a word that only some have is no unit.
    is_on_all = figures.filter(units.is_null()).str.contains(r"^[0.,]+$").all()
    if unit and ((len(unit) == 1 and not _is_spaced(unit, values)) or not is_on_all):
        return False
    return figures.drop_nulls().n_unique() >= _FEWEST_AMOUNTS


def _marked_readings(values: pl.Series, *, any_unit: bool) -> dict[Notation, pl.Series]:
    """`readings` for values that have more than digits, a sign and a point."""
    if not all(map(may_be_number, values.head(3).drop_nulls().to_list())):
        return {}
    parts = _taken_apart(values)
    figures = parts["figure"]
    spellings = parts["unit"].drop_nulls().unique(maintain_order=True).to_list()
    unit = spellings[0] if spellings else ""
    if figures.count() < values.count() or has_codes(figures):
        return {}
    if not all(is_same_unit(unit, other) for other in spellings):
        return {}
    if not (any_unit or _are_surely_amounts(values, parts, unit)):
        return {}
    shown = [mark for mark in ".," if figures.str.contains(mark, literal=True).any()]
    every = {
        Notation(mark if shown else "", _OTHER_MARK[mark] in shown, unit): _read_with(figures, mark)
        for mark in (".," if shown else ".")
    }
    return {
        notation: numbers.alias(values.name)
        for notation, numbers in every.items()
        if numbers.count() == values.count()
    }


def readings(values: pl.Series, *, any_unit: bool = False) -> dict[Notation, pl.Series]:
    """The numbers under each notation that fits all the values. `1,234` alone fits two.

    With `any_unit`, a word that all the values share is a unit, however few they are. That is for
    a glance at part of a column, and for a column that is known to hold amounts.
    """
    numbers = plain(values)
    if numbers.count() < values.count():
        return _marked_readings(values, any_unit=any_unit)
    if has_codes(values):
        return {}
    if numbers.dtype.is_integer():
        return {Notation(): numbers}
    if _all_match(values, _MAY_BE_THOUSANDS):
        return _marked_readings(values, any_unit=any_unit)
    return {Notation("."): numbers}


def looks_like_number(values: pl.Series) -> pl.Series:
    """For each value, whether it is a number. In a column of many amounts with a few different
    words after them, as in `23 kmpl` and `17 km/kg`, those words count as units."""
    figures, units, is_multiplied = _taken_apart(values)
    spellings = units.drop_nulls().unique().to_list()
    are_many = figures.drop_nulls().n_unique() >= _FEWEST_AMOUNTS
    fits = values.str.contains(SHAPE) | (is_multiplied & are_many)
    has_units = 2 * units.count() > values.count() and len(spellings) <= _MOST_MIXED_UNITS
    if are_many and has_units and min(map(len, spellings)) > 1:
        fits = figures.is_not_null()
    return fits & ~values.str.contains(CODE)


def misfits(values: pl.Series) -> pl.Series:
    """Which values do not fit the notation and the unit that fit most."""
    figures, units, _ = _taken_apart(values)
    best = max(plain(values), *(_read_with(figures, mark) for mark in ".,"), key=pl.Series.count)
    wrong = best.is_null() & values.is_not_null()
    if 2 * units.count() > values.count():
        usual = str(units.drop_nulls().mode().sort()[0])
        others = [unit for unit in units.drop_nulls().unique() if not is_same_unit(unit, usual)]
        wrong |= units.is_in(others).fill_null(False)
    elif not wrong.any():
        wrong = units.is_not_null()
    if not wrong.any():
        wrong = values.str.contains(f"{CODE}|{_POINTED_CODE}").fill_null(False)
    return wrong
