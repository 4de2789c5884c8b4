"""The main job: a raw table in, a model and a verdict out."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
from threadpoolctl import threadpool_limits

from truewood.estimators.base import TableModel, member_seeds
from truewood.evaluation.choosing import choose
from truewood.evaluation.comparing import evaluate
from truewood.evaluation.comparison import Comparison
from truewood.evaluation.marking import answers_from
from truewood.evaluation.task import Task
from truewood.progress import progress_bar
from truewood.reading.options import Dialect, Hints
from truewood.resampling import runner
from truewood.resampling.data import Data
from truewood.resampling.designs import FOLDS, Design
from truewood.workflow.candidates import CANDIDATES, new_candidate
from truewood.workflow.damage import findings_of
from truewood.workflow.model import Model
from truewood.workflow.preparing import Options, Subject, prepare


def _scores(
    name: str, subject: Subject, data: Data, design: Design, options: Options
) -> list[float]:
    """A candidate's score on each split of another design, with seeds of its own."""
    metric, splits = subject.metric, design.splits
    model = metric.on_own_scale(new_candidate(name, metric))
    seeds = member_seeds(options.random_state + 1, len(splits))
    tasks = [runner.Task(model, *pair, data.method) for pair in zip(splits, seeds, strict=True)]
    with progress_bar("Checking", len(tasks), shown=options.verbose) as progress:
        outputs = runner.run(tasks, data, options.n_jobs, progress)
    return [
        metric.score(answers_from(data.truth[s.test], o))
        for s, o in zip(splits, outputs, strict=True)
    ]


def _seed_sd(name: str, subject: Subject, evaluation: Comparison, options: Options) -> float:
    """From fitting once more, with another seed, on one split in five and at least two."""
    count = len(subject.design.splits)
    again = range(max(0, count - max(2, count // FOLDS)), count)
    scores = _scores(name, subject, subject.data, subject.design.only(again), options)
    gaps = np.array(evaluation.records[name].scores)[again] - scores
    gaps = gaps[~np.isnan(gaps)]
    return float(np.hypot.reduce(gaps, initial=0) / np.sqrt(2 * len(gaps))) if len(gaps) else np.nan


def _fitted_on_all(name: str, subject: Subject, options: Options) -> TableModel:
    data = subject.data
    if subject.metric.name == "rmsle":
        data = data._replace(truth=np.log1p(data.truth))
    task = runner.Task(new_candidate(name, subject.metric), None, options.random_state)
    with progress_bar("Fitting", 1, shown=options.verbose) as progress:
        (estimator,) = runner.fit_all([task], data, options.n_jobs)
        progress(1)
    if subject.classes is None:
        return estimator
    # It was fitted on class numbers, because scikit-learn's contract refuses labels such as 1.5.
    outputs = replace(estimator.fitted.outputs, classes=[subject.classes])
    return estimator.adopt(estimator.fitted._replace(outputs=outputs))


def fit_with(table: Any, target: str, options: Options) -> Model:
    """`fit`, with its options gathered."""
    # BLAS would otherwise keep threads of its own spinning beside ours.
    with threadpool_limits(1):
        subject, seed = prepare(table, target, options), options.random_state
        metric = subject.metric
        candidates = {name: metric.on_own_scale(new_candidate(name, metric)) for name in CANDIDATES}
        evaluation = evaluate(
            candidates,
            subject.data,
            [metric],
            subject.design,
            seed=seed,
            n_jobs=options.n_jobs,
            shown=options.verbose,
        )
        if evaluation.interrupted:
            raise KeyboardInterrupt
        name, optimism = choose(evaluation)

        def rescore(data: Data, design: Design) -> float | None:
            scores = np.array(_scores(name, subject, data, design, options))
            return float(np.nanmean(scores)) if not np.isnan(scores).all() else None

        headline = evaluation.score(name).mean - metric.sign * optimism
        return Model(
            estimator=_fitted_on_all(name, subject, options),
            target=subject.target,
            formats=subject.formats,
            blanks=list(options.dialect.blank),
            log_target=metric.name == "rmsle",
            rows=len(subject.data.truth),
            evaluation=evaluation,
            seed_sd=_seed_sd(name, subject, evaluation, options),
            findings=findings_of(subject, seed, headline, rescore),
            name=name,
            optimism=optimism,
        )


def fit(
    table: Any,
    target: str,
    *,
    time: str | None = None,
    group: str | None = None,
    drop: str | Iterable[str] | None = None,
    use: str | Iterable[str] | None = None,
    shuffle: bool = False,
    metric: str | None = None,
    task: Task | None = None,
    holdout: int | None = None,
    sample: int | None = None,
    random_state: int = 0,
    n_jobs: int | None = None,
    verbose: bool | None = None,
    **hints: Unpack[Hints],
) -> Model:
    """Score a linear model, a forest, boosting and guessing on rows that they have not seen, then
    fit the simplest of the best on all the rows.

    Leaks and identifiers are left out, and rows that belong together are kept together where that
    matters. `findings` says what was seen.

    Args:
        table: A path to a file, or a pandas, polars or Arrow table.
        target: The column to predict. Rows where it is blank are left out.
        time: A column of dates or numbers. Every test then comes after the rows trained on.
        group: A column that names the entity a row belongs to. No entity is then in both the
            training and the test rows, and the column is not used for predicting.
        drop: Columns not to use.
        use: Columns to use even if they look like a leak, an identifier or an entity.
        shuffle: Take the rows as independent, and look for no entities, copies or order in time.
        metric: What to judge by: "brier" for classes and "rmse" for numbers, unless given.
        task: "classification" or "regression", if the target leaves it in doubt.
        holdout: Test on this many last rows (by `time`, if given) instead of cross-validating.
        sample: Use only this many rows, for a quick run.
        random_state: The seed of the splits, the sample and the models.
        n_jobs: How many threads to use; all cores, unless given.
        verbose: Whether to show progress on standard error. Unless given, only to a person.
        hints: How to read the table: see `read_table`.
    """
    given = {
        name: value for name, value in locals().items() if name not in ("table", "target", "hints")
    }
    return fit_with(table, target, Options(**given, dialect=Dialect.of(hints)))
