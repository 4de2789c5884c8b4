"""The runner: fit this estimator on these rows with this seed, and predict those rows."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from truewood.errors import InputError, InputTypeError
from truewood.resampling import cluster
from truewood.resampling.data import Data, Split, take_rows
from truewood.tables.matrix import Positions
from truewood.threads import allowing, each, thread_count

Job = TypeVar("Job")
Result = TypeVar("Result")

_MOST_CELLS_FOR_A_THREAD = 20_000_000
"""Smaller fits run side by side. Larger ones take turns with all the threads, to spare memory."""


class Task(NamedTuple):
    """One fit."""

    estimator: Any
    split: Split | None  # None to fit on every row
    seed: int | None  # for each `random_state` that is None
    method: str = "predict"
    reseeds: bool = False  # the seed also replaces those that were set
    arguments: Mapping[str, Any] | None = None  # for `fit`, in place of the data's own


def seeded(estimator: Any, seed: int, *, anew: bool = False) -> Any:
    """A fresh copy with `seed` for every `random_state`, nested or not; unless `anew`, only for
    those that were None."""
    copy = clone(estimator)
    paths = [
        path
        for path, old in copy.get_params().items()
        if path.rpartition("__")[2] == "random_state" and (anew or old is None)
    ]
    return copy.set_params(**dict.fromkeys(paths, seed))


def fit_arguments(estimator: Any, data: Data) -> dict[str, Any]:
    """The weights, groups and times, for an estimator that takes them. It must take weights."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return {f"{name}__{key}": value for key, value in fit_arguments(last, data).items()}
    if isinstance(estimator, TransformedTargetRegressor) and estimator.regressor is not None:
        return fit_arguments(estimator.regressor, data)
    given = {"sample_weight": data.weights, "groups": data.groups, "time": data.moments}
    given = {name: values for name, values in given.items() if values is not None}
    # A search hands whatever it is given on to the estimator that it tunes.
    tuned = getattr(estimator, "estimator", None) if hasattr(estimator, "refit") else None
    taken = {name: values for name, values in given.items() if has_fit_parameter(estimator, name)}
    taken |= {} if tuned is None else fit_arguments(tuned, data)
    if data.weights is not None and not any(name.endswith("sample_weight") for name in taken):
        raise InputTypeError(
            f"{type(estimator).__name__} doesn't support sample_weight, so a model that holds it "
            "does not support sample weights either."
        )
    return taken


def arguments_at(arguments: Mapping[str, Any], rows: int, kept: Positions | None) -> dict[str, Any]:
    """Some arguments of `fit`, for the `kept` rows. Those with a value for each row are cut."""
    return {
        name: take_rows(value, kept)
        if kept is not None and np.shape(value)[:1] == (rows,)
        else value
        for name, value in arguments.items()
    }


def fit_task(task: Task, data: Data) -> Any:
    """A fitted copy of the task's estimator."""
    rows, data = len(data.truth), data if task.split is None else data.take(task.split.train)
    # With one class to learn from there is one possible answer, and many estimators refuse to fit.
    model = DummyClassifier() if data.class_count and np.ptp(data.truth) == 0 else task.estimator
    model = clone(model) if task.seed is None else seeded(model, task.seed, anew=task.reseeds)
    if task.arguments is None or isinstance(model, DummyClassifier):
        arguments = fit_arguments(model, data)
    else:
        arguments = arguments_at(task.arguments, rows, task.split.train if task.split else None)
    model.fit(data.X, data.y, **arguments)
    return model


def _numbers_of(given: NDArray[Any], labels: NDArray[Any]) -> NDArray[np.intp]:
    order = np.argsort(labels)
    numbers = order[np.searchsorted(labels, given, sorter=order).clip(max=len(labels) - 1)]
    if (unknown := given[labels[numbers] != given]).size:
        raise InputError(f"A model gives the class {unknown.tolist()[0]!r}, which y does not have.")
    return numbers


def outputs_of(
    model: Any, X: Any, method: str, class_count: int, labels: NDArray[Any] | None = None
) -> NDArray[Any]:
    """What a method gives: a value for each row, or else a column for each class. A class that the
    model never met gets no probability, or its lowest score. The model knows the classes by their
    numbers, unless `labels` are given."""
    if not class_count:
        # A number for each row, or for each of its flags.
        found = getattr(model, method)(X)
        is_by_flag = isinstance(found, list) and method == "predict_proba"
        found = (
            np.column_stack([own[:, 1:].sum(axis=1) for own in found])
            if is_by_flag
            else np.asarray(found)
        )
        return found[:, 0] if found.shape[1:] == (1,) else found
    if method == "predict":
        predicted = np.asarray(model.predict(X)).reshape(-1)
        return predicted if labels is None else _numbers_of(predicted, labels)
    met = model.classes_ if labels is None else _numbers_of(np.asarray(model.classes_), labels)
    scores = np.asarray(getattr(model, "predict_proba" if len(met) == 1 else method)(X))
    if scores.ndim == 1:
        scores = np.column_stack([-scores, scores])
    lowest = 0.0 if method == "predict_proba" else np.minimum(scores.min(axis=1, keepdims=True), -1)
    outputs = np.full((len(scores), class_count), lowest)
    outputs[:, met] = scores
    return outputs


def side_by_side(
    function: Callable[[Data, Job], Result],
    jobs: Sequence[Job],
    data: Data,
    n_jobs: int | None,
    done: Callable[[Job, Result], object] = lambda *_: None,
) -> list[Result]:
    """`function(data, job)` for jobs that each fit a model to some of the data: on threads, or on
    the cluster that joblib is set to use. `done` is told of each result here, as it comes."""
    cells = int(np.prod(data.X.shape))
    if len(jobs) > 1 and (client := cluster.active_client()):
        return cluster.map_on(client, function, jobs, data, cells, done)

    def work(job: Job) -> Result:
        done(job, result := function(data, job))
        return result

    with allowing(threads := thread_count(n_jobs)):
        return each(work, jobs, threads if cells <= _MOST_CELLS_FOR_A_THREAD else 1)


def _answer(data: Data, task: Task) -> NDArray[Any]:
    assert task.split
    tested = take_rows(data.X, task.split.test)
    return outputs_of(fit_task(task, data), tested, task.method, data.class_count)


def _fit(data: Data, task: Task) -> Any:
    return fit_task(task, data)


def run(
    tasks: Sequence[Task], data: Data, n_jobs: int | None, progress: Callable[[int], None]
) -> list[NDArray[Any]]:
    """Each task's outputs on its test rows. Nothing from those rows reaches its fit."""
    return side_by_side(_answer, tasks, data, n_jobs, lambda *_: progress(1))


def fit_all(
    tasks: Sequence[Task],
    data: Data,
    n_jobs: int | None,
    progress: Callable[[int], None] = lambda _: None,
) -> list[Any]:
    """Each task's fitted model."""
    return side_by_side(_fit, tasks, data, n_jobs, lambda *_: progress(1))
