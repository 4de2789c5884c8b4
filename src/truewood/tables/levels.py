"""Which categories of a training column a model may tell apart.

Whatever a model learns of a category with one row is that row's own target. So no category with
fewer than `MIN_FREQUENCY` rows gets a level of its own.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from truewood.limits import MIN_FREQUENCY, MOST_CATEGORIES, check_limit
from truewood.tables.matrix import Positions


@dataclass(frozen=True)
class Levels:
    """The groups of rows that a model tells apart, numbered from 0.

    Attributes
    ----------
    labels : list of str or None
        The categories that the model knows by name. None is the missing value.
    of_labels : ndarray
        The level of each label, and then that of any other category, or -1 if those have none.
    of_rows : ndarray
        The level of each training row. Every level has a row.
    most_frequent : int or None
        If other categories have no level, the position of the label whose level their rows joined.
    """

    labels: list[str | None]
    of_labels: Positions
    of_rows: Positions
    most_frequent: int | None

    @property
    def count(self) -> int:
        """The number of levels."""
        return int(self.of_labels.max()) + 1


def category_counts(name: str, series: pl.Series) -> dict[str | None, int]:
    """Count the rows of each category. The empty string counts as missing, under the key None."""
    counted = series.cast(pl.String).alias("label").value_counts()
    check_limit(len(counted), MOST_CATEGORIES, f"Column {name!r}", "categories", "Leave it out.")
    counts = dict(zip(counted["label"].to_list(), counted["count"].to_list(), strict=True))
    if "" in counts:
        counts[None] = counts.get(None, 0) + counts.pop("")
    return counts


def frequent_labels(counts: dict[str | None, int]) -> list[str | None]:
    """List the categories that have enough rows to be named, and None if the missing value has."""
    return [label for label, rows in counts.items() if rows >= MIN_FREQUENCY]


def with_missing(labels: list[str], counts: dict[str | None, int]) -> list[str | None]:
    """Add None to some labels, if enough rows are missing to make a category."""
    if None in frequent_labels(counts):
        return [*labels, None]
    return [*labels]


def _with_others(labels: list[str | None], of_labels: Positions, codes: Positions) -> Levels:
    """Add a level for the rows that have none of the labels, if there are enough of them."""
    sizes = np.bincount(codes, minlength=len(labels) + 1)
    if sizes[-1] >= MIN_FREQUENCY:
        levels = np.append(of_labels, of_labels.max() + 1)
        return Levels(labels, levels, levels[codes], None)
    # As a level, or as missing values, so few rows could be split off and their target read.
    most_frequent = int(sizes[:-1].argmax())
    of_rows = np.append(of_labels, of_labels[most_frequent])[codes]
    return Levels(labels, np.append(of_labels, -1), of_rows, most_frequent)


def unordered_levels(labels: list[str | None], codes: Positions) -> Levels:
    """Give each frequent label a level, and pool the other rows in one more.

    `codes` are the rows' positions in `labels`, or one past the end.
    """
    if not labels:
        # ONNX needs a label to look up, so the missing value names the one level that there is.
        return Levels([None], np.zeros(2, np.intp), np.zeros_like(codes), None)
    return _with_others(labels, np.arange(len(labels)), codes)


def ordered_levels(labels: list[str | None], codes: Positions) -> Levels:
    """Give each frequent label a level, which the infrequent labels nearest to it share.

    `labels` are all the declared categories in order, of which some are frequent, and perhaps None.
    """
    declared = len(labels) - labels.count(None)
    frequent = np.flatnonzero(np.bincount(codes, minlength=declared)[:declared] >= MIN_FREQUENCY)
    # A tie goes to the lower one, as a value on a tree's threshold does.
    of_labels = np.searchsorted((frequent[:-1] + frequent[1:]) / 2, np.arange(len(labels)))
    of_labels[declared:] = len(frequent)
    return _with_others(labels, of_labels, codes)
