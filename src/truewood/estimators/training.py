"""The checked training rows of one fit, and how trees sample them."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from truewood.errors import InputError
from truewood.estimators.outputs import Outputs
from truewood.estimators.weights import class_weights, read_weights, relative
from truewood.kernels.records import Floats, Ints, Sampling, Targets
from truewood.limits import MOST_COLUMNS, MOST_ROWS, check_limit
from truewood.resampling.data import Data
from truewood.resampling.units import group_numbers, renumber, time_blocks, time_numbers
from truewood.tables.frames import Table, as_table
from truewood.tables.hashing import hashable_features, learn_filter
from truewood.tables.matrix import Matrix, Positions
from truewood.tables.schema import Schema
from truewood.tables.target_encoding import FOLDS, Guide

_NO_INTS, _NO_FLOATS = np.empty(0, np.int32), np.empty(0)


def check_shape(table: Table) -> int:
    """Refuse a table that is empty or too long, and return its number of rows."""
    rows, width = shape = table.data.shape
    if not (rows and width):
        kind = "feature(s)" if rows else "sample(s)"
        raise InputError(
            f"Found array with 0 {kind} (shape={shape}) while a minimum of 1 is required."
        )
    check_limit(rows, MOST_ROWS, "The table", "rows")
    check_limit(width, MOST_COLUMNS, "The table", "columns")
    return rows


class Balance(NamedTuple):
    """As in scikit-learn, "balanced" evens out the classes' weights, or for one tree their rows."""

    class_weight: Any = None
    by_rows: bool = False

    def weights(self, outputs: Outputs, numbers: Floats, given: Floats | None) -> Floats | None:
        """The given weights, if any, times each row's weight by class, if any."""
        if self.class_weight is None:
            return given
        counted = np.sign(given) if self.by_rows and given is not None else given
        by_class = class_weights(self.class_weight, outputs, numbers, counted)
        return by_class if given is None else given * by_class


