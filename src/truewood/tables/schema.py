"""The schema: which columns a model expects, and how each becomes features."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from functools import cache, cached_property
from typing import TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from truewood.errors import InputError, listing, suggestion
from truewood.kernels.records import Floats
from truewood.limits import MIN_FREQUENCY
from truewood.tables.categories import CategoryColumn
from truewood.tables.dates import DateColumn
from truewood.tables.frames import Table
from truewood.tables.matrix import Matrix, dense
from truewood.tables.numbers import NumberColumn
from truewood.tables.row_filter import RowFilter
from truewood.tables.series import is_text, is_unsupported
from truewood.tables.target_encoding import Guide
from truewood.tables.text_values import as_categories, typed_for_training

Column: TypeAlias = NumberColumn | CategoryColumn | DateColumn

_IMPRINTED_ROWS = 64


def _learn_column(
    name: str, series: pl.Series, guide: Callable[[], Guide]
) -> tuple[Column, list[Floats]]:
    dtype = series.dtype
    if is_unsupported(dtype):
        raise InputError(f"Column {name!r} holds {dtype}, which is not numbers, text or dates.")
    text_form = None
    if is_text(dtype):
        typed = typed_for_training(name, series)
        if typed is None:
            return CategoryColumn.learn(name, series, guide())
        series, text_form = typed.values, typed.form
    kind = DateColumn if series.dtype in (pl.Date, pl.Datetime) else NumberColumn
    column = kind.learn(name, series, text_form)
    return column, column.features(series)


def _imprinted(rows: int) -> NDArray[np.intp]:
    return np.arange(0, rows, -(-rows // _IMPRINTED_ROWS))


def _as_matrix(features: list[Floats]) -> Floats:
    return np.array(features, np.float64).T


def require_columns(wanted: list[str], present: list[str]) -> None:
    """Refuse a table that lacks some of the columns on which a model was trained."""
    known = set(present)
    if missing := [name for name in wanted if name not in known]:
        others = sorted(known.difference(wanted))
        hint = suggestion(missing[0], others) if others and len(missing) == 1 else ""
        raise InputError(
            f"The table lacks the column{'s' * (len(missing) > 1)} {listing(missing)}, which the "
            f"model was trained on. {hint if hint.endswith('?') else ''}".rstrip()
        )


@dataclass(frozen=True)
class Schema:
    """Columns are matched by name if both tables have names, and otherwise by position."""

    columns: list[Column]
    named: bool
    imprint: int | None = field(default=None, compare=False)
    """A checksum of the training table in its order. It tells whether a forest's bags can be
    matched to a table's rows. Which rows are training rows is for `row_filters` to tell."""
    row_filters: tuple[RowFilter, ...] = field(default=(), compare=False)
    """One for each table that the model was trained on. Warm starts can make that several."""

    @classmethod
    def learn(cls, table: Table, guide: Callable[[], Guide]) -> tuple["Schema", Matrix]:
        """Describe a training table, and give its features. Only categories call for `guide`."""
        named, names = table.names is not None, table.headings
        if isinstance(table.data, pl.DataFrame):
            guide = cache(guide)
            learned = [_learn_column(n, table.column(at), guide) for at, n in enumerate(names)]
            schema = cls([column for column, _ in learned], named)
            matrix = _as_matrix([feature for _, features in learned for feature in features])
        else:
            schema, matrix = cls([NumberColumn(name) for name in names], named), table.data
        imprint = schema._checksum(matrix[_imprinted(rows := matrix.shape[0])], rows)
        return replace(schema, imprint=imprint), matrix

    def _checksum(self, sample: Matrix, rows: int) -> int:
        """Sum up some rows of features, and the number of all the rows."""
        numbers = dense(sample).astype(np.float64)
        # An infrequent category is missing at prediction, but was the most frequent one in the fit.
        self.merge_unseen(numbers)
        numbers = np.where(np.isnan(numbers), np.inf, numbers)
        if sample.shape[1] > len(self.columns):
            # A training row's mean targets are not those that it gets afterwards.
            numbers = numbers[:, self.first_features]
        return zlib.crc32(numbers.tobytes(), rows)

    def imprint_of(self, table: Table) -> int:
        """What `imprint` would be, were these the training rows."""
        return self._checksum(self.features(table.take(_imprinted(table.shape[0]))), table.shape[0])

    def was_learned_from(self, table: Table) -> bool:
        """Whether these are the training rows, all of them and in their order."""
        return self.imprint is not None and self.imprint == self.imprint_of(table)

    @cached_property
    def names(self) -> list[str]:
        """The columns' names."""
        return [column.name for column in self.columns]

    @cached_property
    def feature_names(self) -> list[str]:
        """The features' names. A column of numbers has one feature, with its own name."""
        return [name for column in self.columns for name in column.feature_names]

    @cached_property
    def sources(self) -> NDArray[np.intp]:
        """For each feature, the position of its column."""
        counts = [len(column.feature_names) for column in self.columns]
        return np.repeat(np.arange(len(counts)), counts)

    @cached_property
    def _stand_ins(self) -> list[tuple[int, Floats]]:
        """For each column that has no pool of infrequent categories: its first feature, and the
        features of its most frequent category."""
        return [
            (int(self.first_features[at]), column.lookup[:, column.most_frequent])
            for at, column in enumerate(self.columns)
            if isinstance(column, CategoryColumn) and column.most_frequent is not None
        ]

    def merge_unseen(self, matrix: Matrix) -> None:
        """Prepare features for training on rows that the schema was not learned from, in place.

        If only one or two rows have an unseen category, they join the most frequent one, so that no
        split sets them apart.
        """
        for first, features in self._stand_ins:
            is_unseen = np.isnan(matrix[:, first])
            if np.count_nonzero(is_unseen) < MIN_FREQUENCY:
                matrix[is_unseen, first : first + len(features)] = features

    @cached_property
    def first_features(self) -> NDArray[np.intp]:
        """For each column, the position of its first feature."""
        return np.flatnonzero(np.diff(self.sources, prepend=-1))

    def with_category_types(self, table: Table) -> Table:
        """Give the categories of a table with just our columns their types again, for a refit.

        They are plain text if the table has come through a file, which shows neither their order
        nor that labels such as 1.10 are not numbers.
        """
        if not isinstance(table.data, pl.DataFrame):
            return table
        columns = list(table.data)
        for at, column in enumerate(self.columns):
            if isinstance(column, CategoryColumn) and column.ordered:
                levels = pl.Enum(column.named_labels)
                columns[at] = columns[at].cast(pl.String).cast(levels, strict=False)
            elif isinstance(column, CategoryColumn):
                columns[at] = as_categories(columns[at])
        return Table(pl.DataFrame(columns), table.names)

    @cached_property
    def is_plain(self) -> bool:
        """Whether the features are the columns, as they are."""
        return all(isinstance(column, NumberColumn) and column.is_plain for column in self.columns)

    def positions_in(self, table: Table, owner: str) -> list[int] | None:
        """Where the table has our columns, or None if it has just those, in order."""
        if self.named and table.names is not None:
            if table.names == self.names:
                return None
            places = {str(name): at for at, name in enumerate(table.names)}
            require_columns(self.names, list(places))
            return [places[name] for name in self.names]
        if (width := table.data.shape[1]) != len(self.columns):
            raise InputError(
                f"X has {width} features, but {owner} is expecting {len(self.columns)} features "
                "as input."
            )
        return None

    def features(self, table: Table, owner: str = "the model") -> Matrix:
        """The features of new rows. Columns that the schema does not know are ignored."""
        if table.encoded and table.encoded[0] is self:
            return table.encoded[1]
        positions, data = self.positions_in(table, owner), table.data
        if self.is_plain and not isinstance(data, pl.DataFrame):
            return data if positions is None else data[:, positions]
        places = zip(self.columns, positions or range(len(self.columns)), strict=True)
        return _as_matrix([f for column, at in places for f in column.features(table.column(at))])

    def __getstate__(self) -> dict[str, object]:
        """The fields, without what has been worked out from them."""
        return {own.name: getattr(self, own.name) for own in fields(self)}
