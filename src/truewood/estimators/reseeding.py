"""One forest with many seeds, on rows that are read and encoded once."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from truewood.estimators.base import tree_seeds
from truewood.estimators.forest import Forest
from truewood.estimators.settings import rules_for
from truewood.kernels.records import Floats
from truewood.resampling.data import Data
from truewood.tables.categories import CategoryColumn
from truewood.tables.codes import encode
from truewood.tables.frames import as_table
from truewood.trees.growing import Planter
from truewood.trees.predictor import sum_predictions

_MOST_ROWS_IN_ALL_TREES = 500_000
"""Beyond this, growing takes so much longer than preparing that there is nothing to save."""


def can_reseed(estimator: Any, rows: int) -> bool:
    """Whether `reseeded_outputs` applies: to a small forest of ours, and not to a subclass."""
    is_ours = isinstance(estimator, Forest) and type(estimator).__module__ == Forest.__module__
    return (
        is_ours
        and isinstance(estimator.n_estimators, int)
        and rows * estimator.n_estimators <= _MOST_ROWS_IN_ALL_TREES
    )


def reseeded_outputs(forest: Any, data: Data, X_test: Any, seeds: list[int]) -> Iterator[Floats]:
    """For each seed, what the forest would give: numbers, or probabilities for all classes."""
    training, sampling = forest.prepare(data.X, data.y, data.weights, data.groups, data.moments)
    outputs, targets, planter = training.outputs, training.targets, None
    met = np.unique(data.truth)
    for seed in seeds:
        if planter is None:
            schema, matrix = training.encode(seed)
            columns, tested = encode(matrix, 1), schema.features(as_table(X_test))
            rules = rules_for(
                forest,
                schema,
                columns,
                outputs,
                targets.row_count,
                targets.unit,
                random_cuts=forest.cuts_at_random,
            )
            planter = Planter(columns, targets, rules, forest.n_estimators, exact=False)
        trees = planter.grow(sampling, tree_seeds(seed, forest.n_estimators))
        means = sum_predictions(trees, tested, 1) / len(trees)
        # Mean targets are worked out on folds that the seed draws.
        if any(isinstance(c, CategoryColumn) and len(c.tables) > 1 for c in schema.columns):
            planter = None
        if data.class_count:
            shares = np.zeros((len(means), data.class_count))
            shares[:, met] = outputs.probabilities(means)
            yield shares
        else:
            yield outputs.predictions(means)
