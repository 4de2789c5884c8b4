"""From `y` to the channels that trees predict, and back."""

import math
import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.exceptions import DataConversionWarning

from truewood.errors import InputError, InputTypeError
from truewood.kernels.records import ABSOLUTE, LOGARITHMIC, SQUARED, Floats, Targets
from truewood.limits import MOST_CLASSES, MOST_ROWS_TIMES_CLASSES, check_limit
from truewood.tables.series import as_series

CLASS_LOSSES = {"gini": SQUARED, "entropy": LOGARITHMIC, "log_loss": LOGARITHMIC}
NUMBER_LOSSES = {
    "squared_error": SQUARED,
    "absolute_error": ABSOLUTE,
    "poisson": LOGARITHMIC,
    "friedman_mse": SQUARED,  # another formula for the same splits
}
_SAFE_EXPONENT = 100
"""Targets within 2 ** ±this are used as they are: their squares are far from float64's limits."""


def _as_columns(y: Any, rows: int) -> NDArray[Any]:
    """`y` as (outputs, rows)."""
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    if sparse.issparse(y):
        raise InputTypeError(
            "A sparse multilabel-indicator for y is not supported. Pass y.toarray()."
        )
    native = nw.from_native(y, allow_series=True, eager_only=True, pass_through=True)
    array = np.asarray(native.to_numpy() if native is not y else y)
    if (
        array.dtype.kind == "U"
        and isinstance(y, list)
        and array.ndim == 1
        and not all(isinstance(v, str) for v in y)
    ):
        array = np.asarray(y, dtype=object)
    if array.ndim not in (1, 2) or len(array) != rows or not array.size:
        raise InputError(
            f"X has {rows:,} rows, but y has shape {array.shape}: the numbers of samples must "
            "agree."
        )
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported.")
    return array.reshape(rows, -1).T


def warn_of_column_vector(y: Any) -> None:
    """Give scikit-learn's warning for a `y` with one column."""
    if len(shape := getattr(y, "shape", None) or np.asarray(y).shape) == 2 and shape[1] == 1:
        message = "A column-vector y was passed when a 1d array was expected. Pass y.ravel()."
        warnings.warn(message, DataConversionWarning, stacklevel=4)


def _refuse_blanks(count: int | np.intp) -> None:
    if count:
        raise InputError(
            f"Input y contains NaN, infinity or a blank in {count:,} rows. Leave them out."
        )


