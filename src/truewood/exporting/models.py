"""A whole estimator as an ONNX file."""

from typing import Any

import numpy as np

from truewood.errors import InputError
from truewood.estimators.averaging import TreeModel
from truewood.estimators.boosting import GradientBoosting
from truewood.estimators.linear import LinearModel
from truewood.exporting.features import features_of, input_names, inputs_for
from truewood.exporting.graph import Graph, Value
from truewood.exporting.trees import sums_of
from truewood.tables.terms import BLANK, VALUE

_MOST_NODES = 50_000_000
"""A protocol buffer holds 2 GB."""


def _linear_scores(features: Value, model: LinearModel) -> Value:
    feature, kind, low, high, centre, scale = model.fitted.extras["terms"].T
    values = features.then("Gather", feature.astype(np.int64), axis=1)
    is_blank, at_level = values.then("IsNaN"), values.then("Floor").then("Equal", low).as_double()
    present = features.graph.constant(kind == VALUE).then(
        "Where", values.clipped(low, high), at_level * (1.0 * (kind != BLANK))
    )
    terms = is_blank.then("Where", (1 - centre) * (kind == BLANK), (present - centre) / scale)
    return terms.then("MatMul", np.array(model.entry)) + model.fitted.extras["intercept"]


def _answers(inputs: list[Value], model: Any) -> Value:
    """(rows, channels)."""
    (schema, outputs, trees, _, extras), name = model.fitted, type(model).__name__
    if outputs.classes and outputs.count > 1:
        raise InputError(f"A {name} with several outputs cannot be exported.")
    if len(trees.nodes) + 8 * len(trees.entry_values) > _MOST_NODES:
        raise InputError(f"This {name} is too large for an ONNX file. Grow fewer or smaller trees.")
    features = features_of(inputs, schema)
    if isinstance(model, TreeModel):
        return sums_of(features, trees) / len(trees)
    is_boosting = isinstance(model, GradientBoosting)
    scores = (
        sums_of(features, trees) + extras["intercept_"]
        if is_boosting
        else _linear_scores(features, model)
    )
    if outputs.classes:
        return scores.then("Sigmoid" if outputs.widths[0] > outputs.channels else "Softmax")
    return scores.then("Exp") if outputs.criterion == "poisson" else scores


def _give_classes(graph: Graph, answers: Value, classes: Any, channels: int) -> None:
    chances = (
        (answers * -1 + 1).then("Concat", answers, axis=1) if len(classes) > channels else answers
    )
    labels = np.array(classes.tolist())
    labels = labels if labels.dtype.kind in "bif" else labels.astype(str).astype(object)
    chosen = chances.then("ArgMax", axis=1, keepdims=0)
    graph.output("label", graph.constant(labels).then("Gather", chosen), labels.dtype, [])
    graph.output("probabilities", chances, float, [len(classes)])


def as_onnx(estimator: Any, *, is_logged: bool) -> bytes:
    """If it `is_logged`, the estimator predicts log(1 + target), and the file undoes that."""
    blend, kinds = getattr(estimator, "blend", []), TreeModel | GradientBoosting | LinearModel
    if others := [model for _, model in blend or [(1, estimator)] if not isinstance(model, kinds)]:
        raise InputError(
            f"A {type(others[0]).__name__} cannot be exported. ONNX export takes truewood's trees, "
            "forests, boosting and linear models, and blends of those."
        )
    graph = Graph(input_names(estimator.schema))
    inputs, channels = inputs_for(graph, estimator.schema), blend[0][1].fitted.outputs.channels
    first, *rest = (_answers(inputs, model) * float(share) for share, model in blend)
    answers = sum(rest, first)
    if hasattr(estimator, "classes_"):
        _give_classes(graph, answers, estimator.classes_, channels)
    else:
        answers = answers.then("Exp") - 1 if is_logged else answers
        flat = answers.then("Squeeze", np.array([1])) if channels == 1 else answers
        graph.output("prediction", flat, float, [channels] * (channels > 1))
    return graph.serialized()
