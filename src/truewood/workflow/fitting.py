"""The main job: a raw table in, a model and a verdict out."""

from collections.abc import Iterable
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from truewood.errors import InputError
from truewood.evaluation import findings
from truewood.evaluation.comparing import evaluate
from truewood.progress import progress_bar
from truewood.resampling import designs, runner
from truewood.resampling.data import Data
from truewood.resampling.units import group_numbers, renumber, time_numbers
from truewood.tables import text
from truewood.tables.frames import is_text
from truewood.tables.matrix import Positions
from truewood.tables.reading import type_columns
from truewood.workflow.candidates import CANDIDATES, best_candidate, new_candidate
from truewood.workflow.model import Model
from truewood.workflow.sources import cells_of, find_column, find_columns
from truewood.workflow.task import Task, choose_metric

FEWEST_ROWS = 10


def _check_count(name: str, value: Any, least: int) -> None:
    if value is not None and not (isinstance(value, Integral) and int(value) >= least):
        raise InputError(f"{name} must be a whole number of at least {least}. Got {value!r}.")


def _read_target(cells: pl.Series) -> pl.Series:
    """Numbers if they spell numbers; any other label stays as it was written."""
    if cells.dtype == pl.String:
        typed, form = text.guess(cells, "dmy")
        cells = typed if form == text.NUMBER else text.read_as(cells, text.TEXT)
    return cells.fill_nan(None) if cells.dtype.is_float() else cells


def _classes(target: pl.Series) -> tuple[NDArray[Any], Positions]:
    """The sorted labels, and each row's position among them."""
    if is_text(target.dtype) or target.dtype == pl.Decimal or target.dtype == pl.Int128:
        target = target.cast(pl.String)
    return target.unique().sort().to_numpy(writable=True), group_numbers(target, len(target))


def _sampled(moments: Positions, sample: int | None, holdout: int, seed: int) -> Positions:
    """The rows of a quick run, in order: all the held-out ones, and others at random."""
    order = np.argsort(moments, kind="stable")
    if sample is None or sample >= len(order):
        return np.arange(len(order))
    earlier, latest = np.split(order, [len(order) - holdout])
    return np.sort(
        np.append(
            np.random.default_rng(seed).choice(earlier, sample - holdout, replace=False), latest
        )
    )


def fit(
    table: Any,
    target: str,
    *,
    time: str | None = None,
    group: str | None = None,
    drop: str | Iterable[str] | None = None,
    metric: str | None = None,
    task: Task | None = None,
    holdout: int | None = None,
    sample: int | None = None,
    random_state: int = 0,
    n_jobs: int | None = None,
    encoding: str | None = None,
    date_order: text.DateOrder | None = None,
    verbose: bool = False,
) -> Model:
    """Score a linear model, a forest, boosting and guessing on rows that they have not seen, then
    fit the best model on all the rows.

    Args:
        table: A path to a CSV or Parquet file, or a pandas, polars or Arrow table.
        target: The column to predict. Rows where it is blank are left out.
        time: A column of dates or numbers. Every test then comes after the rows trained on.
        group: A column that names the entity a row belongs to. No entity is then in both the
            training and the test rows, and the column is not used for predicting.
        drop: Columns not to use.
        metric: What to judge by: "brier" for classes and "rmse" for numbers, unless given.
        task: "classification" or "regression", if the target leaves it in doubt.
        holdout: Test on this many last rows (by `time`, if given) instead of cross-validating.
        sample: Use only this many rows, for a quick run.
        random_state: The seed of the splits, the sample and the models.
        n_jobs: How many threads to use; all cores, unless given.
        encoding: The file's encoding, if it is detected wrongly.
        date_order: "dmy" or "mdy", for dates that read both ways.
        verbose: Whether to show progress on standard error.
    """
    _check_count("holdout", holdout, 2)
    _check_count("sample", sample, FEWEST_ROWS)
    _check_count("The seed", random_state, 0)
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(f"n_jobs must be a whole number other than 0. Got {n_jobs!r}.")
    cells = cells_of(table, encoding)
    target = find_column(target, cells, "to predict")
    time = None if time is None else find_column(time, cells, "for the time")
    group = None if group is None else find_column(group, cells, "for the group")
    if target in (time, group):
        raise InputError(f"{target!r} is the target, so it cannot also be the time or the group.")
    left_out = {target, group, *find_columns(drop, cells, "to drop")}
    if not (used := [name for name in cells.columns if name not in left_out]):
        raise InputError(f"The table has no column left from which to predict {target!r}.")

    y = _read_target(cells[target])
    notes = findings.blank_targets(target, y.null_count())
    cells, y = cells.filter(y.is_not_null()), y.drop_nulls()
    if (rows := min(len(y), sample or len(y))) < FEWEST_ROWS:
        raise InputError(
            f"Only {rows} rows have a {target!r}; a verdict needs at least {FEWEST_ROWS}."
        )
    if holdout and holdout > rows - 2:
        raise InputError(f"Holding out {holdout:,} of {rows:,} rows leaves too few to train on.")
    judge = choose_metric(y, task, metric)
    typed, formats = type_columns(
        cells[list(dict.fromkeys([*used, *filter(None, [time])]))], date_order
    )
    notes += findings.numbers_read_as_text(typed[used])

    moments = np.arange(len(y)) if time is None else time_numbers(typed[time], len(y))
    chosen = _sampled(moments, sample, holdout or 0, random_state)
    groups = None if group is None else group_numbers(cells[group][chosen], rows)
    X, y, moments = typed[used][chosen], y[chosen], renumber(moments[chosen])
    if y.n_unique() < 2:
        raise InputError(
            f"{target!r} is {y[0]!r} in all {rows:,} sampled rows. Sample more of them."
        )
    data = Data(X, np.empty(0), 0, None, groups, None if time is None else moments)
    if judge.for_classes:
        classes, truth = _classes(y)
        data = data._replace(truth=truth, class_count=len(classes))
        notes += findings.rare_classes(y)
    else:
        data = data._replace(truth=y.cast(pl.Float64).to_numpy())

    if holdout:
        design = designs.last_rows(holdout, moments, groups)
    elif time is not None:
        design = designs.forward(moments, groups)
    else:
        design = designs.shuffled(
            rows, data.truth if judge.for_classes else None, groups, random_state
        )
    candidates = {name: judge.on_own_scale(new_candidate(name, judge)) for name in CANDIDATES}
    log_target = judge.name == "rmsle"
    # The linear model's BLAS would otherwise keep threads of its own spinning beside ours.
    with threadpool_limits(1):
        evaluation, seed_sds = evaluate(
            candidates, data, judge, design, seed=random_state, n_jobs=n_jobs, shown=verbose
        )
        name = best_candidate(evaluation)
        learned = data._replace(truth=np.log1p(data.truth)) if log_target else data
        with progress_bar("Fitting", 1, shown=verbose) as progress:
            (estimator,) = runner.fit_all(
                [runner.Task(new_candidate(name, judge), None, random_state)], learned, n_jobs
            )
            progress(1)
    if judge.for_classes:
        outputs = replace(estimator.fitted.outputs, classes=[classes])
        estimator.adopt(estimator.fitted._replace(outputs=outputs))
    formats = {name: formats[name] for name in used if name in formats}
    return Model(
        estimator, target, formats, log_target, rows, evaluation, seed_sds[name], notes, name
    )
