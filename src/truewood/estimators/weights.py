"""Sample weights and class weights."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from truewood.errors import InputError, listing
from truewood.estimators.outputs import Outputs
from truewood.kernels.records import Floats

_WIDEST_RANGE = 2.0**200


def read_weights(sample_weight: Any, rows: int) -> Floats | None:
    """Checked weights, one per row."""
    if sample_weight is None:
        return None
    weights = np.array(sample_weight, np.float64)
    if weights.ndim == 0:
        weights = np.full(rows, weights)
    if weights.shape != (rows,):
        raise InputError(f"sample_weight.shape == {weights.shape}, expected {(rows,)}!")
    if not (np.isfinite(weights).all() and weights.min() >= 0):
        found = "Negative values" if weights.min() < 0 else "NaN or infinity"
        raise InputError(f"{found} in data passed to `sample_weight`.")
    if not weights.any():
        raise InputError("Sample weights must contain at least one non-zero number.")
    return weights


def _named_weights(by_label: Any, classes: np.ndarray) -> Floats:
    labels = classes.tolist()
    if not isinstance(by_label, Mapping):
        raise InputError(f"class_weight must map each class to its weight. Got {by_label!r}.")
    # A label that y lacks may be a rare class missing from this fold, unless it looks like a typo.
    unknown = [label for label in by_label if label not in labels]
    if unknown and any(label not in by_label for label in labels):
        raise InputError(
            f"class_weight names {listing(unknown)}, but the classes are {listing(labels)}."
        )
    weights = np.array([by_label.get(label, 1.0) for label in labels], np.float64)
    if not (np.isfinite(weights).all() and weights.min() >= 0):
        raise InputError("Negative values, NaN and infinity are not allowed in class_weight.")
    return weights


def class_weights(
    class_weight: Any, outputs: Outputs, numbers: Floats, counted: Floats | None
) -> Floats:
    """Each row's weight by class. "balanced" evens out the classes' totals of `counted`."""
    settings = class_weight if isinstance(class_weight, list) else [class_weight]
    if isinstance(class_weight, str):
        settings *= outputs.count
    if len(settings) != outputs.count:
        raise InputError(
            "The number of elements in class_weight should match number of outputs: give "
            f"{outputs.count}."
        )
    weights = np.ones(numbers.shape[1])
    for setting, classes, labels in zip(
        settings, outputs.classes, numbers.astype(np.intp), strict=True
    ):
        if isinstance(class_weight, str):
            totals = np.bincount(labels, counted, len(classes))
            even = totals.sum() / max(1, np.count_nonzero(totals))
            weights *= np.divide(even, totals, out=np.zeros(len(totals)), where=totals > 0)[labels]
        else:
            weights *= _named_weights(setting, classes)[labels]
    return weights


def relative(weights: Floats | None) -> tuple[Floats | None, float]:
    """Positive weights as multiples of the lightest, or None if all are equal; and that unit."""
    if weights is None:
        return None, 1.0
    lightest, heaviest = float(weights.min()), float(weights.max())
    unit = max(lightest, heaviest / _WIDEST_RANGE)
    return None if lightest == heaviest else np.maximum(weights / unit, 1.0), unit
