"""A schema's inputs, and its features, in an ONNX graph."""

from collections.abc import Sequence

import numpy as np

from truewood.errors import InputError
from truewood.exporting.graph import ML, Graph, Value
from truewood.exporting.times import date_features, number_feature
from truewood.kernels.records import LARGEST
from truewood.tables.categories import CategoryColumn
from truewood.tables.dates import DateColumn
from truewood.tables.numbers import NumberColumn
from truewood.tables.schema import Column, Schema
from truewood.text.dates import TIME
from truewood.text.durations import DURATION

ARRAY_INPUT = "X"


def _is_plain(schema: Schema) -> bool:
    """Whether the model was fitted on an array of numbers, which is then the one input."""
    return not schema.named and all(isinstance(column, NumberColumn) for column in schema.columns)


def input_names(schema: Schema) -> list[str]:
    """One for an array of numbers, or else one for each column."""
    return [ARRAY_INPUT] if _is_plain(schema) else schema.names


def _check_column(column: Column) -> None:
    """Refuse a column for which the graph could not give what `predict` does."""
    if isinstance(column, NumberColumn) and column.origin:
        reason = "its whole numbers outgrow float64."
    elif isinstance(column, CategoryColumn) and "" in column.labels and None in column.labels:
        reason = (
            "the model tells empty text from a blank, and ONNX has only empty text for both. "
            "Fit the model again."
        )
    else:
        return
    raise InputError(f"Column {column.name!r} cannot be exported: {reason}")


def inputs_for(graph: Graph, schema: Schema) -> list[Value]:
    """Text is text; numbers are float64, and so are dates, as seconds since 1970."""
    for column in schema.columns:
        _check_column(column)
    if _is_plain(schema):
        return [graph.input(ARRAY_INPUT, float, len(schema.columns))]
    return [
        graph.input(c.name, object if isinstance(c, CategoryColumn) else float, 1)
        for c in schema.columns
    ]


def _of_category(text: Value, column: CategoryColumn) -> list[Value]:
    keys = {label or "": at for at, label in enumerate(column.labels)}
    codes = text.then(
        "LabelEncoder",
        domain=ML,
        keys_strings=list(keys),
        values_int64s=list(keys.values()),
        default_int64=len(column.labels),
    )
    return [text.graph.constant(table).then("Gather", codes) for table in column.lookup]


def features_of(inputs: Sequence[Value], schema: Schema) -> Value:
    """(rows, features), in which infinity is the largest number."""
    if _is_plain(schema):
        if not any(getattr(column, "form", None) in (DURATION, TIME) for column in schema.columns):
            return inputs[0].clipped(-LARGEST, LARGEST)
        places = np.arange(len(schema.columns))[:, None]
        inputs = [inputs[0].then("Gather", place, axis=1) for place in places]
    features = []
    for given, column in zip(inputs, schema.columns, strict=True):
        if isinstance(column, CategoryColumn):
            features += _of_category(given, column)
        elif isinstance(column, DateColumn):
            features += date_features(given, column)
        else:
            features.append(number_feature(given, column))
    return features[0].then("Concat", *features[1:], axis=1).clipped(-LARGEST, LARGEST)
