"""Read new rows as the training rows were read, and lay predictions out as a table."""

import logging
from typing import Any

import polars as pl

from truewood.errors import listing
from truewood.estimators.base import Estimator, TableModel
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


def _classes_and_answers(estimator: Estimator, table: pl.DataFrame) -> list[tuple[Any, Any]]:
    """For each output: its labels and their probabilities, or else None and the predictions."""
    if isinstance(estimator, TableModel):
        outputs = estimator.fitted.outputs
        answers = outputs.by_output(estimator.answers(table))
        if outputs.classes:
            return list(zip(outputs.classes, answers, strict=True))
        return [(None, column[:, 0]) for column in answers]
    # Members from scikit-learn want what they were fitted on: names, or none.
    X = table if estimator.schema.named else table.to_numpy()
    if hasattr(estimator, "predict_proba"):
        return [(estimator.classes_, estimator.predict_proba(X))]
    return [(None, estimator.predict(X))]


def prediction_table(estimator: Estimator, table: pl.DataFrame) -> pl.DataFrame:
    """`prediction`, then `probability_<label>` for each class; numbered if there are more
    outputs."""
    outputs, columns = _classes_and_answers(estimator, table), {}
    for at, (labels, values) in enumerate(outputs):
        suffix = f"_{at + 1}" if len(outputs) > 1 else ""
        if labels is None:
            columns[f"prediction{suffix}"] = as_series(values)
        else:
            columns[f"prediction{suffix}"] = as_series(labels).gather(values.argmax(axis=1))
            columns |= {
                f"probability{suffix}_{label}": values[:, place]
                for place, label in enumerate(labels)
            }
    return pl.DataFrame(columns)
