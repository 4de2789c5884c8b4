"""The checked training rows of one fit, and how trees sample them."""

import math
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from truewood.errors import InputError
from truewood.estimators.outputs import Outputs
from truewood.estimators.weights import class_weights, read_weights, relative
from truewood.kernels.records import Floats, Ints, Sampling, Targets
from truewood.resampling.units import group_numbers, renumber, time_blocks, time_numbers
from truewood.tables.categories import FOLDS, Guide
from truewood.tables.frames import Table, as_table
from truewood.tables.matrix import Positions

MOST_ROWS = 2**29
"""A node's weight is about 2**30 in fixed point, and every row adds at least 1 to it."""
_NO_INTS, _NO_FLOATS = np.empty(0, np.int32), np.empty(0)


@dataclass(frozen=True)
class Training:
    """Rows of weight zero are left out here, so nothing later can be affected by them."""

    table: Table
    outputs: Outputs
    numbers: Floats  # (outputs, rows)
    targets: Targets
    weights: Floats | None  # in multiples of `weight_unit`
    weight_unit: float
    units: Positions | None  # rows that are sampled together: a group, or a stretch of time
    given_rows: int
    kept: Positions | slice

    @classmethod
    def read(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        sample_weight: Any,
        groups: Any,
        time: Any,
        *,
        is_forest: bool,
    ) -> "Training":
        """Check the arguments of `fit`."""
        table = as_table(X)
        rows, width = shape = table.data.shape
        if not (rows and width):
            kind = "feature(s)" if rows else "sample(s)"
            raise InputError(
                f"Found array with 0 {kind} (shape={shape}) while a minimum of 1 is required."
            )
        if rows > MOST_ROWS:
            raise InputError(
                f"The table has {rows:,} rows; the most that can be fitted is {MOST_ROWS:,}."
            )
        outputs, numbers = Outputs.learn(y, rows, estimator.criterion)
        weights = read_weights(sample_weight, rows)
        class_weight = getattr(estimator, "class_weight", None)
        if class_weight is not None and not (
            class_weight == "balanced_subsample" and estimator.bootstrap
        ):
            # As in scikit-learn, a forest balances the classes' weights and a tree their rows.
            counted = weights if is_forest or weights is None else np.sign(weights)
            by_class = class_weights(class_weight, outputs, numbers, counted)
            weights = by_class if weights is None else weights * by_class

        kept: Positions | slice = slice(None)
        if weights is not None and not weights.all():
            if not weights.any():
                raise InputError("Sample weights must contain at least one non-zero number.")
            kept = np.flatnonzero(weights)
            table = table.take(kept)
            numbers = np.ascontiguousarray(numbers[:, kept])
            weights = weights[kept]
        moments = None if time is None else time_numbers(time, rows)[kept]
        units = None if groups is None else renumber(group_numbers(groups, rows)[kept])
        if units is None and moments is not None:
            units = time_blocks(moments, math.isqrt(len(moments)))
        return cls(
            table, outputs, numbers, outputs.targets(numbers), *relative(weights), units, rows, kept
        )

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
        weights = (
            np.ones(targets.row_count)
            if self.weights is None
            else self.weights / self.weights.mean()
        )
        planes = targets.values.reshape(targets.planes, -1)
        return Guide(planes, targets.channels * targets.labelled, weights, folds)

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
