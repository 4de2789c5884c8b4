"""Fitted estimators to plain data and back."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from truewood.errors import InputError
from truewood.estimators import forest, tree
from truewood.estimators.base import Fitted, TreeModel
from truewood.estimators.outputs import Outputs
from truewood.storage.packing import Tensors
from truewood.storage.trees import pack_trees, require, unpack_trees
from truewood.tables.categories import CategoryColumn
from truewood.tables.dates import DateColumn
from truewood.tables.numbers import NumberColumn
from truewood.tables.schema import Column, Schema

_ESTIMATORS: dict[str, type[TreeModel]] = {
    kind.__name__: kind
    for kind in (
        tree.DecisionTreeClassifier,
        tree.DecisionTreeRegressor,
        forest.RandomForestClassifier,
        forest.RandomForestRegressor,
        forest.ExtraTreesClassifier,
        forest.ExtraTreesRegressor,
    )
}
_COLUMNS: dict[str, type[Column]] = {
    "number": NumberColumn,
    "category": CategoryColumn,
    "date": DateColumn,
}
_COLUMN_KINDS = {kind: name for name, kind in _COLUMNS.items()}
_OUT_OF_BAG = ("oob_score_", "oob_prediction_", "oob_decision_function_")


def _plain(value: Any) -> Any:
    """A parameter or a label as JSON. A dict becomes pairs, since its keys need not be text."""
    if isinstance(value, Mapping):
        return {"pairs": _plain(list(value.items()))}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.number | np.bool_):
        return value.item()
    if np.ndim(value) or isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    raise InputError(
        f"A model with the label or setting {value!r} cannot be saved. Use text or numbers."
    )


def _restored(value: Any) -> Any:
    if isinstance(value, dict):
        return dict(value["pairs"])
    return [_restored(item) for item in value] if isinstance(value, list) else value


def describe_estimator(estimator: TreeModel) -> tuple[dict[str, Any], Tensors]:
    """A description that JSON can hold, and the arrays that go with it."""
    if _ESTIMATORS.get(kind := type(estimator).__name__) is not type(estimator):
        raise InputError(f"Only truewood's own models can be saved, and a {kind} is not one.")
    schema, outputs, trees, seed = estimator.fitted
    parameters = estimator.get_params()
    # Code cannot be stored: a generator gives way to the seed it gave, and a metric to the default.
    if isinstance(parameters["random_state"], np.random.RandomState | np.random.Generator):
        parameters["random_state"] = seed
    if callable(parameters.get("oob_score")):
        parameters["oob_score"] = True
    columns = [
        {
            "kind": _COLUMN_KINDS[type(column)],
            **{f.name: getattr(column, f.name) for f in fields(column)},
        }
        for column in schema.columns
    ]
    description = {
        "kind": kind,
        "parameters": {name: _plain(value) for name, value in parameters.items()},
        "seed": seed,
        "named": schema.named,
        "columns": columns,
        "criterion": outputs.criterion,
        "outputs": outputs.count,
        "classes": [
            {"dtype": labels.dtype.str, "labels": _plain(labels.tolist())}
            for labels in outputs.classes
        ],
        "describes_all": trees.describes_all,
    }
    estimates = {
        name: np.array(vars(estimator)[name], np.float64)
        for name in _OUT_OF_BAG
        if name in vars(estimator)
    }
    return description, pack_trees(trees) | estimates


def rebuild_estimator(description: dict[str, Any], tensors: Tensors) -> TreeModel:
    """The inverse of `describe_estimator`."""
    columns = [_COLUMNS[column.pop("kind")](**column) for column in description["columns"]]
    schema = Schema(columns, description["named"])
    classes = [np.array(one["labels"], one["dtype"]) for one in description["classes"]]
    outputs = Outputs(description["criterion"], description["outputs"], classes)
    require(
        columns and outputs.count == len(outputs.widths) > 0 and min(outputs.widths) > 0,
        "it has columns and outputs",
    )
    trees = unpack_trees(
        tensors,
        features=len(schema.sources),
        channels=outputs.channels,
        loss=outputs.loss,
        describes_all=bool(description["describes_all"]),
    )
    parameters = {name: _restored(value) for name, value in description["parameters"].items()}
    estimator = _ESTIMATORS[description["kind"]](**parameters).adopt(
        Fitted(schema, outputs, trees, description["seed"])
    )
    for name in tensors.keys() & _OUT_OF_BAG:
        setattr(estimator, name, tensors[name][()])
    return estimator
