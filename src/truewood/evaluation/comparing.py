"""Run models on a design, and compare them."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from truewood.errors import InputError
from truewood.estimators.base import TableModel, member_seeds
from truewood.evaluation.arguments import read_arguments
from truewood.evaluation.comparison import BASELINE, Comparison
from truewood.evaluation.marking import Mark, answers_of, mark
from truewood.evaluation.recording import Sheet, comparison_of
from truewood.progress import progress_bar
from truewood.resampling.data import Data
from truewood.resampling.designs import FOLDS, Design
from truewood.resampling.given import design_from
from truewood.resampling.metrics import METRICS, Answers, Metric
from truewood.resampling.runner import Task, fit_task, side_by_side
from truewood.resampling.scorers import Scorer
from truewood.tables.frames import as_table


def quoted_beside(metrics: Sequence[Metric]) -> list[Metric]:
    """The metrics that people quote, unless they are among these."""
    names = ("accuracy", "auc") if metrics[0].for_classes else ("r2",)
    return [METRICS[name] for name in names if name not in [metric.name for metric in metrics]]


def sheet_from(
    answers: Answers, model: Any, tested: Data, metrics: list[Metric], design: Design, at: int = 0
) -> Sheet:
    """Mark a model's answers on the test rows of a design's split number `at`."""
    by_class = design.stratified and at < FOLDS
    marks = {
        m.name: mark(m, model, tested, answers, by_class=by_class, parts=design.parts)
        for m in metrics
    }
    marks |= {m.name: Mark(m.score(answers)) for m in quoted_beside(metrics)}
    return Sheet(marks, answers.predicted)


def _tables_for(models: Mapping[str, Any], data: Data, metrics: list[Metric]) -> dict[str, Data]:
    """The data in the form that is quickest for each model. A scorer may look at it too."""
    if any(isinstance(metric, Scorer) for metric in metrics):
        return dict.fromkeys([*models, BASELINE], data)
    ours = [name for name, model in models.items() if isinstance(model, TableModel)]
    tables = dict.fromkeys(models, data)
    tables |= dict.fromkeys(ours, data._replace(X=as_table(data.X))) if ours else {}
    return {**tables, BASELINE: data._replace(X=np.empty((len(data.truth), 0)))}


def evaluate(
    models: Mapping[str, Any],
    data: Data,
    metrics: list[Metric],
    design: Design,
    *,
    seed: int,
    n_jobs: int | None,
    shown: bool | None,
    margin: float | None = None,
    keep: Callable[[str, int, Answers], None] = lambda *_: None,
) -> Comparison:
    """Compare `models` and a baseline. A model that fails is set aside, and an interruption leaves
    the splits that every model had finished. `keep` is shown each one's answers on each split."""
    entrants = {**models, BASELINE: metrics[0].baseline(data.classes)}
    tables, seeds = _tables_for(models, data, metrics), member_seeds(seed, len(design.splits))
    sheets: dict[tuple[int, str], Sheet] = {}
    errors: dict[str, Exception] = {}

    def attempt(job: tuple[int, str]) -> None:
        at, name = job
        if name not in errors:
            try:
                model = fit_task(Task(entrants[name], design.splits[at], seeds[at]), tables[name])
                tested = tables[name].take(design.splits[at].test)
                answers = answers_of(model, tested, metrics)
                sheets[job] = sheet_from(answers, model, tested, metrics, design, at)
                keep(name, at, answers)
            except Exception as error:
                errors[name] = error
        progress(1)

    def finished() -> list[int]:
        working = [name for name in entrants if name not in errors]
        return [at for at in range(len(design.splits)) if all((at, n) in sheets for n in working)]

    jobs = [(at, name) for at in range(len(design.splits)) for name in entrants]
    try:
        with progress_bar("Validating", len(jobs), shown=shown) as progress:
            side_by_side(attempt, jobs, data, n_jobs)
    except KeyboardInterrupt:
        if len(finished()) < 2:
            raise
    failures = {name: _one_line(errors[name]) for name in entrants if name in errors}
    if errors.keys() >= models.keys() or BASELINE in errors:
        name = next(iter(failures))
        raise InputError(
            f"There is nothing to compare, because {name!r} failed: {failures[name]}"
        ) from errors[name]
    kept = finished()
    return comparison_of(
        {name: [sheets[at, name] for at in kept] for name in entrants if name not in errors},
        metrics,
        data,
        design.only(kept),
        margin=margin,
        failures=failures,
        seed=seed,
        interrupted=len(kept) < len(design.splits),
    )


def _one_line(error: Exception) -> str:
    kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
    return kind + " ".join(str(error).split())


def check_margin(margin: Any) -> None:
    """Refuse a margin that is not a size."""
    if margin is not None and not (isinstance(margin, Real) and 0 < float(margin) < math.inf):
        raise InputError(f"margin must be a number above 0. Got {margin!r}.")


def named(models: Any) -> dict[str, Any]:
    """Models by name, from a dict, a list of them or of pairs, or one alone."""
    if not isinstance(models, Mapping):
        listed = list(models) if isinstance(models, list | tuple) else [models]
        pairs = [m if isinstance(m, tuple) else (type(m).__name__, m) for m in listed]
        if len(models := dict(pairs)) < len(pairs):
            raise InputError("Two of the models have the same name. Pass a dict that names each.")
    if not models:
        raise InputError("There are no models to compare.")
    if BASELINE in models:
        raise InputError(f"The name {BASELINE!r} is kept for the dummy that is always entered.")
    return {str(name): model for name, model in models.items()}


def compare(
    models: Mapping[str, Any] | Iterable[Any],
    X: Any,
    y: Any,
    *,
    cv: Any = None,
    metric: Any = None,
    groups: Any = None,
    time: Any = None,
    margin: float | None = None,
    n_jobs: int | None = None,
    random_state: int = 0,
    verbose: bool | None = None,
) -> Comparison:
    """Train and test any scikit-learn estimators, and a baseline, on the same splits.

    Args:
        models: The estimators by name. Seeds that they have are kept, and the others are drawn.
        X: The table, which each estimator gets as it is.
        y: The target.
        cv: A number of folds, a splitter, or a list of (train, test) positions. Unless given,
            five folds, repeated more often on a smaller table.
        metric: A plain name or a scikit-learn scorer, or a list of them that starts with the one
            to judge by. Unless given, "brier" ("accuracy" without probabilities) or "rmse".
        groups: The entity that each row belongs to. None is then on both sides of a split.
        time: Each row's date or number. Every test then comes after the rows trained on.
        margin: The largest difference that does not matter, which allows the verdict "equivalent".
        n_jobs: How many threads to use; all cores, unless given.
        random_state: The seed of the splits, and of the estimators that have none.
        verbose: Whether to show progress on standard error. Unless given, only to a person.
    """
    check_margin(margin)
    models = named(models)
    data, metrics, seed = read_arguments(models, X, y, metric, groups, time, n_jobs, random_state)
    design = design_from(cv, data, seed)
    return evaluate(
        models, data, metrics, design, seed=seed, n_jobs=n_jobs, shown=verbose, margin=margin
    )
