"""A schema, its outputs and its trees, to plain data and back."""

from dataclasses import fields, replace
from typing import Any

import numpy as np

from truewood.errors import InputError
from truewood.estimators.base import Fitted
from truewood.estimators.outputs import Outputs
from truewood.limits import MOST_COLUMNS
from truewood.storage.packing import Tensors
from truewood.storage.row_filters import describe_filters, rebuild_filters
from truewood.storage.trees import pack_trees, require, unpack_trees
from truewood.tables.categories import CategoryColumn
from truewood.tables.dates import PARTS, DateColumn
from truewood.tables.numbers import NumberColumn
from truewood.tables.schema import Column, Schema
from truewood.tables.terms import FEATURE, SCALE
from truewood.trees.arrays import no_trees

_COLUMNS: dict[str, type[Column]] = {
    "number": NumberColumn,
    "category": CategoryColumn,
    "date": DateColumn,
}
_COLUMN_KINDS = {kind: name for name, kind in _COLUMNS.items()}
_FORMAT_1_EXTRAS = ("oob_score_", "oob_prediction_", "oob_decision_function_")


def plain_label(value: Any) -> Any:
    """A label or a setting, or a list of them, as JSON."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.number | np.bool_):
        return value.item()
    if isinstance(value, list):
        return [plain_label(item) for item in value]
    raise InputError(
        f"A model with the label or setting {value!r} cannot be saved. Use text or numbers."
    )


def describe_fitted(fitted: Fitted, tensors: Tensors, prefix: str) -> dict[str, Any]:
    """A description that JSON can hold. Its arrays go to `tensors`, with `prefix` on each name."""
    schema, outputs, trees, seed, extras = fitted
    arrays = {**(pack_trees(trees) if len(trees) else {}), **extras}
    tensors |= {prefix + name: array for name, array in arrays.items()}
    return {
        "seed": seed,
        "named": schema.named,
        "imprint": schema.imprint,
        "row_filters": describe_filters(schema.row_filters, tensors, prefix),
        "columns": [
            {"kind": _COLUMN_KINDS[type(c)], **{f.name: getattr(c, f.name) for f in fields(c)}}
            for c in schema.columns
        ],
        "criterion": outputs.criterion,
        "outputs": outputs.count,
        "classes": [
            {"dtype": labels.dtype.str, "labels": plain_label(labels.tolist())}
            for labels in outputs.classes
        ],
        "describes_all": trees.describes_all,
        "extras": list(extras),
    }


def _rebuild_column(kind: str, **stored: Any) -> Column:
    """A column from its description."""
    if kind == "number":
        # Before format 4, durations and plain numbers were not told apart.
        stored.setdefault("form", None)
    return _COLUMNS[kind](**stored)


def _check_column(column: Column) -> None:
    require(isinstance(column.name, str), "columns have names")
    if isinstance(column, CategoryColumn):
        shape = (len(column.tables), len(column.labels) + 1)
        require(column.tables and column.lookup.shape == shape, "every category has its numbers")
        require(len(column.tables) > 1 or not column.ordered, "an ordered column has its order")
        if column.most_frequent is not None:
            require(column.most_frequent in range(len(column.labels)), "categories are known")
    elif isinstance(column, DateColumn):
        require(PARTS.keys() >= set(column.parts), "dates have known parts")
    else:
        require(isinstance(column.origin, int), "numbers have a whole origin")


def _check_extras(extras: Tensors, schema: Schema, channels: int) -> None:
    """Refuse arrays that do not fit the model's columns and outputs."""
    features = len(schema.sources)
    terms = extras.get("terms", np.empty((0, SCALE + 1)))
    shapes = {
        "terms": (len(terms), SCALE + 1),
        "slopes": (channels, len(terms)),
        "intercept": (channels,),
        "intercept_": (channels,),
        "answer_bins": (max(1, len(extras.get("answer_bins", ()))), channels),
        "mean_contributions": (len(schema.columns), channels),
        "variance_shares": (len(schema.columns),),
    }
    for name in shapes.keys() & extras.keys():
        require(extras[name].shape == shapes[name], f"{name} fits the rest")
    require(np.isin(terms[:, FEATURE], np.arange(features)).all(), "terms are of known features")


def rebuild_fitted(description: dict[str, Any], tensors: Tensors, prefix: str) -> Fitted:
    """The inverse of `describe_fitted`."""
    own = {name.removeprefix(prefix): t for name, t in tensors.items() if name.startswith(prefix)}
    columns = [_rebuild_column(**column) for column in description["columns"]]
    schema = Schema(columns, description["named"], description.get("imprint"))
    classes = [np.array(one["labels"], one["dtype"]) for one in description["classes"]]
    outputs = Outputs(description["criterion"], description["outputs"], classes)
    for column in columns:
        _check_column(column)
    require(outputs.count <= MOST_COLUMNS, "it has no more outputs than a table has columns")
    require(
        columns and outputs.count == len(outputs.widths) > 0 and min(outputs.widths) > 0,
        "it has columns and outputs",
    )
    extras = {name: own[name] for name in description.get("extras", own.keys() & _FORMAT_1_EXTRAS)}
    _check_extras(extras, schema, outputs.channels)
    filters = rebuild_filters(description, tensors, prefix)
    schema = replace(schema, row_filters=filters)
    trees = no_trees(outputs.channels)
    if "terms" not in extras:
        trees = unpack_trees(
            own,
            features=len(schema.sources),
            channels=outputs.channels,
            loss=outputs.loss,
            describes_all=bool(description["describes_all"]),
        )
    return Fitted(schema, outputs, trees, description["seed"], extras)
