"""An estimator that takes raw tables, and lays its predictions out as a table."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Unpack

import numpy as np
import polars as pl
from numpy.typing import NDArray

from truewood.errors import InputError
from truewood.estimators.base import Estimator, TableModel
from truewood.reading.options import Dialect, Hints
from truewood.tables.frames import as_series
from truewood.workflow.conforming import Conformer

_ANSWERS_AT_ONCE = 1 << 22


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


def _prediction_table(estimator: Estimator, table: pl.DataFrame) -> pl.DataFrame:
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


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Predictor:
    """Each method takes a path or a frame, and the hints of `read_table`.

    Attributes:
        estimator: What does the predicting.
        target: The column that it predicts, if that is known.
        formats: How each column that was text in training was read.
        blanks: The user's own marks for a blank.
        log_target: Whether the estimator predicts log(1 + target), as it does for RMSLE.
    """

    estimator: Any
    target: str | None = None
    formats: dict[str, str] = field(default_factory=dict)
    blanks: list[str] = field(default_factory=list)
    log_target: bool = False

    @property
    def task(self) -> str:
        """Either "classification" or "regression"."""
        return "classification" if hasattr(self.estimator, "classes_") else "regression"

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels, in the order of the columns of `predict_proba`."""
        return self.estimator.classes_

    def conformer(self, dialect: Dialect) -> Conformer:
        """What reads one table as the training table was read."""
        return Conformer(self.estimator.schema, self.formats, self.blanks, dialect)

    def predictions(self, table: pl.DataFrame) -> pl.DataFrame:
        """For rows that have been conformed."""
        found = _prediction_table(self.estimator, table)
        if self.log_target:
            return pl.DataFrame({column.name: np.expm1(column.to_numpy()) for column in found})
        return found

    def predictions_in_parts(self, table: pl.DataFrame) -> Iterator[tuple[int, pl.DataFrame]]:
        """The same, with each part's first row. Many classes make predictions the larger table."""
        rows = max(1, _ANSWERS_AT_ONCE // len(getattr(self.estimator, "classes_", [0])))
        for first in range(0, max(1, len(table)), rows):
            yield first, self.predictions(table.slice(first, rows))

    def predict_table(self, table: Any, **hints: Unpack[Hints]) -> pl.DataFrame:
        """A row for each row: `prediction`, and each class's probability."""
        batches = self.conformer(Dialect.of(hints)).batches(table)
        return pl.concat([self.predictions(rows) for _, rows in batches])

    def predict(self, table: Any, **hints: Unpack[Hints]) -> NDArray[Any]:
        """A label or a number for each row."""
        return self.predict_table(table, **hints)["prediction"].to_numpy(writable=True)

    def predict_proba(self, table: Any, **hints: Unpack[Hints]) -> NDArray[Any]:
        """(rows, classes) probabilities."""
        if self.task != "classification":
            raise InputError(
                f"This model predicts {self.target!r} as a number, so it has no probabilities."
            )
        found = self.predict_table(table, **hints)
        return np.column_stack([c.to_numpy() for c in found if c.name.startswith("probability_")])
