"""Mark one fitted model on one split's test rows."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from truewood.errors import InputError
from truewood.estimators.base import TableModel
from truewood.kernels.records import Floats
from truewood.resampling.data import Data
from truewood.resampling.metrics import Answers, Metric
from truewood.resampling.runner import outputs_of
from truewood.resampling.scorers import Scorer
from truewood.tables.matrix import Positions

_NOTHING = np.empty(0)


class Mark(NamedTuple):
    """What one metric says of one split."""

    score: float
    class_effects: Floats = _NOTHING
    without_parts: Floats = _NOTHING  # the score with each part of the rows left out in turn
    per_row: Floats = _NOTHING


def answers_from(truth: NDArray[Any], outputs: Floats) -> Answers:
    """From numbers, or from a column of probabilities for each class."""
    if outputs.ndim == 2:
        return Answers(truth, outputs.argmax(axis=1), outputs)
    return Answers(truth, outputs, np.empty((len(truth), 0)))


def answers_of(model: Any, tested: Data, metrics: Sequence[Metric]) -> Answers:
    """What a model says of some rows. It must say all that the metrics need."""

    def ask(method: str) -> NDArray[Any]:
        outputs = outputs_of(model, tested.X, method, tested.class_count, tested.labels)
        if len(outputs) != len(tested.truth) or not np.isfinite(outputs).all():
            raise InputError(f"Its {method} did not give one finite answer for each row.")
        return outputs

    if not tested.class_count or isinstance(model, TableModel):
        return answers_from(tested.truth, ask(tested.method))
    method = next((m for m in ("predict_proba", "decision_function") if hasattr(model, m)), None)
    lacking = {
        "predict_proba": (),
        "decision_function": ("probabilities",),
        None: ("probabilities", "ranks"),
    }[method]
    if needy := [metric.title for metric in metrics if metric.reads in lacking]:
        raise InputError(f"It has no predict_proba, which the {needy[0]} needs.")
    shares = ask(method) if method else np.full((len(tested.truth), tested.class_count), np.nan)
    return Answers(tested.truth, ask("predict"), shares)


def _effects_of_doubling(
    score_of: Callable[[Positions], float], tested: Data, score: float
) -> Floats:
    """`Metric.class_effects`, for a scorer that may take no weights."""
    everyone, effects = np.arange(len(tested.truth)), np.zeros(tested.class_count)
    for label in np.unique(tested.truth):
        again = np.flatnonzero(tested.truth == label)
        effects[label] = (score_of(np.append(everyone, again)) - score) * (
            len(everyone) / len(again) + 1
        )
    return np.nan_to_num(effects)


def mark(
    metric: Metric,
    model: Any,
    tested: Data,
    answers: Answers,
    *,
    by_class: bool,
    parts: Positions | None,
) -> Mark:
    """The score; how it moves with the classes, if `by_class`; and without each of any `parts`."""

    def score_of(rows: Positions) -> float:
        if isinstance(metric, Scorer):
            some = tested.take(rows)
            return metric.score_model(model, some.X, some.y)
        return metric.score(answers.take(rows))

    if isinstance(metric, Scorer):
        score = metric.score_model(model, tested.X, tested.y)
        effects = _effects_of_doubling(score_of, tested, score) if by_class else _NOTHING
    else:
        score, effects = (
            metric.score(answers),
            metric.class_effects(answers) if by_class else _NOTHING,
        )
    without = (
        []
        if parts is None
        else [score_of(np.flatnonzero(parts != p)) for p in range(parts.max() + 1)]
    )
    return Mark(
        score, effects, np.array(without), metric.per_row(answers) if metric.per_row else _NOTHING
    )
