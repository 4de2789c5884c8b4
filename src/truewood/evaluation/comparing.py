"""Run models on a design, and compare them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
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
from truewood.tables.frames import Table, as_table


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


def _without_columns(data: Data) -> Data:
    return data._replace(X=np.empty((len(data.truth), 0)))


@dataclass
class _Examiner:
    """Fits one model on one split, and marks it."""

    entrants: Mapping[str, Any]
    metrics: list[Metric]
    design: Design
    seeds: list[int]
    answered: int  # the splits on which answers are wanted too
    failed: set[str] = field(default_factory=set)
    table: Table | None = None

    def _quickest(self, data: Data, name: str) -> Data:
        """The data in the form that is quickest for a model. A scorer may look at it too."""
        if any(isinstance(metric, Scorer) for metric in self.metrics):
            return data
        if name == BASELINE:
            return _without_columns(data)
        if not isinstance(self.entrants[name], TableModel):
            return data
        self.table = self.table or as_table(data.X)
        return data._replace(X=self.table)

    def __call__(self, data: Data, job: tuple[int, str]) -> tuple[Sheet, Any] | Exception | None:
        (at, name), metrics = job, self.metrics
        if name in self.failed:
            return None
        try:
            data, split = self._quickest(data, name), self.design.splits[at]
            model = fit_task(Task(self.entrants[name], split, self.seeds[at]), data)
            answers = answers_of(model, tested := data.take(split.test), metrics)
            sheet = sheet_from(answers, model, tested, metrics, self.design, at)
        except Exception as error:
            self.failed.add(name)
            return error
        return sheet, answers if at < self.answered else None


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
    answers: dict[tuple[int, str], Answers] | None = None,
) -> Comparison:
    """Compare `models` and a baseline. A model that fails is set aside, and an interruption leaves
    the splits that every model had finished. Any `answers` are filled, for each row once."""
    entrants = {**models, BASELINE: metrics[0].baseline(data.classes)}
    # Any later splits test the same rows again.
    once = 0 if answers is None else FOLDS if data.moments is None else len(design.splits)
    examiner = _Examiner(entrants, metrics, design, member_seeds(seed, len(design.splits)), once)
    sheets: dict[tuple[int, str], Sheet] = {}
    errors: dict[str, Exception] = {}

    def note(job: tuple[int, str], result: tuple[Sheet, Any] | Exception | None) -> None:
        if isinstance(result, Exception):
            errors[job[1]] = result
        elif result:
            sheets[job], own = result
            if answers is not None and own is not None:
                answers[job] = own
        progress(1)

    def finished() -> list[int]:
        working = [name for name in entrants if name not in errors]
        return [at for at in range(len(design.splits)) if all((at, n) in sheets for n in working)]

    jobs = [(at, name) for at in range(len(design.splits)) for name in entrants]
    try:
        with progress_bar("Validating", len(jobs), shown=shown) as progress:
            side_by_side(examiner, jobs, data, n_jobs, note)
    except KeyboardInterrupt:
        if len(finished()) < 2:
            raise
    failures = {name: one_line(errors[name]) for name in entrants if name in errors}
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


def one_line(error: Exception) -> str:
    """What went wrong in a fit."""
    kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
    return kind + " ".join(str(error).split())


def against_guessing(
    name: str, model: Any, answers: Answers, data: Data, metric: Metric, design: Design
) -> Comparison:
    """From a fitted model's answers on the one split of a design."""
    (split,), metrics = design.splits, [metric]
    blank = data if isinstance(metric, Scorer) else _without_columns(data)
    guess = fit_task(Task(metric.baseline(data.classes), split, 0), blank)
    tested = blank.take(split.test)
    both = {name: (answers, model), BASELINE: (answers_of(guess, tested, metrics), guess)}
    sheets = {name: [sheet_from(*own, tested, metrics, design)] for name, own in both.items()}
    return comparison_of(sheets, metrics, data, design)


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
        n_jobs: How many threads to use. By default all cores, within any joblib or OpenMP limit.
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
