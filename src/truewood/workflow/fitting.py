"""The main job: a raw table in, a model and a verdict out."""

from collections.abc import Iterable
from typing import Any, Unpack

import numpy as np
from threadpoolctl import threadpool_limits

import truewood
from truewood.evaluation.task import Task
from truewood.reading.options import Dialect, Hints
from truewood.resampling.data import Data
from truewood.resampling.designs import Design
from truewood.threads import allowing, thread_count
from truewood.workflow.contest import best_candidate, refitted
from truewood.workflow.damage import findings_of
from truewood.workflow.insights import Insights, Inspector
from truewood.workflow.model import Model
from truewood.workflow.preparing import Options, prepare


def _seed_sd(reseeded: list[list[float]]) -> float:
    gaps = np.diff(np.reshape(reseeded, (-1, 2)))[:, 0]
    gaps = gaps[~np.isnan(gaps)]
    return float(np.hypot.reduce(gaps, initial=0) / np.sqrt(2 * len(gaps))) if len(gaps) else np.nan


def fit_with(table: Any, target: str, options: Options) -> Model:
    """`fit`, with its options gathered."""
    options.check()
    # BLAS would otherwise keep threads of its own spinning beside ours.
    with threadpool_limits(1), allowing(thread_count(options.n_jobs)):
        subject, seed = prepare(table, target, options), options.random_state
        winner = best_candidate(subject, options)

        def rescore(data: Data, design: Design) -> float | None:
            scores = [score for _, score in refitted(winner.name, subject, data, design, options)]
            return float(np.nanmean(scores)) if not np.isnan(scores).all() else None

        headline = winner.evaluation.score(winner.name).mean - subject.metric.sign * winner.optimism
        inspector = Inspector(winner.estimator, subject, seed)
        ranking = inspector.ranking(winner.refits)
        return Model(
            estimator=winner.estimator,
            target=subject.target,
            formats={n: form for n, form in subject.formats.items() if n in subject.data.X},
            blanks=list(options.dialect.blank),
            log_target=subject.is_logged,
            ranges=inspector.ranges(ranking),
            rows=len(subject.data.truth),
            evaluation=winner.evaluation,
            seed_sd=_seed_sd(winner.reseeded),
            findings=findings_of(subject, seed, headline, rescore),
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
                options.command("fit", table, subject.target),
                truewood.__version__,
            ),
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
