"""Labels that differ only in how they were typed: `Yes`, `yes ` and `YES`."""

import re
import shlex
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from truewood.errors import listing
from truewood.limits import MIN_FREQUENCY
from truewood.text.blanks import stripped

_KEY_NAME = re.compile(r"(?i:(^|[^a-z])(id|key|uuid|guid|hash|token))$|[a-z](Id|ID)$")
_FEWEST_KEYS, _ROWS_TO_TELL_KEYS = 20, 100_000
_SHORT_CODE = re.compile(r"..?|\S*\d\S*")
_MOST_MISTYPED_CODES = 8
_HARD_SPACES: dict[Any, str] = {"\N{NO-BREAK SPACE}": " ", "\N{NARROW NO-BREAK SPACE}": " "}
_AS_SPACES = str.maketrans(_HARD_SPACES)
_TRUTHS = {
    **dict.fromkeys(["true", "t", "yes", "y", "1", "1.0"], True),
    **dict.fromkeys(["false", "f", "no", "n", "0", "0.0"], False),
}


def truth_of(label: str) -> bool | None:
    """True for a label such as `Yes` or `1`, False for `No` or `0`, and None for any other."""
    return _TRUTHS.get(label.strip().lower())


def _loosely(label: str) -> str:
    """What is left of a label without its case, width, spacing or a full stop after a word."""
    folded = " ".join(unicodedata.normalize("NFKC", label).lower().split())
    return folded[:-1] if folded.endswith(".") and folded[-2:-1].isalpha() else folded


def _strictly(label: str) -> str:
    return unicodedata.normalize("NFC", label.strip().translate(_AS_SPACES))


def _respelled(cells: pl.Series, changes: dict[str, str | None]) -> pl.Series:
    if not changes:
        return cells
    written = cells.unique().drop_nulls()
    spellings = [*(changes.get(label, label) for label in written.to_list()), None]
    return pl.Series(cells.name, spellings, pl.String).gather(positions_in(cells, written))


def positions_in(cells: pl.Series, distinct: pl.Series) -> NDArray[np.intp]:
    """Each cell's position among all the `distinct` ones, or one past the end for a null."""
    positions = cells.cast(pl.Enum(distinct)).to_physical().cast(pl.Int64).to_numpy()
    return np.nan_to_num(positions, nan=len(distinct)).astype(np.intp)


def composed(labels: pl.Series) -> pl.Series:
    """With plain spaces, and each accent joined to its letter, which some systems store apart."""
    is_ascii = labels.str.len_bytes().sum() == labels.str.len_chars().sum()
    return labels if is_ascii else labels.str.replace_many(_HARD_SPACES).str.normalize("NFC")


def are_keys(cells: pl.Series) -> bool:
    """Whether a column names things, rather than sorting them into categories."""
    first = stripped(cells.head(_ROWS_TO_TELL_KEYS)).drop_nulls()
    is_various = len(first) >= _FEWEST_KEYS and 2 * first.n_unique() > len(first)
    return is_various or bool(_KEY_NAME.search(cells.name))


def _case_matters(keys: Collection[str]) -> bool:
    """It does in genotypes, such as AA and Aa, and wherever many short codes differ by it."""
    is_genotype = any(len(key) == 2 and key[0] == key[1] for key in keys)
    return is_genotype or len(list(filter(_SHORT_CODE.fullmatch, keys))) > _MOST_MISTYPED_CODES


def _notice(name: str, families: list[list[str]]) -> str:
    """Name the first of some families of spellings; or none, if they are not to be quoted."""
    remedy = f"To keep spellings apart, give --as-text {shlex.quote(name)}."
    if not families:
        return f"In {name!r}, some rare labels that differ only in spelling were merged. {remedy}"
    (kept, *others), more = families[0], len(families) - 1
    return (
        f"In {name!r}, {listing(others)} {'were' if len(others) > 1 else 'was'} read as {kept!r}"
        f"{f', and likewise for {more:,} more' if more else ''}. {remedy}"
    )


def merged(cells: pl.Series, *, compose: bool) -> tuple[pl.Series, bool, str | None]:
    """Each label in its commonest spelling; whether spelling is taken to mean nothing in this
    column; and a notice, if any were merged."""
    tidy = _strictly if compose else str.strip
    bare = {label: tidy(label) or None for label in cells.unique().drop_nulls().to_list()}
    cells = _respelled(cells, {label: own for label, own in bare.items() if own != label})
    alike: dict[str, list[str]] = {}
    for label in set(filter(None, bare.values())):
        alike.setdefault(_loosely(label), []).append(label)
    rivals = {key: spellings for key, spellings in alike.items() if len(spellings) > 1}
    if not rivals or _case_matters(rivals):
        return cells, not rivals, None
    counts = dict(cells.alias("label").value_counts().rows())
    families = sorted(
        sorted(own, key=lambda label: (-counts[label], label)) for own in rivals.values()
    )
    changes: dict[str, str | None] = {other: kept for kept, *others in families for other in others}
    # The notice may be saved with a model, which must hold no infrequent label.
    frequent = [own for own in families if sum(counts[label] for label in own) >= MIN_FREQUENCY]
    return _respelled(cells, changes), True, _notice(cells.name, frequent)


class Speller:
    """Changes any other spelling of some labels to theirs."""

    def __init__(self, labels: Sequence[str | None], *, loosely: bool) -> None:
        self._labels, self._key = set(labels), _loosely if loosely else _strictly

    @cached_property
    def _by_key(self) -> dict[str, str]:
        keys = {label: self._key(label) for label in self._labels if label is not None}
        counts = Counter(keys.values())
        return {key: label for label, key in keys.items() if counts[key] == 1}

    def __call__(self, cells: pl.Series) -> pl.Series:
        """Text that spells none of the labels only loses its padding."""
        new = set(cells.unique().drop_nulls().to_list()) - self._labels
        found = {label: self._by_key.get(self._key(label), label.strip() or None) for label in new}
        return _respelled(cells, {label: own for label, own in found.items() if own != label})
