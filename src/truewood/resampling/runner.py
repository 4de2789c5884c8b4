"""The runner: fit this estimator on these rows with this seed, and predict those rows."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.utils import _safe_indexing

from truewood.resampling.designs import Split
from truewood.resampling.metrics import Answers
from truewood.threads import each, thread_count

_MOST_CELLS_FOR_A_THREAD = 500_000
"""Smaller fits run side by side. Larger ones take turns with all the threads, to spare memory."""


class Task(NamedTuple):
    """One fit."""

    estimator: Any
    split: Split
    seed: int


class Data(NamedTuple):
    """A table and its target. Classes are given by their numbers, from 0."""

    X: Any
    truth: NDArray[Any]
    class_count: int  # 0 for a target of numbers


def _configured(estimator: Any, **settings: int) -> Any:
    """A fresh copy with each setting applied wherever it occurs, in nested estimators too."""
    copy = clone(estimator)
    found = {path: settings.get(path.rpartition("__")[2]) for path in copy.get_params()}
    return copy.set_params(**{path: value for path, value in found.items() if value is not None})


def _answer(task: Task, data: Data, n_jobs: int) -> Answers:
    train, test = task.split
    # With one class to learn from there is one possible answer, and many estimators refuse to fit.
    is_settled = data.class_count and np.ptp(data.truth[train]) == 0
    estimator = DummyClassifier() if is_settled else task.estimator
    model = _configured(estimator, random_state=task.seed, n_jobs=n_jobs)
    model.fit(_safe_indexing(data.X, train), data.truth[train])
    tested, shares = _safe_indexing(data.X, test), np.zeros((len(test), data.class_count))
    if not data.class_count:
        return Answers(data.truth[test], model.predict(tested), shares)
    # A class that the training rows lack keeps its probability of zero.
    shares[:, model.classes_] = model.predict_proba(tested)
    return Answers(data.truth[test], shares.argmax(axis=1), shares)


def run(
    tasks: Sequence[Task], data: Data, n_jobs: int | None, progress: Callable[[int], None]
) -> list[Answers]:
    """Each task's answers on its test rows. Nothing from those rows reaches its fit."""
    threads = thread_count(n_jobs)
    side_by_side = np.prod(data.X.shape) <= _MOST_CELLS_FOR_A_THREAD

    def answer(task: Task) -> Answers:
        answers = _answer(task, data, 1 if side_by_side else threads)
        progress(1)
        return answers

    return each(answer, tasks, threads if side_by_side else 1)
