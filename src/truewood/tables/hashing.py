"""The hashes of a table's rows, and the filter of training rows that is made of them."""

import zlib
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from truewood.kernels.hashing import Hashes, hash_cells, hash_columns
from truewood.kernels.records import Floats
from truewood.tables.categories import CategoryColumn
from truewood.tables.copies import natural_duplicate_share
from truewood.tables.frames import Table, as_table
from truewood.tables.matrix import Matrix, Positions
from truewood.tables.numbers import NumberColumn
from truewood.tables.partitioned import as_dask
from truewood.tables.row_filter import RowFilter, checksum_of_rows, sampled, sampling_limit
from truewood.tables.schema import Schema
from truewood.tables.series import is_text, is_unsupported, label_of

_CELLS_AT_ONCE, _FEWEST_ROWS_AT_ONCE = 1 << 16, 16
_FEW_DUPLICATES = 0.02
_MOST_SHUFFLED_PARTS = 8


def _hash_features(matrix: Matrix, features: Positions) -> Hashes:
    """Hash each row by some of its features."""
    hashes, numbers = np.zeros(matrix.shape[0], np.uint64), features.astype(np.int64)
    if not isinstance(matrix, np.ndarray):
        cells = matrix[:, features].tocoo()
        cells.sum_duplicates()
        values, rows = cells.data.astype(np.float64), cells.row.astype(np.int64)
        hash_cells(values, rows, numbers[cells.col], hashes)
    elif len(features):
        step = max(_FEWEST_ROWS_AT_ONCE, _CELLS_AT_ONCE // len(features))
        for first in range(0, len(hashes), step):
            block = matrix[first : first + step, features].astype(np.float64, copy=False)
            hash_columns(block.ravel(order="F"), numbers, hashes[first : first + step])
    return hashes


def _hash_values(values: NDArray[Any], feature: int) -> Hashes:
    """Hash each value of one feature."""
    hashes = np.zeros(len(values), np.uint64)
    hash_columns(np.array(values, np.float64), np.array([feature], np.int64), hashes)
    return hashes


def _label_numbers(series: pl.Series) -> Floats:
    """Give equal labels equal numbers, all of them negative."""
    labels = series.to_list()
    if not is_text(series.dtype):
        labels = [None if own is None or own != own else label_of(own) for own in labels]
    checksums = [zlib.crc32(label.strip().encode()) if label else 0 for label in labels]
    return -1 - np.array(checksums, np.float64)


def _rows_without_label(column: CategoryColumn, series: pl.Series, ranks: Floats) -> Positions:
    """Find the rows of infrequent and unseen categories. Their ranks spare looking most rows up."""
    if column.most_frequent is None:
        return np.flatnonzero(ranks == column.lookup[0, -1])
    # In training, one or two such rows have the rank of the most frequent category.
    is_doubtful = np.isnan(ranks) | (ranks == column.lookup[0, column.most_frequent])
    rows = np.flatnonzero(is_doubtful)
    doubtful = series.gather(rows)
    if not len(rows) or (
        doubtful.n_unique() == 1 and doubtful[0] == column.labels[column.most_frequent]
    ):
        return rows[:0]
    return rows[column.codes(doubtful) == len(column.labels)]


def _category_numbers(column: CategoryColumn, series: pl.Series, ranks: Floats) -> Floats:
    """Give each row its category's rank, or a number for its own label if the model lacks that.

    The ranks alone would make a new category look like the infrequent ones of training.
    """
    if column.ordered:
        # Declared categories without rows of their own share a neighbour's rank.
        numbers = column.codes(series).astype(np.float64)
        rows = np.flatnonzero(numbers == len(column.labels))
    else:
        numbers = np.array(ranks, np.float64)
        rows = _rows_without_label(column, series, numbers)
    if len(rows):
        numbers[rows] = _label_numbers(series.gather(rows))
    return numbers


class HashableRows(NamedTuple):
    """Some rows, as the filter reads them.

    Attributes
    ----------
    matrix : array or sparse matrix of shape (n_rows, n_features)
        The rows' features.
    features : ndarray
        The first feature of each column, from which any others of that column follow.
    categories : dict of int to ndarray
        For those of them that are categories, the numbers to hash in their place.
    """

    matrix: Matrix
    features: Positions
    categories: dict[int, Floats]

    def hashes(self, columns: slice = slice(None)) -> Hashes:
        """Hash each row, by all its columns unless some are given."""
        features = self.features[columns].tolist()
        plain = np.array([own for own in features if own not in self.categories], np.intp)
        hashes = _hash_features(self.matrix, plain)
        for feature in self.categories.keys() & features:
            hashes += _hash_values(self.categories[feature], feature)
        return hashes

    def shuffled_hashes(self) -> Hashes:
        """Hash the rows after shuffling each column, or in a wide table each set of columns."""
        random, parts = np.random.default_rng(0), min(len(self.features), _MOST_SHUFFLED_PARTS)
        hashes = np.zeros(self.matrix.shape[0], np.uint64)
        for part in range(parts):
            hashes += random.permutation(self.hashes(slice(part, None, parts)))
        return hashes


def hashable_features(schema: Schema, table: Table, matrix: Matrix) -> HashableRows:
    """Describe the rows of a table whose features have been worked out already."""
    places = schema.positions_in(table, "the model") or range(len(schema.columns))
    features, categories = schema.first_features, {}
    for column, place, feature in zip(schema.columns, places, features.tolist(), strict=True):
        if isinstance(column, CategoryColumn):
            categories[feature] = _category_numbers(column, table.column(place), matrix[:, feature])
    return HashableRows(matrix, features, categories)


def _as_numbers(series: pl.Series) -> Floats:
    """Give equal values of a column of any kind equal numbers."""
    if is_unsupported(series.dtype):
        return np.zeros(len(series))
    if is_text(series.dtype) or series.dtype in (pl.Date, pl.Datetime):
        return _label_numbers(series.cast(pl.String))
    return NumberColumn("", form=None).features(series)[0]


def hashable_table(schema: Schema, table: Table) -> HashableRows:
    """Describe the rows of a table that has a model's columns."""
    # A model made only of other libraries' estimators calls every column a number, whatever it is.
    if schema.imprint is None and schema.is_plain and isinstance(table.data, pl.DataFrame):
        places = schema.positions_in(table, "the model") or range(len(schema.columns))
        matrix = np.array([_as_numbers(table.column(at)) for at in places]).T
        return hashable_features(schema, table, matrix)
    return hashable_features(schema, table, schema.features(table))


def learn_filter(table: HashableRows, y: NDArray[Any], node_count: int) -> RowFilter:
    """Record a training table.

    Parameters
    ----------
    table : HashableRows
        The training rows.
    y : ndarray of shape (n_rows,)
        Their targets or class numbers, for the checksum and to tell which rows are copies.
    node_count : int
        The number of nodes in the model's trees.
    """
    hashes = table.hashes()
    limit, checksum = sampling_limit(len(hashes), node_count), checksum_of_rows(hashes, y)
    recorded = sampled(hashes, limit)
    found = RowFilter.of_hashes(recorded, limit, len(hashes), checksum)
    if found.duplicate_share <= _FEW_DUPLICATES or not len(recorded):
        return found
    targets = _hash_values(y[hashes <= limit], 0)
    share = natural_duplicate_share(recorded, targets, table.shuffled_hashes)
    return replace(found, duplicate_share=share)


def _partition_hashes(
    part: Any, schema: Schema, partitions: int, node_count: int
) -> tuple[int, int, Hashes]:
    """Give a partition's rows, the sampling limit for a table of its like, and its sample."""
    limit = sampling_limit(max(1, len(part) * partitions), node_count)
    if not len(part):
        return 0, limit, np.empty(0, np.uint64)
    hashes = hashable_table(schema, as_table(part)).hashes()
    return len(part), limit, sampled(hashes, limit)


def filter_of_partitions(schema: Schema, X: Any, node_count: int) -> RowFilter:
    """Record the rows of a partitioned table in one pass."""
    import dask

    task: Any = dask.delayed
    compute: Any = dask.compute
    parts, sent = as_dask(X).to_delayed(), task(schema, traverse=False)
    found = compute(*(task(_partition_hashes)(own, sent, len(parts), node_count) for own in parts))
    sizes, limits, samples = zip(*found, strict=True)
    recorded = sampled(np.concatenate(samples), min(limits))
    return RowFilter.of_hashes(recorded, min(limits), sum(sizes), None)
