"""An estimator that takes raw tables, and lays its predictions out as a table."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Unpack

import numpy as np
import polars as pl
from numpy.typing import NDArray

from truewood.errors import InputError
from truewood.estimators.base import Estimator, TableModel
from truewood.estimators.intervals import check_level, interval_around
from truewood.kernels.records import Floats
from truewood.reading.options import Dialect, Hints
from truewood.tables.categories import CategoryColumn
from truewood.tables.matrix import Positions
from truewood.tables.partitioned import by_partition
from truewood.tables.series import as_series, label_of
from truewood.text.labels import Speller
from truewood.workflow.conforming import Conformer
from truewood.workflow.profiles import Profile

_ANSWERS_AT_ONCE = 1 << 22


def class_numbers_of(labels: pl.Series, classes: Iterable[Any]) -> Positions:
    """Each label's position among a model's classes, however it is spelled; or one past the end."""
    known = CategoryColumn("", [label_of(label) for label in classes], [])
    speller = Speller(known.labels, loosely=True)
    return known.codes(speller(labels) if labels.dtype == pl.String else labels)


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
        ranges: The training range of each column of numbers or dates that matters, if known.
        profiles: The usual size and the precision of each column of numbers, if known.
    """

    estimator: Any
    target: str | None = None
    formats: dict[str, str] = field(default_factory=dict)
    blanks: list[str] = field(default_factory=list)
    log_target: bool = False
    ranges: dict[str, list[float]] | None = None
    profiles: dict[str, Profile] = field(default_factory=dict)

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
        return Conformer(self.estimator.schema, self.formats, self.profiles, self.blanks, dialect)

    def check_interval(self, level: float | None) -> None:
        """Refuse an interval that the model cannot give."""
        if level is None:
            return
        check_level(level, "interval's level")
        if self.task == "classification":
            raise InputError("This model predicts classes, so it has probabilities, not intervals.")
        if not hasattr(self.estimator, "spread_"):
            raise InputError(
                "This model has no intervals. Fit it again: with more rows to test on, or if it "
                "is an estimator, with intervals=True."
            )

    def predictions(self, table: pl.DataFrame, level: float | None = None) -> pl.DataFrame:
        """For rows that have been conformed; with the ends of intervals, if they have a `level`."""
        found = _prediction_table(self.estimator, table)
        if level is not None:
            predicted = found["prediction"].to_numpy()
            low, high = interval_around(self.estimator.spread_, table, predicted, level).T
            found = found.hstack([pl.Series("low", low), pl.Series("high", high)])
        if self.log_target:
            return pl.DataFrame({column.name: np.expm1(column.to_numpy()) for column in found})
        return found

    def _outside(self, table: pl.DataFrame) -> list[pl.Series]:
        """For each row, the column that matters most of those in which it lies out of range."""
        if self.ranges is None:
            return []
        columns = dict(zip(self.estimator.schema.names, self.estimator.schema.columns, strict=True))
        places = np.full(len(table), len(self.ranges))
        for at, (name, (low, high)) in reversed(list(enumerate(self.ranges.items()))):
            values = columns[name].features(table[name])[0]
            places[(values < low) | (values > high)] = at
        return [pl.Series("outside", [*self.ranges, None], pl.String).gather(places)]

    def predictions_in_parts(
        self, table: pl.DataFrame, level: float | None
    ) -> Iterator[tuple[int, pl.DataFrame]]:
        """The same and `outside`, with each part's first row. With many classes, predictions are
        the larger table."""
        rows = max(1, _ANSWERS_AT_ONCE // len(getattr(self.estimator, "classes_", [0])))
        for first in range(0, max(1, len(table)), rows):
            part = table.slice(first, rows)
            yield first, self.predictions(part, level).hstack(self._outside(part))

    def _predicted(self, table: Any, hints: Hints, level: float | None = None) -> pl.DataFrame:
        self.check_interval(level)
        batches = self.conformer(Dialect.of(hints)).batches(table)
        return pl.concat([self.predictions(rows, level) for _, rows in batches])

    def predict_table(
        self, table: Any, *, interval: float | None = None, **hints: Unpack[Hints]
    ) -> pl.DataFrame:
        """What `truewood predict` writes: `prediction`; each class's probability, or the `low` and
        `high` of an `interval` at that level; and `outside`."""
        self.check_interval(interval)
        batches = self.conformer(Dialect.of(hints)).batches(table)
        parts = (self.predictions_in_parts(rows, interval) for _, rows in batches)
        return pl.concat([found for own in parts for _, found in own])

    @by_partition
    def predict(self, table: Any, **hints: Unpack[Hints]) -> NDArray[Any]:
        """A label or a number for each row."""
        return self._predicted(table, hints)["prediction"].to_numpy(writable=True)

    def predict_interval(self, table: Any, level: float = 0.9, **hints: Unpack[Hints]) -> Floats:
        """(rows, 2): ends that hold the true value in `level` of new rows. They hold the
        prediction too, unless that lies beyond a bound of the target."""
        found = self._predicted(table, hints, level)
        return np.column_stack([found["low"], found["high"]])

    @by_partition
    def predict_proba(self, table: Any, **hints: Unpack[Hints]) -> NDArray[Any]:
        """(rows, classes) probabilities."""
        if self.task != "classification":
            raise InputError(
                f"This model predicts {self.target!r} as a number, so it has no probabilities."
            )
        found = self._predicted(table, hints)
        return np.column_stack([c.to_numpy() for c in found if c.name.startswith("probability_")])
