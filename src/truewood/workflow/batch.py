"""From a model file and a table file to predictions."""

import polars as pl

from truewood.errors import InputError, listing
from truewood.estimators.base import Estimator
from truewood.files import FilePath
from truewood.tables.reading import read_cells
from truewood.tables.text import DateOrder
from truewood.workflow.model import Model
from truewood.workflow.predicting import conform, prediction_table
from truewood.workflow.saving import load
from truewood.workflow.sources import find_columns


def predictions_of(
    model: Model | Estimator, cells: pl.DataFrame, date_order: DateOrder | None
) -> pl.DataFrame:
    """What anything that `load` gives predicts for a table's cells."""
    if isinstance(model, Model):
        return model.predict_table(cells, date_order=date_order)
    return prediction_table(model, conform(cells, model.schema, {}, date_order))


def predict_file(
    model_path: FilePath,
    table_path: FilePath,
    keep: list[str],
    encoding: str | None,
    date_order: DateOrder | None,
) -> pl.DataFrame:
    """The `keep` columns, exactly as they were written, and then the predictions."""
    model, cells = load(model_path), read_cells(table_path, encoding)
    kept = find_columns(keep, cells, "to keep")
    predictions = predictions_of(model, cells, date_order)
    if clashing := [name for name in kept if name in predictions.columns]:
        raise InputError(
            f"{listing(clashing)} cannot be kept, because the predictions use that name."
        )
    return pl.DataFrame([*(cells[name] for name in kept), *predictions])
