"""Columns of text or categories.

A category becomes numbers through a lookup table, so a threshold on one is a split by a set of
categories. Ranking them by mean target puts the best sets one split away, but the ranks carry each
row's own target, and a tree learns noise from that unless the real differences dwarf it. So other
columns are ranked by spelling, which owes nothing to the target but often groups relatives. If
their categories differ by more than chance, they also get their mean target, shrunk towards the
overall mean, which a training row is shown as worked out from other rows.
"""

import contextlib
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from truewood.kernels.records import MAX_SET_LEVELS, Floats
from truewood.limits import MOST_CATEGORIES, check_limit
from truewood.tables.frames import FEW_ROWS, is_text, label_of
from truewood.tables.matrix import Positions
from truewood.text.labels import positions_in
from truewood.text.numbers import CODE

FOLDS = 5
_ALWAYS_FEW = 8
_AMPLE_ROWS = 50
"""With this many rows per category, one row hardly moves its category's mean."""
_TOLERABLE_NOISE = 0.1
_SIGNIFICANT_DEVIATIONS = 3
_TRUSTED_ROWS = 10
_MOST_DIRECTIONS = 3
_MAY_BE_NUMBER = re.compile(r"\s*[-+]?([\d.][\d._e+-]*|inf|infinity|nan)\s*", re.IGNORECASE)
_DECIMALS = 9
"""Means are rounded, so that the target's scale cannot decide which of two equal ones is larger."""


class Guide(NamedTuple):
    """What categories are ordered by."""

    targets: Floats  # (planes, rows)
    classes: int  # if not 0, the one plane holds class numbers
    weights: Floats
    folds: Positions | None  # None for a single tree, which must see its rows as `predict` does


def _value_of(label: str) -> str:
    """One spelling for each number or boolean, by which a label not seen as written is matched."""
    # Failing to convert is slow, and most labels can be seen not to be numbers.
    for kind in (int, float) if _MAY_BE_NUMBER.fullmatch(label) else ():
        with contextlib.suppress(ValueError):
            return label_of(kind(label))
    return label.lower() if label.lower() in ("true", "false") else label


def _scores(codes: Positions, count: int, guide: Guide, most: int) -> list[Floats]:
    """Each row's target as standardised numbers. Several channels are projected on the directions
    in which the categories' means differ most (Coppersmith, Hong and Hosking, 1999)."""
    weights, scores = guide.weights, list(guide.targets)
    if guide.classes or len(scores) > 1:
        if guide.classes:
            labels = guide.targets[0].astype(np.intp)
            sums = np.bincount(codes * guide.classes + labels, weights, count * guide.classes)
        else:
            sums = np.stack(
                [np.bincount(codes, weights * plane, count) for plane in scores], axis=1
            )
        sums, sizes = sums.reshape(count, -1), np.bincount(codes, weights, count)[:, None]
        gaps = (sums - sizes * sums.sum(axis=0) / sizes.sum()) / np.sqrt(sizes)
        axes = np.linalg.eigh(gaps.T @ gaps)[1].T[::-1][
            : min(most, gaps.shape[1] - bool(guide.classes))
        ]
        axes *= np.sign([[axis[np.abs(axis).round(6).argmax()]] for axis in axes])
        scores = [axis[labels] if guide.classes else axis @ guide.targets for axis in axes]
    centred = [score - score[0] - np.average(score - score[0], weights=weights) for score in scores]
    return [score / (np.abs(score).max() or 1) for score in centred]


def _variance_analysis(codes: Positions, score: Floats, guide: Guide) -> tuple[float, float]:
    """What share of the differences between categories is noise; and the weight of rows that the
    overall mean is worth in estimating a category's, which is infinite if chance explains them."""
    weights = guide.weights
    sizes, sums = np.bincount(codes, weights), np.bincount(codes, weights * score)
    rows, spare_rows = sizes.sum(), len(codes) - len(sizes)
    explained = (sums**2 / sizes).sum()
    if spare_rows < _TRUSTED_ROWS or len(sizes) < 2 or explained == 0:
        return 1.0, np.inf
    # Not a dot product, which would leave BLAS threads spinning while the trees are grown.
    within = max((weights * score**2).sum() - explained, 0) / spare_rows
    # Choosing the best of several directions finds more in noise, as its largest eigenvalue does.
    directions = guide.classes - 1 if guide.classes else len(guide.targets)
    freedom = (np.sqrt(len(sizes) - 1) + np.sqrt(directions) - 1) ** 2
    excess = explained - freedom * within
    if excess <= _SIGNIFICANT_DEVIATIONS * np.sqrt(2 * freedom) * within:
        return 1.0, np.inf
    return freedom * within / explained, within * (rows - (sizes**2).sum() / rows) / excess


