"""Numbers, with the marks and units that people write in and around them."""

import re
from typing import NamedTuple

import polars as pl

from truewood.text.blanks import GLANCE

NUMBER = "number"
CODE = r"^0\d+$"
"""A leading zero marks a code, such as a postcode, whose spelling is part of its value."""

_MONEY = r"(?:US|[ACR])?\$|[€£¥₹₽₩₴₺₪]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|PLN|SEK|NOK|DKK|RUB"
_MEASURES = (
    r"%|‰|°[CF]?|kr|zł|Kč|[kmμ]?g|lbs?|oz|[kcmμn]m[23]?|m[23]|ft|sq ?ft|mi|ml|cc|km/h|m/s"
    r"|mph|mpg|kmpl|b?hp|rpm|[kM]Wh?|[kMG]?Hz|[hk]Pa|psi|kcal|[KMGT]B|ms|sec|min|hrs?"
    r"|(?:second|minute|hour|day|week|month|year)s"
)
UNIT = f"{_MONEY}|{_MEASURES}| [mlLhsVWK]"
"""Only known units are set aside, because `2 Valve` and `3B` are labels. One letter could be part
of a label, so it needs a space before it."""
SHAPE = (
    rf"^(?<open>\()?(?<sign>[-+])? ?(?<before>{_MONEY})? ?"
    rf"(?<body>[-+]?[.,]?\d(?:[\d.,' ]*\d)?(?:[eE][-+]?\d+)?) ?(?<after>{UNIT})?(?<close>\))?$"
).replace("(?<", "(?P<")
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
    """Whether some value has a leading zero."""
    return bool(values.filter(values.str.starts_with("0")).str.contains(CODE).any())


def _all_match(values: pl.Series, pattern: str) -> bool:
    return all(part.str.contains(pattern).all() for part in (values.head(GLANCE), values))


def _pattern(decimal: str) -> str:
    mark, between = re.escape(decimal), f"[{_OTHER_MARK[decimal]}' ]"
    # The third form is India's: 12,34,567.
    whole = rf"\d*|[1-9]\d?\d?({between}\d{{3}})+|[1-9]\d?(,\d\d)+{between}\d{{3}}"
    return rf"^[-+]?({whole})({mark}\d+)?([eE][-+]?\d+)?$"


def _taken_apart(values: pl.Series) -> pl.DataFrame:
    """Each value's `figure`, with its sign, and its `unit`. A misfit has no figure."""
    tidy = values.str.normalize("NFKC").str.replace_many(
        {"\N{MINUS SIGN}": "-", "\N{RIGHT SINGLE QUOTATION MARK}": "'"}
    )
    parts = tidy.str.extract_groups(SHAPE).struct.unnest()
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


def _marked_readings(values: pl.Series) -> dict[Notation, pl.Series]:
    figures, units = _taken_apart(values)
    units = units.drop_nulls().unique()
    if figures.count() < values.count() or len(units) > 1 or has_codes(figures):
        return {}
    unit = units[0] if len(units) else ""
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


def readings(values: pl.Series) -> dict[Notation, pl.Series]:
    """The numbers under each notation that fits all the values. `1,234` alone fits two."""
    numbers = plain(values)
    if numbers.count() < values.count():
        return _marked_readings(values)
    if has_codes(values):
        return {}
    if numbers.dtype.is_integer():
        return {Notation(): numbers}
    if _all_match(values, _MAY_BE_THOUSANDS):
        return _marked_readings(values)
    return {Notation("."): numbers}


def misfits(values: pl.Series) -> pl.Series:
    """Which values do not fit the notation and the unit that fit most."""
    figures, units = _taken_apart(values)
    best = max(plain(values), *(_read_with(figures, mark) for mark in ".,"), key=pl.Series.count)
    odd_unit = (units != units.drop_nulls().mode().sort().first()) if units.count() else False
    return ((best.is_null() & values.is_not_null()) | odd_unit).fill_null(False)