def class_numbers(labels: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The sorted classes, and each label's position among them."""
    if labels.dtype.kind == "f":
        _refuse_blanks(np.count_nonzero(~np.isfinite(labels)))
        if (labels != np.round(labels)).any():
            raise InputError(
                "Unknown label type: continuous. For a target of numbers, use a regressor."
            )
    if labels.dtype.kind != "O":
        classes = np.unique(labels)
        return classes, np.searchsorted(classes, labels)
    # Sorting a million Python objects takes seconds; hashing them does not.
    values = labels.tolist()
    distinct = list(dict.fromkeys(values))
    if as_series(distinct).has_nulls():
        _refuse_blanks(as_series(values).null_count())
    try:
        distinct.sort()
    except TypeError:
        raise InputError("Unknown label type: y mixes text with other values.") from None
    positions = {label: at for at, label in enumerate(distinct)}
    return np.array(distinct, object), np.fromiter(map(positions.get, values), np.intp, len(values))


@dataclass(frozen=True, eq=False)
class Outputs:
    """What a model predicts: `count` numbers, or a label from each array of `classes`."""

    criterion: str
    count: int
    classes: list[NDArray[Any]]

    @classmethod
    def learn(cls, y: Any, rows: int, criterion: str) -> tuple["Outputs", Floats]:
        """Describe `y`, and give it as (outputs, rows) numbers or class numbers."""
        columns = _as_columns(y, rows)
        if criterion in CLASS_LOSSES:
            classes, numbers = zip(*map(class_numbers, columns), strict=True)
            advice = "If its values are amounts, use a regressor."
            check_limit(
                max(map(len, classes)),
                MOST_CLASSES,
                "y",
                "different values to take as classes",
                advice,
            )
            return cls(criterion, len(columns), list(classes)), np.array(numbers, np.float64)
        try:
            values = np.require(columns, np.float64, ["C", "W", "E"])
        except (TypeError, ValueError) as error:
            raise InputError(f"A regressor needs a y of numbers: {error}.") from None
        _refuse_blanks(np.count_nonzero(~np.isfinite(values).all(axis=0)))
        if criterion == "poisson" and values.min() < 0:
            raise InputError(
                "Some value(s) of y are negative which is not allowed for Poisson regression."
            )
        if criterion == "poisson" and values.max() == 0:
            raise InputError(
                "Sum of y is not strictly positive which is necessary for Poisson regression."
            )
        return cls(criterion, len(columns), []), values

    def require_one(self) -> None:
        """Refuse several outputs, where only one can be handled."""
        if self.count > 1:
            raise InputError(
                f"y should be a 1d array, but has {self.count} columns. Take them one at a time, "
                "as scikit-learn's MultiOutputRegressor and MultiOutputClassifier do."
            )

    def require_room(self, rows: int) -> None:
        """Refuse what is too large for a model that keeps a number for every row and class."""
        advice = "Use a forest, or fewer rows."
        check_limit(
            rows * self.channels, MOST_ROWS_TIMES_CLASSES, "The table", "rows times classes", advice
        )

    @property
    def loss(self) -> int:
        """The kind of loss that the grower minimises."""
        return {**CLASS_LOSSES, **NUMBER_LOSSES}[self.criterion]

    @cached_property
    def widths(self) -> list[int]:
        """How many numbers describe each output."""
        return [len(classes) for classes in self.classes] or [1] * self.count

    @cached_property
    def _second_class_only(self) -> bool:
        """Gini on two classes is twice the variance of one indicator, so one channel will do."""
        return self.criterion == "gini" and self.widths == [2]

    @property
    def channels(self) -> int:
        """How many numbers a leaf predicts."""
        return 1 if self._second_class_only else sum(self.widths)

    @property
    def impurity_factor(self) -> float:
        """scikit-learn's impurity, as a multiple of the grower's mean loss."""
        in_bits = self.classes and self.loss == LOGARITHMIC
        return (2 if self._second_class_only else 1 / math.log(2) if in_bits else 1) / self.count

    def in_units(self, loss: Any, unit: float) -> Any:
        """What a loss becomes when every target is multiplied by `unit`."""
        return loss * unit * unit if self.loss == SQUARED else loss * unit

    def targets(self, numbers: Floats) -> Targets:
        """What `learn` gave, as the grower takes it."""
        labelled, unit = self.count == 1 and self.channels > 2, 1.0
        if not self.classes:
            exponent = math.frexp(max(numbers.max(), -numbers.min()))[1]
            if abs(exponent) > _SAFE_EXPONENT:
                unit = math.ldexp(0.5, exponent)
                numbers = numbers / unit
        elif not (labelled or self._second_class_only):
            indicators = [
                row == np.arange(width)[:, None]
                for row, width in zip(numbers, self.widths, strict=True)
            ]
            numbers = np.concatenate(indicators, dtype=np.float64)
        planes, rows = numbers.shape
        return Targets(
            numbers.reshape(-1), rows, planes, self.channels, labelled, bool(self.classes), unit
        )

    def by_output(self, values: Floats) -> list[Floats]:
        """Split (..., channels) into one array per output: (..., classes), or (..., 1)."""
        if self._second_class_only:
            return [np.concatenate([1 - values, values], axis=-1)]
        return (
            [values] if self.count == 1 else np.split(values, np.cumsum(self.widths)[:-1], axis=-1)
        )

    def padded(self, values: Floats) -> Floats:
        """(rows, outputs, classes), with zeros where an output has fewer classes than another."""
        widest = max(self.widths)
        return np.stack(
            [np.pad(o, [(0, 0), (0, widest - o.shape[1])]) for o in self.by_output(values)], axis=1
        )

    def probabilities(self, values: Floats) -> Any:
        """What `predict_proba` returns."""
        outputs = self.by_output(values)
        return outputs[0] if self.count == 1 else outputs

    def predictions(self, values: Floats) -> NDArray[Any]:
        """What `predict` returns."""
        if not self.classes:
            return values[..., 0] if self.count == 1 else values
        pairs = zip(self.classes, self.by_output(values), strict=True)
        labels = [classes[shares.argmax(axis=-1)] for classes, shares in pairs]
        return labels[0] if self.count == 1 else np.stack(labels, axis=-1)
