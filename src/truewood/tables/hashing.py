"""Tables as the filter of training rows reads them."""

import zlib
from typing import Any

import numpy as np
import polars as pl

from truewood.kernels.hashing import Hashes
from truewood.kernels.records import Floats
from truewood.tables.frames import Table, as_table
from truewood.tables.matrix import Matrix
from truewood.tables.numbers import NumberColumn
from truewood.tables.partitioned import as_dask
from truewood.tables.row_filter import Hashable, RowFilter, sampled, sampling_limit
from truewood.tables.schema import Schema
from truewood.tables.series import is_text


def hashable_features(schema: Schema, matrix: Matrix) -> Hashable:
    """Describe rows whose features have been worked out already."""
    return Hashable(matrix, schema.stable_features, schema.sources, schema.missing_values)


def _as_numbers(series: pl.Series) -> Floats:
    """Give equal values of a column of any kind equal numbers."""
    if series.dtype.is_nested() or series.dtype in (pl.Object, pl.Binary):
        return np.zeros(len(series))
    if is_text(series.dtype) or series.dtype in (pl.Date, pl.Datetime):
        labels = series.cast(pl.String).fill_null("").to_list()
        return np.array([zlib.crc32(label.encode()) for label in labels], np.float64)
    return NumberColumn("", form=None).features(series)[0]


def hashable_table(schema: Schema, table: Table) -> Hashable:
    """Describe the rows of a table that has a model's columns."""
    # A model made only of other libraries' estimators calls every column a number, whatever it is.
    if schema.imprint is None and schema.is_plain and isinstance(table.data, pl.DataFrame):
        places = schema.positions_in(table, "the model") or range(len(schema.columns))
        matrix = np.array([_as_numbers(table.column(at)) for at in places]).T
        return hashable_features(schema, matrix)
    return hashable_features(schema, schema.features(table))


def _partition_hashes(
    part: Any, schema: Schema, partitions: int, node_count: int
) -> tuple[int, int, Hashes]:
    """Give a partition's rows, the sampling limit for a table of its like, and its sample."""
    limit = sampling_limit(max(1, len(part) * partitions), node_count)
    if not len(part):
        return 0, limit, np.empty(0, np.uint64)
    hashes = hashable_table(schema, as_table(part)).hashes(schema.stable_features)
    return len(part), limit, sampled(hashes, limit)


def filter_of_partitions(schema: Schema, X: Any, node_count: int) -> RowFilter:
    """Record the rows of a partitioned table by all their features, in one pass."""
    import dask

    task: Any = dask.delayed
    compute: Any = dask.compute
    parts, sent = as_dask(X).to_delayed(), task(schema, traverse=False)
    found = compute(*(task(_partition_hashes)(own, sent, len(parts), node_count) for own in parts))
    sizes, limits, samples = zip(*found, strict=True)
    recorded = sampled(np.concatenate(samples), min(limits))
    return RowFilter.of_hashes(schema.stable_features, recorded, min(limits), sum(sizes), None)
