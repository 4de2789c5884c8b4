"""Rows that the caller sets aside for boosting to be validated on."""

from typing import Any, NamedTuple

import numpy as np

from truewood.errors import InputError, listing
from truewood.estimators.outputs import Outputs
from truewood.estimators.training import Balance, Training, check_shape
from truewood.estimators.weights import read_weights
from truewood.kernels.records import Floats
from truewood.tables.frames import as_table
from truewood.tables.matrix import Matrix
from truewood.tables.schema import Schema


class Validation(NamedTuple):
    """Features, numbers or class numbers, and weights that average 1."""

    matrix: Matrix
    numbers: Floats
    weights: Floats

    @classmethod
    def read(
        cls,
        X: Any,
        y: Any,
        sample_weight: Any,
        schema: Schema,
        training: Training,
        balance: Balance,
    ) -> "Validation | None":
        """Check the last three arguments of `fit`."""
        if X is None and y is None and sample_weight is None:
            return None
        if X is None or y is None:
            raise InputError("To validate on rows of your own, give both X_val and y_val.")
        try:
            rows = check_shape(table := as_table(X))
            matrix = schema.features(table)
            found, (numbers, *_) = Outputs.learn(
                y, rows, "gini" if training.outputs.classes else "squared_error"
            )
            weights = read_weights(sample_weight, rows)
        except InputError as error:
            raise InputError(f"In X_val, y_val or sample_weight_val: {error}") from None
        if found.count > 1:
            raise InputError(f"y_val should be a 1d array, but has {found.count} columns.")
        weights = np.ones(rows) if weights is None else weights / weights.max()
        if found.classes:
            known = {label: at for at, label in enumerate(training.outputs.classes[0].tolist())}
            labels = found.classes[0].tolist()
            if unknown := [label for label in labels if label not in known]:
                raise InputError(f"y_val has {listing(unknown)}, which y does not.")
            numbers = np.array([known[label] for label in labels])[numbers.astype(np.intp)]
            # The loss that is watched must be the one that is minimised.
            weights = balance.weights(training.outputs, numbers[None], weights)
        elif training.outputs.criterion == "poisson" and numbers.min() < 0:
            raise InputError("Poisson regression needs a y_val that is never negative.")
        if weights is None or not weights.any():
            raise InputError("class_weight leaves every row of y_val with a weight of zero.")
        return cls(matrix, numbers, weights / weights.mean())
