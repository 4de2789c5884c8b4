"""Read new rows as the training rows were read, and lay predictions out as a table."""

import logging
from typing import Any

import polars as pl

from truewood.errors import listing
from truewood.estimators.base import TreeModel
from truewood.tables import text
from truewood.tables.categories import CategoryColumn
from truewood.tables.dates import DateColumn
from truewood.tables.frames import as_series
from truewood.tables.schema import Column, Schema, require_columns

_log = logging.getLogger(__name__)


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


def _spells_blanks_anew(column: CategoryColumn, values: pl.Series) -> bool:
    known = set(filter(text.spells_blank, column.labels))
    return bool(known) and any(text.spells_blank(v) and v not in known for v in values.unique())


def conform(
    cells: pl.DataFrame, schema: Schema, formats: dict[str, str], date_order: text.DateOrder | None
) -> pl.DataFrame:
    """The model's columns, each read as its kind in training and never guessed afresh."""
    if not schema.named:
        return cells
    require_columns(schema.names, cells.columns)
    columns = [
        _read_column(cells[c.name], c, formats.get(c.name), date_order) for c in schema.columns
    ]
    pairs = zip(schema.columns, columns, strict=True)
    if odd := [
        c.name
        for c, read in pairs
        if isinstance(c, CategoryColumn) and _spells_blanks_anew(c, read)
    ]:
        _log.warning(
            "Blanks in %s are not spelled as in training, so they count as a new category. "
            "Read both tables in the same way: pandas turns the text NA into a blank.",
            listing(odd),
        )
    return pl.DataFrame(columns)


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
