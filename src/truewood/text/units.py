"""What people write around a number: currencies, units, and multipliers such as `k`."""

import re

MONEY = (
    r"(?:US|[ACR])?\$|[€£¥₹₽₩₴₺₪]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|PLN|SEK|NOK|DKK|RUB|Rs\.?|Rp\.?"
)
_MEASURES = (
    r"%|‰|°[CF]?|kr|zł|Kč|[kmμ]?g|lbs?|oz|[kcmμn]m[23]?|m[23]|ft|sq ?ft|mi|ml|cc|km/h|m/s"
    r"|mph|mpg|kmpl|b?hp|rpm|[kM]Wh?|[kMG]?Hz|[hk]Pa|psi|kcal|[KMGT]B|ms|secs?|mins?|hrs?"
    r"|(?:second|minute|hour|day|week|month|year)s"
)
KNOWN_UNIT = f"{MONEY}|{_MEASURES}| [mlLhsVWK]"
"""The units that are known by name. One letter could be part of a label, so it needs a space."""
_LETTER = r"[^\x00-\x40\x5b-\x60\x7b-\x7f]"
"""A to Z, and all that is not ASCII. Unicode's own class of letters is slow to compile."""
ANY_UNIT = rf"{KNOWN_UNIT}|{_LETTER}(?:{_LETTER}|[ /.]){{0,14}}[23]?"

EXPONENTS = {
    **dict.fromkeys(["k", "thousand"], "e3"),
    **dict.fromkeys(["lakh", "lakhs"], "e5"),
    **dict.fromkeys(["m", "mn", "mio", "million"], "e6"),
    **dict.fromkeys(["cr", "crore", "crores"], "e7"),
    **dict.fromkeys(["b", "bn", "billion"], "e9"),
}
"""By a multiplier, in lower case."""
AMBIGUOUS_MULTIPLIER = r"\d( K| ?m| ?b)\)?$"
"""Kelvins, metres and bytes, unless there is a currency too."""

_SECONDS = {
    "week": 604_800,
    "day": 86_400,
    **dict.fromkeys(["hour", "hr", "h"], 3600),
    **dict.fromkeys(["minute", "min"], 60),
    **dict.fromkeys(["second", "sec", "s"], 1),
}
_CASE_MATTERS = re.compile(r"[mM](Wh?|Hz|V|A|Pa)|[MG]b")


def _key(unit: str) -> str:
    """A unit without its spaces, points or plural; nor its case, unless that tells mW from MW."""
    key = re.sub(r"[ .]", "", unit)
    if _CASE_MATTERS.fullmatch(key):
        return key
    return key.lower().removesuffix("s") if len(key) > 2 else key.lower()


def is_same_unit(first: str, second: str) -> bool:
    """Whether two units differ only in how they were typed: `cc` and `CC`, or `km` and `kms`."""
    return _key(first) == _key(second)


def seconds_in(unit: str) -> int | None:
    """The seconds in a unit of time, or None for any other unit."""
    return _SECONDS.get(_key(unit))
