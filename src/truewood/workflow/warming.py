"""Compile every kernel, in every form, by using each once."""

import itertools
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse

from truewood.estimators.adaboost import AdaBoostClassifier
from truewood.estimators.boosting import GradientBoostingRegressor
from truewood.estimators.forest import ExtraTreesRegressor, RandomForestRegressor
from truewood.estimators.network import NetworkRegressor
from truewood.estimators.tree import DecisionTreeRegressor
from truewood.evaluation.split_study import split_study
from truewood.kernels.caching import folder
from truewood.workflow.fitting import fit
from truewood.workflow.looking import explain, importance

_FEW, _OVER_TWO_BYTES = 600, 70_000


def warm_up() -> Path:
    """Return the folder that holds the result."""
    random = np.random.default_rng(0)
    # Codes take two bytes or four, and levels are float32 where that loses nothing.
    for rows, dtype in itertools.product((_FEW, _OVER_TWO_BYTES), (np.float32, np.float64)):
        X, y = random.normal(size=(rows, 2)).astype(dtype), random.normal(size=rows)
        for criterion in "squared_error", "absolute_error":
            DecisionTreeRegressor(criterion=criterion, max_depth=2).fit(X, y)
            for kind in RandomForestRegressor, ExtraTreesRegressor:
                kind(1, criterion=criterion, max_depth=2).fit(X, y)
        AdaBoostClassifier(n_estimators=2).fit(X, y > 0)
        for leaves in 8, 300:
            booster = GradientBoostingRegressor(
                n_estimators=20, max_leaf_nodes=leaves, min_samples_leaf=1
            )
            booster.fit(X[:_FEW], y[:_FEW]).predict(X[:_FEW])
    table = pl.DataFrame(
        {"number": X[:_FEW, 0], "text": ["a", "b", "c"] * (_FEW // 3), "y": y[:_FEW]}
    )
    tree = DecisionTreeRegressor(ccp_alpha=0.01).fit(columns := table.drop("y"), table["y"])
    tree.decision_path(columns)
    explain(tree, columns)
    DecisionTreeRegressor(max_depth=2).fit(sparse.csr_matrix(X[:_FEW]), y[:_FEW])
    importance(tree, columns.with_columns(number=X[-_FEW:, 0]), y[-_FEW:])
    fit(table, "text", sample=100, verbose=False)
    NetworkRegressor(n_epochs=1).fit(columns, table["y"])
    split_study(table["text"], seeds=2)
    return folder()
