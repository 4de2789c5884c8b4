"""Columns of text or categories.

A category becomes numbers through a lookup table, so a threshold on one is a split by a set of
categories. Ranking them by mean target puts the best sets one split away, but the ranks carry each
row's own target, and a tree learns noise from that unless the real differences dwarf it. So other
columns are ranked by spelling, which owes nothing to the target but often groups relatives. If
their categories differ by more than chance, they also get their mean target, shrunk towards the
overall mean, which a training row is shown as worked out from other rows.

Infrequent categories share their numbers with others: see `levels.py`.
"""

import contextlib
import re
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from truewood.kernels.records import MAX_SET_LEVELS, Floats
from truewood.limits import MIN_FREQUENCY
from truewood.notices import announce_once
from truewood.tables import recoding
from truewood.tables.levels import (
    Levels,
    category_counts,
    frequent_labels,
    ordered_levels,
    unordered_levels,
    with_missing,
)
from truewood.tables.matrix import Positions
from truewood.tables.series import FEW_ROWS, is_text, label_of
from truewood.tables.target_encoding import (
    TRUSTED_ROWS,
    Guide,
    follows_order,
    out_of_fold_means,
    shrunk_means,
    target_scores,
    variance_analysis,
)
from truewood.text.blanks import spells_blank
from truewood.text.labels import positions_in, truth_of
from truewood.text.numbers import CODE

_ALWAYS_FEW = 8
_AMPLE_ROWS = 50
"""With this many rows per category, one row hardly moves its category's mean."""
_TOLERABLE_NOISE = 0.1
_MOST_DIRECTIONS = 3
_TOO_FEW_TO_TEST_ORDER = 12
_LONGEST_WORD_FOR_A_VALUE = len("infinity")
_DECIMAL_COMMA = re.compile(r"-?\d+,(\d\d?|\d{4,})")
_MAY_BE_NUMBER = re.compile(r"\s*[-+]?([\d.][\d._e+-]*|inf|infinity|nan)\s*", re.IGNORECASE)


def _is_missing(value: Any) -> bool:
    """Whether a value is None, NaN or the empty string."""
    return value is None or value != value or (isinstance(value, str) and not value)


def _value_of(label: str) -> str:
    """One spelling for each number, boolean or day, to match a label that is written otherwise."""
    if "," in label and _DECIMAL_COMMA.fullmatch(label):
        label = label.replace(",", ".")
    # Failing to convert is slow, and most labels can be seen not to be numbers.
    for kind in (int, float) if _MAY_BE_NUMBER.fullmatch(label) else ():
        with contextlib.suppress(ValueError):
            return label_of(kind(label))
    return label.lower() if label.lower() in ("true", "false") else label.removesuffix(" 00:00:00")


def _declared_levels(
    series: pl.Series, counts: dict[str | None, int], guide: Guide
) -> Levels | None:
    """Find the levels of an Enum in their declared order, or None if it is not to be relied on.

    An Enum may also list things that have no order, such as names. Their neighbours say nothing of
    the infrequent ones, whose labels must not be stored.
    """
    if not isinstance(series.dtype, pl.Enum):
        return None
    declared = [label for label in series.dtype.categories.to_list() if label]
    sizes = np.array([counts.get(label, 0) for label in declared])
    frequent = np.count_nonzero(sizes >= MIN_FREQUENCY)
    if frequent < max(2, np.count_nonzero(sizes) / 2):
        return None
    labels = with_missing(declared, counts)
    levels = ordered_levels(labels, CategoryColumn("", labels, []).codes(series))
    if frequent <= _TOO_FEW_TO_TEST_ORDER and len(declared) <= 2 * _TOO_FEW_TO_TEST_ORDER:
        return levels
    return levels if follows_order(levels.of_rows, levels.count, guide) else None


def _frequent_levels(series: pl.Series, counts: dict[str | None, int]) -> Levels:
    """Find the levels of an unordered column, in order of spelling."""
    frequent = [label for label in frequent_labels(counts) if label]
    labels = with_missing(sorted(frequent), counts)
    return unordered_levels(labels, CategoryColumn("", labels, []).codes(series))


