"""Rows that are not independent: one entity's rows, copies, and neighbours in time."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from truewood.screening import names
from truewood.screening.likeness import Pairs, Variable
from truewood.tables.matrix import Positions

_FEWEST_PAIRS, _FEWEST_LEVELS, _FEWEST_NAMED_LEVELS = 15, 20, 5
_LARGEST_ENTITY = 0.1
_MOST_WITNESSES = 30
_CLOSE, _SAME = 0.7, 0.9
_COPIED_SHARE, _FEWEST_COPIES, _OVER_COINCIDENCE = 0.01, 5, 10
_MOST_DISAGREEING = 0.02
_MOST_CLOCKS = 2


class Kinship(NamedTuple):
    """Rows with one number are relatives; in time, so are rows with neighbouring numbers."""

    kind: str  # of the finding
    column: str | None
    numbers: Positions
    is_evident: bool = True  # worth a finding even if it does the score no harm


class _Witnesses:
    """The columns that vary, of which a few are asked whether some rows are alike."""

    def __init__(self, columns: Mapping[str, Variable]) -> None:
        varied = [name for name, column in columns.items() if column.series.n_unique() > 1]
        self._columns = [columns[name] for name in varied]
        self._places = {name: at for at, name in enumerate(varied)}

    def besides(self, name: str | None = None) -> list[Variable]:
        """An evenly spaced sample of the columns other than this one."""
        if name is None or name not in self._places:
            return self._columns[:: 1 + len(self._columns) // _MOST_WITNESSES]
        count, skipped = len(self._columns) - 1, self._places[name]
        places = range(0, count, 1 + count // _MOST_WITNESSES)
        return [self._columns[at if at < skipped else at + 1] for at in places]


def _entity_strength(
    name: str, key: Variable, others: _Witnesses, target: Variable, shuffled: Positions
) -> float:
    """How alike in target a key's rows are, if it is an entity's key; otherwise -inf.

    An ordinary category moves the target. An entity is named as one, or carries the target with
    it, or many other columns as well. Its rows are set against those of the next level up, so that
    a measurement on which other columns smoothly depend is not taken for one.
    """
    own = names.words(name)
    is_named, rows = names.names_entity(name), len(shuffled)
    if key.series.dtype.is_temporal() or (own & (names.CATEGORIES | names.TIMES) and not is_named):
        return -math.inf
    if (
        not (_FEWEST_NAMED_LEVELS if is_named else _FEWEST_LEVELS)
        <= key.levels
        <= key.series.count() - _FEWEST_PAIRS
    ):
        return -math.inf
    is_key, sizes = names.names_key(name), key.sizes[1:]
    if not is_named and max(key.sizes) > _LARGEST_ENTITY * rows:
        return -math.inf
    if not (is_key or key.is_nominal) and sizes[sizes > 1].sum() < rows / 2:
        return -math.inf
    pairs = Pairs.along(key.order(shuffled)[key.sizes[0] :])
    is_same = key.codes[pairs.first] == key.codes[pairs.second]
    kin, strangers = pairs.where(is_same), pairs.where(~is_same)
    strength = target.likeness(kin, strangers)
    if is_named or strength >= _SAME:
        return strength
    if not (is_key or strength * math.sqrt(len(kin.first)) > 3):
        return -math.inf
    if is_key and rows <= 20 * key.levels:
        return strength
    witnesses = others.besides(name)
    carried = sum(column.likeness(kin, strangers) >= _CLOSE for column in witnesses)
    needed = len(witnesses) * (1 if is_key or key.is_nominal else 2) / 3
    is_fingerprinted = carried >= max(min(2, len(witnesses)), needed, 1)
    return strength if is_fingerprinted else -math.inf


def find_entity(
    columns: Mapping[str, Variable], target: Variable, shuffled: Positions
) -> Kinship | None:
    """The column that most looks like the key of things that each have several rows."""
    witnesses = _Witnesses(columns)
    strengths = {
        name: _entity_strength(name, key, witnesses, target, shuffled)
        for name, key in columns.items()
    }
    # A proper key is preferred to a measurement that merely happens to tell entities apart.
    found = [name for name in columns if strengths[name] > -math.inf]
    if not found:
        return None
    name = max(
        found, key=lambda n: strengths[n] + names.names_key(n) / 4 + columns[n].is_nominal / 10
    )
    codes = columns[name].codes
    numbers = np.where(codes == 0, codes.max() + 1 + np.arange(len(codes)), codes)
    return Kinship("group_structure", name, np.unique(numbers, return_inverse=True)[1])


def _copies(table: pl.DataFrame) -> int:
    return len(table) - table.hash_rows().n_unique()


def find_copies(X: pl.DataFrame, y: pl.Series, random: np.random.Generator) -> Kinship | None:
    """Rows that repeat, target and all, far more often than their columns would by coincidence."""
    if (count := _copies(X)) < max(_FEWEST_COPIES, _COPIED_SHARE * len(X)):
        return None
    _, firsts, numbers = np.unique(X.hash_rows().to_numpy(), return_index=True, return_inverse=True)
    # Rows that are alike by nature disagree about the target now and then. Copies never do.
    if (y != y[firsts[numbers]]).sum() > _MOST_DISAGREEING * count:
        return None
    coincidences = _copies(pl.DataFrame([column[random.permutation(len(X))] for column in X]))
    if _OVER_COINCIDENCE * coincidences > count:
        return None
    # Numbered by first row, since the hashes themselves differ from one polars to the next.
    return Kinship("duplicates", None, firsts.argsort().argsort()[numbers])


def _is_clock(name: str, column: Variable) -> bool:
    dtype, rows = column.series.dtype, len(column.series)
    if column.series.has_nulls() or column.levels < min(_FEWEST_LEVELS, rows / 5 + 3):
        return False
    if dtype in (pl.Date, pl.Datetime):
        return not names.words(name) & {"birth", "born", "dob", "birthday", "birthdate"}
    # Numbers are a clock if they are named as nothing else, and do not wrap round as `day` does.
    is_named = (
        dtype.is_numeric()
        and bool(names.words(name))
        and names.words(name) <= names.TIMES | {"index", "unix"}
    )
    is_stamp = bool(names.words(name) & {"timestamp", "epoch", "ts", "date", "year"})
    return is_named and (
        is_stamp or column.series.is_sorted() or column.series.is_sorted(descending=True)
    )


def _rows_run_in_time(columns: Mapping[str, Variable], target: Variable) -> bool:
    """Whether each row resembles the last, and not because the table was sorted by a column."""
    rows = len(target.series)
    pairs = Pairs.along(np.arange(rows)).where(np.ones(rows - 1, bool))
    runs = 1 + np.count_nonzero(np.diff(target.codes))
    if target.likeness(pairs) < max(0.3, 4 / math.sqrt(rows)) or runs <= max(
        3 * target.levels * target.is_nominal, 1
    ):
        return False
    for column in [target, *columns.values()]:
        is_sorted = column.series.is_sorted() or column.series.is_sorted(descending=True)
        if is_sorted and column.levels >= _FEWEST_LEVELS:
            return False
    alike = [column.likeness(pairs) >= _CLOSE for column in _Witnesses(columns).besides()]
    return sum(alike) >= max(1, len(alike) / 3)


def find_clocks(
    columns: Mapping[str, Variable], target: Variable, shuffled: Positions
) -> list[Kinship]:
    """Orders in which the rows may have come: that of a column, or else the table's own."""
    clocks = []
    for name, column in columns.items():
        if _is_clock(name, column):
            pairs = Pairs.along(column.order(shuffled)).where(np.ones(len(shuffled) - 1, bool))
            drift = target.likeness(pairs)
            is_evident = drift > max(0.1, 4 / math.sqrt(len(pairs.first)))
            clocks.append(
                (
                    drift,
                    column.levels,
                    Kinship("time_structure", name, column.codes - 1, is_evident),
                )
            )
    if not clocks and _rows_run_in_time(columns, target):
        return [Kinship("time_structure", None, np.arange(len(shuffled)))]
    return [
        clock
        for *_, clock in sorted(clocks, key=lambda found: found[:2], reverse=True)[:_MOST_CLOCKS]
    ]
