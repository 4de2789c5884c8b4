"""Check an estimator's parameters, and turn them into the grower's rules."""

import math
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from truewood.errors import InputError, listing, suggestion
from truewood.estimators.outputs import Outputs
from truewood.kernels.records import ABSOLUTE, Columns, Ints, Rules
from truewood.tables.numbers import NumberColumn
from truewood.tables.schema import Schema

NO_LIMIT = 2**31 - 1


class Allowed(NamedTuple):
    """One kind of value that a parameter may take."""

    description: str
    accepts: Callable[[Any], bool]


def whole(least: int, most: float = math.inf) -> Allowed:
    """An int within bounds."""
    bounds = f"in the range [{least}, {'inf)' if most == math.inf else f'{most}]'}"
    return Allowed(
        f"an int {bounds}", lambda v: isinstance(v, Integral) and least <= int(v) <= most
    )


def real(description: str, accepts: Callable[[float], bool]) -> Allowed:
    """A number that passes a test."""
    return Allowed(description, lambda v: isinstance(v, Real) and accepts(float(v)))


def _fraction(description: str, accepts: Callable[[float], bool]) -> Allowed:
    return Allowed(
        description, lambda v: not isinstance(v, Integral) and real("", accepts).accepts(v)
    )


def one_of(*options: str) -> list[Allowed]:
    """Any of some words."""
    return [Allowed(repr(option), _equals(option)) for option in options]


def _equals(option: str) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, str) and value == option


NONE = Allowed("None", lambda v: v is None)
FLAG = Allowed("True or False", lambda v: isinstance(v, bool | np.bool_))
_SHARE = _fraction("a float in the range (0.0, 1.0]", lambda v: 0 < v <= 1)
_NOT_NEGATIVE = real("a number of at least 0", lambda v: v >= 0)
BY_CLASS = [
    Allowed("a dict, or a list of one per output", lambda v: isinstance(v, Mapping | list)),
    NONE,
]

ALLOWED: dict[str, list[Allowed]] = {
    "n_estimators": [whole(1)],
    "n_seeds": [whole(1)],
    "repeats": [whole(1, 60)],
    "budget": [real("a number of seconds above 0", lambda v: 0 < v < math.inf), NONE],
    "max_trials": [whole(1), NONE],
    "top": [whole(1)],
    "max_rows": [whole(1)],
    "grid": [whole(1), Allowed("a list of values", lambda v: np.ndim(v) == 1), NONE],
    "seeds": [whole(2)],
    "splits": [whole(1)],
    "stratify": [FLAG],
    "learning_rate": [real("a number above 0", lambda v: 0 < v < math.inf)],
    "passthrough": [FLAG],
    "stack_method": one_of("auto", "predict_proba", "decision_function", "predict"),
    "cv": [
        whole(2),
        Allowed(
            "a splitter or a list of index pairs",
            lambda v: not isinstance(v, str) and (hasattr(v, "split") or isinstance(v, Iterable)),
        ),
        *one_of("prefit"),
        NONE,
    ],
    "splitter": one_of("best", "random"),
    "max_depth": [whole(1), NONE],
    "min_samples_split": [whole(2), _SHARE],
    "min_samples_leaf": [
        whole(1),
        _fraction("a float in the range (0.0, 1.0)", lambda v: 0 < v < 1),
    ],
    "min_weight_fraction_leaf": [real("a number from 0 to 0.5", lambda v: 0 <= v <= 0.5)],
    "max_features": [whole(1), _SHARE, *one_of("sqrt", "log2"), NONE],
    "max_leaf_nodes": [whole(2), NONE],
    "min_impurity_decrease": [_NOT_NEGATIVE],
    "ccp_alpha": [_NOT_NEGATIVE],
    "monotonic_cst": [
        Allowed("a list or a dict", lambda v: isinstance(v, Mapping) or np.ndim(v) == 1),
        NONE,
    ],
    "bootstrap": [FLAG],
    "intervals": [FLAG],
    "max_samples": [whole(1), _fraction("a float above 0", lambda v: 0 < v < math.inf), NONE],
    "oob_score": [FLAG, Allowed("a metric function", callable)],
    "warm_start": [FLAG],
    "verbose": [FLAG, whole(0)],
    "n_jobs": [Allowed("an int other than 0", lambda v: isinstance(v, Integral) and v != 0), NONE],
    "random_state": [
        whole(0),
        Allowed(
            "a NumPy generator",
            lambda v: isinstance(v, np.random.RandomState | np.random.Generator),
        ),
        NONE,
    ],
}


