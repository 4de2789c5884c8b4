"""What the estimators that are made of other estimators share."""

from typing import Any, ClassVar

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.base import is_classifier, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags

from truewood.errors import InputError
from truewood.estimators.base import Estimator, Fitted, parameters
from truewood.estimators.outputs import Outputs, warn_of_column_vector
from truewood.estimators.training import check_shape
from truewood.estimators.weights import read_weights
from truewood.resampling.data import Data, take_rows
from truewood.resampling.units import group_numbers, time_numbers
from truewood.tables.frames import Table, as_table
from truewood.tables.hashing import hashable_table, learn_filter
from truewood.tables.numbers import NumberColumn
from truewood.tables.row_filter import RowFilter
from truewood.tables.schema import Schema, require_columns


def is_estimator(value: Any) -> bool:
    """Whether a value follows scikit-learn's contract closely enough to be cloned and fitted."""
    return not isinstance(value, type) and hasattr(value, "fit") and hasattr(value, "get_params")


def final_step(estimator: Any) -> Any:
    """Find the estimator at the end of a pipeline, or else give it back."""
    while isinstance(estimator, Pipeline):
        estimator = estimator.steps[-1][1]
    return estimator


def _as_table(X: Any) -> Table:
    """Images and the like are for the members to make sense of. Here each is one row."""
    return as_table(X.reshape(len(X), -1) if isinstance(X, np.ndarray) and X.ndim > 2 else X)


def _goes_as_it_is(X: Any) -> bool:
    return getattr(X, "format", None) == "csc" or getattr(X, "ndim", 2) > 2


def read_data(
    X: Any,
    y: Any,
    sample_weight: Any,
    groups: Any,
    time: Any,
    *,
    for_classes: bool,
    takes_flags: bool = False,
) -> tuple[Data, Outputs]:
    """The checked arguments of `fit`, with classes as their numbers and no row of weight 0.
    If it `takes_flags`, `y` may have several columns of two classes, which count as numbers."""
    table = _as_table(X)
    rows = check_shape(table)
    weights = read_weights(sample_weight, rows)
    outputs, numbers = Outputs.learn(y, rows, "gini" if for_classes else "squared_error")
    warn_of_column_vector(y)
    are_flags = takes_flags and outputs.count > 1 and max(outputs.widths) == 2
    if not are_flags:
        outputs.require_one()
    if table.names is None and table is not X and not _goes_as_it_is(X):
        # Something from which rows can be taken, whatever was given.
        X = np.asarray(X, object) if isinstance(table.data, pl.DataFrame) else table.data
    data = Data(
        X,
        (numbers.T if are_flags else numbers[0]).astype(np.intp) if for_classes else numbers[0],
        len(outputs.classes[0]) if for_classes and not are_flags else 0,
        weights,
        None if groups is None else group_numbers(groups, rows),
        None if time is None else time_numbers(time, rows),
    )
    if data.weights is not None and not data.weights.all():
        data = data.take(np.flatnonzero(data.weights))
    return data, outputs


@parameters
class Composite(Estimator):
    """Members get the table as it was given, so each may read it in its own way."""

    n_jobs: int | None = None

    _for_classes: ClassVar[bool]

    def _templates(self) -> list[Any]:
        """The unfitted members."""
        raise NotImplementedError

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        members = [
            get_tags(m).input_tags for m in self._templates() if hasattr(m, "__sklearn_tags__")
        ]
        tags.input_tags.string = any(inputs.string for inputs in members)
        for name in "allow_nan", "sparse":
            setattr(tags.input_tags, name, all(getattr(inputs, name) for inputs in members))
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "n_features_in_" in vars(self)

    def _check_member(self, member: Any, role: str) -> None:
        if not is_estimator(member):
            raise InputError(f"{role} must be a scikit-learn estimator. Got {member!r}.")
        if (is_regressor if self._for_classes else is_classifier)(member):
            kind = "classifier" if self._for_classes else "regressor"
            raise InputError(f"{role} should be a {kind}, and {type(member).__name__} is not one.")

    def _adopt(self, X: Any, outputs: Outputs, y: NDArray[Any], **attributes: Any) -> None:
        """Forget any earlier fit, take on this one, and record its rows."""
        self._set_attributes(X, outputs, **attributes)
        self._record_rows(X, y)

    def _own_members(self) -> list[Estimator]:
        """List the fitted members that are our estimators, or pipelines that end in one."""
        finals = map(final_step, self.estimators_)
        return [member for member in finals if isinstance(member, Estimator)]

    @property
    def is_prefit(self) -> bool:
        """Whether the members came already fitted, as a stack's may."""
        return isinstance(getattr(self, "cv", None), str)

    def _record_rows(self, X: Any, y: NDArray[Any]) -> None:
        """Keep one filter of the training rows in place of the members' own. A row that passed
        several different filters would be all but confirmed."""
        if y.ndim > 1:
            y = y[:, 0]
        table = hashable_table(self.schema, _as_table(X))
        self.row_filters_: tuple[RowFilter, ...] = (learn_filter(table, y, self.node_count),)
        if not self.is_prefit:
            for member in self._own_members():
                member.drop_row_filters()
        if isinstance(encoder := getattr(self, "passthrough_", None), Fitted):
            self.passthrough_ = encoder.without_row_filters()

    @property
    def row_filters(self) -> tuple[RowFilter, ...]:
        """What the fitted model recognises its training rows by."""
        self.require_fitted()
        return getattr(self, "row_filters_", ())

    def drop_row_filters(self) -> None:
        """Stop recognising training rows, because a larger model that holds this one does."""
        self.row_filters_ = ()

    @property
    def node_count(self) -> int:
        """The number of nodes in the trees of our own members."""
        self.require_fitted()
        return sum(member.node_count for member in self._own_members())

    def separately_fitted(self) -> list[Estimator]:
        """List the model, and any of its members that were fitted on rows of their own."""
        if not self.is_prefit:
            return [self]
        own = [member for member in self.estimators_ if isinstance(member, Estimator)]
        return [self, *(model for member in own for model in member.separately_fitted())]

    def _set_attributes(self, X: Any, outputs: Outputs, **attributes: Any) -> None:
        """Forget any earlier fit, and take on this one."""
        self._forget()
        table = _as_table(take_rows(X, np.arange(1)))
        self.n_features_in_ = table.data.shape[1]
        if table.names is not None:
            self.feature_names_in_: NDArray[Any] = np.array(table.headings, object)
        if outputs.classes:
            self.classes_: Any = outputs.classes[0] if outputs.count == 1 else outputs.classes
        self.__dict__.update(attributes)

    def _conformed(self, X: Any) -> Any:
        """The training columns in the training order, which not every member would find itself."""
        self.require_fitted()
        names = getattr(X, "column_names", getattr(X, "columns", None))
        if names is None or not hasattr(self, "feature_names_in_"):
            return X
        places = {str(name): at for at, name in enumerate(names)}
        wanted = list(self.feature_names_in_)
        require_columns(wanted, list(places))
        return (
            X if list(places) == wanted else _safe_indexing(X, [places[n] for n in wanted], axis=1)
        )

    @property
    def schema(self) -> Schema:
        """How the first of our own members reads the columns; or else they are all numbers."""
        self.require_fitted()
        if own := [member for member in self.estimators_ if isinstance(member, Estimator)]:
            return own[0].schema
        names = getattr(self, "feature_names_in_", [f"x{at}" for at in range(self.n_features_in_)])
        return Schema([NumberColumn(name) for name in names], hasattr(self, "feature_names_in_"))