def _encode_levels(codes: Positions, count: int, guide: Guide) -> tuple[list[Floats], list[Floats]]:
    """Give each level's rank and any mean targets, and the same for each training row."""
    sizes, single_tree = np.bincount(codes, guide.weights), guide.folds is None
    as_sets = single_tree and count <= MAX_SET_LEVELS
    few = as_sets or count <= max(_ALWAYS_FEW, len(codes) / _AMPLE_ROWS)
    ranks, tables, features = np.arange(count, dtype=np.float64), [], []
    for score in target_scores(codes, count, guide, 1 if few else _MOST_DIRECTIONS):
        sums = np.bincount(codes, guide.weights * score)
        noise, prior_weight = variance_analysis(codes, score, guide)
        means = shrunk_means(sums, sizes, 0 if as_sets else prior_weight)
        if as_sets or (few and noise <= _TOLERABLE_NOISE):
            ranks[:] = means.argsort(kind="stable").argsort()
        elif prior_weight < np.inf and count > _ALWAYS_FEW:
            if single_tree:
                means[np.bincount(codes) < TRUSTED_ROWS] = 0
                features.append(means[codes])
            else:
                features.append(out_of_fold_means(codes, score, guide, prior_weight))
            tables.append(means)
    return [ranks, *tables], [ranks[codes], *features]


def _encode_order(levels: Levels, counts: dict[str | None, int]) -> tuple[Floats, Floats]:
    """Give each label's declared position, and that of each training row's level."""
    positions = np.array([np.nan if own is None else at for at, own in enumerate(levels.labels)])
    is_frequent = np.array([counts.get(label, 0) >= MIN_FREQUENCY for label in levels.labels])
    return np.append(positions, np.nan), positions[is_frequent][levels.of_rows]


def _as_list(table: Floats) -> list[float | None]:
    """Replace NaN by None, which JSON can hold and which equals itself."""
    return [None if number != number else number for number in table.tolist()]


