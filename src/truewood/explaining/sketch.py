"""The top of a tree in the table's own words, as plain data that can be drawn or printed."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from truewood.display import brief, shortened
from truewood.estimators.averaging import TreeModel
from truewood.estimators.base import TreeBased
from truewood.estimators.outputs import Outputs
from truewood.estimators.structure import TreeStructure
from truewood.tables.categories import CategoryColumn
from truewood.tables.dates import DateColumn
from truewood.tables.numbers import NumberColumn

_ERRORS = {
    "squared_error": "MSE",
    "friedman_mse": "MSE",
    "absolute_error": "MAE",
    "gini": "Gini",
    "poisson": "deviance",
}
_MOST_LABELS = 3
_INFREQUENT = "(infrequent)"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def _either(labels: Sequence[str | None]) -> str:
    named = [shortened(label, 20) for label in labels[:_MOST_LABELS]]
    named += [f"{len(labels) - _MOST_LABELS:,} more"] * (len(labels) > _MOST_LABELS)
    return " or ".join(filter(None, [", ".join(named[:-1]), *named[-1:]])) or "new"


def _limit(column: NumberColumn | DateColumn, part: int, threshold: float) -> str:
    if isinstance(column, NumberColumn):
        return str(column.origin + math.floor(threshold)) if column.origin else brief(threshold, 6)
    if part:
        return brief(threshold, 4)
    moment = (_EPOCH + timedelta(seconds=threshold)).astimezone(
        ZoneInfo(column.zone) if column.zone else UTC
    )
    return moment.strftime("%Y-%m-%d %H:%M" if "hour" in column.parts else "%Y-%m-%d")


class _Sketcher:
    def __init__(self, model: TreeBased, at: int, with_blanks: Collection[str]) -> None:
        self._schema, self._outputs, trees, *_ = model.fitted
        self._is_step, self._with_blanks = not isinstance(model, TreeModel), with_blanks
        if self._is_step:
            self._outputs = Outputs("squared_error", trees.channels, [])
            trees = replace(trees, loss=self._outputs.loss)
        self.tree = TreeStructure(trees[at : at + 1], len(self._schema.sources), self._outputs)

    def question(self, node: int, possible: Mapping[int, Any]) -> tuple[str, list[dict[int, Any]]]:
        """What is true of the rows that go left; and each side's possible categories."""
        tree, sources = self.tree, self._schema.sources
        feature, threshold = tree.feature[node], float(tree.threshold[node])
        at = sources[feature]
        column, part = self._schema.columns[at], feature - sources.searchsorted(at)
        if not isinstance(column, CategoryColumn):
            name = shortened(self._schema.feature_names[feature], 40)
            if math.isinf(threshold):
                return f"{name} is {'not ' * (threshold > 0)}blank", [{**possible}] * 2
            blanks = " or blank" * bool(
                tree.missing_go_to_left[node] and column.name in self._with_blanks
            )
            return f"{name} ≤ {_limit(column, int(part), threshold)}{blanks}", [{**possible}] * 2
        labels = np.array([*column.labels, _INFREQUENT], object)
        if np.isnan(column.lookup[0, -1]):
            labels = labels[:-1]
        numbers = column.lookup[part, : len(labels)]
        is_set = node in tree.right_sets
        goes_right = np.isin(numbers, [*tree.right_sets[node]]) if is_set else numbers > threshold
        goes_right[np.isnan(numbers)] = not tree.missing_go_to_left[node]
        left, right = (possible.get(at, True) & side for side in (~goes_right, goes_right))
        phrase = (
            f"not {_either(labels[right].tolist())}"
            if right.sum() < left.sum()
            else _either(labels[left].tolist())
        )
        return f"{shortened(column.name, 40)} is {phrase}", [
            {**possible, at: s} for s in (left, right)
        ]

    def facts(self, node: int, *, rooted: bool) -> tuple[list[str], float]:
        """A node's rows, value and error; and a number by which to shade it."""
        with np.errstate(over="ignore", invalid="ignore"):
            values, error, outputs = self.tree.value[node], self.tree.impurity[node], self._outputs
        if outputs.classes:
            best = values[0].argmax()
            value = f"{values[0, best]:.0%} are {shortened(outputs.classes[0][best], 8)}"
            tone = values[0, 1] if outputs.widths[0] == 2 else values[0, best]
        else:
            value = "step " if self._is_step else "value "
            value, tone = value + ", ".join(map(brief, values[:3, 0])), values[0, 0]
        title = _ERRORS.get(outputs.criterion, "entropy")
        title, error = ("RMSE", math.sqrt(error)) if rooted and title == "MSE" else (title, error)
        rows = self.tree.n_node_samples[node]
        facts = [f"{rows:,} row{'s' * bool(rows != 1)}", value, f"{title} {brief(error)}"]
        return facts[: 3 - self._is_step], float(tone)


def sketch_of(
    model: TreeBased,
    at: int,
    max_depth: int | None,
    *,
    with_blanks: Collection[str] = (),
    rooted: bool = False,
) -> list[dict[str, Any]]:
    """The nodes of a model's tree, depth first. A question names the side of blanks for columns
    `with_blanks`, and squared errors may be `rooted`."""
    sketcher, nodes = _Sketcher(model, at, with_blanks), list[dict[str, Any]]()
    waiting: list[tuple[int, int, dict[int, Any], list[int]]] = [(0, 0, {}, [])]
    while waiting:
        node, depth, possible, siblings = waiting.pop()
        siblings.append(len(nodes))
        facts, tone = sketcher.facts(node, rooted=rooted)
        own: dict[str, Any] = {
            "depth": depth,
            "question": "",
            "facts": facts,
            "tone": tone,
            "children": [],
        }
        nodes.append(own)
        if (left := int(sketcher.tree.children_left[node])) > 0 and depth != max_depth:
            own["question"], sides = sketcher.question(node, possible)
            waiting += [(left + side, depth + 1, sides[side], own["children"]) for side in (1, 0)]
    return nodes


def as_text(nodes: Sequence[Mapping[str, Any]], indent: str = "    ") -> str:
    """A line for each node, indented by its depth."""
    answers = {
        c: word for n in nodes for c, word in zip(n["children"], ["yes: ", "no: "], strict=False)
    }
    return "\n".join(
        indent * node["depth"]
        + answers.get(at, "")
        + ", ".join(node["facts"])
        + f"; {node['question']}?" * bool(node["question"])
        for at, node in enumerate(nodes)
    )
