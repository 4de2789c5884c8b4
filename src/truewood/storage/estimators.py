"""Fitted estimators to plain data and back."""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np

from truewood.errors import InputError
from truewood.estimators.base import Estimator, Fitted, TableModel, TreeBased
from truewood.estimators.composite import Composite, is_estimator
from truewood.estimators.spread import is_sound
from truewood.storage.fitted import describe_fitted, plain_label, rebuild_fitted
from truewood.storage.kinds import class_named, is_state, new_estimator, storable_name
from truewood.storage.packing import Tensors
from truewood.storage.row_filters import describe_filters, rebuild_filters
from truewood.storage.trees import require

_STANDS_IN_FOR_CODE = {"oob_score": True, "cv": None, "scoring": None, "metric": None}
"""Parameters that may hold code, which cannot be stored. A fitted model has no more use for it."""


def _holds_code(value: Any) -> bool:
    return not (value is None or isinstance(value, str | int | np.integer | np.bool_))


def _describe_value(value: Any, tensors: Tensors, name: str) -> Any:
    """A value as JSON. Arrays of numbers go to `tensors`, under names that start with `name`."""
    if is_estimator(value):
        return {"estimator": describe_estimator(value, tensors, f"{name}/")}
    if isinstance(value, Fitted):
        return {"fitted": describe_fitted(value, tensors, f"{name}/")}
    if isinstance(value, np.ndarray):
        if value.dtype.kind not in "biuf":
            return {"labels": plain_label(value.tolist()), "dtype": value.dtype.str}
        tensors[name] = value
        return {"tensor": name}
    if isinstance(value, Mapping):
        # Pairs, since the keys need not be text.
        return {"pairs": _describe_value([list(pair) for pair in value.items()], tensors, name)}
    if isinstance(value, list | tuple) or np.ndim(value):
        items = [_describe_value(item, tensors, f"{name}.{at}") for at, item in enumerate(value)]
        return {"tuple": items} if isinstance(value, tuple) else items
    return plain_label(value)


def _rebuild_value(value: Any, tensors: Tensors, name: str) -> Any:
    match value:
        case {"estimator": description}:
            return rebuild_estimator(description, tensors, f"{name}/")
        case {"fitted": description}:
            return rebuild_fitted(description, tensors, f"{name}/")
        case {"labels": labels, "dtype": dtype}:
            return np.array(labels, dtype)
        case {"tensor": tensor}:
            return tensors[tensor]
        case {"pairs": pairs}:
            return dict(_rebuild_value(pairs, tensors, name))
        case {"tuple": items}:
            return tuple(_rebuild_value(items, tensors, name))
        case list():
            return [_rebuild_value(item, tensors, f"{name}.{at}") for at, item in enumerate(value)]
    return value


def _describe_all(values: Mapping[str, Any], tensors: Tensors, prefix: str) -> dict[str, Any]:
    return {name: _describe_value(value, tensors, prefix + name) for name, value in values.items()}


def _rebuild_all(values: Mapping[str, Any], tensors: Tensors, prefix: str) -> dict[str, Any]:
    return {name: _rebuild_value(value, tensors, prefix + name) for name, value in values.items()}


def describe_estimator(estimator: Any, tensors: Tensors, prefix: str = "") -> dict[str, Any]:
    """A description that JSON can hold. Its arrays go to `tensors`, with `prefix` on each name."""
    if not (prefix or isinstance(estimator, Estimator)):
        raise InputError(
            f"Only truewood's own models can be saved, and a {type(estimator).__name__} is not one."
        )
    description: dict[str, Any] = {"kind": storable_name(estimator)}
    if not prefix:
        estimator.require_fitted()
    parameters = estimator.get_params(deep=False)
    for name in parameters.keys() & _STANDS_IN_FOR_CODE.keys():
        parameters[name] = (
            _STANDS_IN_FOR_CODE[name] if _holds_code(parameters[name]) else parameters[name]
        )
    fitted = vars(estimator).get("_fitted")
    if isinstance(parameters.get("random_state"), np.random.RandomState | np.random.Generator):
        parameters["random_state"] = fitted.seed if fitted else None
    description["parameters"] = _describe_all(parameters, tensors, prefix)
    if isinstance(estimator, TableModel):
        description |= describe_fitted(fitted, tensors, prefix) if fitted else {}
        spread = {"spread_": estimator.spread_} if hasattr(estimator, "spread_") else {}
        return description | {"attributes": _describe_all(spread, tensors, prefix)}
    state = {name: value for name, value in estimator.__getstate__().items() if is_state(name)}
    if filters := state.pop("row_filters_", None):
        description["row_filters"] = describe_filters(filters, tensors, prefix)
    return description | {"attributes": _describe_all(state, tensors, prefix)}


def _check_voters(members: Fitted, state: dict[str, Any]) -> None:
    """AdaBoost's members name classes by number, and a kernel adds up their votes at those."""
    require(0 < len(members.trees) <= len(state["estimator_weights_"]), "every member has a say")
    count = len(state.get("classes_", ()))
    numbers = members.outputs.classes
    is_known = len(numbers) == 1 and np.isin(numbers[0], np.arange(count)).all()
    require(is_known if count else not numbers, "members vote for known classes")


def rebuild_estimator(description: dict[str, Any], tensors: Tensors, prefix: str = "") -> Any:
    """The inverse of `describe_estimator`."""
    kind = class_named(description["kind"])
    parameters = _rebuild_all(description["parameters"], tensors, prefix)
    # scikit-learn retires parameters from time to time.
    known = inspect.signature(kind).parameters
    estimator = new_estimator(kind, {name: v for name, v in parameters.items() if name in known})
    if "columns" in description:
        fitted = rebuild_fitted(description, tensors, prefix)
        require(
            bool(len(fitted.trees)) == isinstance(estimator, TreeBased), "its kind fits its parts"
        )
        estimator.adopt(fitted)
    state = _rebuild_all(description.get("attributes", {}), tensors, prefix)
    vars(estimator).update({name: value for name, value in state.items() if is_state(name)})
    if isinstance(members := state.get("members_"), Fitted):
        _check_voters(members, state)
    if spread := state.get("spread_"):
        require(is_sound(spread), "its intervals have all their parts")
    if "final_estimator_" in state and isinstance(state.get("classes_"), np.ndarray):
        numbers = state["final_estimator_"].classes_
        require(
            np.isin(numbers, range(len(state["classes_"]))).all(), "a stack's classes are known"
        )
    if isinstance(estimator, Composite) and "row_filters" in description:
        estimator.row_filters_ = rebuild_filters(description, tensors, prefix)
    return estimator