def _shrunk(sums: NDArray[Any], sizes: NDArray[Any], prior_weight: float) -> NDArray[Any]:
    means = np.divide(sums, sizes + prior_weight, out=np.zeros(sums.shape), where=sizes > 0)
    return np.round(means, _DECIMALS)


def _out_of_fold(codes: Positions, score: Floats, guide: Guide, prior_weight: float) -> Floats:
    """For each row, its category's shrunk mean over the other folds."""
    assert guide.folds is not None
    cells, shape = codes * FOLDS + guide.folds, (codes.max() + 1, FOLDS)
    sums, sizes = (
        np.bincount(cells, terms, shape[0] * FOLDS).reshape(shape) @ (1 - np.eye(FOLDS))
        for terms in (guide.weights * score, guide.weights)
    )
    return _shrunk(sums, sizes, prior_weight).reshape(-1)[cells]


@dataclass(frozen=True)
class CategoryColumn:
    """Each table has a number for each label, then one for a category that was never seen. A blank
    is a category like any other, labelled None."""

    name: str
    labels: list[str | None]
    tables: list[list[float | None]]

    @classmethod
    def learn(
        cls, name: str, series: pl.Series, guide: Guide
    ) -> tuple["CategoryColumn", list[Floats]]:
        """Describe a training column, and give the features of its training rows."""
        distinct = series.cast(pl.String).unique()
        check_limit(
            len(distinct), MOST_CATEGORIES, f"Column {name!r}", "categories", "Leave it out."
        )
        labels = [*sorted(distinct.drop_nulls().to_list()), *[None] * distinct.null_count()]
        codes, count = cls(name, labels, []).codes(series), len(labels)
        sizes, single_tree = np.bincount(codes, guide.weights), guide.folds is None
        as_sets = single_tree and count <= MAX_SET_LEVELS
        few = as_sets or count <= max(_ALWAYS_FEW, len(codes) / _AMPLE_ROWS)
        # Never seen: NaN follows most rows at every split, and 0 is the overall mean.
        tables, features = [np.append(np.arange(count), np.nan)], []
        for score in _scores(codes, count, guide, 1 if few else _MOST_DIRECTIONS):
            sums = np.bincount(codes, guide.weights * score)
            noise, prior_weight = _variance_analysis(codes, score, guide)
            means = _shrunk(sums, sizes, 0 if as_sets else prior_weight)
            if as_sets or (few and noise <= _TOLERABLE_NOISE):
                tables[0][:-1] = means.argsort(kind="stable").argsort()
            elif prior_weight < np.inf and count > _ALWAYS_FEW:
                if single_tree:
                    means[np.bincount(codes) < _TRUSTED_ROWS] = 0
                tables.append(np.append(means, 0))
                features.append(
                    means[codes] if single_tree else _out_of_fold(codes, score, guide, prior_weight)
                )
        stored = [[*table[:-1].tolist(), 0.0 if at else None] for at, table in enumerate(tables)]
        return cls(name, labels, stored), [tables[0][codes], *features]

    @property
    def feature_names(self) -> list[str]:
        """What each of the column's features is called."""
        return [
            self.name,
            *(f"{self.name} (mean target {at})" for at in range(1, len(self.tables))),
        ]

    @property
    def splits_as_sets(self) -> bool:
        """Whether an exact search may try any set of the categories, whatever their ranks."""
        return len(self.labels) <= MAX_SET_LEVELS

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

    def _position(self, value: Any) -> int:
        if type(value) is str and value in self._by_label:
            return self._by_label[value]
        label = None if value is None or value != value else label_of(value)
        if (position := self._by_label.get(label)) is not None:
            return position
        unseen = len(self.labels)
        # The number 7 may be a 007 that lost its zeros on the way here, but 007 was never a 7.
        is_new = label is None or re.match(CODE, label)
        return unseen if is_new else self._by_value.get(_value_of(str(label)), unseen)

    def codes(self, series: pl.Series) -> Positions:
        """Each row's position in `labels`, or one past the end."""
        if len(series) <= FEW_ROWS or not is_text(series.dtype):
            return np.fromiter(map(self._position, series.to_list()), np.intp, len(series))
        text = series.cast(pl.String)
        distinct = text.unique().drop_nulls()
        positions = np.array([*map(self._position, distinct.to_list()), self._position(None)])
        return positions[positions_in(text, distinct)]

    def features(self, series: pl.Series) -> list[Floats]:
        """The column's features for some rows."""
        return list(self.lookup[:, self.codes(series)])

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (self.name, self.labels, self.tables)