@dataclass(frozen=True)
class CategoryColumn:
    """A column of categories, and the tables that turn it into features.

    Attributes
    ----------
    name : str
        The column's name.
    labels : list of str or None
        The categories that the model knows by name. None is the missing value or the empty string.
    tables : list of list
        For each feature, a number for each label, then one for any infrequent or unseen category.
        The first table holds ranks, and any others hold mean targets or the declared order.
    ordered : bool
        Whether the labels are in a declared order, which the last table holds.
    most_frequent : int or None
        The position of the label that stands in for infrequent categories in training, when those
        have too few rows to be pooled.
    """

    name: str
    labels: list[str | None]
    tables: list[list[float | None]]
    ordered: bool = False
    most_frequent: int | None = None

    @classmethod
    def learn(
        cls, name: str, series: pl.Series, guide: Guide
    ) -> tuple["CategoryColumn", list[Floats]]:
        """Describe a training column, and give the features of its training rows."""
        counts = category_counts(name, series)
        declared = _declared_levels(series, counts, guide)
        levels = declared or _frequent_levels(series, counts)
        (ranks, *means), features = _encode_levels(levels.of_rows, levels.count, guide)
        # For level -1: NaN follows most rows at every split, and 0 is the overall mean.
        by_level = [np.append(ranks, np.nan), *(np.append(table, 0) for table in means)]
        tables = [table[levels.of_labels] for table in by_level]
        if declared:
            table, feature = _encode_order(levels, counts)
            tables.append(table)
            features.append(feature)
        stored = [_as_list(table) for table in tables]
        column = cls(name, levels.labels, stored, declared is not None, levels.most_frequent)
        return column, features

    @property
    def feature_names(self) -> list[str]:
        """What each of the column's features is called."""
        names = [f"{self.name} (mean target {at})" for at in range(1, len(self.tables))]
        if self.ordered:
            names[-1] = f"{self.name} (order)"
        return [self.name, *names]

    @property
    def splits_as_sets(self) -> bool:
        """Whether an exact search may try any set of the first feature's values."""
        return bool(np.nanmax(self.lookup[0]) < MAX_SET_LEVELS)

    @cached_property
    def lookup(self) -> Floats:
        """`tables` as an array."""
        return np.array(self.tables, np.float64)

    @cached_property
    def _by_label(self) -> dict[str | None, int]:
        return {label: at for at, label in enumerate(self.labels)}

    @cached_property
    def _by_value(self) -> dict[str | None, int]:
        return {_value_of(label): at for at, label in enumerate(self.labels) if label is not None}

    @cached_property
    def _by_truth(self) -> dict[bool | None, int]:
        """The positions of two labels such as Yes and No, if those are all that there are."""
        if len(self.named_labels) != 2:
            return {}
        by_truth = {truth_of(label): self._by_label[label] for label in self.named_labels}
        return by_truth if by_truth.keys() == {True, False} else {}

    def _position(self, value: Any) -> int:
        """Find one value in `labels`. An earlier format may have the empty string there."""
        if type(value) is str:
            if value in self._by_label:
                return self._by_label[value]
            if len(value) > _LONGEST_WORD_FOR_A_VALUE and value[0].isalpha():
                return len(self.labels)
        label = None if _is_missing(value) else label_of(value)
        if (position := self._by_label.get(label)) is not None:
            return position
        unseen = len(self.labels)
        # The number 7 may be a 007 that lost its zeros on the way here, but 007 was never a 7.
        is_new = label is None or re.match(CODE, label)
        if is_new:
            return unseen
        if self._by_truth:
            return self._by_truth.get(truth_of(str(label)), unseen)
        return self._by_value.get(_value_of(str(label)), unseen)

    def codes(self, series: pl.Series) -> Positions:
        """Each row's position in `labels`, or one past the end."""
        if len(series) <= FEW_ROWS or not is_text(series.dtype):
            return np.fromiter(map(self._position, series.to_list()), np.intp, len(series))
        text = series.cast(pl.String)
        distinct = text.unique().drop_nulls()
        positions = np.array([*map(self._position, distinct.to_list()), self._position(None)])
        return positions[positions_in(text, distinct)]

    @cached_property
    def named_labels(self) -> list[str]:
        """The labels without the missing value, which if it is one comes last."""
        return [label for label in self.labels if label is not None]

    @cached_property
    def blank_labels(self) -> list[str | None]:
        """The labels that may stand for a missing value: None, `NA` and the like."""
        return [label for label in self.labels if spells_blank(label)]

    def recoding_notice(self, series: pl.Series, codes: Positions, *, is_fold: bool) -> str | None:
        """A notice if a later column, with these `codes`, seems to be written in another way."""
        step = 1 + len(codes) // recoding.MOST_ROWS
        sample, unseen = codes[::step].tolist(), len(self.labels)
        if unseen not in sample:
            return None
        known = sum(code < len(self.named_labels) for code in sample)
        has_pool = self.tables[0][-1] is not None
        if sample.count(unseen) <= known or (has_pool and len(sample) < recoding.FEWEST_ROWS):
            return None
        values = series.to_list() if step == 1 else series.gather_every(step).to_list()
        unknown = [
            label_of(value)
            for value, code in zip(values, sample, strict=True)
            if code == unseen and not _is_missing(value)
        ]
        return recoding.recoding_notice(
            self.name,
            self.named_labels,
            unknown,
            known + len(unknown),
            has_pool=has_pool,
            is_fold=is_fold,
        )

    def features(self, series: pl.Series) -> list[Floats]:
        """The column's features for some rows."""
        codes = self.codes(series)
        if notice := self.recoding_notice(series, codes, is_fold=True):
            announce_once(notice)
        return list(self.lookup[:, codes])

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), tuple(getattr(self, field.name) for field in fields(self))