def _check(name: str, value: Any, kinds: list[Allowed], owner: str = "") -> None:
    if not any(kind.accepts(value) for kind in kinds):
        raise InputError(
            f"The {name!r} parameter{owner} must be "
            f"{' or '.join(kind.description for kind in kinds)}. Got {value!r}."
        )


def check_parameters(estimator: Any, own: Mapping[str, list[Allowed]]) -> None:
    """Refuse the first parameter whose value is not allowed. `own` has the estimator's own
    rules."""
    for name, kinds in {**ALLOWED, **own}.items():
        if name in vars(estimator):
            _check(name, vars(estimator)[name], kinds, f" of {type(estimator).__name__}")


def check_values(**arguments: Any) -> None:
    """Likewise for the arguments of a function."""
    for name, value in arguments.items():
        _check(name, value, ALLOWED[name])


def row_count(setting: float, rows: int) -> int:
    """A number of rows, from a number or a share."""
    return (
        min(int(setting), NO_LIMIT) if isinstance(setting, Integral) else math.ceil(setting * rows)
    )


def feature_count(max_features: Any, features: int) -> int:
    """How many features each split draws."""
    if isinstance(max_features, str):
        return max(1, int(math.sqrt(features) if max_features == "sqrt" else math.log2(features)))
    if isinstance(max_features, Integral):
        return min(int(max_features), features)
    return features if max_features is None else max(1, int(max_features * features))


def directions_of(constraints: Any, schema: Schema, outputs: Outputs) -> Ints:
    """Each feature's monotonic direction."""
    if constraints is None:
        return np.zeros(len(schema.sources), np.int32)
    if (outputs.count > 1 or max(outputs.widths) > 2) and np.any(
        list(constraints.values()) if isinstance(constraints, Mapping) else constraints
    ):
        kind = "multiple outputs" if outputs.count > 1 else "multiclass classification"
        raise InputError(f"Monotonicity constraints are not supported with {kind}.")
    if isinstance(constraints, Mapping):
        for name in constraints:
            if str(name) not in schema.names:
                raise InputError(
                    f"monotonic_cst names {name!r}, which is not a column. "
                    f"{suggestion(str(name), schema.names)}"
                )
        by_name = {str(name): direction for name, direction in constraints.items()}
        constraints = [by_name.get(name, 0) for name in schema.names]
    directions = np.asarray(constraints)
    if len(directions) != len(schema.columns):
        raise InputError(
            f"monotonic_cst has shape {len(directions)} but the input data X has "
            f"{len(schema.columns)} features."
        )
    if not np.isin(directions, (-1, 0, 1)).all():
        raise InputError(
            f"monotonic_cst must be None or an array-like of -1, 0 or 1. Got {directions.tolist()}."
        )
    constrained = [schema.columns[at] for at in np.flatnonzero(directions)]
    if others := [column.name for column in constrained if not isinstance(column, NumberColumn)]:
        raise InputError(f"monotonic_cst applies to columns of numbers, not to {listing(others)}.")
    return directions.astype(np.int32)[schema.sources]


def rules_for(
    estimator: Any,
    schema: Schema,
    columns: Columns,
    outputs: Outputs,
    rows: int,
    unit: float,
    *,
    random_cuts: bool,
) -> Rules:
    """The rules for growing on `rows` rows, whose targets are in multiples of `unit`."""
    directions = directions_of(estimator.monotonic_cst, schema, outputs)
    monotonic = bool(directions.any())

    def as_loss(impurity: float) -> float:
        return (
            float(outputs.in_units(impurity, 1 / unit) / outputs.impurity_factor)
            if impurity
            else 0.0
        )

    return Rules(
        loss=outputs.loss,
        positive_leaves=outputs.criterion == "poisson",
        random_cuts=random_cuts,
        max_features=feature_count(estimator.max_features, columns.feature_count),
        max_depth=min(int(estimator.max_depth or NO_LIMIT), NO_LIMIT),
        max_leaves=min(int(estimator.max_leaf_nodes or 0), NO_LIMIT),
        min_split_rows=max(2, row_count(estimator.min_samples_split, rows)),
        min_leaf_rows=row_count(estimator.min_samples_leaf, rows),
        min_leaf_share=float(estimator.min_weight_fraction_leaf),
        min_gain=as_loss(estimator.min_impurity_decrease) * (1 - 1e-7),
        leaf_cost=as_loss(estimator.ccp_alpha) * (1 + 1e-7),
        monotonic=monotonic,
        directions=directions[columns.features],
        describe_all=monotonic or outputs.loss == ABSOLUTE,
    )