@dataclass(frozen=True)
class Training:
    """Rows of weight zero are left out here, so nothing later can be affected by them."""

    table: Table
    outputs: Outputs
    numbers: Floats  # (outputs, rows)
    targets: Targets
    weights: Floats | None  # in multiples of `weight_unit`
    weight_unit: float
    groups: Positions | None
    moments: Positions | None
    given_rows: int
    kept: Positions | slice

    @classmethod
    def read(
        cls,
        X: Any,
        y: Any,
        sample_weight: Any,
        groups: Any,
        time: Any,
        criterion: str,
        balance: Balance,
    ) -> "Training":
        """Check the arguments of `fit`."""
        table = as_table(X)
        rows = check_shape(table)
        outputs, numbers = Outputs.learn(y, rows, criterion)
        weights = balance.weights(outputs, numbers, read_weights(sample_weight, rows))
        kept: Positions | slice = slice(None)
        if weights is not None and not weights.all():
            if not weights.any():
                raise InputError("class_weight leaves every row with a weight of zero.")
            kept = np.flatnonzero(weights)
            table = table.take(kept)
            numbers = np.ascontiguousarray(numbers[:, kept])
            weights = weights[kept]
        return cls(
            table,
            outputs,
            numbers,
            outputs.targets(numbers),
            *relative(weights),
            None if groups is None else renumber(group_numbers(groups, rows)[kept]),
            None if time is None else renumber(time_numbers(time, rows)[kept]),
            rows,
            kept,
        )

    @property
    def data(self) -> Data:
        """The rows as the runner takes them, for a target of one number."""
        return Data(self.table, self.numbers[0], 0, self.weights, self.groups, self.moments)

    @cached_property
    def units(self) -> Positions | None:
        """Rows that are sampled together: a group, or else a stretch of time."""
        if self.groups is None and self.moments is not None:
            return time_blocks(self.moments, math.isqrt(len(self.moments)))
        return self.groups

    @property
    def mean_one_weights(self) -> Floats | None:
        """The weights, scaled so that a row weighs 1 on average."""
        return None if self.weights is None else self.weights / self.weights.mean()

    @property
    def unit_count(self) -> int:
        """How many things there are to draw."""
        return self.targets.row_count if self.units is None else int(self.units.max()) + 1

    def guide(self, seed: int, *, cross_fitted: bool) -> Guide:
        """What to order categories by."""
        targets, folds = self.targets, None
        if cross_fitted:
            folds = np.random.default_rng(seed).permutation(self.unit_count) % FOLDS
            folds = folds if self.units is None else folds[self.units]
        weights = self.mean_one_weights
        weights = np.ones(targets.row_count) if weights is None else weights
        planes = targets.values.reshape(targets.planes, -1)
        return Guide(planes, targets.channels * targets.labelled, weights, folds)

    def features(self, seed: int) -> tuple[Schema, Matrix]:
        """Give the schema and the features for a model without trees, with the rows recorded."""
        schema, matrix = self.encode(seed)
        return self.recorded(schema, matrix, 0), matrix

    def recorded(
        self, schema: Schema, matrix: Matrix, node_count: int, earlier: Schema | None = None
    ) -> Schema:
        """Add a filter of these rows to the schema of a model whose trees have so many nodes.

        A warm start keeps the filters of its `earlier` schema.
        """
        if self.table.encoded:
            # These are the trials of a search, which records its rows once for all of them.
            return schema
        new = learn_filter(
            hashable_features(schema, self.table, matrix), self.numbers[0], node_count
        )
        before = earlier.row_filters if earlier else ()
        others = [own for own in before if own.checksum != new.checksum]
        return replace(schema, row_filters=(*others, new))

    def encode(self, seed: int, earlier: Schema | None = None) -> tuple[Schema, Matrix]:
        """The schema and the features for an ensemble. A warm start keeps its `earlier` schema."""
        schema, matrix = self.table.encoded or Schema.learn(
            self.table, lambda: self.guide(seed, cross_fitted=True)
        )
        if earlier is None or earlier == schema:
            return schema, matrix
        matrix = earlier.features(self.table)
        earlier.merge_unseen(matrix)
        return earlier, matrix

    def _draws(self, max_samples: Any) -> int:
        rows, share = self.targets.row_count, 1 if max_samples is None else max_samples
        wanted = int(share if isinstance(max_samples, Integral) else share * rows)
        if wanted > MOST_ROWS:
            raise InputError(f"max_samples asks for {wanted:,} rows; the most is {MOST_ROWS:,}.")
        return max(1, wanted * self.unit_count // rows)

    def sampling(self, *, bootstrap: bool, max_samples: Any, balanced: bool) -> Sampling:
        """How each tree draws rows. As in scikit-learn, a bootstrap draws them in proportion to
        their weights; groups are drawn evenly, and their rows keep their weights."""
        order, classes, class_outputs = _NO_INTS, _NO_INTS, _NO_INTS
        if self.targets.labelled:
            labels = self.numbers[0].astype(np.min_scalar_type(self.targets.channels))
            order = labels.argsort(kind="stable").astype(np.int32)
        if balanced and bootstrap:
            widths = self.outputs.widths
            classes = (
                (self.numbers + np.cumsum([0, *widths[:-1]])[:, None]).astype(np.int32).reshape(-1)
            )
            class_outputs = np.repeat(np.arange(len(widths), dtype=np.int32), widths)
        weights = _NO_FLOATS if self.weights is None else self.weights
        by_chance = bootstrap and self.units is None
        chances, shortcuts = _NO_FLOATS, _NO_INTS
        if by_chance and len(weights):
            chances = (running := np.cumsum(weights)) / running[-1]
            steps = np.arange(len(weights) + 1) / len(weights)
            shortcuts = np.searchsorted(chances[:-1], steps, side="right").astype(np.int32)
        units: Ints = _NO_INTS if self.units is None else self.units.astype(np.int32)
        return Sampling(
            draws=self._draws(max_samples) if bootstrap else 0,
            unit_count=self.unit_count,
            order=order,
            units=units,
            chances=chances,
            shortcuts=shortcuts,
            weights=_NO_FLOATS if by_chance else weights,
            classes=classes,
            class_outputs=class_outputs,
        )


def encoded(data: Data, seed: int) -> Data:
    """The data with its features worked out, as any of our ensembles with this seed would."""
    criterion = "gini" if data.class_count else "squared_error"
    training = Training.read(data.X, data.truth, *data[3:6], criterion, Balance())
    return data._replace(X=replace(training.table, encoded=training.encode(seed)))
