"""Boosting's parameters with every "auto" settled, and the plan that kernels take."""

import math
from dataclasses import dataclass, replace
from typing import Any

from truewood.estimators.objectives import Objective
from truewood.estimators.settings import (
    ALLOWED,
    FLAG,
    NO_LIMIT,
    NONE,
    feature_count,
    one_of,
    real,
    row_count,
    whole,
)
from truewood.kernels.boosting.records import LOGISTIC, POISSON, SOFTMAX, Plan
from truewood.kernels.records import MAX_BINS, Ints
from truewood.trees.booster import MOST_LEAVES

_SPARE_COUNT_BITS = 7
"""A count wraps round at over a hundred times the least rows of a leaf. So of the sides that have
enough rows, under one in a hundred can seem not to, and then only if its mass is tiny too."""
_FEWEST_COUNT_BITS = 4
"""These leave 30 bits for each sum, which is all that an int32 lane has room for."""
_LEAST_MASS = 1e-3

_PENALTY = [real("a finite number of at least 0", lambda v: 0 <= v < math.inf)]
_PROPER_SHARE = [real("a number between 0 and 1", lambda v: 0 < v < 1)]
_MAY_BE_AUTO = {
    **{
        name: ALLOWED[name]
        for name in (
            "n_estimators",
            "learning_rate",
            "max_depth",
            "min_samples_leaf",
            "max_features",
        )
    },
    "max_leaf_nodes": [whole(2, MOST_LEAVES), NONE],
    "subsample": [real("a number in (0, 1]", lambda v: 0 < v <= 1)],
    "l2_regularization": _PENALTY,
    "max_bins": [whole(2, MAX_BINS - 1)],
    "early_stopping": [FLAG],
    "n_iter_no_change": [whole(1)],
}
BOOSTING_PARAMETERS = {
    **{name: kinds + one_of("auto") for name, kinds in _MAY_BE_AUTO.items()},
    "l1_regularization": _PENALTY,
    "min_split_gain": _PENALTY,
    "validation_fraction": _PROPER_SHARE,
    "alpha": _PROPER_SHARE,
    "plain": [FLAG],
}


@dataclass(frozen=True)
class Recipe:
    """The estimator's parameters of the same names, and then the tuned additions."""

    n_estimators: int
    learning_rate: float
    max_depth: int | None
    max_leaf_nodes: int | None
    min_samples_leaf: float
    subsample: float
    max_features: float | str | None
    l2_regularization: float
    max_bins: int
    early_stopping: bool
    n_iter_no_change: int

    by_influence: bool = False
    joint_trees: bool = False
    jitter: float = 0.0
    few_cuts: bool = False
    max_step: float = math.inf
    refits: bool = False


def _textbook(rows: int, stops: bool) -> Recipe:
    return Recipe(
        n_estimators=100,
        learning_rate=0.1,
        max_depth=None,
        max_leaf_nodes=31,
        min_samples_leaf=max(1, min(20, rows // 5)),
        subsample=1.0,
        max_features=None,
        l2_regularization=0.0,
        max_bins=MAX_BINS - 1,
        early_stopping=stops,
        n_iter_no_change=10,
    )


def _tuned(objective: Objective, rows: int, features: int, stops: bool) -> Recipe:
    return Recipe(
        3000 if stops else 100,
        0.1,
        None,
        16,
        3,
        0.5,
        0.5,
        3.0,
        255,
        stops,
        30,
        True,
        True,
        0.0,
        False,
        5.0,
        True,
    )


def recipe_for(
    estimator: Any, objective: Objective, shape: tuple[int, int], *, is_validated: bool
) -> Recipe:
    """The estimator's parameters, with each "auto" chosen for a table of features of this shape."""
    given = {name: getattr(estimator, name) for name in _MAY_BE_AUTO}
    given = {name: value for name, value in given.items() if value != "auto"}
    stops = given.get(
        "early_stopping", is_validated or not (estimator.plain or "n_estimators" in given)
    )
    defaults = _textbook(shape[0], stops) if estimator.plain else _tuned(objective, *shape, stops)
    return replace(defaults, **given)


def plan_for(
    estimator: Any, recipe: Recipe, objective: Objective, directions: Ints, rows: int
) -> Plan:
    """The plan for boosting on `rows` rows."""
    leaf_rows = row_count(recipe.min_samples_leaf, rows)
    depth = min(int(recipe.max_depth or NO_LIMIT), NO_LIMIT)
    leaves = min(
        int(recipe.max_leaf_nodes or MOST_LEAVES), 2 ** min(depth, 30), max(2, rows // leaf_rows)
    )
    count_bits = min(leaf_rows.bit_length() + _SPARE_COUNT_BITS, rows.bit_length())
    count_bits = max(_FEWEST_COUNT_BITS, count_bits * (leaf_rows > 1))
    pull, mass, planes = objective.pull_unit, objective.mass_unit, len(objective.intercept)
    has_link = objective.kind in (POISSON, LOGISTIC, SOFTMAX)
    return Plan(
        loss=objective.kind,
        quantile=float(objective.quantile),
        reported_delta=objective.delta,
        planes=planes,
        layers=planes if recipe.joint_trees else 1,
        rate=float(recipe.learning_rate),
        max_step=recipe.max_step if has_link else math.inf,
        max_leaves=leaves,
        max_depth=depth,
        min_split_rows=max(row_count(estimator.min_samples_split, rows), 2 * leaf_rows),
        min_leaf_rows=leaf_rows,
        min_leaf_mass=_LEAST_MASS * has_link,
        min_gain=float(estimator.min_split_gain) / pull * mass / pull,
        l1=float(estimator.l1_regularization) / pull,
        l2=float(recipe.l2_regularization) / mass,
        row_share=float(recipe.subsample),
        by_influence=recipe.by_influence,
        max_features=feature_count(recipe.max_features, len(directions)),
        jitter=recipe.jitter,
        few_cuts=recipe.few_cuts,
        monotonic=bool(directions.any()),
        directions=directions,
        count_bits=count_bits,
        sum_bits=(64 - count_bits) // 2,
    )
