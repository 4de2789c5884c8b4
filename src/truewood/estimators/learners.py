"""The two ways in which AdaBoost fits a member to reweighted rows."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from truewood.estimators.base import Estimator, Fitted
from truewood.estimators.composite import final_step
from truewood.estimators.outputs import Outputs
from truewood.estimators.settings import check_parameters, rules_for
from truewood.estimators.training import Balance, Training
from truewood.estimators.tree import DecisionTree
from truewood.kernels.records import Floats
from truewood.resampling.data import Data
from truewood.resampling.runner import Task, fit_all
from truewood.tables.codes import encode
from truewood.tables.frames import as_table
from truewood.tables.matrix import Positions
from truewood.tables.series import is_text
from truewood.trees.arrays import Trees, join
from truewood.trees.growing import Planter

_MOST_CELLS_SEARCHED_EXACTLY = 20_000


def _has_categories(X: Any) -> bool:
    """Tell whether a table has a column of text or categories."""
    if getattr(X, "ndim", 2) > 2:
        return False
    data = as_table(X).data
    return isinstance(data, pl.DataFrame) and any(map(is_text, data.dtypes))


class AnyLearner:
    """Fits copies of any estimator: with the weights, or else on rows drawn by them."""

    def __init__(self, template: Any, data: Data, n_jobs: int | None) -> None:
        self._template, self._data, self._n_jobs = template, data, n_jobs
        self._members: list[Any] = []

    def _resampled(self, drawn: Positions) -> Data:
        """Take the drawn rows. If our own model reads categories, a row that was drawn three times
        gets a weight of 3: as three rows, it would pass for a frequent category."""
        if isinstance(final_step(self._template), Estimator) and _has_categories(self._data.X):
            rows, counts = np.unique(drawn, return_counts=True)
            return self._data.take(rows)._replace(weights=counts.astype(np.float64))
        return self._data._replace(weights=None).take(drawn)

    def fit_next(self, weights: Floats, seed: int) -> NDArray[Any]:
        """Fit one more member, and return what it predicts for the training rows."""
        data = self._data._replace(weights=weights)
        if not data.class_count:
            drawn = np.random.default_rng(seed).choice(len(weights), len(weights), p=weights)
            data = self._resampled(drawn)
        self._members += fit_all(
            [Task(self._template, None, seed, reseeds=True)], data, self._n_jobs
        )
        return np.asarray(self._members[-1].predict(self._data.X))

    def members(self, count: int) -> list[Any]:
        """The first `count` members."""
        return self._members[:count]


class TreeLearner:
    """Grows our own trees, from a table that is encoded once."""

    def __init__(self, template: DecisionTree, data: Data, seed: int, threads: int) -> None:
        check_parameters(template, template._allowed)
        balance = Balance(getattr(template, "class_weight", None), by_rows=True)
        arguments = (data.X, data.truth, None, data.groups, data.moments, template.criterion)
        training = Training.read(*arguments, Balance())
        self._training, self._seed = training, seed
        self._by_class = balance.weights(training.outputs, training.numbers, None)
        self._schema, matrix = replace(training, weights=data.weights).encode(seed)
        columns, targets = encode(matrix, threads), training.targets
        random_cuts = template.splitter == "random"
        rules = rules_for(
            template,
            self._schema,
            columns,
            training.outputs,
            targets.row_count,
            targets.unit,
            random_cuts=random_cuts,
        )
        exact = not random_cuts and np.prod(matrix.shape) <= _MOST_CELLS_SEARCHED_EXACTLY
        self._planter = Planter(columns, targets, rules, 1, exact=bool(exact))
        self._sampling = training.sampling(bootstrap=False, max_samples=None, balanced=False)
        self._trees: list[Trees] = []

    def fit_next(self, weights: Floats, seed: int) -> NDArray[Any]:
        """Grow one more tree, and return what it predicts for the training rows."""
        outputs = self._training.outputs
        if outputs.classes:
            scaled = (
                weights if self._by_class is None else np.maximum(weights * self._by_class, 1e-300)
            )
            sampling = self._sampling._replace(weights=scaled)
        else:
            reweighted = replace(self._training, weights=weights, groups=None, moments=None)
            sampling = reweighted.sampling(bootstrap=True, max_samples=None, balanced=False)
        self._trees.append(tree := self._planter.grow(sampling, np.array([seed], np.uint64)))
        return leaf_predictions(tree, outputs)[self._planter.leaves(tree)]

    def members(self, count: int) -> Fitted:
        """The first `count` trees."""
        return Fitted(self._schema, self._training.outputs, join(self._trees[:count]), self._seed)


def leaf_predictions(trees: Trees, outputs: Outputs) -> NDArray[Any]:
    """What each node that is a leaf predicts."""
    leaves, channels, values = trees.leaf_entries()
    by_node = np.zeros((len(trees.nodes), trees.channels))
    by_node[leaves, channels] = values
    return outputs.predictions(by_node)
