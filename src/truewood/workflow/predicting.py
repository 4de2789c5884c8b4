"""Read new rows as the training rows were read, and lay predictions out as a table."""

from typing import Any

import polars as pl

from truewood.estimators.base import TreeModel
from truewood.tables import text
from truewood.tables.categories import CategoryColumn
from truewood.tables.dates import DateColumn
from truewood.tables.frames import as_series
from truewood.tables.schema import Column, Schema, require_columns


def _read_column(
    cells: pl.Series, column: Column, form: str | None, date_order: text.DateOrder | None
) -> pl.Series:
    if cells.dtype != pl.String:
        return cells
    if form is not None:
        return text.read_as(cells, form, date_order)
    # The column came to training already typed, so there is no format to go by.
    if isinstance(column, CategoryColumn):
        return cells
    return (
        text.parse_dates(cells, date_order)
        if isinstance(column, DateColumn)
        else text.read_as(cells, text.NUMBER)
    )


def conform(
    cells: pl.DataFrame, schema: Schema, formats: dict[str, str], date_order: text.DateOrder | None
) -> pl.DataFrame:
    """The model's columns, each read as its kind in training and never guessed afresh."""
    if not schema.named:
        return cells
    require_columns(schema.names, cells.columns)
    return pl.DataFrame(
        [_read_column(cells[c.name], c, formats.get(c.name), date_order) for c in schema.columns]
    )


def prediction_table(estimator: TreeModel, table: pl.DataFrame) -> pl.DataFrame:
    """`prediction`, then `probability_<label>` for each class; numbered if there are more
    outputs."""
    outputs, columns = estimator.fitted.outputs, {}
    for at, values in enumerate(outputs.by_output(estimator.mean_of_trees(table))):
        suffix = f"_{at + 1}" if outputs.count > 1 else ""
        labels: Any = outputs.classes[at] if outputs.classes else []
        columns[f"prediction{suffix}"] = (
            as_series(labels).gather(values.argmax(axis=1)) if len(labels) else values[:, 0]
        )
        columns |= {
            f"probability{suffix}_{label}": values[:, place] for place, label in enumerate(labels)
        }
    return pl.DataFrame(columns)
