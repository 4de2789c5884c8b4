"""The main job: a raw table in, a model and a verdict out."""

from collections.abc import Iterable
from typing import Any, Unpack

import numpy as np

import truewood
from truewood.blas_threads import one_blas_thread
from truewood.clock import Deadline
from truewood.evaluation.task import Task
from truewood.reading.options import Dialect, Hints
from truewood.resampling.cluster import sending_once
from truewood.threads import allowing, thread_count
from truewood.workflow.contest import Winner, best_blend, best_candidate
from truewood.workflow.damage import findings_of
from truewood.workflow.insights import Insights, Inspector
from truewood.workflow.model import Model
from truewood.workflow.preparing import Options, Subject, prepare
from truewood.workflow.profiles import profiles_of


def _seed_sd(reseeded: list[list[float]]) -> float:
    gaps = np.diff(np.reshape(reseeded, (-1, 2)))[:, 0]
    gaps = gaps[~np.isnan(gaps)]
    return float(np.hypot.reduce(gaps, initial=0) / np.sqrt(2 * len(gaps))) if len(gaps) else np.nan


def _model_of(winner: Winner, subject: Subject, options: Options, command: str) -> Model:
    headline = winner.evaluation.score(winner.name).mean - subject.metric.sign * winner.optimism
    inspector = Inspector(winner.estimator, subject, options.random_state)
    ranking = inspector.ranking(winner.refits)
    return Model(
        estimator=winner.estimator,
        target=subject.target,
        formats={name: form for name, form in subject.formats.items() if name in subject.data.X},
        blanks=list(options.dialect.blank),
        log_target=subject.is_logged,
        ranges=inspector.ranges(ranking),
        profiles=profiles_of(subject.data.X),
        rows=len(subject.data.truth),
        evaluation=winner.evaluation,
        seed_sd=_seed_sd(winner.reseeded),
        findings=findings_of(subject, options.random_state, headline, winner.rescore),
        name=winner.name,
        optimism=winner.optimism,
        insights=Insights(
            ranking.to_dict(as_series=False),
            ranking.caption,
            inspector.dependence(ranking),
            inspector.errors(ranking, winner.rows, winner.answers),
            inspector.tree(),
            inspector.readings(),
            winner.reseeded,
            command,
            truewood.__version__,
        ),
    )


def fit_with(table: Any, target: str, options: Options) -> Model:
    """`fit`, with its options gathered."""
    options.check()
    deadline = Deadline(options.budget)
    with one_blas_thread, allowing(thread_count(options.n_jobs)), sending_once():
        subject = prepare(table, target, options)
        command = options.command("fit", table, subject.target)
        if options.budget is None:
            return _model_of(best_candidate(subject, options), subject, options, command)
        with best_blend(subject, options, deadline) as winner:
            return _model_of(winner, subject, options, command)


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
    budget: float | None = None,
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
        budget: Search for a blend of models instead, and finish in about this many seconds.
        random_state: The seed of the splits, the sample and the models.
        n_jobs: How many threads to use. By default all cores, within any joblib or OpenMP limit.
        verbose: Whether to show progress on standard error. Unless given, only to a person.
        hints: How to read the table: see `read_table`.
    """
    given = {
        name: value for name, value in locals().items() if name not in ("table", "target", "hints")
    }
    return fit_with(table, target, Options(**given, dialect=Dialect.of(hints)))
