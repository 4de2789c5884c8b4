"""Whether a fit may go on from an earlier one."""

import warnings

import numpy as np

from truewood.errors import InputError
from truewood.estimators.base import Fitted
from truewood.estimators.training import Training


def check_continuation(
    earlier: Fitted, grown: int, wanted: int, training: Training, *, is_rescored: bool = False
) -> None:
    """Refuse a warm start that asks for fewer estimators, or that has another kind of target
    and will use it: to add some, or because the model `is_rescored`."""
    if wanted < grown:
        raise InputError(
            f"n_estimators={wanted} must be larger or equal to the {grown} already fitted when "
            "warm_start=True."
        )
    if wanted == grown:
        warnings.warn(
            "Warm-start fitting without increasing n_estimators does not fit new trees.",
            stacklevel=3,
        )
        if not is_rescored:
            return
    before, now = earlier.outputs, training.outputs
    same_classes = all(map(np.array_equal, before.classes, now.classes))
    if not (same_classes and (before.count, before.loss) == (now.count, now.loss)):
        raise InputError(
            "A warm start needs the same classes, outputs and criterion as the first fit."
        )
