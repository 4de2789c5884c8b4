"""What `fit` returns: an estimator that reads raw tables, and the verdict on it."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from truewood.errors import InputError
from truewood.estimators.base import TableModel
from truewood.evaluation.comparison import BASELINE, Comparison
from truewood.evaluation.display import Block, Displayed, known
from truewood.evaluation.findings import Finding
from truewood.tables.text import DateOrder
from truewood.workflow.predicting import conform, prediction_table
from truewood.workflow.sources import cells_of
from truewood.workflow.wording import describe


@dataclass(frozen=True, eq=False, repr=False)
class Model(Displayed):
    """Print it for the verdict in plain words.

    Attributes:
        estimator: The chosen candidate, fitted on all the rows.
        target: The column that it predicts.
        formats: How each column that was text in training was read.
        log_target: Whether the estimator predicts log(1 + target), as it does for RMSLE.
        rows: How many rows it was fitted on.
        evaluation: The candidates' scores, and the baseline's, on rows that none had seen.
        seed_sd: The standard deviation of a split's score when only the model's seed changes.
        findings: What the user should know about the table.
        name: Which candidate the estimator is: "linear", "forest" or "boosting".
        optimism: What the headline takes off its score for its having been chosen.
    """

    estimator: TableModel
    target: str
    formats: dict[str, str]
    log_target: bool
    rows: int
    evaluation: Comparison
    seed_sd: float
    findings: list[Finding]
    name: str = "forest"
    optimism: float = 0.0

    @property
    def task(self) -> str:
        """Either "classification" or "regression"."""
        return "classification" if self.estimator.fitted.outputs.classes else "regression"

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels, in the order of the columns of `predict_proba`."""
        return self.estimator.classes_  # type: ignore[return-value]

    def predict_table(
        self, table: Any, *, encoding: str | None = None, date_order: DateOrder | None = None
    ) -> pl.DataFrame:
        """A row for each row of a file or a frame: `prediction`, and each class's probability."""
        predictions = prediction_table(self.estimator, self.read(table, encoding, date_order))
        return (
            predictions.with_columns(prediction=np.expm1(predictions["prediction"].to_numpy()))
            if self.log_target
            else predictions
        )

    def predict(
        self, table: Any, *, encoding: str | None = None, date_order: DateOrder | None = None
    ) -> NDArray[Any]:
        """A label or a number for each row of a file or a frame."""
        return self.predict_table(table, encoding=encoding, date_order=date_order)[
            "prediction"
        ].to_numpy(writable=True)

    def predict_proba(
        self, table: Any, *, encoding: str | None = None, date_order: DateOrder | None = None
    ) -> NDArray[Any]:
        """(rows, classes) probabilities."""
        if self.task != "classification":
            raise InputError(
                f"This model predicts {self.target!r} as a number, so it has no probabilities."
            )
        return (
            self.predict_table(table, encoding=encoding, date_order=date_order)
            .drop("prediction")
            .to_numpy()
        )

    def read(self, table: Any, encoding: str | None, date_order: DateOrder | None) -> pl.DataFrame:
        """The model's columns of a file or a frame, read as they were in training."""
        return conform(cells_of(table, encoding), self.estimator.schema, self.formats, date_order)

    def to_dict(self) -> dict[str, Any]:
        """The verdict as plain data: what `truewood fit --json` prints."""
        evaluation = self.evaluation
        return {
            "target": self.target,
            "rows": self.rows,
            "columns": self.estimator.schema.names,
            "task": self.task,
            "classes": self.classes_.tolist() if self.task == "classification" else None,
            "design": evaluation.design,
            "model": self.name,
            **evaluation.against_baseline(self.name, self.optimism),
            "optimism": self.optimism,
            "seed_sd": known(self.seed_sd),
            "candidates": {
                name: evaluation.score(name).mean for name in evaluation.records if name != BASELINE
            },
            "failures": evaluation.failures,
            "findings": [asdict(finding) for finding in self.findings],
        }

    def _blocks(self) -> list[Block]:
        return describe(self.to_dict())
