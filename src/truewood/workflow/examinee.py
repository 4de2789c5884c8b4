"""A model that is being looked into, and tables as its estimator takes them."""

from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from truewood.errors import InputError, listing
from truewood.estimators.base import Estimator
from truewood.estimators.composite import read_data
from truewood.estimators.training import check_shape
from truewood.evaluation.task import Task
from truewood.explaining.explanation import Explanation
from truewood.explaining.shapley import LOGARITHM, shares_of, unlogged
from truewood.kernels.records import Floats
from truewood.notices import announce
from truewood.reading.cells import read_cells
from truewood.reading.names import find_column
from truewood.reading.options import Dialect
from truewood.resampling.data import Data
from truewood.resampling.metrics import LOGGED_RMSE, Metric
from truewood.resampling.scorers import plain_metric
from truewood.tables.frames import Table, as_table
from truewood.tables.series import as_series
from truewood.workflow.predicting import Predictor, class_numbers_of
from truewood.workflow.target import rows_with_target


class Examinee:
    """Makes an estimator and a model from `fit` look alike."""

    def __init__(self, model: Any) -> None:
        self._predictor = model if isinstance(model, Predictor) else None
        self.estimator: Any = model.estimator if self._predictor else model
        if not isinstance(self.estimator, Estimator):
            raise InputError(
                f"This takes truewood's own models, and a {type(model).__name__} is not one."
            )
        self.schema = self.estimator.schema
        if getattr(self.estimator, "n_outputs_", 1) > 1:
            self.estimator.fitted.outputs.require_one()
        self.classes: list[Any] = getattr(self.estimator, "classes_", np.empty(0)).tolist()
        self.target = self._predictor.target if self._predictor else None
        self.is_logged = bool(self._predictor and self._predictor.log_target)

    def estimator_with(self, method: str, otherwise: str) -> Any:
        """The estimator, which must have a method."""
        if not hasattr(self.estimator, method):
            raise InputError(f"{otherwise}, and this is a {type(self.estimator).__name__}.")
        return self.estimator

    def unlogged(self, values: Floats) -> Floats:
        """What the estimator predicts, in the target's own units."""
        return np.expm1(values) if self.is_logged else values

    def metric(self, name: str | None) -> Metric:
        """The metric asked for, or the default, as it applies to what the estimator predicts."""
        if not self.is_logged:
            default = "brier" if self.classes else "rmse"
            return plain_metric(name or default, for_classes=bool(self.classes))
        if name not in (None, "rmsle"):
            raise InputError("This model predicts a logarithm, so it is judged by rmsle alone.")
        return LOGGED_RMSE

    def column(self, name: str | int) -> str:
        """A column's name, from its name as typed or from its position."""
        names = self.schema.names
        if isinstance(name, Integral) and str(name) not in names and int(name) in range(len(names)):
            return names[int(name)]
        return find_column(str(name), names, "in the model")

    def rows(self, X: Any) -> Any:
        """A table with just the model's columns, in their order."""
        if self._predictor:
            batches = self._predictor.conformer(Dialect()).batches(X)
            X = pl.concat([rows for _, rows in batches], how="vertical_relaxed")
        table = as_table(X)
        check_shape(table)
        places = self.schema.positions_in(table, type(self.estimator).__name__)
        data = table.data if places is None else table.data[:, places]
        if isinstance(data, pl.DataFrame):
            return pl.DataFrame([c.alias(n) for c, n in zip(data, self.schema.names, strict=True)])
        if self.estimator.blend:
            return Table(data, self.schema.names if self.schema.named else None)
        # Members from scikit-learn take no `Table`.
        return pl.DataFrame(data, self.schema.names, orient="row") if self.schema.named else data

    def _with_target(self, X: Any, y: str | None) -> tuple[pl.DataFrame, pl.Series]:
        if not (self._predictor and self.target):
            raise InputError("An estimator knows no target, so this needs y.")
        conformer = self._predictor.conformer(Dialect())
        cells = read_cells(X, conformer.dialect, verbatim=True)
        announce(cells.notes)
        name = find_column(y or self.target, cells.frame.columns, "to score against")
        task: Task = "classification" if self.classes else "regression"
        cells, truth, _ = rows_with_target(cells, name, task, self.classes)
        return conformer.conform(cells), truth

    def labelled(self, X: Any, y: Any, sample_weight: Any, groups: Any, time: Any) -> Data:
        """Rows with their target, as the estimator would be fitted to them."""
        X, y = self._with_target(X, y) if y is None or isinstance(y, str) else (self.rows(X), y)
        if not self.classes:
            data, _ = read_data(X, y, sample_weight, groups, time, for_classes=False)
            return data._replace(truth=np.log1p(data.truth)) if self.is_logged else data
        numbers = class_numbers_of(labels := as_series(y), self.classes)
        if len(unknown := labels.filter(numbers == len(self.classes)).unique(maintain_order=True)):
            raise InputError(
                f"y has {listing(unknown)}, but the model's classes are {listing(self.classes)}."
            )
        data, _ = read_data(X, numbers, sample_weight, groups, time, for_classes=False)
        is_fractional = any(isinstance(label, float) and label % 1 for label in self.classes)
        return data._replace(
            truth=data.truth.astype(np.intp),
            class_count=len(self.classes),
            labels=None if is_fractional else self.estimator.classes_,
        )

    def explanation(self, rows: Any, background: Any, *, exact: bool) -> Explanation:
        """SHAP values for what `rows` gave."""
        shares = shares_of(self.estimator, rows, background, exact=exact)
        if self.is_logged and exact:
            shares = shares._replace(scale=LOGARITHM)
        elif self.is_logged:
            shares = unlogged(shares, self.estimator)
        values, base, scale, base_is_mean = shares
        usual: Any = base if self.classes else float(base[0])
        values = values if self.classes else values[..., 0]
        names = self.schema.names
        return Explanation(values, usual, scale, names, self.classes, rows, base_is_mean)
