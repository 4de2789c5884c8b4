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
from truewood.kernels.boosting.records import HUBER, LOGISTIC, POISSON, QUANTILE, SOFTMAX, Plan
from truewood.kernels.records import MAX_BINS, Ints
from truewood.trees.booster import MOST_LEAVES

_SPARE_COUNT_BITS = 7
"""A count wraps round at over a hundred times the least rows of a leaf. So of the sides that have
enough rows, under one in a hundred can seem not to, and then only if its mass is tiny too."""
_FEWEST_COUNT_BITS = 4
"""These leave 30 bits for each sum, which is all that an int32 lane has room for."""
_LEAST_MASS = 1e-3
_MANY_ROWS = 100_000
_TAIL_ROWS = 5
_MOST_AUTO_LEAVES = 256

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
    """The estimator's parameters of the same names, with the values of textbook boosting; and then
    the tuned additions, all switched off."""

    early_stopping: bool
    min_samples_leaf: float
    n_estimators: int = 100
    learning_rate: float = 0.1
    max_depth: int | None = None
    max_leaf_nodes: int | None = 31
    subsample: float = 1.0
    max_features: float | str | None = None
    l2_regularization: float = 0.0
    max_bins: int = MAX_BINS - 1
    n_iter_no_change: int = 10
    min_samples_split: float = 2
    l1_regularization: float = 0.0
    min_split_gain: float = 0.0

    by_influence: bool = False
    joint_trees: bool = False
    jitter: bool = False
    few_cuts: float = 0.0
    max_step: float = math.inf
    patience_share: float = 0.0
    refits: bool = False
    scouting_stride: float = 1.0  # the rate of the early-stopped run, over that of the refit


def _tuned(objective: Objective, rows: int, given: dict[str, Any], stops: bool) -> list[Recipe]:
    """The recipes that are raced. docs/boosting.md gives the reason for each choice."""
    classes, is_robust = len(objective.intercept), objective.kind in (QUANTILE, HUBER)
    is_free = stops and not given.keys() & {"n_estimators", "learning_rate"}
    stride = (3.0 if rows < _MANY_ROWS else 2.0) if is_free else 1.0
    # A leaf needs a few rows beyond the quantile that it is to find.
    rarity = min(objective.quantile, 1 - objective.quantile) if objective.kind == QUANTILE else 1
    least = math.ceil(_TAIL_ROWS / rarity) if is_robust else 1

    def leaf_rows(wanted: int) -> int:
        return max(1, min(max(wanted, least), rows // 10))

    middling = Recipe(
        early_stopping=stops,
        min_samples_leaf=leaf_rows(3),
        n_estimators=round(1000 * stride) if stops else 100,
        learning_rate=min(0.1 * math.sqrt(max(1, classes / 2)), 0.4) / stride,
        subsample=0.8 if is_robust else 0.5 * min(1, (_MANY_ROWS / rows) ** 0.35),
        l2_regularization=3.0 * objective.mass_unit,
        max_bins=min(max(64, rows // 8), MAX_BINS - 1),
        n_iter_no_change=20,
        by_influence=not is_robust,
        joint_trees=classes > 1,
        jitter=True,
        few_cuts=0.8,
        max_step=5.0,
        patience_share=0.1 * ("n_iter_no_change" not in given),
        refits=True,
        scouting_stride=stride,
    )
    if not stops or given.keys() & {"max_depth", "max_leaf_nodes"}:
        return [replace(middling, max_leaf_nodes=_MOST_AUTO_LEAVES if "max_depth" in given else 31)]
    deep = replace(
        middling,
        max_leaf_nodes=64,
        min_samples_leaf=leaf_rows(2),
        l2_regularization=objective.mass_unit,
        few_cuts=0.75,
    )
    shallow = replace(middling, max_depth=4, min_samples_leaf=leaf_rows(10), few_cuts=0.85)
    return [shallow, deep] if rows < _MANY_ROWS else [deep]


def recipes_for(
    estimator: Any, objective: Objective, rows: int, *, is_validated: bool
) -> list[Recipe]:
    """The estimator's parameters, with each "auto" settled in one or more ways. The ways differ in
    the trees that they grow, and in nothing else."""
    names = [*_MAY_BE_AUTO, "min_samples_split", "l1_regularization", "min_split_gain"]
    given = {name: value for name in names if (value := getattr(estimator, name)) != "auto"}
    is_open = is_validated or not (estimator.plain or "n_estimators" in given)
    stops = bool(given.get("early_stopping", is_open))
    if estimator.plain:
        return [replace(Recipe(stops, max(1, min(20, rows // 5))), **given)]
    return [replace(recipe, **given) for recipe in _tuned(objective, rows, given, stops)]


def plan_for(recipe: Recipe, objective: Objective, directions: Ints, rows: int) -> Plan:
    """The plan for boosting on `rows` rows."""
    leaf_rows = row_count(recipe.min_samples_leaf, rows)
    depth = min(int(recipe.max_depth or NO_LIMIT), NO_LIMIT)
    leaves = min(
        int(recipe.max_leaf_nodes or MOST_LEAVES), 2 ** min(depth, 30), max(2, rows // leaf_rows)
    )
    count_bits = min(leaf_rows.bit_length() + _SPARE_COUNT_BITS, rows.bit_length())
    count_bits = max(_FEWEST_COUNT_BITS, count_bits)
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
        min_split_rows=max(row_count(recipe.min_samples_split, rows), 2 * leaf_rows),
        min_leaf_rows=leaf_rows,
        min_leaf_mass=_LEAST_MASS * has_link,
        min_gain=float(recipe.min_split_gain) / pull * mass / pull,
        l1=float(recipe.l1_regularization) / pull,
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
