"""From a model file and a table file to predictions, a batch of rows at a time."""

from collections.abc import Iterator

import polars as pl

from truewood.errors import InputError, listing
from truewood.files import FilePath
from truewood.reading.names import find_columns
from truewood.reading.options import Dialect
from truewood.workflow.predicting import Predictor
from truewood.workflow.saving import load


def load_predictor(path: FilePath) -> Predictor:
    """Whatever a model file holds, as something that predicts from raw tables."""
    loaded = load(path)
    return loaded if isinstance(loaded, Predictor) else Predictor(estimator=loaded)


def predict_file(
    model_path: FilePath, table_path: FilePath, keep: list[str], dialect: Dialect
) -> Iterator[pl.DataFrame]:
    """The `keep` columns, exactly as they were written, and then the predictions."""
    model = load_predictor(model_path)
    for cells, table in model.conformer(dialect).batches(table_path):
        kept = [cells.frame[name] for name in find_columns(keep, cells.frame.columns, "to keep")]
        for first, predictions in model.predictions_in_parts(table):
            if clashing := [column.name for column in kept if column.name in predictions.columns]:
                raise InputError(
                    f"{listing(clashing)} cannot be kept, because the predictions use that name."
                )
            yield pl.DataFrame(
                [*(column.slice(first, len(predictions)) for column in kept), *predictions]
            )
