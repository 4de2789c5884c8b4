"""A table with all that goes with its rows, and a split of those rows."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.utils import _safe_indexing

from truewood.kernels.records import Floats
from truewood.tables.frames import Table, rows_of
from truewood.tables.matrix import Positions


class Split(NamedTuple):
    """Row positions."""

    train: Positions
    test: Positions


def take_rows(values: Any, rows: Positions) -> Any:
    """Of a table or a column of any kind, or of None."""
    if isinstance(values, Table):
        return values.take(rows)
    if isinstance(values, pl.DataFrame):
        return rows_of(values, rows)
    if isinstance(values, np.ndarray):
        return values[rows]
    return None if values is None else _safe_indexing(values, rows)


class Data(NamedTuple):
    """Classes, groups and moments are given by their numbers, from 0."""

    X: Any
    truth: NDArray[Any]
    class_count: int  # 0 for a target of numbers
    weights: Floats | None = None
    groups: Positions | None = None
    moments: Positions | None = None
    labels: NDArray[Any] | None = None  # what models know the classes as, if not by their numbers

    @property
    def classes(self) -> NDArray[Any]:
        """The classes as models know them."""
        return np.arange(self.class_count) if self.labels is None else self.labels

    @property
    def method(self) -> str:
        """The method whose outputs say all that one of our models has to say of a row."""
        return "predict_proba" if self.class_count else "predict"

    @property
    def y(self) -> NDArray[Any]:
        """The target as models are given it."""
        return self.truth if self.labels is None else self.labels[self.truth]

    def take(self, rows: Positions) -> "Data":
        """The rows at some positions."""
        X, weights, groups, moments = (
            take_rows(values, rows) for values in (self.X, self.weights, self.groups, self.moments)
        )
        return self._replace(
            X=X, truth=self.truth[rows], weights=weights, groups=groups, moments=moments
        )


def some(rows: Positions, most: int, seed: int) -> Positions:
    """At most so many of the rows, in order."""
    if len(rows) <= most:
        return rows
    return np.sort(np.random.default_rng(seed).choice(rows, most, replace=False))
