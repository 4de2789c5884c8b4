"""A table with all that goes with its rows, and a split of those rows."""

from typing import Any, NamedTuple

from numpy.typing import NDArray
from sklearn.utils import _safe_indexing

from truewood.kernels.records import Floats
from truewood.tables.matrix import Positions


class Split(NamedTuple):
    """Row positions."""

    train: Positions
    test: Positions


class Data(NamedTuple):
    """Classes, groups and moments are given by their numbers, from 0."""

    X: Any
    truth: NDArray[Any]
    class_count: int  # 0 for a target of numbers
    weights: Floats | None = None
    groups: Positions | None = None
    moments: Positions | None = None

    def take(self, rows: Positions) -> "Data":
        """The rows at some positions."""
        X, weights, groups, moments = (
            None if values is None else _safe_indexing(values, rows)
            for values in (self.X, self.weights, self.groups, self.moments)
        )
        return Data(X, self.truth[rows], self.class_count, weights, groups, moments)
