"""A schema's inputs, and its features, in an ONNX graph."""

from collections.abc import Sequence

from truewood.errors import InputError
from truewood.exporting.graph import ML, Graph, Value
from truewood.kernels.records import LARGEST
from truewood.tables.categories import CategoryColumn
from truewood.tables.dates import DateColumn
from truewood.tables.numbers import NumberColumn
from truewood.tables.schema import Schema

ARRAY_INPUT = "X"
_DAY = 86_400


def _is_plain(schema: Schema) -> bool:
    return not schema.named and all(isinstance(column, NumberColumn) for column in schema.columns)


def input_names(schema: Schema) -> list[str]:
    """One for an array of numbers, or else one for each column."""
    return [ARRAY_INPUT] if _is_plain(schema) else schema.names


def inputs_for(graph: Graph, schema: Schema) -> list[Value]:
    """Text is text; numbers are float64, and so are dates, as seconds since 1970."""
    for column in schema.columns:
        if isinstance(column, NumberColumn) and column.origin:
            raise InputError(
                f"Column {column.name!r} cannot be exported: its whole numbers outgrow float64."
            )
        if isinstance(column, DateColumn) and column.parts and column.zone not in (None, "UTC"):
            raise InputError(
                f"Column {column.name!r} cannot be exported: ONNX knows no time zones. Use UTC."
            )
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


def _calendar(seconds: Value) -> dict[str, Value]:
    """Hinnant's civil-from-days, in which years start on the first of March."""
    days = seconds // _DAY
    of_era = (days + 719_468) % 146_097
    year = (of_era - of_era // 1460 + of_era // 36_524 - of_era // 146_096) // 365

    def days_before(year: Value) -> Value:
        return year * 365 + year // 4 - year // 100 + year // 400

    since_march = of_era - days_before(year)
    month = (since_march * 5 + 2) // 153
    # The first of January is 306 days after the first of March, in this such year or the last.
    january = days_before(year - 1 + month // 10) + 306
    return {
        "month": (month + 2) % 12 + 1,
        "day": since_march - (month * 153 + 2) // 5 + 1,
        "weekday": (days + 3) % 7 + 1,
        "day of year": of_era - january + 1,
        "hour": seconds % _DAY / 3600,
    }


def features_of(inputs: Sequence[Value], schema: Schema) -> Value:
    """(rows, features), in which infinity is the largest number."""
    if _is_plain(schema):
        return inputs[0].clipped(-LARGEST, LARGEST)
    features = []
    for given, column in zip(inputs, schema.columns, strict=True):
        if isinstance(column, CategoryColumn):
            features += _of_category(given, column)
        elif isinstance(column, DateColumn) and column.parts:
            features += [given, *map(_calendar(given).__getitem__, column.parts)]
        else:
            features.append(given)
    return features[0].then("Concat", *features[1:], axis=1).clipped(-LARGEST, LARGEST)
