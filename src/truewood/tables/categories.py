"""Columns of text or categories.

A category becomes numbers through a lookup table, so a threshold on one is a split by a set of
categories. With few categories the number is the category's rank by mean target. With many, that
rank would carry each row's own target and a tree would learn noise from it. They get instead their
rank by spelling, which owes nothing to the target but often groups relatives, and their mean target
shrunk towards the overall mean, which a training row is shown as worked out from other rows.
"""

import contextlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from truewood.kernels.records import MAX_SET_LEVELS, Floats
from truewood.tables.frames import FEW_ROWS, is_text, label_of

FOLDS = 5
_ALWAYS_FEW = 8
_AMPLE_ROWS = 50
"""With this many rows per category, one row hardly moves its category's mean."""
_TRUSTED_ROWS = 10
_MOST_DIRECTIONS = 3
_BOOLEANS = {"true": True, "false": False}
_DECIMALS = 9
"""Means are rounded, so that the target's scale cannot decide which of two equal ones is larger."""

Positions = NDArray[np.intp]


class Guide(NamedTuple):
    """What categories are ordered by."""

    targets: Floats  # (planes, rows)
    classes: int  # if not 0, the one plane holds class numbers
    weights: Floats
    folds: Positions | None  # None for a single tree, which must see its rows as `predict` does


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


def _prior_weight(codes: Positions, score: Floats, weights: Floats) -> float:
    """The weight of rows that the overall mean is worth when estimating a category's: the variance
    within categories over that between them. It is infinite if they do not seem to differ."""
    sizes, sums = np.bincount(codes, weights), np.bincount(codes, weights * score)
    rows, spare_rows = sizes.sum(), len(codes) - len(sizes)
    if spare_rows < _TRUSTED_ROWS:
        return np.inf
    explained = (sums**2 / sizes).sum()
    within = max(weights @ score**2 - explained, 0) / spare_rows
    excess = explained - (len(sizes) - 1) * within
    return float(within * (rows - sizes @ sizes / rows) / excess) if excess > 0 else np.inf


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
    ranked_by_target: bool

    @classmethod
    def learn(
        cls, name: str, series: pl.Series, guide: Guide
    ) -> tuple["CategoryColumn", list[Floats]]:
        """Describe a training column, and give the features of its training rows."""
        labels = series.cast(pl.String).unique().sort(nulls_last=True).to_list()
        codes, count = cls(name, labels, [], False).codes(series), len(labels)
        sizes, single_tree = np.bincount(codes, guide.weights), guide.folds is None
        few = count <= max(MAX_SET_LEVELS if single_tree else _ALWAYS_FEW, len(codes) / _AMPLE_ROWS)
        # Never seen: NaN follows most rows at every split, and 0 is the overall mean.
        tables, features = [np.append(np.arange(count), np.nan)], []
        for score in _scores(codes, count, guide, 1 if few else _MOST_DIRECTIONS):
            sums = np.bincount(codes, guide.weights * score)
            prior_weight = _prior_weight(codes, score, guide.weights)
            if few:
                means = _shrunk(sums, sizes, prior_weight if prior_weight < np.inf else 0)
                tables[0][:-1] = means.argsort(kind="stable").argsort()
            elif prior_weight < np.inf:
                means = _shrunk(sums, sizes, prior_weight)
                if single_tree:
                    means[np.bincount(codes) < _TRUSTED_ROWS] = 0
                tables.append(np.append(means, 0))
                features.append(
                    means[codes] if single_tree else _out_of_fold(codes, score, guide, prior_weight)
                )
        stored = [[*table[:-1].tolist(), 0.0 if at else None] for at, table in enumerate(tables)]
        return cls(name, labels, stored, few), [tables[0][codes], *features]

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
        return self.ranked_by_target and len(self.labels) <= MAX_SET_LEVELS

    @cached_property
    def lookup(self) -> Floats:
        """`tables` as an array."""
        return np.array(self.tables, np.float64)

    @cached_property
    def _known(self) -> pl.Enum:
        return pl.Enum([label for label in self.labels if label is not None])

    @cached_property
    def _by_label(self) -> dict[Any, int]:
        return {label: at for at, label in enumerate(self.labels)}

    @cached_property
    def _by_value(self) -> dict[Any, int]:
        """Also by the number or boolean that a label spells, in case it now comes as one."""
        spelled: dict[Any, int] = {}
        for at, label in enumerate(self._known.categories):
            with contextlib.suppress(ValueError):
                spelled[
                    _BOOLEANS[label.lower()] if label.lower() in _BOOLEANS else float(label)
                ] = at
        return spelled | self._by_label

    def codes(self, series: pl.Series) -> Positions:
        """Each row's position in `labels`, or one past the end."""
        unseen = len(self.labels)
        if not is_text(series.dtype):
            values, known = (
                (None if value != value else value for value in series.to_list()),
                self._by_value,
            )
            found = (
                known.get(label_of(v) if v is not None else None, known.get(v, unseen))
                for v in values
            )
            return np.fromiter(found, np.intp, len(series))
        if len(series) <= FEW_ROWS:
            return np.array(
                [self._by_label.get(label, unseen) for label in series.to_list()], np.intp
            )
        codes = series.cast(pl.String).cast(self._known, strict=False).to_physical().cast(pl.Int64)
        positions = codes.fill_null(unseen).to_numpy()
        if self.labels[-1] is None and series.has_nulls():
            return positions - series.is_null().to_numpy()
        return positions

    def features(self, series: pl.Series) -> list[Floats]:
        """The column's features for some rows."""
        return list(self.lookup[:, self.codes(series)])

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (self.name, self.labels, self.tables, self.ranked_by_target)
