"""Gather the marks from every split into a comparison."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from truewood.evaluation.comparison import Comparison, Record
from truewood.evaluation.marking import Mark
from truewood.evaluation.significance import skewness_of_mean
from truewood.resampling.data import Data
from truewood.resampling.designs import Design
from truewood.resampling.metrics import Metric
from truewood.resampling.scorers import Scorer
from truewood.tables.matrix import Positions


class Sheet(NamedTuple):
    """One model's results on one split."""

    marks: dict[str, Mark]  # by metric
    predicted: NDArray[Any]


def _mean(scores: Any) -> float:
    defined = [score for score in scores if not np.isnan(score)]
    return float(np.mean(defined)) if defined else np.nan


def _skewness(marks: list[Mark], tested: Positions, groups: Positions | None) -> float:
    """Of the score as a mean over independent things: rows, or else groups."""
    if not len(marks[0].per_row):
        return 0.0
    times = np.bincount(tested)
    seen = np.flatnonzero(times)
    values = (
        np.bincount(tested, np.concatenate([mark.per_row for mark in marks]))[seen] / times[seen]
    )
    if groups is not None:
        with np.errstate(invalid="ignore"):
            return skewness_of_mean(
                np.asarray(np.bincount(groups[seen], values - values.mean()), float)
            )
    return skewness_of_mean(values)


def _record(marks: list[Mark], tested: Positions, data: Data) -> Record:
    scores = replicates = [mark.score for mark in marks]
    if count := len(without := marks[0].without_parts):
        # One split has no spread of its own, so each part of its rows was left out in turn.
        replicates = (scores[0] + (count - 1) * (_mean(without) - without)).tolist()
    effects = []
    if by_class := [mark.class_effects for mark in marks if len(mark.class_effects)]:
        counts = np.bincount(data.truth, minlength=data.class_count)
        # A class that a split lacks has no effect there, and that is not a measurement.
        means = np.sum(by_class, axis=0) / np.maximum(np.count_nonzero(by_class, axis=0), 1)
        effects = (means * np.sqrt(counts) / counts.sum()).tolist()
    return Record(scores, {}, replicates, effects, _skewness(marks, tested, data.groups))


def _cases(metric: Metric, tested: Positions, data: Data) -> int:
    """The test rows that the score rests on: all, or for a rate those of the classes it counts."""
    rows = np.flatnonzero(np.bincount(tested))
    if metric.per_row or isinstance(metric, Scorer) or not data.class_count:
        return len(rows)
    counts = np.bincount(data.truth[rows], minlength=data.class_count)
    if metric.name in ("precision", "recall", "f1") and data.class_count == 2:
        return max(1, int(counts[1]))
    return int(counts[counts > 0].min() * data.class_count)


def comparison_of(
    sheets: Mapping[str, list[Sheet]],
    metrics: list[Metric],
    data: Data,
    design: Design,
    **details: Any,
) -> Comparison:
    """The comparison on the first of the metrics, which holds those on the others."""
    tested = np.concatenate([split.test for split in design.splits])
    predicted = {
        name: np.concatenate([sheet.predicted for sheet in own]) for name, own in sheets.items()
    }

    def disagreements(name: str) -> dict[str, int]:
        return {
            other: int(np.count_nonzero(np.bincount(tested[predicted[name] != predicted[other]])))
            for other in sheets
        }

    def on(metric: Metric) -> Comparison:
        records = {}
        for name, own in sheets.items():
            records[name] = replace(
                _record([sheet.marks[metric.name] for sheet in own], tested, data),
                companions={
                    m: _mean(s.marks[m].score for s in own)
                    for m in own[0].marks
                    if m != metric.name
                },
                disagreements=disagreements(name)
                if metric.reads == "labels" and not isinstance(metric, Scorer)
                else {},
            )
        return Comparison(
            metric.name,
            design.description,
            design.overlap,
            records,
            score_overlap=design.score_overlap,
            cases=_cases(metric, tested, data),
            scorer=metric if isinstance(metric, Scorer) else None,
            **details,
        )

    first, *rest = map(on, metrics)
    return replace(first, others={other.metric: replace(other, margin=None) for other in rest})
