"""Numbers, with the marks and units that people write in and around them."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import polars as pl

from truewood.text.blanks import GLANCE

NUMBER = "number"
CODE = r"^0\d+$"
"""A leading zero marks a code, such as a postcode, whose spelling is part of its value."""
_POINTED_CODE = r"^0\d+\.\d+$"

_MONEY = (
    r"(?:US|[ACR])?\$|[€£¥₹₽₩₴₺₪]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|PLN|SEK|NOK|DKK|RUB|Rs\.?|Rp\.?"
)
_MEASURES = (
    r"%|‰|°[CF]?|kr|zł|Kč|[kmμ]?g|lbs?|oz|[kcmμn]m[23]?|m[23]|ft|sq ?ft|mi|ml|cc|km/h|m/s"
    r"|mph|mpg|kmpl|b?hp|rpm|[kM]Wh?|[kMG]?Hz|[hk]Pa|psi|kcal|[KMGT]B|ms|sec|min|hrs?"
    r"|(?:second|minute|hour|day|week|month|year)s"
)
UNIT = f"{_MONEY}|{_MEASURES}| [mlLhsVWK]"
"""The units that are known by name. One letter could be part of a label, so it needs a space."""
_ANY_UNIT = rf"{UNIT}|[^\W\d_](?:[^\W\d_]|[ /.]){{0,14}}[23]?"
_FEWEST_AMOUNTS = 11
"""Any other word is a unit after this many different numbers. `2 Valve` and `3B` are labels."""
_MOST_MIXED_UNITS = 3
_MULTIPLIER = re.compile(r"[kMB]|(?i:mn|bn|mio|cr|thousands?|[mb]illions?|lakhs?|crores?)")


def _shape(unit: str) -> str:
    """A pattern for a number with its sign, its marks and a unit."""
    return (
        rf"^(?P<open>\()?(?P<sign>[-+])? ?(?P<before>{_MONEY})? ?"
        rf"(?P<body>[-+]?[.,]?\d(?:[\d.,' ]*\d)?(?:[eE][-+]?\d+)?) ?"
        rf"(?P<after>{unit})?(?P<close>\))?$"
    )


SHAPE, SHAPE_WITH_ANY_UNIT = _shape(UNIT), _shape(_ANY_UNIT)
_PLAIN_SIGNS = {"\N{MINUS SIGN}": "-", "\N{RIGHT SINGLE QUOTATION MARK}": "'"}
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
    have as many decimals; codes such as 007.1 and 038.11 do not."""
    with_zero = values.filter(values.str.starts_with("0"))
    if with_zero.str.contains(CODE).any():
        return True
    if not with_zero.str.contains(_POINTED_CODE).any():
        return False
    return values.str.extract(r"\.(\d+)").drop_nulls().str.len_bytes().n_unique() > 1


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


def _taken_apart(values: pl.Series) -> pl.DataFrame:
    """Each value's `figure`, with its sign, and its `unit`. A misfit has no figure."""
    tidy = values.str.normalize("NFKC").str.replace_many(_PLAIN_SIGNS)
    parts = tidy.str.extract_groups(SHAPE_WITH_ANY_UNIT).struct.unnest()
    # Accountants put a loss in brackets.
    sign = pl.when(pl.col("open").is_not_null()).then(pl.lit("-")).otherwise("sign").fill_null("")
    is_balanced = pl.col("open").is_null() == pl.col("close").is_null()
    return parts.select(
        figure=pl.when(is_balanced).then(sign + pl.col("body")),
        unit=pl.coalesce("before", "after").str.strip_chars(),
    )


def _read_with(figures: pl.Series, decimal: str) -> pl.Series:
    marks = dict.fromkeys([_OTHER_MARK[decimal], " ", "'"], "") | {decimal: "."}
    fitting = figures.set(~figures.str.contains(_pattern(decimal)).fill_null(True), None)
    return plain(fitting.str.replace_many(marks))


def is_same_unit(first: str, second: str) -> bool:
    """Whether two units differ only in how they were typed: `cc` and `CC`, or `km` and `kms`."""
    return _unit_key(first) == _unit_key(second)


def is_multiplier(unit: str) -> bool:
    """Whether a unit, such as `k`, stands for some zeros."""
    return bool(_MULTIPLIER.fullmatch(unit))


def _is_code_letter(unit: str) -> bool:
    """Whether what follows a number is likelier to be part of a code, as in 12A, than a unit."""
    return len(unit) == 1 and not is_multiplier(unit)


def _unit_key(unit: str) -> str:
    """A unit without its case, spaces, points or plural."""
    key = re.sub(r"[ .]", "", unit).lower()
    return key.removesuffix("s") if len(key) > 2 else key


def _is_named_unit(unit: str, values: pl.Series) -> bool:
    """Whether the values' unit is one that is known by name, in any case."""
    if len(unit) > 1:
        return bool(re.fullmatch(UNIT, unit) or re.fullmatch(UNIT, unit.lower()))
    return _all_match(values.str.normalize("NFKC").str.replace_many(_PLAIN_SIGNS), SHAPE)


def _marked_readings(values: pl.Series, *, any_unit: bool) -> dict[Notation, pl.Series]:
    figures, units = _taken_apart(values)
    spellings = units.drop_nulls().unique(maintain_order=True).to_list()
    unit = spellings[0] if spellings else ""
    if figures.count() < values.count() or has_codes(figures):
        return {}
    if not all(is_same_unit(unit, other) for other in spellings):
        return {}
    if unit and not any_unit and not _is_named_unit(unit, values):
        # Such a word may be a multiplier, as in 500, 2k and 10k, unless every amount has it.
        is_on_all = figures.filter(units.is_null()).str.contains(r"^[0.,]+$").all()
        if _is_code_letter(unit) or not is_on_all:
            return {}
        if figures.drop_nulls().n_unique() < _FEWEST_AMOUNTS:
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

    With `any_unit`, a word that all the values share is a unit, however few they are.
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
    figures, units = _taken_apart(values)
    spellings = units.drop_nulls().unique().to_list()
    has_units = (
        2 * units.count() > values.count()
        and len(spellings) <= _MOST_MIXED_UNITS
        and not any(map(_is_code_letter, spellings))
        and figures.drop_nulls().n_unique() >= _FEWEST_AMOUNTS
    )
    fits = figures.is_not_null() if has_units else values.str.contains(SHAPE)
    return fits & ~values.str.contains(CODE)


def misfits(values: pl.Series) -> pl.Series:
    """Which values do not fit the notation and the unit that fit most."""
    figures, units = _taken_apart(values)
    best = max(plain(values), *(_read_with(figures, mark) for mark in ".,"), key=pl.Series.count)
    wrong = best.is_null() & values.is_not_null()
    if 2 * units.count() > values.count():
        usual = str(units.drop_nulls().mode().sort()[0])
        others = [unit for unit in units.drop_nulls().unique() if not is_same_unit(unit, usual)]
        wrong |= units.is_in(others).fill_null(False)
    elif not wrong.any():
        wrong = units.is_not_null()
    return wrong
